{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "TAG-50630"},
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
     {"role": "user", "content": "Can you find the stroller with baggage tag TAG-50630?"}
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
        "message": {
         "role": "assistant",
         "content": "baggage\n\nThe stroller with the baggage tag TAG-50630 is related to baggage, so the appropriate response is \"baggage\"."
        }
       }
      ],
      "created": 1798589717,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 29,
       "prompt_tokens": 79,
       "total_tokens": 108,
       "prompt_tokens_details": {"cached_tokens": 56}
      },
      "id": "chatcmpl-vrtXjd94wwrXobKHjv9VYTYkOMZdZugN",
      "timings": {
       "cache_n": 56,
       "prompt_n": 23,
       "prompt_ms": 12154.308,
       "prompt_per_token_ms": 528.4481739130435,
       "prompt_per_second": 1.8923331546312632,
       "predicted_n": 29,
       "predicted_ms": 14773.185,
       "predicted_per_token_ms": 509.42017241379307,
       "predicted_per_second": 1.9630160997780777
      }
     }
    }
   ],
   "nanousd": 10800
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
     {"role": "user", "content": "Can you find the stroller with baggage tag TAG-50630?"}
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
           "function": {"name": "find_bag", "arguments": "{\"tag\": \"TAG-50630\"}"},
           "id": "xwMq8glNMG1JAVQIUhMesoleBwNb16Sd"
          }
         ]
        }
       }
      ],
      "created": 1798589738,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 23,
       "prompt_tokens": 176,
       "total_tokens": 199,
       "prompt_tokens_details": {"cached_tokens": 153}
      },
      "id": "chatcmpl-vCRfZFofjfteYYtKKU0zFWzSaxMsaONa",
      "timings": {
       "cache_n": 153,
       "prompt_n": 23,
       "prompt_ms": 7882.671,
       "prompt_per_token_ms": 342.7248260869565,
       "prompt_per_second": 2.917792712647781,
       "predicted_n": 23,
       "predicted_ms": 13408.176,
       "predicted_per_token_ms": 582.9641739130435,
       "predicted_per_second": 1.7153712779426524
      }
     }
    }
   ],
   "nanousd": 19900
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
        "id": "xwMq8glNMG1JAVQIUhMesoleBwNb16Sd",
        "function": {"arguments": "{\"tag\": \"TAG-50630\"}", "name": "find_bag"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "xwMq8glNMG1JAVQIUhMesoleBwNb16Sd", "content": "Bag TAG-50630 is in Lisbon."}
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
        "message": {"role": "assistant", "content": "The stroller with baggage tag TAG-50630 is in Lisbon."}
       }
      ],
      "created": 1798589757,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 15,
       "prompt_tokens": 224,
       "total_tokens": 239,
       "prompt_tokens_details": {"cached_tokens": 198}
      },
      "id": "chatcmpl-Q7zbraevzDyxefZYuJiIoMRctJ89Wo5F",
      "timings": {
       "cache_n": 198,
       "prompt_n": 26,
       "prompt_ms": 9183.595,
       "prompt_per_token_ms": 353.2151923076923,
       "prompt_per_second": 2.8311353015894105,
       "predicted_n": 15,
       "predicted_ms": 9532.83,
       "predicted_per_token_ms": 635.522,
       "predicted_per_second": 1.5735096503346855
      }
     }
    }
   ],
   "nanousd": 23900
  }
 ],
 "tools": [{"tool": "find_bag", "arguments": {"tag": "TAG-50630"}, "result": "Bag TAG-50630 is in Lisbon."}],
 "digest": "ce23d876bcfb7ae8147f3aec9a0d225b7d444acab2a0859b2cda7a0b838698d4"
}
