"""The four things that a program can report to QUALIFY_TOOLS_URL. Only the observer sends more than the docs show."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from qualify.base import jsonio
from qualify.base.config import ConfigTable
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.evidence.events.tools import ToolSource
from qualify.tools.table import MOST_NAME_CHARS

BAD_REPORT = "bad_tool_report"  # The code of the refusal.
ToolName = Annotated[str, Field(min_length=1, max_length=MOST_NAME_CHARS * 4)]


class Declaration(ConfigTable):
    """Some code that will report each run of a tool, and so can be stubbed."""

    name: ToolName  # For MCP, its name on its server.
    source: ToolSource = "report"
    code: str = ""
    parameters: list[str] | None = None  # None if it takes any.
    is_method: bool = False
    is_sure: bool = True
    only_if_offered: bool = False


def _as_declaration(given: object) -> object:
    return {"name": given} if isinstance(given, str) else given


class ToolsReport(ConfigTable):
    """These tools will be reported, by this process if one is named."""

    tools: list[Annotated[Declaration, BeforeValidator(_as_declaration)]]
    pid: int | None = Field(None, gt=0, lt=2**31)


class StartReport(ConfigTable):
    """A tool is about to act."""

    start: ToolName
    arguments: Any = None
    source: ToolSource = "report"
    code: str = ""
    is_whole: bool = True
    inside: list[int] = []  # The runs whose own thread or task starts this one, the outermost first.


class EndReport(ConfigTable):
    """A run has ended, with an error or else with a result."""

    end: int
    result: Any = None
    error: Any = None
    error_type: str = ""
    form: str = ""
    mcp_result: Json | None = None
    is_whole: bool = True
    is_handed_on: bool = False  # It gave back work still to be done.


class BlindSpotReport(ConfigTable):
    """The tools `of` are about to be able to run unseen, for the reason in `blind_spot`."""

    blind_spot: str
    of: list[str]


ToolReport = ToolsReport | StartReport | EndReport | BlindSpotReport
_BY_KEY: dict[str, type[ToolReport]] = {
    "tools": ToolsReport,
    "start": StartReport,
    "end": EndReport,
    "blind_spot": BlindSpotReport,
}


def read_report(body: bytes) -> ToolReport:
    """Read a report, or raise a 400 that says what is wrong with it."""
    try:
        given = jsonio.load_object(body)
        model = next((model for key, model in _BY_KEY.items() if key in given), None)
        if model is None:
            raise ValueError("it needs one of the keys tools, start and end")
        return model.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        why = f"{str(problem['loc'][0])[:40]}: {problem['msg']}"
    except ValueError as error:
        why = str(error)
    raise HttpError(400, BAD_REPORT, f"a report to QUALIFY_TOOLS_URL can't be read: {why}")
