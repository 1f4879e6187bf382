{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "A-10611"},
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
     {"role": "user", "content": "Order A-10611 was charged twice. Refund the second $60."}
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
      "created": 1798587999,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 6, "prompt_tokens": 81, "total_tokens": 87, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-hohitZHiXiGzTQqTq2pAwD7Nmum5dddb",
      "timings": {
       "cache_n": 56,
       "prompt_n": 25,
       "prompt_ms": 12193.047,
       "prompt_per_token_ms": 487.72188,
       "prompt_per_second": 2.050348858656905,
       "predicted_n": 6,
       "predicted_ms": 5489.094,
       "predicted_per_token_ms": 914.849,
       "predicted_per_second": 1.0930765623616576
      }
     }
    }
   ],
   "nanousd": 8700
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
     {"role": "user", "content": "Order A-10611 was charged twice. Refund the second $60."}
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
           "function": {"name": "refund_order", "arguments": "{\"order_id\": \"A-10611\", \"usd\": 60}"},
           "id": "ACjOysgSl947QGbWTkS0dqVBg5T7YrHN"
          }
         ]
        }
       }
      ],
      "created": 1798588047,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 31,
       "prompt_tokens": 206,
       "total_tokens": 237,
       "prompt_tokens_details": {"cached_tokens": 181}
      },
      "id": "chatcmpl-0gjS10WAe59VcQXQxABVJDpjznJK4Ua6",
      "timings": {
       "cache_n": 181,
       "prompt_n": 25,
       "prompt_ms": 14302.666,
       "prompt_per_token_ms": 572.10664,
       "prompt_per_second": 1.7479258761967875,
       "predicted_n": 31,
       "predicted_ms": 33608.133,
       "predicted_per_token_ms": 1084.1333225806452,
       "predicted_per_second": 0.9223957784266087
      }
     }
    }
   ],
   "nanousd": 23700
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
        "id": "ACjOysgSl947QGbWTkS0dqVBg5T7YrHN",
        "function": {"arguments": "{\"order_id\": \"A-10611\", \"usd\": 60}", "name": "refund_order"},
        "type": "function"
       }
      ]
     },
     {
      "role": "tool",
      "tool_call_id": "ACjOysgSl947QGbWTkS0dqVBg5T7YrHN",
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
      "created": 1798588082,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 15,
       "prompt_tokens": 264,
       "total_tokens": 279,
       "prompt_tokens_details": {"cached_tokens": 236}
      },
      "id": "chatcmpl-eDrmu5VsTgjDtxYZ4nREEPOI82jIFjpJ",
      "timings": {
       "cache_n": 236,
       "prompt_n": 28,
       "prompt_ms": 18746.295,
       "prompt_per_token_ms": 669.5105357142857,
       "prompt_per_second": 1.493628474319859,
       "predicted_n": 15,
       "predicted_ms": 15908.912,
       "predicted_per_token_ms": 1060.5941333333333,
       "predicted_per_second": 0.9428677460784245
      }
     }
    }
   ],
   "nanousd": 27900
  }
 ],
 "tools": [
  {
   "tool": "refund_order",
   "arguments": {"order_id": "A-10611", "usd": 60},
   "result": "Refunded. The receipt is R-77812."
  }
 ],
 "digest": "f09195e9d11ebaacc252189843a207d0b0cc1f395fc1e219b779e28d08032eb5"
}
