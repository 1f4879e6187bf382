"""A long log is held in little memory, and reads as it was written."""

import asyncio
import tracemalloc
from dataclasses import replace
from random import Random

import pytest

from qualify.base.redaction import Redactor
from qualify.evidence import FILE_NAME, Evidence, Journal, Reader
from qualify.evidence import events as ev
from qualify.evidence.compressed_fields import Boxes
from qualify.inspection.export import export_runs
from qualify.inspection.stored import open_stored, regrade
from qualify.wire import Reply, ToolCall
from tests.support.histories import History


def stored(history, directory):
    async def write():
        journal = Journal(directory / FILE_NAME, lambda: 1.0, Redactor())
        for event in history.record().events[:-1]:
            journal.append(event)
        await journal.seal()

    directory.mkdir()
    asyncio.run(write())
    return directory


def calls(number, **start):
    history = History(**start)
    for n in range(number):
        history.call("command", f"Question {n}. " * 40, reply=f"Answer {n}. " * 40)
    return history


def peak(work, *arguments):
    tracemalloc.start()
    try:
        work(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("command", ["report", "jsonl", "otlp"])
def test_each_further_event_takes_under_a_kilobyte(tmp_path, monkeypatch, command):
    def read(directory):
        return regrade(directory) if command == "report" else export_runs([directory], command, tmp_path / "out")

    for bound, size in {"BOX_BYTES": 4096, "MOST_OPEN_BOXES": 1, "MOST_SHARED": 64}.items():
        monkeypatch.setattr(f"qualify.evidence.compressed_fields.{bound}", size)  # So that a short run reaches it.
    for bound in ("MOST_MOMENTS", "MOST_CALLS"):
        monkeypatch.setattr(f"qualify.report.page.{bound}", 8)
    tiny, short, long = (stored(calls(n, graded_on_content=False), tmp_path / str(n)) for n in (1, 50, 150))
    read(tiny)  # Imports and templates.
    assert (peak(read, long) - peak(read, short)) / 200 < 1000


def test_every_field_comes_back_in_any_order_and_equal_values_keep_their_types(tmp_path):
    history = calls(300)
    for event, waited_s in zip(history.events[1::2], [0, 0.0, False] * 100, strict=True):
        event.waited_s = waited_s
    directory = stored(history, tmp_path / "run")
    written = [event.fields() for event in history.events]
    assert repr([event.fields() for event in reversed(Evidence.load(directory).events)]) == repr(written[::-1])
    assert [event.fields() for event in Reader(directory)] == written


def test_an_event_that_is_numbered_anew_keeps_its_own_content(tmp_path):
    history = calls(2)
    event = Evidence.load(stored(history, tmp_path / "run")).first(ev.CallAdmitted)
    event.seq = 4
    assert event.request == replace(event).request == history.events[1].request


def test_reading_a_whole_conversation_does_not_hold_it_once_for_each_turn(tmp_path):
    def read(directory):
        assert len(open_stored(directory).transcript.tool_requests) == 120

    history, scratchpad = History(), ""
    for turn in range(120):
        scratchpad += f"Thought {turn}. " * 100
        history.call("command", scratchpad, reply=Reply(tool_calls=[ToolCall(f"c{turn}", "look", "{}")]))
    assert peak(read, stored(history, tmp_path / "run")) < 30 * len(scratchpad)


@pytest.mark.parametrize("has_room", [True, False])
def test_boxes_past_the_limit_go_to_a_file_unless_the_disk_is_full(monkeypatch, has_room):
    monkeypatch.setattr("qualify.evidence.compressed_fields.MOST_HELD_BYTES", 1000)
    if not has_room:
        monkeypatch.setattr("tempfile.tempdir", "/nowhere")
    values, boxes = [Random(n).randbytes(40_000) for n in range(100)], Boxes()
    tracemalloc.start()
    for number, value in enumerate(values):
        boxes.put(number, value, len(value))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (list(map(boxes.get, range(100))) == values, held < 10**6) == (True, has_room)
