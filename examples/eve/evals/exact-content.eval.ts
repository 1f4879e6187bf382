import { defineEval } from "eve/evals";
import { equals } from "eve/evals/expect";

export default defineEval({
  description: "The reply arrives character for character.",
  async test(t) {
    const turn = await t.send('Repeat exactly: Fragile — "this side up" <↑>');
    t.check(turn.reply, equals('Fragile — "this side up" <↑>'));
  },
});
