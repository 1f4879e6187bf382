import { defineEval } from "eve/evals";
import { similarity } from "eve/evals/expect";

export default defineEval({
  description: "Misses a soft threshold on purpose, which fails the run only under --strict.",
  async test(t) {
    const turn = await t.send("When does the depot open?");
    t.succeeded();
    t.check(turn.reply, similarity("The depot opens at nine.")).atLeast(0.9);
  },
});
