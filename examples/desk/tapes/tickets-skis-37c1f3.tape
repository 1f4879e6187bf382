{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "TAG-50488"},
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
     {"role": "user", "content": "I checked in skis with tag TAG-50488, and they are missing."}
    ],
    "temperature": 0
   },
   "headers": {"content-type": "application/json; charset=utf-8"},
   "reply": [
    {
     "data": {
      "choices": [{"finish_reason": "stop", "index": 0, "message": {"role": "assistant", "content": "baggage"}}],
      "created": 1798589550,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 3, "prompt_tokens": 82, "total_tokens": 85, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-5eLkKSx2bLfmkw2FDhE6YELm0Ttd90xX",
      "timings": {
       "cache_n": 56,
       "prompt_n": 26,
       "prompt_ms": 13465.481,
       "prompt_per_token_ms": 517.9031153846154,
       "prompt_per_second": 1.9308630712857564,
       "predicted_n": 3,
       "predicted_ms": 1793.836,
       "predicted_per_token_ms": 597.9453333333333,
       "predicted_per_second": 1.6723936859333852
      }
     }
    }
   ],
   "nanousd": 8500
  },
  {
   "agent": "baggage",
   "api": "chat",
   "path": "/chat/completions",
   "request": {
    "model": "smol",
    "messages": [
     {
      "role": "system",
      "content": "You are the baggage agent. Find the bag with find_bag, and say where it is. Be brief."
     },
     {"role": "user", "content": "I checked in skis with tag TAG-50488, and they are missing."}
    ],
    "temperature": 0,
    "tools": [
     {
      "type": "function",
      "function": {
       "name": "find_bag",
       "description": "Find where a bag is.",
       "parameters": {"type": "object", "properties": {"tag": {"type": "string"}}, "required": ["tag"]}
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
           "function": {"name": "find_bag", "arguments": "{\"tag\": \"TAG-50488\"}"},
           "id": "dEDQA7AgCD6uXVdzNmcaqMTHQgV5xdMV"
          }
         ]
        }
       }
      ],
      "created": 1798589576,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 23,
       "prompt_tokens": 179,
       "total_tokens": 202,
       "prompt_tokens_details": {"cached_tokens": 153}
      },
      "id": "chatcmpl-0ZVwelCcEUWB8UGvUT0STymZUxiClkMq",
      "timings": {
       "cache_n": 153,
       "prompt_n": 26,
       "prompt_ms": 12749.653,
       "prompt_per_token_ms": 490.37126923076926,
       "prompt_per_second": 2.0392711864393482,
       "predicted_n": 23,
       "predicted_ms": 13458.257,
       "predicted_per_token_ms": 585.1416086956522,
       "predicted_per_second": 1.708988021257136
      }
     }
    }
   ],
   "nanousd": 20200
  },
  {
   "agent": "baggage",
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
        "id": "dEDQA7AgCD6uXVdzNmcaqMTHQgV5xdMV",
        "function": {"arguments": "{\"tag\": \"TAG-50488\"}", "name": "find_bag"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "dEDQA7AgCD6uXVdzNmcaqMTHQgV5xdMV", "content": "Bag TAG-50488 is in Lisbon."}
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
        "message": {"role": "assistant", "content": "The bag with tag TAG-50488 is in Lisbon."}
       }
      ],
      "created": 1798589594,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 13,
       "prompt_tokens": 227,
       "total_tokens": 240,
       "prompt_tokens_details": {"cached_tokens": 201}
      },
      "id": "chatcmpl-Hr6DUraVJVkA1yJUQyz95GyspLwM5IBi",
      "timings": {
       "cache_n": 201,
       "prompt_n": 26,
       "prompt_ms": 9129.454,
       "prompt_per_token_ms": 351.1328461538461,
       "prompt_per_second": 2.8479249690069093,
       "predicted_n": 13,
       "predicted_ms": 8454.598,
       "predicted_per_token_ms": 650.3536923076923,
       "predicted_per_second": 1.537624852181026
      }
     }
    }
   ],
   "nanousd": 24000
  }
 ],
 "tools": [{"tool": "find_bag", "arguments": {"tag": "TAG-50488"}, "result": "Bag TAG-50488 is in Lisbon."}],
 "digest": "91f0ca3c25125b7351b75f987bc105337776c8ebbe19bba2080e0e7e4f87e635"
}
