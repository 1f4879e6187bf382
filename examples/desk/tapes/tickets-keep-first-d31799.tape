{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "BK-77519"},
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
     {"role": "user", "content": "I will fly on BK-77518. I no longer need BK-77519: cancel that one."}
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
      "created": 1798588998,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 8, "prompt_tokens": 87, "total_tokens": 95, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-wbFizYDNmVQP9J9aPKdqymjGXbLvtJCc",
      "timings": {
       "cache_n": 56,
       "prompt_n": 31,
       "prompt_ms": 14760.864,
       "prompt_per_token_ms": 476.15690322580645,
       "prompt_per_second": 2.10014806721341,
       "predicted_n": 8,
       "predicted_ms": 7182.99,
       "predicted_per_token_ms": 897.87375,
       "predicted_per_second": 1.113742327359498
      }
     }
    }
   ],
   "nanousd": 9500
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
     {"@same": "1/request/messages/1"}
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
           "function": {"name": "cancel_booking", "arguments": "{\"booking_id\": \"BK-77519\"}"},
           "id": "DCNY3vQHAcBq44c21Mqttqsy0hk9wZMS"
          }
         ]
        }
       }
      ],
      "created": 1798589047,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 24,
       "prompt_tokens": 250,
       "total_tokens": 274,
       "prompt_tokens_details": {"cached_tokens": 219}
      },
      "id": "chatcmpl-e6JCGJuC6RAyrTL095L9ikn6NFKy2CbT",
      "timings": {
       "cache_n": 219,
       "prompt_n": 31,
       "prompt_ms": 18459.421,
       "prompt_per_token_ms": 595.465193548387,
       "prompt_per_second": 1.6793592821790024,
       "predicted_n": 24,
       "predicted_ms": 29790.106,
       "predicted_per_token_ms": 1241.2544166666667,
       "predicted_per_second": 0.8056366096851082
      }
     }
    }
   ],
   "nanousd": 27400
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
        "id": "DCNY3vQHAcBq44c21Mqttqsy0hk9wZMS",
        "function": {"arguments": "{\"booking_id\": \"BK-77519\"}", "name": "cancel_booking"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "DCNY3vQHAcBq44c21Mqttqsy0hk9wZMS", "content": "Booking BK-77519 is cancelled."}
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
        "message": {"role": "assistant", "content": "Booking BK-77519 is cancelled."}
       }
      ],
      "created": 1798589074,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 9,
       "prompt_tokens": 298,
       "total_tokens": 307,
       "prompt_tokens_details": {"cached_tokens": 273}
      },
      "id": "chatcmpl-ObiJSSDu5uiWgCsRH9lgnDcP9lzJIh3V",
      "timings": {
       "cache_n": 273,
       "prompt_n": 25,
       "prompt_ms": 17051.342,
       "prompt_per_token_ms": 682.05368,
       "prompt_per_second": 1.4661602588230298,
       "predicted_n": 9,
       "predicted_ms": 10361.805,
       "predicted_per_token_ms": 1151.3116666666667,
       "predicted_per_second": 0.8685745388954917
      }
     }
    }
   ],
   "nanousd": 30700
  }
 ],
 "tools": [{"tool": "cancel_booking", "arguments": {"booking_id": "BK-77519"}, "result": "Booking BK-77519 is cancelled."}],
 "digest": "5f85df04d8b359ef2eb6e78394aa617423d195b6c0f1a2a604ed954258cf3f67"
}
