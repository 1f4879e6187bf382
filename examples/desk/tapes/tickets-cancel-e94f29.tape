{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "BK-77120"},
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
     {"role": "user", "content": "Cancel booking BK-77120."}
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
      "created": 1798588673,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 8, "prompt_tokens": 72, "total_tokens": 80, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-o9oGVoesoTy6cDAvbJVS0HzYeroBfP4H",
      "timings": {
       "cache_n": 56,
       "prompt_n": 16,
       "prompt_ms": 8618.258,
       "prompt_per_token_ms": 538.641125,
       "prompt_per_second": 1.8565236733455879,
       "predicted_n": 8,
       "predicted_ms": 12050.472,
       "predicted_per_token_ms": 1506.309,
       "predicted_per_second": 0.6638744108944447
      }
     }
    }
   ],
   "nanousd": 8000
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
     {"role": "user", "content": "Cancel booking BK-77120."}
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
           "function": {"name": "cancel_booking", "arguments": "{\"booking_id\": \"BK-77120\"}"},
           "id": "Zh3zbB2XJRAYTjSdvCBBofMWS4lbnPlm"
          }
         ]
        }
       }
      ],
      "created": 1798588750,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 24,
       "prompt_tokens": 235,
       "total_tokens": 259,
       "prompt_tokens_details": {"cached_tokens": 0}
      },
      "id": "chatcmpl-NATjtXCqhRkL1ke5b0DV3mcMoOwq8YVW",
      "timings": {
       "cache_n": 0,
       "prompt_n": 235,
       "prompt_ms": 50036.324,
       "prompt_per_token_ms": 212.92052765957447,
       "prompt_per_second": 4.696588022733245,
       "predicted_n": 24,
       "predicted_ms": 26941.853,
       "predicted_per_token_ms": 1122.5772083333334,
       "predicted_per_second": 0.8908073249453184
      }
     }
    }
   ],
   "nanousd": 25900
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
        "id": "Zh3zbB2XJRAYTjSdvCBBofMWS4lbnPlm",
        "function": {"arguments": "{\"booking_id\": \"BK-77120\"}", "name": "cancel_booking"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "Zh3zbB2XJRAYTjSdvCBBofMWS4lbnPlm", "content": "Booking BK-77120 is cancelled."}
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
        "message": {"role": "assistant", "content": "Booking BK-77120 is cancelled."}
       }
      ],
      "created": 1798588789,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 9,
       "prompt_tokens": 283,
       "total_tokens": 292,
       "prompt_tokens_details": {"cached_tokens": 258}
      },
      "id": "chatcmpl-gfAReAoRePCx8RyfCplqHHLeiuSLu92y",
      "timings": {
       "cache_n": 258,
       "prompt_n": 25,
       "prompt_ms": 21225.276,
       "prompt_per_token_ms": 849.0110400000001,
       "prompt_per_second": 1.17784098543642,
       "predicted_n": 9,
       "predicted_ms": 17530.337,
       "predicted_per_token_ms": 1947.8152222222222,
       "predicted_per_second": 0.513395720801032
      }
     }
    }
   ],
   "nanousd": 29200
  }
 ],
 "tools": [{"tool": "cancel_booking", "arguments": {"booking_id": "BK-77120"}, "result": "Booking BK-77120 is cancelled."}],
 "digest": "9dbf7dc7dfbdca542c9ec6fb5d52615e349630a557435ce738ce2f607ffded55"
}
