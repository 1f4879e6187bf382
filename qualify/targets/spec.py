"""The keys of a scenario file that describe a conversation."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field

from qualify.base.config import ConfigMistake, ConfigTable
from qualify.base.errors import UsageError
from qualify.base.http import checked_url, is_loopback
from qualify.base.slots import filled, slots, slots_throughout

MOST_TURNS = 1000
OWN_SLOTS = ("message", "session")  # What a service's `body` may have beside facts and values.


class WrittenTurn(ConfigTable):
    """What the user says in one turn. With `if`, the turn is skipped unless the last reply fits that test."""

    say: str
    only_if: Any = Field(None, alias="if")


TurnEntry = Annotated[WrittenTurn, BeforeValidator(lambda given: {"say": given} if isinstance(given, str) else given)]


class UserTable(ConfigTable):
    """`[user]`: a model plays the user."""

    goal: str
    max_turns: int = Field(8, ge=1, le=MOST_TURNS)
    model: str = ""  # The run's own, unless this names another.


def _protocol_name(given: object) -> object:
    return given.lower().replace("_", "-").replace("agui", "ag-ui") if isinstance(given, str) else given


class ServiceTable(ConfigTable):
    """`[service]`: the crew converses over HTTP."""

    url: str
    protocol: Annotated[Literal["json", "openai", "a2a", "ag-ui"], BeforeValidator(_protocol_name)] = "json"
    body: dict[str, Any] = {"message": "{message}", "session": "{session}"}
    reply: str = ""  # The keys that lead to the answer, with dots between them. With none, it is the whole body.
    model: str = "default"  # What an OpenAI-compatible service is asked for.
    key_env: str = ""
    metered: bool = True
    settle: float | None = Field(None, ge=0, le=600)  # Seconds with nothing new to wait for, after each reply.

    @property
    def needs_a_port(self) -> bool:
        return "port" in slots(self.url)

    def url_for(self, port: int, session: str) -> str:
        return filled(self.url, {"port": str(port), "session": session})


def mistakes_in_service(service: ServiceTable, *, is_started: bool) -> Iterator[ConfigMistake]:
    """Yield what is wrong with the table. `is_started` says that the file has a `run`."""
    if other := next((name for name in slots(service.url) if name not in ("port", "session")), None):
        yield ConfigMistake(f"url may have {{port}} and {{session}}, but not {{{other}}}", "service", "url")
    example = service.url_for(1, "session")
    try:
        checked_url(example.partition("?")[0], "url")
    except UsageError as error:
        yield ConfigMistake(str(error).replace(", a query", "").replace("/v1", "/chat"), "service", "url")
    if service.needs_a_port and not is_started:
        yield ConfigMistake("url has {port}, so the file needs a run that starts the service", "service", "url")
    if is_started and not is_loopback(example):
        problem = f"run starts the service on this machine, so its url can't be at {urlsplit(example).hostname}"
        yield ConfigMistake(problem, "service", "url")
    for key, protocol in (("body", "json"), ("reply", "json"), ("model", "openai")):
        if key in service.model_fields_set and service.protocol != protocol:
            yield ConfigMistake(f'{key} goes with protocol = "{protocol}"', "service", key)
    if "message" not in slots_throughout(service.body):
        yield ConfigMistake("body needs {message} in it, for what the user says", "service", "body")
