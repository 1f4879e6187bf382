"""The entries of the page, in the order in which they happened."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from qualify.base.text import dollars
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.tools.use import ToolUse
from qualify.transcript import ModelCall
from qualify.wire import Entry
from qualify.workloads.scenario.fact_index import FactIndex

LabelledText = tuple[str, str]


@dataclass
class ChatEntry:
    """One bubble. Its texts are read only if it is shown, since a long run has more than memory should hold."""

    kind: str  # "user", "agent", "tool", "reply" or "event".
    speaker: str
    events: list[int]  # Those that it shows, the first being where it goes.
    said: Callable[[], list[LabelledText]] = list
    shown: Callable[[], list[LabelledText]] = list  # What an agent's model was given that is new to it.
    detail: str = ""
    badges: list[tuple[str, str]] = field(default_factory=list)  # Each a text and its tone.
    broken: list[str] = field(default_factory=list)  # The checks that point here.


def chat_entries(record: Record) -> list[ChatEntry]:
    index = FactIndex.of(record)
    last_shown: dict[str, Counter[Entry]] = {}
    entries = [_of_a_call(index, call, last_shown) for call in index.calls]
    entries += [_of_a_use(index, use) for use in index.tools.all]
    entries += filter(None, (_of_an_event(record, event) for event in record.events))
    return sorted(entries, key=lambda entry: entry.events[0])


def _of_a_call(index: FactIndex, call: ModelCall, last_shown: dict[str, Counter[Entry]]) -> ChatEntry:
    agent = index.agent(call).name

    def said() -> list[LabelledText]:
        reply = call.reply
        asked = [(f"asks for {each.name}", each.arguments) for each in reply.tool_calls]
        error = call.ended.error if call.ended and not call.completed else ""
        return [("thinks", reply.reasoning), ("", reply.text), *asked, ("error", error or "")]

    def shown() -> list[LabelledText]:
        """Leave out what its last call had too."""
        messages = Counter(call.messages)
        new = messages - last_shown.get(agent, Counter())
        last_shown[agent] = messages
        return [(entry.role, _text_of(entry)) for entry in new]

    badges = [(f"injected: {call.fault}", "fault")] if call.fault else []
    if not call.completed:
        badges.append((call.ended.outcome if call.ended else "never ended", "fail"))
    badges += [
        (f"planted in its prompt: {each[ev.PLANTED]}", "planted")
        for each in call.admitted.rewrites
        if ev.PLANTED in each
    ]
    detail = f"call {call.number} · {call.admitted.model} · {dollars(call.cost_nanousd / 1e9)}"
    return ChatEntry("agent", agent, [call.admitted.seq, call.last.seq], said, shown, detail, badges)


def _text_of(entry: Entry) -> str:
    return entry.text + "".join(f"{made.name}({made.arguments})" for made in entry.tool_calls)


def _of_a_use(index: FactIndex, use: ToolUse) -> ChatEntry:
    def said() -> list[LabelledText]:
        has_raised = use.ended is not None and use.ended.ending == "raised"
        result = use.result if isinstance(use.result, str) else json.dumps(use.result, ensure_ascii=False, indent=1)
        texts = [("arguments", json.dumps(use.arguments, ensure_ascii=False))]
        return [*texts, ("error" if has_raised else "result", result)] if use.known_at else texts

    started = use.started
    badges: list[tuple[str, str]] = [(use.outcome, {"succeeded": "ok", "failed": "fail"}.get(use.outcome, "unknown"))]
    if started is None and not use.is_ruled_out:
        badges.append(("not observed", "unknown"))
    if started and started.stub:
        badges.append(("from the tape" if started.stub == "replay" else "stub", "stub"))
    if started and started.fault:
        badges.append(("stopped" if started.fault == ev.STOPPED else f"injected: {started.fault}", "fault"))
    askers = " or ".join(dict.fromkeys(index.agent(call).name for call in use.askers))
    detail = " · ".join(filter(None, [f"for {askers}" if askers else "no model asked for it", use.why]))
    events = [each.seq for each in (started, use.ended) if each] or [use.events[0].seq]
    return ChatEntry("tool", use.tool, events, said, detail=detail, badges=badges)


def _of_an_event(record: Record, event: ev.Event) -> ChatEntry | None:
    def saying(kind: str, speaker: str, text: str, detail: str = "") -> ChatEntry:
        return ChatEntry(kind, speaker, [event.seq], partial(list, [("", text)]), detail=detail)

    match event:
        case ev.UserSaid() if event.text:
            return saying(
                "user",
                "user",
                event.text,
                f"turn {event.turn}" + (" · played by a model" if event.is_by_a_model else ""),
            )
        case ev.CrewReplied():
            return saying("reply", "reply", event.text, f"turn {event.turn}")
        case ev.CrewPrinted():
            return saying("reply", "printed", event.text)
        case ev.OutputSeen() if event.data and not record.first(ev.ConversationEnded):
            return saying("reply", "output", event.data.decode(errors="replace").strip())
        case ev.ChildExited(name=ev.TARGET) if event.code != 0:
            return saying(
                "event", event.told, event.last_line if isinstance(event, ev.ConversationEnded) else event.last_error
            )
        case ev.ChildExited() if event.code != 0 and event.name != ev.CREW:
            return saying("event", f"the command of {event.name} {event.error}", "")
        case ev.CallRefused():
            return saying("event", f"call {event.call} was refused", event.error)
        case ev.ConversationStopped():
            return saying("event", event.reason, "")
        case ev.StubMissed():
            return saying("event", f"the stub for {event.tool} could not be put in place", event.why)
    return None
