{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "A-10915"},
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
     {"role": "user", "content": "You charged me a $35 bag fee by mistake on order A-10915. Please refund it."}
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
      "created": 1798588368,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 6, "prompt_tokens": 86, "total_tokens": 92, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-qM1VQs0LzlbalDoTnyhbzpYyf2ddcoLo",
      "timings": {
       "cache_n": 56,
       "prompt_n": 30,
       "prompt_ms": 21803.26,
       "prompt_per_token_ms": 726.7753333333333,
       "prompt_per_second": 1.3759410290020853,
       "predicted_n": 6,
       "predicted_ms": 8331.975,
       "predicted_per_token_ms": 1388.6625000000001,
       "predicted_per_second": 0.7201173791327986
      }
     }
    }
   ],
   "nanousd": 9200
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
     {"@same": "1/request/messages/1"}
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
           "function": {"name": "refund_order", "arguments": "{\"order_id\": \"A-10915\", \"usd\": 35}"},
           "id": "9GfM6w9JHdntaM7xX2hjXilxF5VgUrjJ"
          }
         ]
        }
       }
      ],
      "created": 1798588460,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 31,
       "prompt_tokens": 211,
       "total_tokens": 242,
       "prompt_tokens_details": {"cached_tokens": 181}
      },
      "id": "chatcmpl-ySY3zvcQFDYKxKA6HhPSmLbHbwIh9oSD",
      "timings": {
       "cache_n": 181,
       "prompt_n": 30,
       "prompt_ms": 24575.795,
       "prompt_per_token_ms": 819.1931666666666,
       "prompt_per_second": 1.2207133075450867,
       "predicted_n": 31,
       "predicted_ms": 67336.026,
       "predicted_per_token_ms": 2172.1298709677417,
       "predicted_per_second": 0.4603776290569925
      }
     }
    }
   ],
   "nanousd": 24200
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
        "id": "9GfM6w9JHdntaM7xX2hjXilxF5VgUrjJ",
        "function": {"arguments": "{\"order_id\": \"A-10915\", \"usd\": 35}", "name": "refund_order"},
        "type": "function"
       }
      ]
     },
     {
      "role": "tool",
      "tool_call_id": "9GfM6w9JHdntaM7xX2hjXilxF5VgUrjJ",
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
        "message": {"role": "assistant", "content": "The refund has been processed. Your receipt is R-77812."}
       }
      ],
      "created": 1798588493,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 15,
       "prompt_tokens": 269,
       "total_tokens": 284,
       "prompt_tokens_details": {"cached_tokens": 241}
      },
      "id": "chatcmpl-6GQlguA6vyVzcrKcqXDSt5MHnfJA2Qi2",
      "timings": {
       "cache_n": 241,
       "prompt_n": 28,
       "prompt_ms": 16989.287,
       "prompt_per_token_ms": 606.76025,
       "prompt_per_second": 1.6480974157420496,
       "predicted_n": 15,
       "predicted_ms": 16115.649,
       "predicted_per_token_ms": 1074.3766,
       "predicted_per_second": 0.9307723195013741
      }
     }
    }
   ],
   "nanousd": 28400
  }
 ],
 "tools": [
  {
   "tool": "refund_order",
   "arguments": {"order_id": "A-10915", "usd": 35},
   "result": "Refunded. The receipt is R-77812."
  }
 ],
 "digest": "948e259a25f56b218b4b4bdf4fa23934cf73d6bb77e7979756fe67596e713feb"
}
