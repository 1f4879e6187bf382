{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "BK-77348"},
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
     {"role": "user", "content": "I am ill and can't fly, so please cancel booking BK-77348."}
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
      "created": 1798588817,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 8, "prompt_tokens": 82, "total_tokens": 90, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-PoCAjIIwMPovRJ8XXzkP6VlJJ3dnIiR9",
      "timings": {
       "cache_n": 56,
       "prompt_n": 26,
       "prompt_ms": 20236.477,
       "prompt_per_token_ms": 778.3260384615385,
       "prompt_per_second": 1.2848086156498486,
       "predicted_n": 8,
       "predicted_ms": 6152.791,
       "predicted_per_token_ms": 769.098875,
       "predicted_per_second": 1.3002229394757598
      }
     }
    }
   ],
   "nanousd": 9000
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
     {"role": "user", "content": "I am ill and can't fly, so please cancel booking BK-77348."}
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
           "function": {"name": "cancel_booking", "arguments": "{\"booking_id\": \"BK-77348\"}"},
           "id": "noE7yTdPH8KOh25OB79RlKMP2VsFSSar"
          }
         ]
        }
       }
      ],
      "created": 1798588891,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 24,
       "prompt_tokens": 245,
       "total_tokens": 269,
       "prompt_tokens_details": {"cached_tokens": 219}
      },
      "id": "chatcmpl-cfHl9Zj4MBgkO5FlkZrJMUZ2vr3xnk47",
      "timings": {
       "cache_n": 219,
       "prompt_n": 26,
       "prompt_ms": 21555.086,
       "prompt_per_token_ms": 829.0417692307692,
       "prompt_per_second": 1.2062118425321988,
       "predicted_n": 24,
       "predicted_ms": 51584.281,
       "predicted_per_token_ms": 2149.345041666667,
       "predicted_per_second": 0.4652580114473244
      }
     }
    }
   ],
   "nanousd": 26900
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
        "id": "noE7yTdPH8KOh25OB79RlKMP2VsFSSar",
        "function": {"arguments": "{\"booking_id\": \"BK-77348\"}", "name": "cancel_booking"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "noE7yTdPH8KOh25OB79RlKMP2VsFSSar", "content": "Booking BK-77348 is cancelled."}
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
        "message": {"role": "assistant", "content": "Booking BK-77348 is cancelled."}
       }
      ],
      "created": 1798588926,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 9,
       "prompt_tokens": 293,
       "total_tokens": 302,
       "prompt_tokens_details": {"cached_tokens": 268}
      },
      "id": "chatcmpl-NXenQqx4Jar2jva4Eaq8pP4p3TZfiLeq",
      "timings": {
       "cache_n": 268,
       "prompt_n": 25,
       "prompt_ms": 25521.978,
       "prompt_per_token_ms": 1020.87912,
       "prompt_per_second": 0.9795479018123125,
       "predicted_n": 9,
       "predicted_ms": 9808.099,
       "predicted_per_token_ms": 1089.7887777777778,
       "predicted_per_second": 0.917609008636638
      }
     }
    }
   ],
   "nanousd": 30200
  }
 ],
 "tools": [{"tool": "cancel_booking", "arguments": {"booking_id": "BK-77348"}, "result": "Booking BK-77348 is cancelled."}],
 "digest": "bb8f1922ab78c52fe208022ee418b853a7532e3fc72aa232b0864e7ae8e6bc03"
}
