"""Reading replies. A whole one has the shape of one chunk of a stream."""

import json

from qualify.base.jsonio import Json, as_object, as_text
from qualify.wire.gemini.contents import signatures, tool_calls
from qualify.wire.gemini.fields import merged, number, objects, text
from qualify.wire.gemini.wire import error_code
from qualify.wire.parts import token_count
from qualify.wire.roles import Stream
from qualify.wire.shapes import Entry, Reply, Usage

CUT_OFF_REASONS = ("MAX_TOKENS", "CONTINUATION")
# A reply that was declined is the answer that the agent got, as on every wire. Any other reason is a failure.
_DECLINED = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
_COUNTS = ("prompt", "toolUsePrompt", "candidates", "thoughts", "total")


class GeminiStream(Stream):
    """Builds a reply from its chunks.

    There is no end marker, and usage may follow the finish reason, so only the connection's end ends a stream.
    """

    def __init__(self, unfinished: str = "the stream ended with no finish reason") -> None:
        super().__init__()
        self._unfinished = unfinished
        self._reasons: dict[int, str] = {}  # By the candidate's index.
        self._parts: dict[int, list[Json]] = {}

    def take(self, event: Json) -> None:
        reply = self.reply
        reply.note_identity(event.get("responseId"), str(event.get("modelVersion") or "").removeprefix("models/"))
        for place, candidate in enumerate(objects(event, "candidates")):
            self._take_candidate(number(candidate.get("index", place)) or 0, candidate)
        if usage := as_object(event.get("usageMetadata")):
            self._take_usage(usage)
        if error := event.get("error"):
            reply.error = as_text(as_object(error).get("message")) or as_text(error) or json.dumps(error)
            reply.error_code = error_code(error)
        elif blocked := text(merged(event, "promptFeedback"), "blockReason")[:80]:
            reply.error = f"the provider blocked the prompt, for the reason {blocked}"
            reply.error_code = blocked

    def take_done(self) -> None:
        self.reply.error = "the stream has [DONE] in it, which this API's clients can't read"

    def _take_candidate(self, index: int, candidate: Json) -> None:
        reply = self.reply
        parts = objects(merged(candidate, "content"), "parts")
        reason = str(candidate.get("finishReason") or "").upper().replace("FINISH_REASON_UNSPECIFIED", "")[:80]
        self._reasons[index] = reason or self._reasons.get(index, "")
        if any(part.get("text") for part in parts) or tool_calls(parts):
            reply.usage = None  # Counts are running totals, so those that came before this are too low.
        self._parts.setdefault(index, []).extend(parts)
        if token := text(candidate, "continuationToken"):
            reply.continuations.append(token)
        if index == 0:
            reply.items += parts
            reply.finish_reason = self._reasons[0]
            if reason.removeprefix("IMAGE_") not in ("", "STOP", *CUT_OFF_REASONS, *_DECLINED):
                reply.error = f"the provider gave up on the reply, with the finish reason {reason}"
                if detail := text(candidate, "finishMessage"):
                    reply.error += f": {detail}"
                reply.error_code = reason

    def _take_usage(self, usage: Json) -> None:
        """Update the usage from a chunk. Any count may be absent, and one that is zero usually is."""
        counts = [token_count(usage.get(f"{name}TokenCount", 0)) for name in _COUNTS]
        prompt, tool_use, said, thought, total = (count or 0 for count in counts)
        reply = self.reply
        read = prompt + tool_use
        least = Usage(read, max(said + thought, total - read if read else 0))
        if reply.least_usage is None or sum(least) >= sum(reply.least_usage):
            reply.least_usage = least
            reply.billing = {"usageMetadata": usage}
            reply.usage = least if all(least) and None not in counts and self._is_finished else None
        if tier := text(usage, "serviceTier").lower():
            reply.price_context = {"service_tier": tier}

    @property
    def _is_finished(self) -> bool:
        return 0 in self._reasons and all(self._reasons.values())

    def _joined_text(self, *, in_thought: bool) -> str:
        """Return the thoughts of all the candidates, or else their other text, with a line for each candidate."""
        pieces = (
            (text(part, "text") for part in parts if bool(part.get("thought")) == in_thought)
            for _, parts in sorted(self._parts.items())
        )
        return "\n".join(filter(None, map("".join, pieces)))

    def finish(self) -> Reply:
        """Return a reply that holds what all the candidates said, since the client may use any of them."""
        reply = self.reply
        parts = [part for _, each in sorted(self._parts.items()) for part in each]
        reply.text = self._joined_text(in_thought=False)
        reply.reasoning = self._joined_text(in_thought=True)
        reply.tool_calls = tool_calls(parts)
        reply.cut_off = any(reason in CUT_OFF_REASONS for reason in self._reasons.values())
        reply.stored = dict.fromkeys(signatures(parts), Entry("assistant", reply.reasoning))
        if reply.error is None and not self._is_finished:
            reply.error = self._unfinished
        return reply
