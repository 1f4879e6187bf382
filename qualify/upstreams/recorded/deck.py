"""Finding the recorded call that a request repeats."""

from collections import defaultdict
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.http import retry_after_s
from qualify.base.jsonio import Json
from qualify.upstreams.protocol import Answerer, Asked, Canned
from qualify.upstreams.recorded.bodies import carried, to_bytes
from qualify.upstreams.recorded.tape import Tape, TapedCall
from qualify.upstreams.recorded.volatile import Mask, Masked, renamings
from qualify.wire import DIALECTS, ApiRequest

PLANTED_FACTS = "(planted facts)"
_MOST_COMPARED = 64  # Of recordings that differ only in their dates and ids.
_LONGEST_HONOURED_WAIT_S = 60


class Unmatched(NamedTuple):
    call: int
    api: str
    fields: Json


def fields_of(api: str, request: ApiRequest, planted: dict[str, str], extra_body: Json) -> Json:
    """All that makes a request the one that it is. Some APIs have the model and streaming in the path."""
    dialect = DIALECTS[api]
    implied = {"model": dialect.model(request), "stream": dialect.is_streamed(request), "(API)": api}
    return request.body | extra_body | implied | ({PLANTED_FACTS: planted} if planted else {})


class Indexed:
    """A tape with its indexes, which any number of runs can play at once."""

    def __init__(self, tape: Tape, mask: Mask) -> None:
        self.tape, self.mask = tape, mask
        self.by_digest: dict[str, list[int]] = defaultdict(list)
        for index in range(len(tape.calls)):
            self.by_digest[jsonio.digest(self.fields(index))].append(index)

    def fields(self, index: int) -> Json:
        call = self.tape.calls[index]
        return fields_of(call.api, ApiRequest(call.path, call.request), call.planted, self.tape.terms.extra_body)

    def masked(self, index: int) -> Masked:
        return self.mask.request(self.fields(index))

    @cached_property
    def by_likeness(self) -> dict[str, list[tuple[int, tuple[str, ...]]]]:
        """Each with what was masked in it. It is made only once a request differs from every recorded one."""
        alike = defaultdict(list)
        for index in range(len(self.tape.calls)):
            masked = self.masked(index)
            alike[jsonio.digest(masked.value)].append((index, masked.found))
        return alike

    @cached_property
    def made_good(self) -> set[int]:
        """Calls that failed, and that a retry then completed."""
        failed = {index for index, call in enumerate(self.tape.calls) if call.failed}
        groups = self.by_likeness.values() if failed else ()
        return {index for alike in groups if alike[-1][0] not in failed for index, _ in alike if index in failed}


class Deck:
    """One playing of a tape. Each recorded call answers once, and equal requests get theirs in the recorded order."""

    def __init__(self, indexed: Indexed, extra_body: Json, *, goes_live: bool, repeats: bool = False) -> None:
        """If it `repeats`, a request that is made more often than it was recorded gets the last reply again."""
        self.indexed, self._extra_body, self.goes_live, self._repeats = indexed, extra_body, goes_live, repeats
        self.unplayed = dict.fromkeys(range(len(indexed.tape.calls)))
        self.unmatched: list[Unmatched] = []
        self._renamed: dict[str, str] = {}  # A reply may repeat a value from history that the provider stored.

    def __call__(self, asked: Asked, live: Answerer) -> Answerer:
        fields = fields_of(asked.dialect.name, asked.request, asked.planted, self._extra_body)
        if (match := self._find(fields)) is None:
            self.unmatched.append(Unmatched(asked.call, asked.dialect.name, fields))
            if self.goes_live:
                return live
            raise HttpError(400, "not_recorded", "this request is not on the tape that qualify is replaying")
        index, renamed = match
        self.unplayed.pop(index, None)
        renamed = self._renamed if asked.dialect.references(asked.request.body) else renamed
        call = self.indexed.tape.calls[index]
        return Answerer(self._reply(call, renamed), is_free=True, taped=index + 1, recorded_nanousd=call.nanousd)

    def _find(self, fields: Json) -> tuple[int, dict[str, str]] | None:
        """The recorded call, and what stands in the request in place of its dates and ids."""
        same = self.indexed.by_digest.get(jsonio.digest(fields), [])
        index = next((index for index in same if index in self.unplayed), None)
        if index is not None and not self._renamed:
            return index, {}
        now = self.indexed.mask.request(fields)
        alike = self.indexed.by_likeness.get(jsonio.digest(now.value), [])
        waiting = list(islice((each for each in alike if each[0] in self.unplayed), _MOST_COMPARED))

        def agreement(recorded: tuple[int, tuple[str, ...]]) -> int:
            return sum(new in (old, self._renamed.get(old)) for old, new in zip(recorded[1], now.found, strict=False))

        if index is not None:
            found = now.found
        elif candidates := waiting or (alike[::-1] if self._repeats else []):
            index, found = max(candidates, key=agreement)
        else:
            return None
        for old, new in (pairs := renamings(found, now.found)).items():
            self._renamed.pop(old, None)
            self._renamed |= {old: new} if old != new else {}
        return index, {old: new for old, new in pairs.items() if old != new}

    def _reply(self, call: TapedCall, renamed: dict[str, str]) -> Canned:
        body = to_bytes(carried(call.reply, renamed) if renamed else call.reply)
        headers = dict(call.headers)
        if (call.status or 0) >= 400 and (retry_after_s(headers, 0) or 0) <= _LONGEST_HONOURED_WAIT_S:
            headers["retry-after-ms"] = "1"  # Vendors' clients heed this first, and so retry without the wait.
        code, message = (*call.error, "", "")[:2]
        error = HttpError(502, code, message) if call.ending == "broken" else None
        return Canned(call.status, headers, body, error, hangs=call.ending == "abandoned")
