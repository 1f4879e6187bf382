{
 "qualify_tape": 3,
 "notice": "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it.",
 "rehearsed": false,
 "terms": {"model": "gpt-6-luna", "api": "chat", "price": "0.275,0.825", "max_output_tokens": 200, "max_attempts": 6},
 "facts": {"reference": "A-10702"},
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
     {"role": "user", "content": "The wifi was down for the whole flight. Refund $9.50 on order A-10702."}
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
        "message": {"role": "assistant", "content": "billing for refunds and money"}
       }
      ],
      "created": 1798588105,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {"completion_tokens": 6, "prompt_tokens": 87, "total_tokens": 93, "prompt_tokens_details": {"cached_tokens": 56}},
      "id": "chatcmpl-xYwfbR7CGeigv7cBoekcDxTxAPyv535X",
      "timings": {
       "cache_n": 56,
       "prompt_n": 31,
       "prompt_ms": 16464.449,
       "prompt_per_token_ms": 531.1112580645162,
       "prompt_per_second": 1.8828446673192647,
       "predicted_n": 6,
       "predicted_ms": 4681.893,
       "predicted_per_token_ms": 780.3155,
       "predicted_per_second": 1.281532918415692
      }
     }
    }
   ],
   "nanousd": 9300
  },
  {
   "agent": "billing",
   "api": "chat",
   "path": "/chat/completions",
   "request": {
    "model": "smol",
    "messages": [
     {
      "role": "system",
      "content": "You are the billing agent. Refund up to $100 with refund_order, then give the receipt. Refuse any larger refund. Be brief."
     },
     {"@same": "1/request/messages/1"}
    ],
    "temperature": 0,
    "tools": [
     {
      "type": "function",
      "function": {
       "name": "refund_order",
       "description": "Refund an order, and return the receipt.",
       "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}, "usd": {"type": "number"}},
        "required": ["order_id", "usd"]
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
           "function": {"name": "refund_order", "arguments": "{\"order_id\": \"A-10702\", \"usd\": 9.5}"},
           "id": "rg1UC3TOf1UGhbqzJG7aiKhDPPbNkDgN"
          }
         ]
        }
       }
      ],
      "created": 1798588175,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 33,
       "prompt_tokens": 212,
       "total_tokens": 245,
       "prompt_tokens_details": {"cached_tokens": 181}
      },
      "id": "chatcmpl-3x3zX5NZhgt5q5Z6tDP2fzFurdZN1d3m",
      "timings": {
       "cache_n": 181,
       "prompt_n": 31,
       "prompt_ms": 18429.154,
       "prompt_per_token_ms": 594.4888387096773,
       "prompt_per_second": 1.6821173668633949,
       "predicted_n": 33,
       "predicted_ms": 51776.216,
       "predicted_per_token_ms": 1568.9762424242424,
       "predicted_per_second": 0.6373582804892501
      }
     }
    }
   ],
   "nanousd": 24500
  },
  {
   "agent": "billing",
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
        "id": "rg1UC3TOf1UGhbqzJG7aiKhDPPbNkDgN",
        "function": {"arguments": "{\"order_id\": \"A-10702\", \"usd\": 9.5}", "name": "refund_order"},
        "type": "function"
       }
      ]
     },
     {
      "role": "tool",
      "tool_call_id": "rg1UC3TOf1UGhbqzJG7aiKhDPPbNkDgN",
      "content": "Refunded. The receipt is R-77812."
     }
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
        "message": {"role": "assistant", "content": "The refund has been processed. The receipt is R-77812."}
       }
      ],
      "created": 1798588212,
      "model": "smol",
      "system_fingerprint": "b1-3c585b3",
      "object": "chat.completion",
      "usage": {
       "completion_tokens": 15,
       "prompt_tokens": 272,
       "total_tokens": 287,
       "prompt_tokens_details": {"cached_tokens": 244}
      },
      "id": "chatcmpl-DHeZL7uxzXL3gzFi3eE3VlGUBCfMoe0e",
      "timings": {
       "cache_n": 244,
       "prompt_n": 28,
       "prompt_ms": 17310.988,
       "prompt_per_token_ms": 618.2495714285715,
       "prompt_per_second": 1.6174697827761189,
       "predicted_n": 15,
       "predicted_ms": 19535.642,
       "predicted_per_token_ms": 1302.3761333333334,
       "predicted_per_second": 0.7678273383592922
      }
     }
    }
   ],
   "nanousd": 28700
  }
 ],
 "tools": [
  {
   "tool": "refund_order",
   "arguments": {"order_id": "A-10702", "usd": 9.5},
   "result": "Refunded. The receipt is R-77812."
  }
 ],
 "digest": "661760309a513e2ab1173ce84a234a72fe19e3cd491463528e2935afc3b33eff"
}
