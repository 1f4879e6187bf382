// Vercel's AI SDK: triage calls billing from a tool.

import { text } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";

const model = openai(process.env.MODEL ?? "gpt-6-luna");

// Under qualify, report each run of a tool, and take its stub if it has one. Anywhere else, this changes nothing.
async function observed(name, execute) {
  const { QUALIFY_TOOLS_URL: url, QUALIFY_TOOLS_KEY: key } = process.env;
  if (!url) return execute;
  const report = async (body) => {
    const response = await fetch(url, { method: "POST", headers: { authorization: `Bearer ${key}` }, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  await report({ tools: [name] });
  return async (input, options) => {
    const answer = await report({ start: name, arguments: input });
    if ("raises" in answer) throw new Error(answer.raises);
    if ("returns" in answer) return answer.returns;
    const ending = await execute(input, options).then((result) => ({ result }), (error) => ({ error }));
    if (answer.adds && typeof ending.result === "string") ending.result += ` ${answer.adds}`;
    await report({ end: answer.run, result: ending.result, error: "error" in ending ? String(ending.error) : null });
    if ("error" in ending) throw ending.error;
    return ending.result;
  };
}

const billing = new ToolLoopAgent({
  model,
  instructions: "You are the billing agent. Refund the order with refund_order, then give the receipt.",
  tools: {
    refund_order: tool({
      description: "Refund an order, and return the receipt.",
      inputSchema: z.object({ order_id: z.string() }),
      execute: await observed("refund_order", async ({ order_id }) => `Refunded ${order_id}. Receipt R-77812.`),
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
