import { defineEval } from "eve/evals";

export default defineEval({
  description: "Fails on purpose: the agent has no refund tool. Both arms must fail for the same reason.",
  tags: ["fails-on-purpose"],
  async test(t) {
    await t.send("Refund my postage.");
    t.succeeded();
    t.calledTool("refund_postage");
  },
});
