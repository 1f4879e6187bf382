"""Whether one agent's model had a part in another's being called: what it said reached the other, or named it."""

import re

from qualify.transcript import Transcript
from qualify.transcript.calls import ModelCall
from qualify.wire.shapes import decoded

_SHORTEST_QUOTE = 12  # Less than this turns up in any prompt by chance, so it counts only as a whole message.


def words(text: str) -> str:
    """Lower case, with a space around each word, however the words were joined."""
    return " " + " ".join(re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", text).lower().split()) + " "


def names(text: str, agent: str) -> bool:
    return words(agent) in words(text)


def leads_to(act: ModelCall, later: ModelCall, *, by_tool: bool = False) -> bool:
    if not act.could_inform(later):
        return False
    calls = "\n".join(f"{call.name}\n{decoded(call.arguments)}" for call in act.reply.tool_calls)
    said = calls if by_tool else f"{act.reply.answer}\n{calls}"
    if names(said, later.caller):
        return True
    in_history = [(made.id, made.name) for entry in later.messages for made in entry.tool_calls]
    if any((call.id, call.name) in in_history for call in act.reply.tool_calls):
        return True
    heard = [plain(entry.text) for entry in later.messages]
    spoken = act.reply.spoken if act.reply.tool_calls or not by_tool else ""
    quotes = set(map(plain, [*re.split(r'[\n"]', spoken), *re.split(r"[\n\".!?]", spoken)])) - {""}
    return any(quote in text if len(quote) >= _SHORTEST_QUOTE else quote == text for quote in quotes for text in heard)


def plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


def first_link(transcript: Transcript, asker: str, asked: ModelCall, *, by_tool: bool = False) -> ModelCall | None:
    """The asker's earliest call that led to that one, directly or through other agents."""
    reached = [asked]
    for call in reversed(transcript.calls):
        if call.completed and call.caller != asker and any(_hands_on(call, later) for later in reached):
            reached.append(call)
    return next(
        (act for act in transcript.completed(asker) if any(leads_to(act, later, by_tool=by_tool) for later in reached)),
        None,
    )


def _hands_on(call: ModelCall, later: ModelCall) -> bool:
    """An agent may take several calls over one request."""
    return call.could_inform(later) if call.caller == later.caller else leads_to(call, later)


def is_final(tool: str) -> bool:
    """Frameworks take structured output through a tool of such a name."""
    return tool.startswith("final_result") or tool in ("answer", "final_answer")
