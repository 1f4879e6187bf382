import { defineEval } from "eve/evals";

export default defineEval({
  description: "The agent calls its tool once, with the right input, and reports the result.",
  async test(t) {
    await t.send("Where is parcel P-17?");
    t.succeeded();
    t.calledTool("track_parcel", { input: { parcel: "P-17" }, count: 1 });
    t.messageIncludes("Tromsø");
  },
});
