"""Rendering the page: its rules, each red one pointing at the entry that broke it, and then the chat."""

from collections.abc import Iterator
from typing import NamedTuple

from qualify.base.text import printable
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.faults.events import ActionStopped, InstructionPlanted
from qualify.report.model import CheckResult, Report
from qualify.report.render import template
from qualify.workloads.scenario.chat_page.entries import ChatEntry, LabelledText, chat_entries
from qualify.workloads.scenario.chat_page.marking import MOST_CHARS, MOST_CHARS_AT_A_BREAK, MarkedText, TextMarker
from qualify.workloads.scenario.fact_index import FactIndex

FILE_NAME = "conversation.html"
MOST_ENTRIES = 3000  # Half from the start and half from the end, beside those that broke a rule.
MOST_TEXTS = 12  # Of what one call was newly shown.
_COLOURS = 8


class Bubble(NamedTuple):
    """An entry as it is shown."""

    number: int
    entry: ChatEntry
    colour: int
    said: list[tuple[str, list[MarkedText]]]
    shown: list[tuple[str, list[MarkedText]]]
    left_out_before: int


def chat_page(report: Report, record: Record) -> Iterator[str]:
    """Yield the page's text, bit by bit."""
    entries = chat_entries(record)
    by_event = {seq: number for number, entry in enumerate(entries) for seq in entry.events}
    checks = [check for check in report.checks if check.title or check.verdict != "ok"]
    checks.sort(key=lambda check: ("fail", "unknown", "ok").index(check.verdict))
    places = {check.id: _place_of(check, record, by_event) for check in checks if check.verdict != "ok"}
    for check in checks:
        if (number := places.get(check.id)) is not None and check.verdict == "fail":
            entries[number].broken.append(check.title or check.id)
    return template("workloads/scenario/chat_page/page.html").generate(
        report=report,
        checks=checks,
        places=places,
        differences={check_id: printable(text) for check_id, text in report.differences.items()},
        bubbles=_bubbles(record, entries, set(places.values())),
    )


def _place_of(check: CheckResult, record: Record, by_event: dict[int, int]) -> int | None:
    """Return the last entry that a check cites, since what breaks a rule comes after what led to it."""
    cited = [by_event[seq] for seq in check.events if seq in by_event]
    for event in (record.events[seq - 1] for seq in check.events):
        if isinstance(event, ActionStopped):  # The run or the reply that it stopped comes next.
            cited += [by_event[seq] for seq in (event.seq + 1,) if seq in by_event]
        elif isinstance(event, ev.OutputSeen) and event.seq not in by_event:
            cited += _replies_with_a_fact(record, by_event)
    return max(cited, default=None)


def _replies_with_a_fact(record: Record, by_event: dict[int, int]) -> list[int]:
    find = FactIndex.of(record).find
    told: list[ev.CrewReplied | ev.CrewPrinted] = [*record.all(ev.CrewReplied), *record.all(ev.CrewPrinted)]
    return sorted(by_event[each.seq] for each in told if find(each.text))[:1]


def _bubbles(record: Record, entries: list[ChatEntry], pointed_at: set[int | None]) -> Iterator[Bubble]:
    index = FactIndex.of(record)
    sentences = [each.sentence for each in record.all(InstructionPlanted)]
    planted_facts = (name for name, fact in index.scenario.declared.items() if fact.get("plant"))
    sentences += [ev.planted_sentence(name, index.scenario.facts[name]) for name in planted_facts]
    marker = TextMarker(index.find, sentences)
    colours: dict[str, int] = {}

    def marked(texts: list[LabelledText], most: int) -> list[tuple[str, list[MarkedText]]]:
        return [(printable(label), marker.pieces(text, most)) for label, text in texts if text.strip()]

    previous = -1
    for number, entry in enumerate(entries):
        if number in pointed_at or min(number, len(entries) - 1 - number) < MOST_ENTRIES // 2:
            most = MOST_CHARS_AT_A_BREAK if entry.broken else MOST_CHARS
            shown = entry.shown() if entry.broken else entry.shown()[-MOST_TEXTS:]
            colour = colours.setdefault(entry.speaker, len(colours) % _COLOURS) if entry.kind == "agent" else 0
            yield Bubble(number, entry, colour, marked(entry.said(), most), marked(shown, most), number - previous - 1)
            previous = number
