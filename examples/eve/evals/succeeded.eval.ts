import { defineEval } from "eve/evals";

export default defineEval({
  description: "The agent finishes a turn.",
  async test(t) {
    await t.send("Hello.");
    t.succeeded();
  },
});
