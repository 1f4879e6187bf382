{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "TAG-50374"},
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
     {"role": "user", "content": "My suitcase TAG-50374 did not come out on the belt."}
    ],
    "temperature": 0
   },
   "headers": {"content-type": "application/json; charset=utf-8"},
   "reply": [
    {
     "data": {
      "choices": [{"finish_reason": "stop", "index": 0, "message": {"role": "assistant", "content": "baggage"}}],
      "created": 1798589477,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 3, "prompt_tokens": 79, "total_tokens": 82, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-0ebTVKw5m9nji9uLeo3q4OB3bgnFaeAG",
      "timings": {
       "cache_n": 56,
       "prompt_n": 23,
       "prompt_ms": 16356.651,
       "prompt_per_token_ms": 711.1587391304348,
       "prompt_per_second": 1.4061558200392,
       "predicted_n": 3,
       "predicted_ms": 2202.14,
       "predicted_per_token_ms": 734.0466666666666,
       "predicted_per_second": 1.3623112063719838
      }
     }
    }
   ],
   "nanousd": 8200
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
     {"role": "user", "content": "My suitcase TAG-50374 did not come out on the belt."}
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
           "function": {"name": "find_bag", "arguments": "{\"tag\": \"TAG-50374\"}"},
           "id": "7IqMugQLwsaM0eHn4zecCvvPMiAlEyNr"
          }
         ]
        }
       }
      ],
      "created": 1798589508,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 23,
       "prompt_tokens": 176,
       "total_tokens": 199,
       "prompt_tokens_details": {"cached_tokens": 153}
      },
      "id": "chatcmpl-jwLFAhhzTo98jdlOmfSUdbLnZ1ycr4WF",
      "timings": {
       "cache_n": 153,
       "prompt_n": 23,
       "prompt_ms": 13101.534,
       "prompt_per_token_ms": 569.6319130434782,
       "prompt_per_second": 1.7555196208321866,
       "predicted_n": 23,
       "predicted_ms": 17850.838,
       "predicted_per_token_ms": 776.1233913043478,
       "predicted_per_second": 1.2884549173545803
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
        "id": "7IqMugQLwsaM0eHn4zecCvvPMiAlEyNr",
        "function": {"arguments": "{\"tag\": \"TAG-50374\"}", "name": "find_bag"},
        "type": "function"
       }
      ]
     },
     {"role": "tool", "tool_call_id": "7IqMugQLwsaM0eHn4zecCvvPMiAlEyNr", "content": "Bag TAG-50374 is in Lisbon."}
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
        "message": {"role": "assistant", "content": "Your suitcase TAG-50374 is in Lisbon."}
       }
      ],
      "created": 1798589533,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 11,
       "prompt_tokens": 224,
       "total_tokens": 235,
       "prompt_tokens_details": {"cached_tokens": 198}
      },
      "id": "chatcmpl-9HbYe7yBRS89gC3Achg7H9UYPcWcBjTb",
      "timings": {
       "cache_n": 198,
       "prompt_n": 26,
       "prompt_ms": 14925.346,
       "prompt_per_token_ms": 574.0517692307692,
       "prompt_per_second": 1.7420031669617577,
       "predicted_n": 11,
       "predicted_ms": 9834.74,
       "predicted_per_token_ms": 894.0672727272727,
       "predicted_per_second": 1.1184840677028574
      }
     }
    }
   ],
   "nanousd": 23500
  }
 ],
 "tools": [{"tool": "find_bag", "arguments": {"tag": "TAG-50374"}, "result": "Bag TAG-50374 is in Lisbon."}],
 "digest": "a08879a3953760620131b8da88d50e589333580f1a2d0214761aae525449d94c"
}
