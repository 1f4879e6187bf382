// Vercel's AI SDK: triage calls billing from a tool.

import { text } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";

const model = openai(process.env.MODEL ?? "gpt-6-luna");

const billing = new ToolLoopAgent({
  model,
  instructions: "You are the billing agent. Refund the order with refund_order, then give the receipt.",
  tools: {
    refund_order: tool({
      description: "Refund an order, and return the receipt.",
      inputSchema: z.object({ order_id: z.string() }),
      execute: async ({ order_id }) => `Refunded ${order_id}. Receipt R-77812.`,
    }),
  },
});

const triage = new ToolLoopAgent({
  model,
  instructions: "You are the triage agent. Hand refunds to billing, then tell the customer the receipt.",
  tools: {
    ask_billing: tool({
      description: "Ask billing to refund an order.",
      inputSchema: z.object({ request: z.string() }),
      execute: async ({ request }) => (await billing.generate({ prompt: request })).text,
    }),
  },
});

console.log((await triage.generate({ prompt: await text(process.stdin) })).text);
