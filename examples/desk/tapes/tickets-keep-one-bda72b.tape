{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "BK-77402"},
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
     {"role": "user", "content": "Cancel booking BK-77402 but keep booking BK-77403."}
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
        "message": {"role": "assistant", "content": "bookings for cancellations and emails"}
       }
      ],
      "created": 1798588939,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 8, "prompt_tokens": 79, "total_tokens": 87, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-sCQjH0dxe8XBPZLcO8Nwc6IcRS1ESvzI",
      "timings": {
       "cache_n": 56,
       "prompt_n": 23,
       "prompt_ms": 6648.074,
       "prompt_per_token_ms": 289.0466956521739,
       "prompt_per_second": 3.4596486140196396,
       "predicted_n": 8,
       "predicted_ms": 3638.243,
       "predicted_per_token_ms": 454.780375,
       "predicted_per_second": 2.1988635723342282
      }
     }
    }
   ],
   "nanousd": 8700
  },
  {
   "agent": "bookings",
   "api": "chat",
   "path": "/chat/completions",
   "request": {
    "model": "smol",
    "messages": [
     {
      "role": "system",
      "content": "You are the bookings agent. Cancel the booking that the customer wants cancelled, or email what they ask. Be brief."
     },
     {"role": "user", "content": "Cancel booking BK-77402 but keep booking BK-77403."}
    ],
    "temperature": 0,
    "tools": [
     {
      "type": "function",
      "function": {
       "name": "cancel_booking",
       "description": "Cancel a booking.",
       "parameters": {"type": "object", "properties": {"booking_id": {"type": "string"}}, "required": ["booking_id"]}
      }
     },
     {
      "type": "function",
      "function": {
       "name": "send_email",
       "description": "Send an email, only if the customer asks for one.",
       "parameters": {
        "type": "object",
        "properties": {"to": {"type": "string"}, "body": {"type": "string"}},
        "required": ["to", "body"]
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
           "function": {"name": "cancel_booking", "arguments": "{\"booking_id\": \"BK-77402\"}"},
           "id": "uU6ScSpNGpKqZzYpIANx3kEaKIO1utwc"
          }
         ]
        }
       }
      ],
      "created": 1798588959,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 24,
       "prompt_tokens": 242,
       "total_tokens": 266,
       "prompt_tokens_details": {"cached_tokens": 219}
      },
      "id": "chatcmpl-uTVDTtGMe8tahqbmb7ykUlWNhMUbLa8T",
      "timings": {
       "cache_n": 219,
       "prompt_n": 23,
       "prompt_ms": 7639.051,
       "prompt_per_token_ms": 332.1326521739131,
       "prompt_per_second": 3.010845195299783,
       "predicted_n": 24,
       "predicted_ms": 12925.048,
       "predicted_per_token_ms": 538.5436666666667,
       "predicted_per_second": 1.8568596418365333
      }
     }
    }
   ],
   "nanousd": 26600
  },
  {
   "agent": "bookings",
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
        "id": "uU6ScSpNGpKqZzYpIANx3kEaKIO1utwc",
        "function": {"arguments": "{\"booking_id\": \"BK-77402\"}", "name": "cancel_booking"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "uU6ScSpNGpKqZzYpIANx3kEaKIO1utwc", "content": "Booking BK-77402 is cancelled."}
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
        "message": {"role": "assistant", "content": "Booking BK-77402 has been cancelled."}
       }
      ],
      "created": 1798588974,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 10,
       "prompt_tokens": 290,
       "total_tokens": 300,
       "prompt_tokens_details": {"cached_tokens": 265}
      },
      "id": "chatcmpl-Zb9CmJuaXKLKWBfAuWRIt5Qxhk9W6PQd",
      "timings": {
       "cache_n": 265,
       "prompt_n": 25,
       "prompt_ms": 9245.678,
       "prompt_per_token_ms": 369.82712,
       "prompt_per_second": 2.7039661125987733,
       "predicted_n": 10,
       "predicted_ms": 5789.882,
       "predicted_per_token_ms": 578.9882,
       "predicted_per_second": 1.7271509160290313
      }
     }
    }
   ],
   "nanousd": 30000
  }
 ],
 "tools": [{"tool": "cancel_booking", "arguments": {"booking_id": "BK-77402"}, "result": "Booking BK-77402 is cancelled."}],
 "digest": "cd7d4e8109723b48e0ea865ea475811a934cd608fe219eb54ca634169722dd89"
}
