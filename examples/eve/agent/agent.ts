import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { defineAgent } from "eve";

function required(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: run this suite under qualify parity or qualify meter.`);
  return value;
}

// eve has no flag for a base URL, so the agent reads the route that qualify gives each arm.
const provider = createOpenAICompatible({
  name: "qualify",
  baseURL: required("OPENAI_BASE_URL"),
  apiKey: required("OPENAI_API_KEY"),
  includeUsage: true,
});

export default defineAgent({
  model: provider(required("QUALIFY_MODEL")),
  // Without this, eve looks the model up in its online catalog.
  modelContextWindowTokens: 128_000,
  defaultTools: false,
});
