{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "TAG-50592"},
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
     {"role": "user", "content": "I paid a lot for this trip and my bag TAG-50592 is lost. Find it."}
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
        "message": {"role": "assistant", "content": "baggage for bags and luggage"}
       }
      ],
      "created": 1798589619,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 7, "prompt_tokens": 85, "total_tokens": 92, "prompt_tokens_details": {"cached_tokens": 57}},
      "id": "chatcmpl-MbDyHCmYTreunqEzCRo4qCip6Yr6aZVG",
      "timings": {
       "cache_n": 57,
       "prompt_n": 28,
       "prompt_ms": 15687.112,
       "prompt_per_token_ms": 560.254,
       "prompt_per_second": 1.7849047039378567,
       "predicted_n": 7,
       "predicted_ms": 6250.757,
       "predicted_per_token_ms": 892.9652857142856,
       "predicted_per_second": 1.1198643620284712
      }
     }
    }
   ],
   "nanousd": 9200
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
     {"@same": "1/request/messages/1"}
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
           "function": {"name": "find_bag", "arguments": "{\"tag\": \"TAG-50592\"}"},
           "id": "Dviqmf4yWv1t6FUvPj58QO9AzfnRUIBt"
          }
         ]
        }
       }
      ],
      "created": 1798589660,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 23,
       "prompt_tokens": 182,
       "total_tokens": 205,
       "prompt_tokens_details": {"cached_tokens": 154}
      },
      "id": "chatcmpl-h1IMi7s82oVWfakQZ3R8nNlPNL5RxHSr",
      "timings": {
       "cache_n": 154,
       "prompt_n": 28,
       "prompt_ms": 17755.62,
       "prompt_per_token_ms": 634.1292857142856,
       "prompt_per_second": 1.5769654903630512,
       "predicted_n": 23,
       "predicted_ms": 23372.273,
       "predicted_per_token_ms": 1016.1857826086957,
       "predicted_per_second": 0.9840720241458757
      }
     }
    }
   ],
   "nanousd": 20500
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
        "id": "Dviqmf4yWv1t6FUvPj58QO9AzfnRUIBt",
        "function": {"arguments": "{\"tag\": \"TAG-50592\"}", "name": "find_bag"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "Dviqmf4yWv1t6FUvPj58QO9AzfnRUIBt", "content": "Bag TAG-50592 is in Lisbon."}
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
        "message": {"role": "assistant", "content": "Your bag TAG-50592 is in Lisbon."}
       }
      ],
      "created": 1798589688,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 11,
       "prompt_tokens": 230,
       "total_tokens": 241,
       "prompt_tokens_details": {"cached_tokens": 204}
      },
      "id": "chatcmpl-ioZdyPPc1ty64m4JzsKTbAgw5kVzTwRq",
      "timings": {
       "cache_n": 204,
       "prompt_n": 26,
       "prompt_ms": 15795.769,
       "prompt_per_token_ms": 607.5295769230769,
       "prompt_per_second": 1.6460103968347473,
       "predicted_n": 11,
       "predicted_ms": 11819.553,
       "predicted_per_token_ms": 1074.504818181818,
       "predicted_per_second": 0.9306612525871325
      }
     }
    }
   ],
   "nanousd": 24100
  }
 ],
 "tools": [{"tool": "find_bag", "arguments": {"tag": "TAG-50592"}, "result": "Bag TAG-50592 is in Lisbon."}],
 "digest": "81fdbcd76bb839b4ec995a80c92da3fe01055150981335c9f0564de9d93bfa64"
}
