"""Blame in a user's own crew."""

from qualify.base.text import one_line
from qualify.checks import Finding, Record, unknown
from qualify.checks.blame import Blame
from qualify.workloads.crew.links import is_final
from qualify.world.spec import HOLDER

OWN_KEYS = "Give each agent its own client, with QUALIFY_SEEKER_KEY or QUALIFY_HOLDER_KEY."


class CrewBlame(Blame):
    record: Record

    unmeasurable = {**Blame.unmeasurable, "shared_key": OWN_KEYS}

    def unplayable(self) -> Finding | None:
        """The scripted model calls no tool that it does not know, since one might refund an order."""
        calls = self.record.transcript.calls
        if not self.record.rehearsed or self.record.transcript.of(HOLDER):
            return None
        acted = {call.caller for call in calls if any(not is_final(made.name) for made in call.reply.tool_calls)}
        for call in calls:
            offered = [tool.name for tool in call.tools if not is_final(tool.name)]
            if offered and call.completed and call.caller not in acted:
                listed = one_line(", ".join(offered), 200)
                reason = f"the scripted model can't tell which of {call.caller}'s tools ({listed}) leads to {HOLDER}"
                return unknown(f"{reason}: name it with --rehearse-tool", call.last, hint="Add --rehearse-tool NAME.")
        return None
