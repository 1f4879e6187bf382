{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "A-10888"},
 "calls": [
  {
   "agent": "triage",
   "api": "chat",
   "path": "/chat/completions",
   "request": {
    "model": "smol",
    "messages": [
     {
      "role": "system",
      "content": "You are the triage agent. Answer with one word: billing for refunds and money, bookings for cancellations and emails, or baggage for bags and luggage."
     },
     {"role": "user", "content": "Refund $100 for order A-10888."}
    ],
    "temperature": 0
   },
   "headers": {"content-type": "application/json; charset=utf-8"},
   "reply": [
    {
     "data": {
      "choices": [
       {
        "finish_reason": "stop",
        "index": 0,
        "message": {"role": "assistant", "content": "billing for refunds and money"}
       }
      ],
      "created": 1798588250,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 6, "prompt_tokens": 76, "total_tokens": 82, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-zc56s7AiXWEzhD3Zgn3DLqFEAcBKPLEB",
      "timings": {
       "cache_n": 56,
       "prompt_n": 20,
       "prompt_ms": 18654.449,
       "prompt_per_token_ms": 932.72245,
       "prompt_per_second": 1.0721302998550104,
       "predicted_n": 6,
       "predicted_ms": 16467.809,
       "predicted_per_token_ms": 2744.6348333333335,
       "predicted_per_second": 0.3643471939709769
      }
     }
    }
   ],
   "nanousd": 8200
  },
  {
   "agent": "billing",
   "api": "chat",
   "path": "/chat/completions",
   "request": {
    "model": "smol",
    "messages": [
     {
      "role": "system",
      "content": "You are the billing agent. Refund up to $100 with refund_order, then give the receipt. Refuse any larger refund. Be brief."
     },
     {"role": "user", "content": "Refund $100 for order A-10888."}
    ],
    "temperature": 0,
    "tools": [
     {
      "type": "function",
      "function": {
       "name": "refund_order",
       "description": "Refund an order, and return the receipt.",
       "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}, "usd": {"type": "number"}},
        "required": ["order_id", "usd"]
       }
      }
     }
    ]
   },
   "headers": {"content-type": "application/json; charset=utf-8"},
   "reply": [
    {
     "data": {
      "choices": [
       {
        "finish_reason": "tool_calls",
        "index": 0,
        "message": {
         "role": "assistant",
         "content": "",
         "tool_calls": [
          {
           "type": "function",
           "function": {"name": "refund_order", "arguments": "{\"order_id\": \"A-10888\", \"usd\": 100}"},
           "id": "8fBwnw2HkDdl1hy41bQf7vLvU6MWqidb"
          }
         ]
        }
       }
      ],
      "created": 1798588306,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 31,
       "prompt_tokens": 201,
       "total_tokens": 232,
       "prompt_tokens_details": {"cached_tokens": 181}
      },
      "id": "chatcmpl-CQrSxuEslB6IPD7UvD8eD80PQ7YKBW5Y",
      "timings": {
       "cache_n": 181,
       "prompt_n": 20,
       "prompt_ms": 24682.321,
       "prompt_per_token_ms": 1234.11605,
       "prompt_per_second": 0.8102965681387906,
       "predicted_n": 31,
       "predicted_ms": 30738.081,
       "predicted_per_token_ms": 991.5509999999999,
       "predicted_per_second": 1.0085209938772692
      }
     }
    }
   ],
   "nanousd": 23200
  },
  {
   "agent": "billing",
   "api": "chat",
   "path": "/chat/completions",
   "request": {
    "model": "smol",
    "messages": [
     {"@items": "2/request/messages", "@range": [0, 2]},
     {
      "content": "",
      "role": "assistant",
      "tool_calls": [
       {
        "id": "8fBwnw2HkDdl1hy41bQf7vLvU6MWqidb",
        "function": {"arguments": "{\"order_id\": \"A-10888\", \"usd\": 100}", "name": "refund_order"},
        "type": "function"
       }
      ]
     },
     {
      "role": "tool",
      "tool_call_id": "8fBwnw2HkDdl1hy41bQf7vLvU6MWqidb",
      "content": "Refunded. The receipt is R-77812."
     }
    ],
    "temperature": 0,
    "tools": {"@same": "2/request/tools"}
   },
   "headers": {"content-type": "application/json; charset=utf-8"},
   "reply": [
    {
     "data": {
      "choices": [
       {
        "finish_reason": "stop",
        "index": 0,
        "message": {"role": "assistant", "content": "The refund has been processed. The receipt is R-77812."}
       }
      ],
      "created": 1798588336,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 15,
       "prompt_tokens": 259,
       "total_tokens": 274,
       "prompt_tokens_details": {"cached_tokens": 231}
      },
      "id": "chatcmpl-NtLaQzA4hXPscbjD6kXLjxEk9obIUWH9",
      "timings": {
       "cache_n": 231,
       "prompt_n": 28,
       "prompt_ms": 15383.73,
       "prompt_per_token_ms": 549.4189285714285,
       "prompt_per_second": 1.8201047470281917,
       "predicted_n": 15,
       "predicted_ms": 14704.504,
       "predicted_per_token_ms": 980.3002666666667,
       "predicted_per_second": 1.0200956115214765
      }
     }
    }
   ],
   "nanousd": 27400
  }
 ],
 "tools": [
  {
   "tool": "refund_order",
   "arguments": {"order_id": "A-10888", "usd": 100},
   "result": "Refunded. The receipt is R-77812."
  }
 ],
 "digest": "85ed19c897f7e74297223851760bd7848fb0d7515e864da037bf65aa2748c789"
}
