"""Bringing the events of an earlier format up to today's. No other code knows that there were earlier formats."""

from collections.abc import Callable

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.evidence.events.run import RunStarted
from qualify.wire import DIALECTS

_KINDS_OF_FORMAT_2 = ["rate_limit", "outage", "disconnect", "truncated", "empty", "bad_arguments", "repeated_call"]


class Upgrader:
    """Changes the fields of each event of one log, in the log's order, before the event is made from them."""

    def __init__(self, version: int) -> None:
        by_version: dict[int, Callable[[str, Json], None]] = {1: self._from_1, 2: self._from_2}
        self._steps = [step for old, step in by_version.items() if old >= version]
        self.has_pieces = version > 1  # Format 1 has each body in its event.
        self.start: RunStarted | None = None  # The reader sets it, once it has read the first event.
        self._apis: dict[int, str] = {}  # Of each open call.

    def upgrade(self, kind: str, fields: Json) -> Json:
        """Change one event's fields, in place, to today's format, and return them."""
        for step in self._steps:
            step(kind, fields)
        return fields

    def _from_1(self, kind: str, fields: Json) -> None:
        """Format 1 had one route, with one path for each API, and kept a reply's words but not its bytes."""
        route = self.start.route if self.start else {}
        if kind == "call_admitted":
            self._apis[fields["call"]] = fields["api"]
            fields["path"] = DIALECTS[fields["api"]].path
            fields["aliases"] = list(route.get("aliases", ())) if fields["model"] == route.get("model") else []
        elif kind == "call_ended" and (api := self._apis.pop(fields["call"], None)):
            fields["cut_off"] = fields.get("reply", {}).get("finish_reason") in DIALECTS[api].cut_off_reasons
        elif kind == "campaign_planned":
            # It did not say whether its price was given or listed, so a resume may have either.
            price = f"{_digest(None)}|{_digest(route['price'])}"
            fields["settings"] |= {"--agent": _digest(route["agents"]), "--price": price}

    def _from_2(self, kind: str, fields: Json) -> None:
        """Format 2 had no ids for cases: a case was a fault, or nothing."""
        if kind == "trial_ended":
            case = fields.pop("case", None)
            fields["case_id"] = _case_id(case)
            if case:
                fields |= {"outcome": case["outcome"], "why": case["why"]}
            # Format 2 called a trial unknown if it broke a rule and was then cut short.
            if "fail" in fields.get("rules", {}).values():
                fields["verdict"] = "fail"
        elif kind == "leased":
            fields["trials"] = [(number, _case_id(case)) for number, case in fields["trials"]]
        elif kind == "faults_planned" and self.start and self.start.shares_budget:
            self.start.case_id = "{}@{}".format(*fields["faults"][0])
        elif kind == "campaign_planned" and (kinds := fields["settings"].pop("--sweep or --kinds", None)):
            if kinds == _digest(_KINDS_OF_FORMAT_2):  # The default, which has since gained the faults in tools.
                kinds += f"|{_digest([*_KINDS_OF_FORMAT_2, 'tool_error', 'tool_lost'])}"
            fields["settings"] |= {"--sweep": _digest(True), "--kinds": kinds}


def _case_id(case: Json | None) -> str:
    return f"{case['kind']}@{case['call']}" if case else ""


def _digest(setting: object) -> str:
    """Return a flag's value as a campaign's settings store it."""
    return jsonio.digest(setting)[:12]
