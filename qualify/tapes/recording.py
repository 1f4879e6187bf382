"""Making a tape from a run's evidence, and keeping it."""

import math
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from qualify.base.errors import CONNECTION_LOST, TOO_LARGE, UNREACHABLE, UsageError
from qualify.base.files import write_private
from qualify.base.jsonio import dumps
from qualify.base.text import count
from qualify.checks import Record
from qualify.checks.blame import cut_short
from qualify.evidence import Attempt
from qualify.evidence import events as ev
from qualify.gateway.budget import Price
from qualify.gateway.prices import price_text
from qualify.report.model import Report
from qualify.run.job import Job
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.tapes.bodies import to_parts
from qualify.tapes.secrets import Concealer
from qualify.tapes.tape import Tape, TapedCall, TapedTool, TapeTerms, TapeTime, kind_of_tape, tape_text
from qualify.tapes.volatile import VolatileMask
from qualify.transcript import ModelCall
from qualify.upstreams.protocol import DISCONNECT
from qualify.wire import MOCKS

_BROKEN_CODES = (UNREACHABLE, CONNECTION_LOST, DISCONNECT, TOO_LARGE)
_REQUEST_ERRORS = (400, 404, 413, 422)  # The same request would get these again.


def tape_of(record: Record, calls: Iterable[ModelCall] | None = None) -> Tape:
    """Make a tape of a record's model calls, or of only the `calls` that are given."""
    calls = list(record.transcript.calls if calls is None else calls)
    route = record.start.route
    facts = record.rubric.inputs(record)
    terms = TapeTerms(
        **{name: route[name] for name in ("model", "api", "max_output_tokens", "extra_body")},
        price=price_text(Price(**route["price"])),
        max_attempts=record.start.max_attempts,
        allow_field=list(route["allowed_fields"]),
        model_alias=sorted({f"{call.admitted.model}={name}" for call in calls for name in call.admitted.aliases}),
    )
    last_call_t = max((call.admitted.t for call in calls), default=0)
    recorded = TapeTime(
        start=math.floor(record.start.started_at),
        end=math.ceil(record.start.started_at + last_call_t),
        utc_offset_s=record.start.utc_offset_s,
    )
    taped = [_taped_call(record, call, facts) for call in calls]
    tools = list(_taped_tools(record))
    return Tape(rehearsed=record.is_scripted, recorded=recorded, terms=terms, facts=facts, calls=taped, tools=tools)


def _taped_tools(record: Record) -> Iterator[TapedTool]:
    """Yield each run of a tool that ended, except those inside another run of the same tool."""
    for started in record.all(ev.ToolStarted, within=None):
        if ended := record.first(ev.ToolEnded, run=started.run):
            yield TapedTool(
                tool=started.tool,
                arguments=started.arguments,
                result=ended.result,
                form=ended.form,
                error=ended.error if ended.ending == "raised" else None,
                error_type=ended.error_type,
                mcp_result=ended.mcp_result,
                is_whole=ended.is_whole and ended.ending != "handed_on" and ended.form != "other",
            )


def _taped_call(record: Record, call: ModelCall, facts: dict[str, str]) -> TapedCall:
    sent, end = call.admitted, call.ended
    ending = _ending(end)
    headers = end.headers if end else {}
    return TapedCall(
        agent=record.agent_of(sent),
        api=sent.api,
        path=sent.path,
        planted={name: facts[name] for rewrite in sent.rewrites if (name := rewrite.get(ev.PLANTED))},
        request=call.request,
        status=end.status if end else None,
        headers={name: value for name, value in headers.items() if value.isascii() and value.isprintable()},
        reply=to_parts(_reply_bytes(call, end), streamed=end.streamed) if end else [],
        ending=ending,
        error=[end.code or "", end.error or ""] if end and ending == "broken" else [],
        nanousd=call.cost_nanousd,
        fault=call.fault,
    )


def _ending(end: ev.CallEnded | None) -> Literal["whole", "broken", "abandoned"]:
    if end is None or end.outcome == "cancelled":
        return "abandoned"
    return "broken" if end.outcome == "failed" and end.code in _BROKEN_CODES else "whole"


def _reply_bytes(call: ModelCall, end: ev.CallEnded) -> bytes:
    """Return a reply's bytes, written anew if the evidence has only what was said.

    That is so if a key came in pieces, or if an earlier release stored the run.
    """
    if end.body is not None:
        return end.body
    if not call.dialect.generates:
        raise UsageError(f"the reply to call {call.number} was too long to keep, so it can't be replayed")
    mock = MOCKS[call.dialect.name]
    return b"".join(mock.write_stream(call.reply, call.request)) if call.streamed else dumps(mock.write(call.reply))


def why_cut_short(record: Record) -> str:
    """Say why a run stopped where its crew would not have, or return "". A tape of such a run would not replay."""
    refused = next((each for each in record.all(ev.CallRefused) if each.caller != ev.STRANGER), None)
    if cut := cut_short(record):
        return cut.reason
    if record.first(ev.RunStopping, reason="deadline"):
        return "the deadline fell"
    return f"a call was refused ({record.scrub(refused.error)})" if refused else ""


def lost_to_an_outage(attempts: Collection[Attempt]) -> Attempt | None:
    """Return a call that failed through no fault of its request, and that no retry made good.

    A crew may swallow such a failure, and still exit with 0.
    """
    served = {each.admitted.request_digest for each in attempts if each.completed}
    live = (each for each in attempts if not (each.fault or each.admitted.taped))
    failed = (
        each for each in live if (end := each.ended) and end.outcome == "failed" and end.status not in _REQUEST_ERRORS
    )
    return next((each for each in failed if each.admitted.request_digest not in served), None)


def check_writable(path: Path, *, is_scripted: bool) -> None:
    """Raise UsageError unless a tape may go there: it replaces only a tape, and a scripted one only a scripted one."""
    folder = next(each for each in path.absolute().parents if os.path.lexists(each))
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"can't write a tape at {path}: it is a folder, or its folder is read-only")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    kind = kind_of_tape(path) if path.is_file() and os.access(path, os.R_OK) else None
    if kind is None:
        raise UsageError(f"--record would overwrite {path}, which is not a tape: name another file, or remove it")
    if kind == "real" and is_scripted:
        raise UsageError(f"--record would replace a real model's replies in {path} with scripted ones: remove it first")


def write_tape(path: Path, tape: Tape) -> None:
    """Write a tape whole or not at all, and without the environment's secrets."""
    if path.is_file():  # Only now is it known whether the upstream was itself a rehearsal.
        check_writable(path, is_scripted=tape.rehearsed)
    tape = _without_secrets(tape)
    if not _holds_a_time(tape):  # Then the same calls make the same file, on any day.
        tape = tape.model_copy(update={"recorded": None})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path.resolve(), tape_text(tape))
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from None


def _without_secrets(tape: Tape) -> Tape:
    concealer = Concealer(os.environ)

    def concealed(call: TapedCall) -> TapedCall:
        fields = {name: concealer.value(getattr(call, name)) for name in ("agent", "planted", "request", "error")}
        return call.model_copy(update=fields | {"reply": concealer.reply(call.reply)})

    def concealed_tool(run: TapedTool) -> TapedTool:
        names = ("arguments", "result", "error", "mcp_result")
        return run.model_copy(update={name: concealer.value(getattr(run, name)) for name in names})

    changes = {
        "calls": list(map(concealed, tape.calls)),
        "tools": list(map(concealed_tool, tape.tools)),
        "facts": concealer.value(tape.facts),
        "terms": tape.terms.model_copy(update={"extra_body": concealer.value(tape.terms.extra_body)}),
    }
    return tape.model_copy(update=changes | {"secrets": sorted(concealer.names)})


def _holds_a_time(tape: Tape) -> bool:
    """Whether any request on the tape has a date or a time in it."""
    mask = VolatileMask()
    asked = ({"request": call.request, "extra_body": tape.terms.extra_body} for call in tape.calls)
    return any(found.kind == "time" for fields in asked for found in mask.request(fields).found)


def recording(setup: Setup, job: Job, path: Path, replayed: Tape | None) -> Job:
    """Return the job, made to write a tape once it is graded. Raises UsageError now if no tape may go there."""
    check_writable(path, is_scripted=will_be_scripted(setup, [replayed] if replayed else []))
    if any(os.path.realpath(path) == os.path.realpath(each) for each in job.inputs.values()):
        raise UsageError(f"--record {path} would overwrite a file of the run's own")

    def afterwards(report: Report, record: Record, supervisor: Supervisor) -> None:
        if why_not := write_if_due(path, report, record, has_a_verdict=report.verdict != "unknown"):
            supervisor.warn(f"{path} was not written: {why_not}")
        else:
            supervisor.warn(f"{path} has {count(len(record.attempts), 'call')}. It holds prompts and replies in full.")

    return replace(job, afterwards=afterwards)


def write_if_due(path: Path, report: Report, record: Record, *, has_a_verdict: bool) -> str:
    """Write a graded run's tape, or return why not. Raises UsageError if it is due and can't be written.

    A run that was cut short writes none. One that did not play out writes one only if no tape is there.
    """
    is_sound = has_a_verdict and all(
        check.verdict == "ok"
        for check in report.checks
        if check.id in ("command.succeeded", "calls.completed", "replay.matched")
    )
    if why_not := why_cut_short(record):
        return why_not
    if not record.attempts:
        return "the run made no call"
    lost = lost_to_an_outage(record.attempts)
    if (lost or not is_sound) and path.exists() and path.stat().st_size:
        flaw = f"the upstream failed call {lost.admitted.call}" if lost else "the run did not play out"
        return f"{flaw}, and a tape is there already (--replay {report.directory} replays this run)"
    write_tape(path, tape_of(record))
    return ""


def will_be_scripted(setup: Setup, replayed: Iterable[Tape]) -> bool:
    """Whether a tape of this run would hold replies of the scripted model."""
    return setup.rehearsal or any(tape.rehearsed for tape in replayed)
