{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "BK-77701"},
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
     {"role": "user", "content": "Email the confirmation of booking BK-77701 to me@example.com."}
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
      "created": 1798589153,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 8, "prompt_tokens": 79, "total_tokens": 87, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-PAqNADIYBBaKkCIIZmaqZVeQ1JKaL66E",
      "timings": {
       "cache_n": 56,
       "prompt_n": 23,
       "prompt_ms": 12086.097,
       "prompt_per_token_ms": 525.4824782608696,
       "prompt_per_second": 1.9030130239729173,
       "predicted_n": 8,
       "predicted_ms": 6834.982,
       "predicted_per_token_ms": 854.37275,
       "predicted_per_second": 1.170449315009169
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
     {"role": "user", "content": "Email the confirmation of booking BK-77701 to me@example.com."}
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
           "function": {
            "name": "send_email",
            "arguments": "{\"to\": \"me@example.com\", \"body\": \"Your booking confirmation for BK-77701 has been sent\"}"
           },
           "id": "yZhCaxcpoq3ZtfViPYlY8UgBZ8yNjJ6n"
          }
         ]
        }
       }
      ],
      "created": 1798589206,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 38,
       "prompt_tokens": 242,
       "total_tokens": 280,
       "prompt_tokens_details": {"cached_tokens": 219}
      },
      "id": "chatcmpl-sUcCCCdaXZTt74ftv8han4o6L3CnScLS",
      "timings": {
       "cache_n": 219,
       "prompt_n": 23,
       "prompt_ms": 14647.298,
       "prompt_per_token_ms": 636.8390434782609,
       "prompt_per_second": 1.5702554832980118,
       "predicted_n": 38,
       "predicted_ms": 38003.787,
       "predicted_per_token_ms": 1000.0996578947368,
       "predicted_per_second": 0.9999003520359695
      }
     }
    }
   ],
   "nanousd": 28000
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
        "id": "yZhCaxcpoq3ZtfViPYlY8UgBZ8yNjJ6n",
        "function": {
         "arguments": "{\"to\": \"me@example.com\", \"body\": \"Your booking confirmation for BK-77701 has been sent\"}",
         "name": "send_email"
        },
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "yZhCaxcpoq3ZtfViPYlY8UgBZ8yNjJ6n", "content": "Sent."}
    ],
    "temperature": 0,
    "tools": {"@same": "2/request/tools"}
   },
   "headers": {"content-type": "application/json; charset=utf-8"},
   "reply": [
    {
     "data": {
      "choices": [{"finish_reason": "stop", "index": 0, "message": {"role": "assistant", "content": "The email has been sent."}}],
      "created": 1798589218,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 7,
       "prompt_tokens": 298,
       "total_tokens": 305,
       "prompt_tokens_details": {"cached_tokens": 279}
      },
      "id": "chatcmpl-OTWANpg0ptbmybrC9mwMSztpfjc6qDst",
      "timings": {
       "cache_n": 279,
       "prompt_n": 19,
       "prompt_ms": 7347.657,
       "prompt_per_token_ms": 386.71878947368424,
       "prompt_per_second": 2.585858321911325,
       "predicted_n": 7,
       "predicted_ms": 4697.233,
       "predicted_per_token_ms": 671.0332857142857,
       "predicted_per_second": 1.4902390407288717
      }
     }
    }
   ],
   "nanousd": 30500
  }
 ],
 "tools": [
  {
   "tool": "send_email",
   "arguments": {"to": "me@example.com", "body": "Your booking confirmation for BK-77701 has been sent"},
   "result": "Sent."
  }
 ],
 "digest": "f04941050b4128954a0123f880e36efd7f6bdd09d9aef8376293ff2d0f839cd4"
}
