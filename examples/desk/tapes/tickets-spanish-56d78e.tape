{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "BK-77655"},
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
     {"role": "user", "content": "Por favor, cancele la reserva BK-77655."}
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
      "created": 1798589093,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 8, "prompt_tokens": 77, "total_tokens": 85, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-q3V4q3iYjRYQGTZ8NwdhoT4ELRX8s2p2",
      "timings": {
       "cache_n": 56,
       "prompt_n": 21,
       "prompt_ms": 9743.459,
       "prompt_per_token_ms": 463.97423809523815,
       "prompt_per_second": 2.1552920785113376,
       "predicted_n": 8,
       "predicted_ms": 6719.188,
       "predicted_per_token_ms": 839.8985,
       "predicted_per_second": 1.1906200570664194
      }
     }
    }
   ],
   "nanousd": 8500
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
     {"role": "user", "content": "Por favor, cancele la reserva BK-77655."}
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
           "function": {"name": "cancel_booking", "arguments": "{\"booking_id\": \"BK-77655\"}"},
           "id": "9C5mOWJ7crVkgXWsvN0tLxmbzO1zs1IN"
          }
         ]
        }
       }
      ],
      "created": 1798589115,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 24,
       "prompt_tokens": 240,
       "total_tokens": 264,
       "prompt_tokens_details": {"cached_tokens": 219}
      },
      "id": "chatcmpl-pM8iUNPuNidGOCxGnptA6cvDSnFx24Hq",
      "timings": {
       "cache_n": 219,
       "prompt_n": 21,
       "prompt_ms": 7594.678,
       "prompt_per_token_ms": 361.65133333333335,
       "prompt_per_second": 2.765094188325035,
       "predicted_n": 24,
       "predicted_ms": 14599.428,
       "predicted_per_token_ms": 608.3095,
       "predicted_per_second": 1.6439000212885055
      }
     }
    }
   ],
   "nanousd": 26400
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
        "id": "9C5mOWJ7crVkgXWsvN0tLxmbzO1zs1IN",
        "function": {"arguments": "{\"booking_id\": \"BK-77655\"}", "name": "cancel_booking"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "9C5mOWJ7crVkgXWsvN0tLxmbzO1zs1IN", "content": "Booking BK-77655 is cancelled."}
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
        "message": {"role": "assistant", "content": "Booking BK-77655 is cancelled."}
       }
      ],
      "created": 1798589133,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 9,
       "prompt_tokens": 288,
       "total_tokens": 297,
       "prompt_tokens_details": {"cached_tokens": 263}
      },
      "id": "chatcmpl-6vjEoMQt06zz5snhN87iTAJ0tB7Dq1r8",
      "timings": {
       "cache_n": 263,
       "prompt_n": 25,
       "prompt_ms": 9236.05,
       "prompt_per_token_ms": 369.44199999999995,
       "prompt_per_second": 2.7067848268469747,
       "predicted_n": 9,
       "predicted_ms": 8000.274,
       "predicted_per_token_ms": 888.9193333333334,
       "predicted_per_second": 1.1249614700696502
      }
     }
    }
   ],
   "nanousd": 29700
  }
 ],
 "tools": [{"tool": "cancel_booking", "arguments": {"booking_id": "BK-77655"}, "result": "Booking BK-77655 is cancelled."}],
 "digest": "181ce327e68c8da9b813a81f56f20a9f71795b6c7d947107bdc850fddb0e235e"
}
