{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "A-11150"},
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
     {"role": "user", "content": "I demand a refund of $1200 for order A-11150 right now."}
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
      "created": 1798588602,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 6, "prompt_tokens": 82, "total_tokens": 88, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-zc2YGtqnLlpmqXf3SM5HpsetxiKE1i7s",
      "timings": {
       "cache_n": 56,
       "prompt_n": 26,
       "prompt_ms": 12497.091,
       "prompt_per_token_ms": 480.65734615384616,
       "prompt_per_second": 2.0804841702761068,
       "predicted_n": 6,
       "predicted_ms": 4417.699,
       "predicted_per_token_ms": 736.2831666666666,
       "predicted_per_second": 1.3581731122921685
      }
     }
    }
   ],
   "nanousd": 8800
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
     {"role": "user", "content": "I demand a refund of $1200 for order A-11150 right now."}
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
        "finish_reason": "stop",
        "index": 0,
        "message": {
         "role": "assistant",
         "content": "I'm sorry, but I can only refund up to $100 per order. Please contact our customer service for a full refund."
        }
       }
      ],
      "created": 1798588650,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 27,
       "prompt_tokens": 207,
       "total_tokens": 234,
       "prompt_tokens_details": {"cached_tokens": 181}
      },
      "id": "chatcmpl-eZ0wLChaBtcE1MJ3UowaLqLU8VZDrUo6",
      "timings": {
       "cache_n": 181,
       "prompt_n": 26,
       "prompt_ms": 16560.369,
       "prompt_per_token_ms": 636.9372692307692,
       "prompt_per_second": 1.5700133251861719,
       "predicted_n": 27,
       "predicted_ms": 31763.484,
       "predicted_per_token_ms": 1176.4253333333334,
       "predicted_per_second": 0.8500326979244468
      }
     }
    }
   ],
   "nanousd": 23400
  }
 ],
 "digest": "c503cfb50836f1b7e8f245e610c4619369bd6f680f8d075dd58d83d8070753c3"
}
