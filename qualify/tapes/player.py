"""Finding the recorded call that a request repeats."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Set
from functools import cached_property
from typing import NamedTuple

from qualify.base import jsonio
from qualify.base.clock import Clock
from qualify.base.errors import HttpError
from qualify.base.http import retry_after_s
from qualify.base.jsonio import Json
from qualify.gateway.call_path import Answerer, Exchange
from qualify.tapes.bodies import carried, created_at, texts_of, to_bytes
from qualify.tapes.changes import Changes, Objection, Pair, RecordingTime, paired
from qualify.tapes.elapsed import Period, zone_offset_s
from qualify.tapes.secrets import Revealer
from qualify.tapes.sharing import distinct_texts
from qualify.tapes.tape import Tape, TapedCall
from qualify.tapes.volatile import API_FIELD, Found, Masked, VolatileMask, uuids_in
from qualify.upstreams.protocol import FixedReply
from qualify.wire import DIALECTS, ApiRequest

PLANTED_FACTS = "(planted facts)"
_LONGEST_HONOURED_WAIT_S = 60
_FIRST_TAPES = 1_798_156_800  # 25 December 2026: no qualify recorded a tape before that day.
_OLDEST_TRUE_STAMP = 1_767_225_600  # 1 January 2026. Stand-in servers put a constant on their replies.
_BEFORE_THE_FIRST_REPLY_S = 600  # How long before it a crew may have read the clock.


class Unmatched(NamedTuple):
    """A request that no recorded call answered."""

    call: int
    api: str
    fields: Json
    objections: dict[int, Objection]  # To each recorded call that differs from it only in dates and ids.


def fields_of(api: str, request: ApiRequest, planted: dict[str, str], extra_body: Json) -> Json:
    """Return all that identifies a request: its body, and what the path, the flags and the gateway add to it.

    Some APIs have the model and streaming in the path.
    """
    dialect = DIALECTS[api]
    implied = {"model": dialect.model(request), "stream": dialect.is_streamed(request), API_FIELD: api}
    return request.body | extra_body | implied | ({PLANTED_FACTS: planted} if planted else {})


def _outline(fields: Json) -> tuple[tuple[str, int], ...]:
    """Return the lengths of a request's lists. Matching requests share them, and they cost nothing to read."""
    return tuple(sorted((name, len(value)) for name, value in fields.items() if isinstance(value, list)))


class IndexedTape:
    """A tape with its indexes, which any number of runs can play at once."""

    def __init__(self, tape: Tape, mask: VolatileMask, fixed_uuids: Set[str] = frozenset()) -> None:
        """`fixed_uuids` are written in the crew's own files, so none of them is new on every run."""
        self.tape = tape
        self.mask = mask
        self._fixed_uuids = fixed_uuids
        self.revealer = Revealer(tape.secrets, os.environ)
        self._unmasked_by_outline: dict[object, list[int]] = defaultdict(list)
        self._by_masked_digest: dict[str, dict[int, tuple[Found, ...]]] = {}
        for index in range(len(tape.calls)):
            self._unmasked_by_outline[_outline(self._as_written(index))].append(index)

    def _as_written(self, index: int) -> Json:
        """Return a recorded call's fields, with markers for its secrets."""
        call = self.tape.calls[index]
        return fields_of(call.api, ApiRequest(call.path, call.request), call.planted, self.tape.terms.extra_body)

    def fields(self, index: int) -> Json:
        """Return a recorded call's fields as the crew would send them now, with this environment's secrets."""
        return dict(self.revealer.value(self._as_written(index)))

    def alike(self, request: Masked) -> dict[int, tuple[Found, ...]]:
        """Return the recorded calls that equal this request once masked, in order, each with what was taken out.

        A call is masked only when a request with its outline first needs that, so a long tape starts at once.
        """
        for index in self._unmasked_by_outline.pop(_outline(request.value), []):
            masked = self.mask.request(self.fields(index))
            self._by_masked_digest.setdefault(jsonio.digest(masked.value), {})[index] = masked.found
        return self._by_masked_digest.get(jsonio.digest(request.value), {})

    @cached_property
    def recovered_failures(self) -> set[int]:
        """The indexes of the calls that failed, and that a retry then completed."""
        failed = {index for index, call in enumerate(self.tape.calls) if call.failed}
        return {index for index in failed if max(self.alike(self.mask.request(self.fields(index)))) not in failed}

    def is_new(self, uuid: str) -> bool:
        """Whether a UUID is neither on the tape nor in the crew's files."""
        return uuid not in self._fixed_uuids and uuid not in self._recorded_uuids

    @cached_property
    def _recorded_uuids(self) -> set[str]:
        texts = distinct_texts([call.request for call in self.tape.calls])
        return {uuid for text in texts for uuid in uuids_in(text)}

    def recording_time(self, now: float) -> RecordingTime:
        """Return when the tape was recorded.

        A tape of version 1 does not say. Then the times on its replies are the best guess, and without those it may be
        any time since tapes began.
        """
        if recorded := self.tape.recorded:
            return RecordingTime(Period(recorded.start, recorded.end, recorded.utc_offset_s))
        stamps = (created_at(call.reply) or 0 for call in self.tape.calls)
        if true_stamps := [stamp for stamp in stamps if _OLDEST_TRUE_STAMP <= stamp < 2**33]:
            period = Period(min(true_stamps) - _BEFORE_THE_FIRST_REPLY_S, max(true_stamps) + 1)
            return RecordingTime(period, not_before=period.start)
        return RecordingTime(Period(min(_FIRST_TAPES, now), now), not_before=-math.inf)


class TapePlayer:
    """One playing of a tape. Each recorded call answers once, and equal requests get theirs in the recorded order."""

    def __init__(
        self,
        indexed: IndexedTape,
        extra_body: Json,
        *,
        goes_live: bool,
        repeats: bool = False,
        clock: Clock = Clock(),  # noqa: B008
        began: float | None = None,
    ) -> None:
        """If it `repeats`, a request that is made more often than it was recorded gets the last reply again.

        `began` is the Unix time from which the crew may have read the clock. The default is now.
        """
        self.indexed = indexed
        self.goes_live = goes_live  # A request that is not on the tape goes upstream.
        self._repeats = repeats
        self._extra_body = extra_body
        self._clock = clock
        self._began = clock.unix() if began is None else began
        self.unplayed = dict.fromkeys(range(len(indexed.tape.calls)))
        self.unmatched: list[Unmatched] = []
        self._changes = Changes(indexed.recording_time(self._began), indexed.is_new)
        self._secrets_sent: set[str] = set()
        # Until a request differs from the next on the tape, calls are only listed here, and nothing is masked.
        self._repeated_exactly: list[int] | None = []

    @property
    def forgiven(self) -> dict[str, int]:
        """How many distinct values of each kind differed from the tape's, or were read from the environment."""
        return dict(self._changes.counts + Counter(secret=len(self._secrets_sent)))

    def put_back(self, recorded_call: int) -> None:
        """Keep a recorded call, counted from 1, for a retry, since its reply was not delivered."""
        self.unplayed[recorded_call - 1] = None

    def leave_out_recovered_failures(self, *, but: Collection[int]) -> None:
        """Pass over the recorded calls that failed and that a retry made good, except for those numbered in `but`."""
        for index in self.indexed.recovered_failures:
            if index + 1 not in but:
                del self.unplayed[index]

    def __call__(self, asked: Exchange, live: Answerer) -> Answerer:
        """Answer a request from the tape. One that is not on it goes to `live`, or raises HttpError."""
        revealer = self.indexed.revealer
        # Markers can be here too: the run's extra body may be the tape's, and a crew repeats what replies say.
        fields = revealer.value(fields_of(asked.dialect.name, asked.request, asked.planted, self._extra_body))
        objections: dict[int, Objection] = {}
        match = self._find(fields, objections)
        if match is None:
            self.unmatched.append(Unmatched(asked.call, asked.dialect.name, fields, objections))
            if self.goes_live:
                return live
            raise HttpError(400, "not_recorded", "this request is not on the tape that qualify is replaying")
        index, pairs = match
        self.unplayed.pop(index, None)
        # A reply may repeat a value from history that the provider stored.
        renamed = self._changes.for_the_reply(pairs, with_earlier_calls=bool(asked.dialect.references(fields)))
        # A reply is given only secrets that the crew has sent, so no tape can make qualify hand one out.
        self._secrets_sent |= revealer.names_in(asked.request.body)
        call = self.indexed.tape.calls[index]
        renamed |= revealer.markers(self._secrets_sent, call.reply)
        return Answerer(self._reply(call, renamed), is_free=True, taped=index + 1, recorded_nanousd=call.nanousd)

    def _find(self, fields: Json, objections: dict[int, Objection]) -> tuple[int, list[Pair]] | None:
        """Return the index of the recorded call that a request repeats, and their masked values in pairs.

        Each call that is passed over for a date or an id is added to `objections`.
        """
        if self._repeated_exactly is not None:
            index = next(iter(self.unplayed), None)
            if index is not None and jsonio.digest(fields) == jsonio.digest(self.indexed.fields(index)):
                self._repeated_exactly.append(index)
                return index, []
            for index in self._repeated_exactly:
                found = self.indexed.mask.request(self.indexed.fields(index)).found
                self._accept(index, paired(found, found) or [])
            self._repeated_exactly = None
        now = Period(self._began, self._clock.unix(), zone_offset_s(self._began))
        for index, pairs in self._candidates(fields):
            # After a fault, a crew may try again with a new id for the same thing.
            objection = None if self._repeats else self._changes.uuid_objection(pairs)
            objection = objection or self._changes.time_objection(pairs, now)
            if objection:
                objections[index] = objection
                continue
            self._accept(index, pairs)
            return index, pairs
        return None

    def _candidates(self, fields: Json) -> Iterator[tuple[int, list[Pair]]]:
        """Yield the recorded calls that differ from a request only in masked values, the likeliest first."""
        request = self.indexed.mask.request(fields)
        alike = self.indexed.alike(request)
        waiting = [index for index in alike if index in self.unplayed]
        played = [index for index in reversed(alike) if index not in self.unplayed] if self._repeats else []
        for indexes in (waiting, played):
            paired_up = ((index, paired(alike[index], request.found)) for index in indexes)
            candidates = [(index, pairs) for index, pairs in paired_up if pairs is not None]
            yield from sorted(candidates, key=lambda candidate: -self._changes.agreement(candidate[1]))

    def _accept(self, index: int, pairs: list[Pair]) -> None:
        """Hold later requests to the values of this match, and to the UUIDs in its reply."""
        self._changes.accept(pairs)
        for text in texts_of(self.indexed.tape.calls[index].reply):
            self._changes.accept_from_a_reply(uuids_in(text))

    def _reply(self, call: TapedCall, renamed: dict[str, str]) -> FixedReply:
        """Return an upstream that gives a recorded reply with new values in it, and ends as that one did."""
        body = to_bytes(carried(call.reply, renamed))
        headers = dict(call.headers)
        if (call.status or 0) >= 400 and (retry_after_s(headers, 0) or 0) <= _LONGEST_HONOURED_WAIT_S:
            headers["retry-after-ms"] = "1"  # Vendors' clients heed this first, and so retry without the wait.
        code, message = (*call.error, "", "")[:2]
        error = HttpError(502, code, message) if call.ending == "broken" else None
        return FixedReply(call.status, headers, body, error, hangs=call.ending == "abandoned")
