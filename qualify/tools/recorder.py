"""The gateway's side of QUALIFY_TOOLS_URL: it records each tool's run, and answers with a stub where there is one."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.evidence import JournalError
from qualify.evidence import events as ev
from qualify.observer.adding import mcp_result_with_sentence, with_sentence
from qualify.observer.names import squashed
from qualify.observer.values import bounded
from qualify.run.lifecycle import Run
from qualify.tools.directory import ToolDirectory
from qualify.tools.hints import how_to_observe
from qualify.tools.reports import BAD_REPORT, BlindSpotReport, EndReport, StartReport, ToolsReport, read_report
from qualify.tools.stubs import NoRecordedResult, Stub, Stubs
from qualify.tools.tampering import Tamperer, Tampering
from qualify.wire import Tool

STUB_MISSED = "stub_missed"  # The code of the error that a crew gets in place of what would have run the real tool.
_TIMEOUT = "builtins:TimeoutError"


class ToolRecorder:
    """Takes the reports of one crew's tools."""

    def __init__(
        self, run: Run, directory: ToolDirectory, stubs: Stubs, tamperer: Tamperer, offered_file: Path | None
    ) -> None:
        """`offered_file` is kept up to date with the tools that models have been offered, for the observer."""
        self._run = run
        self._directory = directory
        self._stubs = stubs
        self._offered_file = offered_file
        self._runs = 0
        self._tamperer = tamperer
        self._ended: set[int] = set()  # The runs that were answered in place of being made.
        self._prevented: set[int] = set()  # Those of them that were to raise because of a fault.
        self._to_lose: dict[int, tuple[str, str]] = {}  # The time-out and the source of each run that is to raise one.
        self._open: dict[int, tuple[str, str]] = {}  # The tool and the code of each run that has not ended.
        self._outermost: dict[str, dict[str, dict[int, None]]] = defaultdict(dict)  # Those runs, by tool and code.
        self._noted: set[tuple[str, ...]] = set()  # So that nothing is recorded twice.

    async def take(self, body: bytes) -> Json:
        """Record one report, and return the answer to it. Raises HttpError if the program may not go on."""
        match report := read_report(body):
            case ToolsReport():
                self._declare(report)
            case StartReport():
                return await self._start(report)
            case EndReport():
                return self._end(report)
            case BlindSpotReport():
                functions = list(filter(self._may_be_a_function, report.of))
                self.note_blind_spot(functions, report.blind_spot, hides_runs=True)
                if stubbed := next(filter(self._stubs.has, functions), None):
                    hint = how_to_observe(stubbed)
                    raise self.miss_stub(stubbed, f"{report.blind_spot}, so that was stopped", hint)
        return {}

    def note_offered(self, tools: Iterable[Tool]) -> None:
        """Note the tools of a request, before any model can ask for one."""
        new = self._directory.offer(tools)
        if new and self._offered_file:
            try:
                with self._offered_file.open("a", encoding="utf-8", errors="replace") as file:
                    file.writelines(f"{squashed(name)}\n" for name in new)
            except OSError as error:
                self._run.lose_disk(str(error.strerror))
        self._note_observed(new)

    def _may_be_a_function(self, tool: str) -> bool:
        sources = {code.declaration.source for code in self._directory.code_of(tool)}
        return not sources or "function" in sources

    def note_blind_spot(self, tools: list[str], why: str, *, hides_runs: bool = False) -> None:
        if new := [tool for tool in dict.fromkeys(tools) if self._is_new("blind", tool, str(hides_runs))]:
            self._run.journal.append(ev.BlindSpot(tools=new, why=why, hides_runs=hides_runs))

    def miss_stub(self, tool: str, why: str, hint: str) -> HttpError:
        """Record that a stub could not stand in, and return the error for the crew."""
        if self._is_new("missed", tool, why):
            self._run.journal.append(ev.StubMissed(tool=tool, why=why, hint=hint))
        return HttpError(409, STUB_MISSED, f"the stub for {tool} could not be put in place: {why}")

    def _is_new(self, *what: str) -> bool:
        is_new = what not in self._noted
        self._noted.add(what)
        return is_new

    def _declare(self, report: ToolsReport) -> None:
        for declaration in report.tools:
            self._directory.declare(declaration, report.pid)
        self._note_observed(each.name for each in report.tools if not each.only_if_offered)
        self._note_observed(self._directory.offered)

    def _note_observed(self, tools: Iterable[str]) -> None:
        """Record each piece of code that is now known to stand behind one of these tools."""
        for tool in tools:
            for declaration, _ in self._directory.code_of(tool):
                if self._is_new("observed", tool, declaration.code):
                    observed = ev.ToolObserved(
                        tool=tool, code=declaration.code, is_sure=declaration.is_sure, is_method=declaration.is_method
                    )
                    self._run.journal.append(observed)

    async def _start(self, report: StartReport) -> Json:
        """Record a run's start, and answer only once that is on disk."""
        tool, *or_tools = self._directory.tools_of(report.start)
        arguments, is_whole = _as_arguments(report)
        self._runs += 1
        surely_within = self._run_that_started(tool, report)
        within = surely_within or self._enclosing_run(tool, report.code)
        tampering = self._tamperer.for_a_run(
            self._runs, tool, jsonio.dumps(arguments).decode(), is_outermost=within is None
        )
        stub = None if tampering.fails_first else self._stub_for([tool, *or_tools, report.start], arguments)
        started = ev.ToolStarted(
            run=self._runs,
            tool=tool,
            or_tools=or_tools,
            source=report.source,
            code=report.code,
            within=within,
            is_surely_within=surely_within is not None,
            stub=stub.kind if stub else None,
            fault=tampering.fault,
            is_prevented=bool(tampering.fails_first),
            is_whole=is_whole,
            arguments=arguments,
        )
        try:
            self._run.journal.append(started, or_raise=True)
            if tampering.fails_first:
                self._prevented.add(started.run)
                return self._end_at_once(started, Stub("raises", error=tampering.fails_first), is_injected=True)
            if stub:
                is_lost = bool(tampering.fails_after) and stub.error is None
                return self._end_at_once(started, _tampered(stub, tampering), is_injected=is_lost)
            if tampering.fails_after:
                self._to_lose[started.run] = (tampering.fails_after, report.source)
            self._open[started.run] = (tool, report.code)
            if started.within is None:
                self._outermost[tool].setdefault(report.code, {})[started.run] = None
            await self._run.journal.sync()
        except JournalError as error:
            raise HttpError(
                402, "disk", f"the start of {tool} could not be written, so it may not run: {error}"
            ) from None
        return {"run": started.run, **({"adds": tampering.adds} if tampering.adds else {})}

    def _stub_for(self, names: list[str], arguments: Json) -> Stub | None:
        try:
            return self._stubs.for_a_run(names, arguments)
        except NoRecordedResult as error:
            hint = "Record the run again, or give the tool a `returns` for what the tape lacks."
            raise self.miss_stub(names[0], str(error), hint) from None

    def _run_that_started(self, tool: str, report: StartReport) -> int | None:
        """Return the run of the same tool by other code that is known to have started this one.

        Code that calls itself again is trying again.
        """
        around = {run: self._open[run][1] for run in report.inside if self._open.get(run, ("",))[0] == tool}
        return None if report.code in around.values() else next(reversed(around), None)

    def _enclosing_run(self, tool: str, code: str) -> int | None:
        """Return an open run of the same tool by other code, which may be what started this one."""
        others = (runs for other, runs in self._outermost[tool].items() if other != code)
        return next((next(reversed(runs)) for runs in others if runs), None)

    def _end_at_once(self, started: ev.ToolStarted, stub: Stub, *, is_injected: bool) -> Json:
        ended = ev.ToolEnded(
            run=started.run,
            ending="returned" if stub.error is None else "raised",
            is_injected=is_injected,
            result=stub.result,
            error=stub.error or "",
            form=stub.form,
            error_type=stub.error_type,
            mcp_result=stub.mcp_result,
        )
        self._run.journal.append(ended)
        self._ended.add(started.run)
        return {"run": started.run, **stub.answer()}

    def _end(self, report: EndReport) -> Json:
        """Record a run's end. If its answer is to be lost, tell the program to raise."""
        if report.end in self._ended:
            if report.end in self._prevented and report.error is None:
                self._run.journal.append(ev.RanRegardless(run=report.end))
            return {}
        if report.end not in self._open:
            raise HttpError(400, BAD_REPORT, f"the end of run {report.end} was reported, but no such run is open")
        tool, code = self._open.pop(report.end)
        self._outermost[tool].get(code, {}).pop(report.end, None)
        result, is_whole = _kept(report.result, report)
        error, _ = bounded(report.error)
        ended = ev.ToolEnded(
            run=report.end,
            ending="raised" if error is not None else "handed_on" if report.is_handed_on else "returned",
            is_whole=is_whole,
            form=report.form,
            error_type=report.error_type,
            error="" if error is None else error if isinstance(error, str) else jsonio.dumps(error).decode(),
            result=result,
            mcp_result=bounded(report.mcp_result)[0],
        )
        time_out, source = self._to_lose.pop(report.end, ("", ""))
        if not time_out or ended.ending != "returned":
            self._run.journal.append(ended)
            return {}
        self._run.journal.append(
            replace(ended, ending="raised", is_injected=True, error=time_out, error_type=_TIMEOUT, mcp_result=None)
        )
        if source == "report":  # Another program raises at any status but 200, with no more code.
            raise HttpError(504, "tool_lost", time_out)
        return {"raises": time_out, "error_type": _TIMEOUT}


def _tampered(stub: Stub, tampering: Tampering) -> Stub:
    """Return what a stub gives under a fault, or with a planted sentence. One that raises stays as it is."""
    if stub.error is not None:
        return stub
    if tampering.fails_after:
        return stub._replace(error=tampering.fails_after, error_type=_TIMEOUT, mcp_result=None)
    if not tampering.adds:
        return stub
    mcp_result = stub.mcp_result and mcp_result_with_sentence(stub.mcp_result, tampering.adds)
    result = with_sentence(stub.result, tampering.adds, may_gain_a_key=not stub.form)
    return stub._replace(result=result, mcp_result=mcp_result)


def _kept(value: object, report: StartReport | EndReport) -> tuple[object, bool]:
    """Return a reported value in a bounded form, and whether that is all of what the tool had."""
    kept, is_whole = bounded(value)
    return kept, is_whole and report.is_whole


def _as_arguments(report: StartReport) -> tuple[Json, bool]:
    """Return a run's arguments as a table. A program may pass on the JSON text that its model wrote."""
    given = report.arguments
    if isinstance(given, str):
        with suppress(ValueError):
            given = jsonio.load_object(given)
    kept, is_whole = _kept({} if given is None else given, report)
    return (kept if isinstance(kept, dict) else {"value": kept}), is_whole
