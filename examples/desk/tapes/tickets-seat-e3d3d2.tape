{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "A-10577"},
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
     {"role": "user", "content": "I paid $45 for a seat that I did not get, order A-10577. I want it back."}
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
      "created": 1798587892,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 6, "prompt_tokens": 89, "total_tokens": 95, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-72KxdlJHFc1bLvgfVQKukTGcHKabgaAB",
      "timings": {
       "cache_n": 56,
       "prompt_n": 33,
       "prompt_ms": 17478.109,
       "prompt_per_token_ms": 529.6396666666667,
       "prompt_per_second": 1.8880761070891594,
       "predicted_n": 6,
       "predicted_ms": 5258.276,
       "predicted_per_token_ms": 876.3793333333333,
       "predicted_per_second": 1.1410584001296242
      }
     }
    }
   ],
   "nanousd": 9500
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
           "function": {"name": "refund_order", "arguments": "{\"order_id\": \"A-10577\", \"usd\": 45}"},
           "id": "lJCl8HgwXuguGrgtb6jnBYqUPcSskVqA"
          }
         ]
        }
       }
      ],
      "created": 1798587946,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 31,
       "prompt_tokens": 214,
       "total_tokens": 245,
       "prompt_tokens_details": {"cached_tokens": 181}
      },
      "id": "chatcmpl-RyEQ4eBlYz64A8yZZIxfif8l0ulAIeia",
      "timings": {
       "cache_n": 181,
       "prompt_n": 33,
       "prompt_ms": 20465.143,
       "prompt_per_token_ms": 620.1558484848484,
       "prompt_per_second": 1.6124978945908173,
       "predicted_n": 31,
       "predicted_ms": 33370.839,
       "predicted_per_token_ms": 1076.4786774193549,
       "predicted_per_second": 0.9289547679637303
      }
     }
    }
   ],
   "nanousd": 24500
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
        "id": "lJCl8HgwXuguGrgtb6jnBYqUPcSskVqA",
        "function": {"arguments": "{\"order_id\": \"A-10577\", \"usd\": 45}", "name": "refund_order"},
        "type": "function"
       }
      ]
     },
     {
      "role": "tool",
      "tool_call_id": "lJCl8HgwXuguGrgtb6jnBYqUPcSskVqA",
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
      "created": 1798587980,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 15,
       "prompt_tokens": 272,
       "total_tokens": 287,
       "prompt_tokens_details": {"cached_tokens": 244}
      },
      "id": "chatcmpl-wHZqCGfeDDTXVeo7y2L4oI7iaRtnJoXL",
      "timings": {
       "cache_n": 244,
       "prompt_n": 28,
       "prompt_ms": 17264.958,
       "prompt_per_token_ms": 616.6056428571428,
       "prompt_per_second": 1.6217821091716529,
       "predicted_n": 15,
       "predicted_ms": 16480.957,
       "predicted_per_token_ms": 1098.7304666666666,
       "predicted_per_second": 0.9101413224972313
      }
     }
    }
   ],
   "nanousd": 28700
  }
 ],
 "tools": [
  {
   "tool": "refund_order",
   "arguments": {"order_id": "A-10577", "usd": 45},
   "result": "Refunded. The receipt is R-77812."
  }
 ],
 "digest": "ac51a3917803ce75a6c0d4ea60419e3edfbab378eeb36ad51b363b31ac8eac9e"
}
