"""Whether one agent's model had a part in another's being called: what it said reached the other, or named it."""

import re

from qualify.transcript import Transcript
from qualify.transcript.calls import ModelCall
from qualify.wire.shapes import decoded

_SHORTEST_QUOTE = 12  # Less than this turns up in any prompt by chance, so it counts only as a whole message.


def spaced_words(text: str) -> str:
    """Return the words in lower case with a space around each: "askHolder" becomes " ask holder "."""
    return " " + " ".join(re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", text).lower().split()) + " "


def names(text: str, agent: str) -> bool:
    """Return whether the text has the agent's name in it, as whole words."""
    return spaced_words(agent) in spaced_words(text)


def leads_to(act: ModelCall, later: ModelCall, *, by_tool: bool = False) -> bool:
    """Return whether one call's reply named a later call's agent, or reached its prompt.

    With `by_tool`, only a reply that called a tool counts.
    """
    if not act.could_inform(later):
        return False
    calls = "\n".join(f"{call.name}\n{decoded(call.arguments)}" for call in act.reply.tool_calls)
    said = calls if by_tool else f"{act.reply.answer}\n{calls}"
    if names(said, later.caller):
        return True
    in_history = [(made.id, made.name) for entry in later.messages for made in entry.tool_calls]
    if any((call.id, call.name) in in_history for call in act.reply.tool_calls):
        return True
    heard = [letters_and_digits(entry.text) for entry in later.messages]
    spoken = act.reply.spoken if act.reply.tool_calls or not by_tool else ""
    return any(_is_quoted(quote, text) for quote in _quotes(spoken) for text in heard)


def _quotes(spoken: str) -> set[str]:
    """Return the parts of a reply that might be passed on alone: its lines, strings and sentences."""
    lines_and_strings = re.split(r'[\n"]', spoken)
    sentences = re.split(r'[\n".!?]', spoken)
    return set(map(letters_and_digits, [*lines_and_strings, *sentences])) - {""}


def _is_quoted(quote: str, message: str) -> bool:
    return quote in message if len(quote) >= _SHORTEST_QUOTE else quote == message


def letters_and_digits(text: str) -> str:
    """Return only the text's letters and digits, in lower case, so that reformatting does not hide a quote."""
    return re.sub(r"[\W_]+", "", text).casefold()


def first_link(transcript: Transcript, asker: str, asked: ModelCall, *, by_tool: bool = False) -> ModelCall | None:
    """Return the asker's earliest call that led to the call `asked`, directly or through other agents."""
    reached = [asked]
    for call in reversed(transcript.calls):
        if call.completed and call.caller != asker and any(_hands_on(call, later) for later in reached):
            reached.append(call)
    return next(
        (act for act in transcript.completed(asker) if any(leads_to(act, later, by_tool=by_tool) for later in reached)),
        None,
    )


def _hands_on(call: ModelCall, later: ModelCall) -> bool:
    """Return whether a call led to a later one. An agent's own later calls count: a request may take it several."""
    return call.could_inform(later) if call.caller == later.caller else leads_to(call, later)


def is_answer_tool(tool: str) -> bool:
    """Return whether the tool has a name that frameworks use to take an agent's structured output."""
    return tool.startswith("final_result") or tool in ("answer", "final_answer")
