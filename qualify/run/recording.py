"""Making a tape from a run's evidence, and keeping it."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from qualify.base.errors import CONNECTION_LOST, TOO_LARGE, UNREACHABLE, UsageError
from qualify.base.files import write_private
from qualify.base.jsonio import dumps
from qualify.checks import Record
from qualify.checks.blame import cut_short
from qualify.evidence import Attempt
from qualify.evidence import events as ev
from qualify.gateway.budget import Price
from qualify.gateway.prices import price_text
from qualify.transcript import ModelCall
from qualify.upstreams.protocol import DISCONNECT
from qualify.upstreams.recorded.bodies import to_parts
from qualify.upstreams.recorded.tape import VERSION_KEY, Tape, TapedCall, TapeTerms, tape_text
from qualify.wire import MOCKS

_BROKEN = (UNREACHABLE, CONNECTION_LOST, DISCONNECT, TOO_LARGE)
_ITS_OWN = (400, 404, 413, 422)  # The same request would get these again.


def tape_of(run: Record, calls: Iterable[ModelCall] | None = None) -> Tape:
    calls, route = list(run.transcript.calls if calls is None else calls), run.start.route
    planned = run.first(ev.ScenarioPlanned)
    facts = planned.facts if planned else {}
    terms = TapeTerms(
        **{name: route[name] for name in ("model", "api", "max_output_tokens", "extra_body")},
        price=price_text(Price(**route["price"])),
        max_attempts=run.start.max_attempts,
        allow_field=list(route["allowed_fields"]),
        model_alias=sorted({f"{call.admitted.model}={name}" for call in calls for name in call.admitted.aliases or ()}),
    )
    return Tape(rehearsed=run.is_scripted, terms=terms, facts=facts, calls=[_taped(run, call, facts) for call in calls])


def _taped(run: Record, call: ModelCall, facts: dict[str, str]) -> TapedCall:
    sent, end = call.admitted, call.ended
    is_broken = bool(end and end.code in _BROKEN and end.outcome == "failed")
    return TapedCall(
        agent=run.agent_of(sent),
        api=sent.api,
        path=sent.path or call.dialect.path,
        planted={name: facts[name] for rewrite in sent.rewrites if (name := rewrite.get(ev.PLANTED))},
        request=call.request,
        status=end.status if end else None,
        headers={name: value for name, value in end.headers.items() if value.isascii() and value.isprintable()}
        if end
        else {},
        reply=to_parts(_body(call, end), streamed=end.streamed) if end else [],
        ending="broken" if is_broken else "abandoned" if end is None or end.outcome == "cancelled" else "whole",
        error=[end.code or "", end.error or ""] if end and is_broken else [],
        nanousd=call.cost_nanousd,
        fault=call.fault,
    )


def _body(call: ModelCall, end: ev.CallEnded) -> bytes:
    """The evidence has only what was said if a key came in pieces, and in format 1."""
    if end.body is not None:
        return end.body
    if not call.dialect.generates:
        raise UsageError(f"the reply to call {call.number} was too long to keep, so it can't be replayed")
    mock = MOCKS[call.dialect.name]
    return b"".join(mock.write_stream(call.reply, call.request)) if call.streamed else dumps(mock.write(call.reply))


def why_cut_short(run: Record) -> str:
    """Such a run stopped where the crew would not have, so it would not replay."""
    refused = next((each for each in run.all(ev.CallRefused) if each.caller != ev.STRANGER), None)
    if cut := cut_short(run):
        return cut.reason
    if run.first(ev.RunStopping, reason="deadline"):
        return "the deadline fell"
    return f"a call was refused ({run.scrub(refused.error)})" if refused else ""


def lost_to_an_outage(attempts: Collection[Attempt]) -> Attempt | None:
    """A call that failed through no fault of its request, and that no retry made good. A crew may swallow that."""
    served = {each.admitted.request_digest for each in attempts if each.completed}
    live = (each for each in attempts if not (each.fault or each.admitted.taped))
    failed = (each for each in live if (end := each.ended) and end.outcome == "failed" and end.status not in _ITS_OWN)
    return next((each for each in failed if each.admitted.request_digest not in served), None)


def check_writable(path: Path) -> None:
    """Before anything is spent."""
    folder = next(each for each in path.absolute().parents if os.path.lexists(each))
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"can't write a tape at {path}: it is a folder, or its folder is read-only")
    if path.exists() and not _may_be_replaced(path):
        raise UsageError(f"--record would overwrite {path}, which is not a tape: name another file, or remove it")


def _may_be_replaced(path: Path) -> bool:
    """Also a tape that is damaged, or empty."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return not (held := file.read(2**24)) or f'"{VERSION_KEY}":'.encode() in held


def write_tape(path: Path, tape: Tape) -> None:
    """Whole or not at all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path.resolve(), tape_text(tape))
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from None
