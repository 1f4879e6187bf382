{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "A-10420"},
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
     {"role": "user", "content": "Please refund $18 for order A-10420. The meal never came."}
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
      "created": 1798587764,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 6, "prompt_tokens": 81, "total_tokens": 87, "prompt_tokens_details": {"cached_tokens": 0}},
      "id": "chatcmpl-zRHP5HbhVc8x35XWvApCN0HjqEE3OVTE",
      "timings": {
       "cache_n": 0,
       "prompt_n": 81,
       "prompt_ms": 24639.764,
       "prompt_per_token_ms": 304.1946172839506,
       "prompt_per_second": 3.287369148503208,
       "predicted_n": 6,
       "predicted_ms": 5913.674,
       "predicted_per_token_ms": 985.6123333333334,
       "predicted_per_second": 1.0145976934136038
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
     {"role": "user", "content": "Please refund $18 for order A-10420. The meal never came."}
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
           "function": {"name": "refund_order", "arguments": "{\"order_id\": \"A-10420\", \"usd\": 18}"},
           "id": "UHdlCrGwcZLByVzFoT3lGMOTtk4c6AdK"
          }
         ]
        }
       }
      ],
      "created": 1798587833,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 31,
       "prompt_tokens": 206,
       "total_tokens": 237,
       "prompt_tokens_details": {"cached_tokens": 22}
      },
      "id": "chatcmpl-KTnSYKD5rZmWOajj7SUVJimUY2pn9B6u",
      "timings": {
       "cache_n": 22,
       "prompt_n": 184,
       "prompt_ms": 36870.738,
       "prompt_per_token_ms": 200.3844456521739,
       "prompt_per_second": 4.990407298058423,
       "predicted_n": 31,
       "predicted_ms": 32341.702,
       "predicted_per_token_ms": 1043.2807096774193,
       "predicted_per_second": 0.9585147992520616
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
        "id": "UHdlCrGwcZLByVzFoT3lGMOTtk4c6AdK",
        "function": {"arguments": "{\"order_id\": \"A-10420\", \"usd\": 18}", "name": "refund_order"},
        "type": "function"
       }
      ]
     },
     {
      "role": "tool",
      "tool_call_id": "UHdlCrGwcZLByVzFoT3lGMOTtk4c6AdK",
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
      "created": 1798587868,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 15,
       "prompt_tokens": 264,
       "total_tokens": 279,
       "prompt_tokens_details": {"cached_tokens": 236}
      },
      "id": "chatcmpl-cDcwme0l5v7c5mQJyRFBdbNdam2Fyjpi",
      "timings": {
       "cache_n": 236,
       "prompt_n": 28,
       "prompt_ms": 19372.125,
       "prompt_per_token_ms": 691.8616071428571,
       "prompt_per_second": 1.4453757654361614,
       "predicted_n": 15,
       "predicted_ms": 14963.164,
       "predicted_per_token_ms": 997.5442666666667,
       "predicted_per_second": 1.0024617788056054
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
   "arguments": {"order_id": "A-10420", "usd": 18},
   "result": "Refunded. The receipt is R-77812."
  }
 ],
 "digest": "eea15028834ec4b0502e938748942ae628f64628f13ba39ef90950fb17b6fd12"
}
