"""A tape, and its file: one JSON document, written so that it diffs well. It is only ever read as data."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from qualify.base.config import ConfigTable, read_utf8
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.tapes.bodies import to_bytes
from qualify.tapes.digests import digest_of, fits_version_1
from qualify.tapes.sharing import Expander, Sharer
from qualify.upstreams.protocol import KEPT_HEADERS
from qualify.wire import DIALECTS, ApiRequest, Reply

VERSION = 3
VERSION_KEY = "qualify_tape"
NOTICE = "This holds prompts, replies and tools' results in full, less the secrets in the environment that recorded it."
_WIDTH = 120
_SHARED = ("request", "reply")  # The fields of a call that may refer to earlier ones.


class TapedCall(ConfigTable):
    """One recorded call: the request, the reply, and how it ended."""

    agent: str
    api: str
    path: str
    planted: dict[str, str] = {}
    request: Json  # As the client sent it.
    status: int | None = Field(200, ge=100, lt=1000)  # None if no reply began.
    headers: dict[str, str] = {}
    reply: list[Any] = []
    ending: Literal["whole", "broken", "abandoned"] = "whole"  # The client is who abandons a call.
    error: list[str] = Field([], max_length=2)  # The code and message of what broke it.
    nanousd: int = Field(0, ge=0)
    fault: str | None = Field(None, pattern="^[a-z_]{1,40}$")  # The injected one that this reply is.

    @property
    def failed(self) -> bool:
        return self.ending != "whole" or (self.status or 500) >= 300 or self.read_reply().error is not None

    def read_reply(self) -> Reply:
        dialect = DIALECTS[self.api]
        return dialect.read(to_bytes(self.reply), streamed=dialect.is_streamed(ApiRequest(self.path, self.request)))

    @field_validator("api")
    @classmethod
    def _is_spoken(cls, api: str) -> str:
        if api not in DIALECTS:
            raise ValueError("this qualify does not speak it")
        return api

    @field_validator("headers")
    @classmethod
    def _are_harmless(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(name in KEPT_HEADERS and value.isascii() and value.isprintable() for name, value in headers.items()):
            raise ValueError("no tape has such a header")
        return headers


class TapedTool(ConfigTable):
    """One recorded run of a tool, with its result or else its error."""

    tool: str
    arguments: Json = {}
    result: Any = None
    form: str = ""  # What the result was, if not plain JSON.
    error: str | None = None
    error_type: str = ""  # As MODULE:CLASS.
    mcp_result: Json | None = None  # All that an MCP server sent.
    is_whole: bool = True  # If not, its result can't be given again.


class TapeTerms(ConfigTable):
    """What a replay needs of the recorded run's flags. Never an address: a tape must not steer a key."""

    model: str
    api: str
    price: str
    max_output_tokens: int
    max_attempts: int | None = None
    extra_body: Json = {}
    allow_field: list[str] = []
    model_alias: list[str] = []


class TapeTime(ConfigTable):
    """When the recorded run began and when its last call came, in Unix time, and its machine's zone."""

    start: int = Field(ge=0, lt=2**33)
    end: int = Field(ge=0, lt=2**33)
    utc_offset_s: int | None = Field(None, gt=-86400, lt=86400)


class Tape(ConfigTable):
    """A recording of a run's model calls, with what a replay needs to know of that run."""

    rehearsed: bool  # Its replies are the scripted model's.
    recorded: TapeTime | None = None  # Version 1 has none, and nor has a file whose requests hold no date or time.
    terms: TapeTerms
    facts: dict[str, str] = {}
    secrets: list[str] = []  # The variables whose values were replaced by markers.
    calls: list[TapedCall]
    tools: list[TapedTool] = []  # From version 3 on.


def tape_text(tape: Tape) -> Iterator[str]:
    """Yield the text of a tape's file, in pieces."""
    sharer = Sharer()
    calls = [
        {
            name: sharer.write(value, f"{number}/{name}") if name in _SHARED else value
            for name, value in call
            if value != TapedCall.model_fields[name].default
        }
        for number, call in enumerate(tape.calls, 1)
    ]
    head = tape.model_dump(exclude={"calls"}, exclude_defaults=True)
    tools = {"tools": head.pop("tools")} if tape.tools else {}
    document = {VERSION_KEY: VERSION, "notice": NOTICE, **head, "calls": calls, **tools}
    yield from _laid_out(document | {"digest": digest_of(document)}, "")
    yield "\n"


def _laid_out(value: Any, indent: str, *, in_a_stream: bool = False) -> Iterator[str]:
    """Yield a value as indented JSON. What is short stays on one line, and so does each event of a stream."""
    if not value or not isinstance(value, dict | list) or in_a_stream or len(_line(value)) + len(indent) <= _WIDTH:
        yield _line(value)
        return
    is_object = isinstance(value, dict)
    is_a_stream = not is_object and len(value) > 1 and any(isinstance(part, dict) and "data" in part for part in value)
    yield "{" if is_object else "["
    for index, (key, part) in enumerate(value.items() if isinstance(value, dict) else enumerate(value)):
        comma = "," if index else ""
        label = f"{_line(key)}: " if is_object else ""
        yield f"{comma}\n{indent} {label}"
        yield from _laid_out(part, indent + " ", in_a_stream=is_a_stream)
    yield f"\n{indent}" + ("}" if is_object else "]")


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def read_tape(path: Path) -> Tape:
    """Read a tape's file. Raises UsageError if it is no tape, is damaged, or is of a later version."""
    try:
        return _parse_tape(path, read_utf8(path))
    except ValidationError as error:
        problem = error.errors()[0]
        why = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        why = str(error) if isinstance(error, ValueError) else "a part of it is missing or misshapen"
    raise UsageError(f"the tape {path} is damaged ({why}): restore it, or record it again")


def _parse_tape(path: Path, text: str) -> Tape:
    document = json.loads(text)
    if not isinstance(document, dict) or type(version := document.get(VERSION_KEY)) is not int:
        raise UsageError(f"{path} is not a tape: it has no {VERSION_KEY} version")
    if not 1 <= version <= VERSION:
        raise UsageError(f"the tape {path} has version {version}; this qualify reads up to {VERSION}: upgrade qualify")
    if "digest" in document:
        digest = document.pop("digest")
        fits = fits_version_1(document, digest) if version == 1 else digest == digest_of(document)
        if not fits:
            raise ValueError("its digest does not fit; if you edited it on purpose, take the digest out")
    expander = Expander(len(text), in_sorted_order=version > 1)
    for number, call in enumerate(document["calls"], 1):
        call |= {name: expander.read(call[name], f"{number}/{name}") for name in _SHARED if name in call}
        to_bytes(call.get("reply", []))  # Raises now if the reply is misshapen.
    return Tape.model_validate({name: value for name, value in document.items() if name not in (VERSION_KEY, "notice")})


def kind_of_tape(path: Path) -> Literal["scripted", "real"] | None:
    """Say whose replies a file holds, or None if it is no tape. A damaged one is known by how it begins."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        if not re.match(rf'\s*{{\s*"{VERSION_KEY}"\s*:', text):
            return None
        return "scripted" if re.search(r'"rehearsed"\s*:\s*true', text[:1000]) else "real"
    if not isinstance(document, dict) or VERSION_KEY not in document:
        return None
    return "scripted" if document.get("rehearsed") is True else "real"
