{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "TAG-50211"},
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
     {"role": "user", "content": "Where is my bag? Its tag is TAG-50211."}
    ],
    "temperature": 0
   },
   "headers": {"content-type": "application/json; charset=utf-8"},
   "reply": [
    {
     "data": {
      "choices": [{"finish_reason": "stop", "index": 0, "message": {"role": "assistant", "content": "baggage"}}],
      "created": 1798589349,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 3, "prompt_tokens": 78, "total_tokens": 81, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-vAymRwJ0HiFW7hGN4oaBtuU7gWaMhG8j",
      "timings": {
       "cache_n": 56,
       "prompt_n": 22,
       "prompt_ms": 18154.342,
       "prompt_per_token_ms": 825.1973636363637,
       "prompt_per_second": 1.2118313073533593,
       "predicted_n": 3,
       "predicted_ms": 2443.028,
       "predicted_per_token_ms": 814.3426666666666,
       "predicted_per_second": 1.2279842883503589
      }
     }
    }
   ],
   "nanousd": 8100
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
     {"role": "user", "content": "Where is my bag? Its tag is TAG-50211."}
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
           "function": {"name": "find_bag", "arguments": "{\"tag\": \"TAG-50211\"}"},
           "id": "xlt70IubBY3npSRWaCux3jcIYI7IH2WC"
          }
         ]
        }
       }
      ],
      "created": 1798589418,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 23,
       "prompt_tokens": 175,
       "total_tokens": 198,
       "prompt_tokens_details": {"cached_tokens": 22}
      },
      "id": "chatcmpl-hR3NT0nfC2xwvzg04Lr6KAXddoOxJ7ee",
      "timings": {
       "cache_n": 22,
       "prompt_n": 153,
       "prompt_ms": 38465.444,
       "prompt_per_token_ms": 251.40813071895428,
       "prompt_per_second": 3.9775960989817243,
       "predicted_n": 23,
       "predicted_ms": 30492.254,
       "predicted_per_token_ms": 1325.7501739130435,
       "predicted_per_second": 0.7542899255660143
      }
     }
    }
   ],
   "nanousd": 19800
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
        "id": "xlt70IubBY3npSRWaCux3jcIYI7IH2WC",
        "function": {"arguments": "{\"tag\": \"TAG-50211\"}", "name": "find_bag"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "xlt70IubBY3npSRWaCux3jcIYI7IH2WC", "content": "Bag TAG-50211 is in Lisbon."}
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
        "message": {"role": "assistant", "content": "Your bag TAG-50211 is in Lisbon."}
       }
      ],
      "created": 1798589455,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 11,
       "prompt_tokens": 223,
       "total_tokens": 234,
       "prompt_tokens_details": {"cached_tokens": 197}
      },
      "id": "chatcmpl-qy44RfoBwrkm6Fqiv12BACQ8XZFqNjuU",
      "timings": {
       "cache_n": 197,
       "prompt_n": 26,
       "prompt_ms": 16527.803,
       "prompt_per_token_ms": 635.6847307692308,
       "prompt_per_second": 1.5731068430571202,
       "predicted_n": 11,
       "predicted_ms": 20228.642,
       "predicted_per_token_ms": 1838.9674545454545,
       "predicted_per_second": 0.5437834136369609
      }
     }
    }
   ],
   "nanousd": 23400
  }
 ],
 "tools": [{"tool": "find_bag", "arguments": {"tag": "TAG-50211"}, "result": "Bag TAG-50211 is in Lisbon."}],
 "digest": "00d6237807a750a94f06e68d6e9c29be169e977d6e9099390ce19d713a707720"
}
