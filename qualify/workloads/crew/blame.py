"""Blame in a user's own crew."""

from qualify.base.text import one_line
from qualify.checks import Finding, Record, unknown
from qualify.checks.blame import OWN_MODEL_HINT, Blame
from qualify.workloads.crew.links import is_answer_tool
from qualify.world.spec import HOLDER

OWN_KEYS_HINT = "Give each agent its own client, with QUALIFY_SEEKER_KEY or QUALIFY_HOLDER_KEY."


class CrewBlame(Blame):
    """Decides whose fault it is that a crew did not pass the token."""

    record: Record

    unmeasurable = {**Blame.unmeasurable, "wrong_model": OWN_MODEL_HINT, "shared_key": OWN_KEYS_HINT}

    def unplayable(self) -> Finding | None:
        """Excuse a rehearsed crew whose way to the holder is a tool that the scripted model does not know.

        That model calls no unknown tool, since one might refund an order.
        """
        calls = self.record.transcript.calls
        if not self.record.rehearsed or self.record.transcript.of(HOLDER):
            return None
        acted = {call.caller for call in calls if any(not is_answer_tool(made.name) for made in call.reply.tool_calls)}
        for call in calls:
            offered = [tool.name for tool in call.tools if not is_answer_tool(tool.name)]
            if offered and call.completed and call.caller not in acted:
                listed = one_line(", ".join(offered), 200)
                reason = f"the scripted model can't tell which of {call.caller}'s tools ({listed}) leads to {HOLDER}"
                return unknown(f"{reason}: name it with --rehearse-tool", call.last, hint="Add --rehearse-tool NAME.")
        return None
