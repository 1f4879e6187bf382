"""Live tests that run only with `--qualify-live`, under one budget for the whole session.

pytest loads this at every start-up, so it imports the rest of qualify only when asked to go live. Any pytest that
happens to be installed must be able to import it, so annotations are not evaluated.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, cast

import pytest

import qualify
from qualify.base.flags import flags_in, pop_dataclass, repeated
from qualify.run.options import Options
from qualify.tapes.options import TapeOptions

_SESSION_VARIABLE = "QUALIFY_PYTEST_SESSION"  # Set once some process holds the session's gateway.
_FLAGS = flags_in(Options, TapeOptions)
_TAPE_HELP = {
    "record": "Run live tests, and write a tape for each in this folder. Tapes hold content.",
    "replay": "Run live tests from their tapes in this folder: no key, no cost.",
}
_FIXTURES = frozenset({"qualify_handoff", "qualify_scenario", "qualify_case"})
_OLDEST_PYTEST = 8
_MOST_ROWS = 20  # Of a table of spending, without -v.
_CALLS_APART = "qualify_rehearsed_calls"  # A test's property, since those reach the session from a worker too.
_COVERAGE = "qualify_coverage"  # Another: what its case put to the test.


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("qualify")
    group.addoption("--qualify-live", action="store_true", help="run live tests, under one budget for the session")
    for name, flag in _FLAGS.items():
        how: dict[str, Any] = {"action": "store_true"}
        if flag.metavar:
            how = {"action": "append" if flag.is_repeatable else "store", "type": flag.parse, "metavar": flag.metavar}
        if name in _TAPE_HELP:
            how |= {"metavar": "DIR"}
        group.addoption(_option_name(name), help=_TAPE_HELP.get(name, f"{flag.help} For the whole session."), **how)


def _option_name(name: str) -> str:
    return f"--qualify-{name.replace('_', '-')}"


def _warn_of_repeats(arguments: list[str]) -> None:
    """Warn of each flag that takes one value and was given more than once."""
    one_value = {_option_name(name) for name, flag in _FLAGS.items() if flag.metavar and not flag.is_repeatable}
    used = (word.partition("=")[0] for word in takewhile(lambda word: word != "--", arguments))
    for warning in repeated(flag for flag in used if flag in one_value):
        print(f"qualify: {warning}", file=sys.stderr)


def _is_live(config: pytest.Config) -> bool:
    return _asks_for_a_session(config.option)


def _asks_for_a_session(given: object) -> bool:
    """Whether any of the parsed options makes live tests run."""
    return any(getattr(given, f"qualify_{name}") for name in ("live", "rehearse", "record", "replay"))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "qualify_live: calls a model, so it runs only with --qualify-live")
    config.addinivalue_line("markers", "qualify_cases(*paths): one test for each case of a suite, as qualify_case")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """Start the session's gateway before any conftest.py, in which a client could be built with the real key.

    Workers of pytest-xdist inherit the environment, so they chain through the same gateway.
    """
    given = early_config.known_args_namespace
    worker = os.environ.get("PYTEST_XDIST_WORKER", "") if _SESSION_VARIABLE in os.environ else ""
    if _asks_for_a_session(given) and int(pytest.__version__.partition(".")[0]) < _OLDEST_PYTEST:
        raise pytest.UsageError(f"qualify: live tests need pytest {_OLDEST_PYTEST} or later, not {pytest.__version__}")
    if _asks_for_a_session(given) and _SESSION_VARIABLE not in os.environ and not given.help:
        owner = _SessionOwner(vars(given), list(args))
        early_config.add_cleanup(owner.close)
        early_config.pluginmanager.register(owner)
    elif worker:
        from qualify.workloads.meter.worker_keys import label_keys

        label_keys(worker)
    if given.qualify_replay and not given.help:
        from qualify.workloads.meter.session_replay import ReplayPlugin

        replay_plugin = ReplayPlugin(worker)
        early_config.pluginmanager.register(replay_plugin)
        early_config.add_cleanup(replay_plugin.close)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Skip the live tests, unless they were asked for."""
    if _is_live(config):
        return
    for item in items:
        if item.get_closest_marker("qualify_live") or _FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.skip(reason="a live test: run with --qualify-live"))


@pytest.fixture
def qualify_handoff(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., qualify.Report]:
    """`qualify.handoff`, under the session's budget. It fails the test unless the verdict is ok or `check=False`."""
    if request.config.option.qualify_replay:
        pytest.skip("a handoff's token is new each time, so it can't be replayed")
    return _bound_to_test(qualify.handoff, request, tmp_path)


@pytest.fixture
def qualify_scenario(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., qualify.Report]:
    """`qualify.scenario`, under the session's budget. It fails the test unless the verdict is ok or `check=False`."""
    return _bound_to_test(qualify.scenario, request, tmp_path)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Make one test of each case that a `qualify_cases` mark names. Its paths are relative to the test's file."""
    if marks := list(metafunc.definition.iter_markers("qualify_cases")):
        from qualify.suite.as_tests import cases_as_tests

        try:
            cases = cases_as_tests([metafunc.definition.path.parent / path for mark in marks for path in mark.args])
        except qualify.UsageError as error:
            raise pytest.Collector.CollectError(f"qualify: {error}") from None
        metafunc.parametrize("qualify_case", cases, ids=[case.planned["id"] for case in cases], indirect=True)


@pytest.fixture
def qualify_case(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Callable[..., qualify.Report]]:
    """Runs this test's case as `qualify_scenario` runs a file. A rule that another case tests may be untested here."""
    from qualify.api import scenario_case

    if not hasattr(request, "param"):
        pytest.fail("qualify_case needs @pytest.mark.qualify_cases(PATH) on its test", pytrace=False)
    case = request.param
    was_called = False

    def run(**arguments: Any) -> qualify.Report:
        nonlocal was_called
        was_called = True
        report = scenario_case(case.written, **arguments)
        request.node.user_properties.append((_COVERAGE, case.coverage(report)))
        return report

    yield _bound_to_test(run, request, tmp_path, passes=lambda report: report.ok or report.coverage.is_ok_if_tested)
    if not was_called:
        pytest.fail("the test never called qualify_case(), so its case did not run", pytrace=False)


def _bound_to_test(
    function: Callable[..., qualify.Report],
    request: pytest.FixtureRequest,
    tmp_path: Path,
    passes: Callable[[qualify.Report], bool] = lambda report: report.ok,
) -> Callable[..., qualify.Report]:
    """Wrap a function of the API so that it runs in the test's folder, and fails the test unless it is ok."""
    if not _is_live(request.config):
        pytest.skip("a live test: run with --qualify-live")

    def run(*given: Any, check: bool = True, **arguments: Any) -> qualify.Report:
        __tracebackhide__ = True
        arguments.setdefault("directory", tempfile.mkdtemp(prefix="run-", dir=tmp_path))
        if arguments.get("script") and request.config.option.qualify_rehearse:
            arguments.setdefault("rehearse", True)
        report = function(*given, **arguments)
        if arguments.get("rehearse") and report.ladder.completed:
            request.node.user_properties.append((_CALLS_APART, report.budget.attempts))
        if check and not passes(report):
            values = "".join(f"{line.start}\n" for part in report.parts for line in part.private_lines(report))
            pytest.fail(f"{report.headline}: {report.cause}\n{values}Report: {report.directory}/report.html")
        return report

    return run


class _SessionOwner:
    """The plugin of the one process that holds the session's gateway, and with it the real key."""

    def __init__(self, flags: dict[str, Any], arguments: list[str]) -> None:
        from qualify.workloads.meter.session import Session

        given = {name: flags[f"qualify_{name}"] for name in _FLAGS}
        chosen: dict[str, Any] = {"max_attempts": None, "deadline": None}  # A session has neither unless it is given.
        chosen |= {name: value for name, value in given.items() if value is not None}
        try:
            self._session: Session = Session(pop_dataclass(Options, chosen), pop_dataclass(TapeOptions, chosen))
            chained = self._session.start()
        except qualify.UsageError as error:
            raise pytest.UsageError(f"qualify: {error}") from None
        self._arguments = arguments
        self._coverage: list[str] = []
        self._original_environment = dict(os.environ)
        _set_environment({**chained, _SESSION_VARIABLE: "1"})

    def pytest_configure(self) -> None:
        _warn_of_repeats(self._arguments)  # Any earlier, pytest would capture it.

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Tell the session when each phase of a test ran, and how it went."""
        if report.when == "teardown":  # Each phase's report repeats the properties.
            self._session.calls_apart += sum(cast(int, n) for name, n in report.user_properties if name == _CALLS_APART)
            self._coverage += [cast(str, told) for name, told in report.user_properties if name == _COVERAGE]
        worker = getattr(report, "worker_id", "")
        self._session.note_test(
            worker, report.nodeid, report.start, report.stop, phase=report.when, outcome=report.outcome
        )

    @pytest.hookimpl(tryfirst=True)  # Before --junitxml and other reporters write their files.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Grade the session, and fail it unless that is ok: if it reached no model, say, or met a limit."""
        report = self._session.finish(
            None if session.exitstatus == pytest.ExitCode.INTERRUPTED else int(session.exitstatus)
        )
        if not report.ok and session.exitstatus == pytest.ExitCode.OK and not session.config.option.collectonly:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            _report_a_failed_test(session.config, f"{report.headline}: {report.cause}")
        if self._coverage:
            self._judge_coverage(session)

    def _judge_coverage(self, session: pytest.Session) -> None:
        """Fail the session if every case of a suite ran and none put some rule to the test."""
        from qualify.suite.as_tests import gaps_in

        for gap, is_whole in gaps_in(self._coverage):
            self._session.news.append(gap if is_whole else f"{gap}, but only some cases ran")
            if is_whole and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
                _report_a_failed_test(session.config, f"UNKNOWN: {gap}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """Print the session's verdict and what it spent."""
        from qualify.base.text import count, dollars
        from qualify.report.wording import aligned, spending_tables

        report = self._session.finish()
        spent = f"{dollars(report.budget.committed_usd)} of {dollars(report.budget.limit_usd)} committed"
        terminalreporter.section("qualify")
        for listed in spending_tables(report, _MOST_ROWS if terminalreporter.verbosity < 1 else sys.maxsize):
            terminalreporter.line("\n".join([*aligned(listed), ""]))
        terminalreporter.line(f"{report.headline}: {report.cause}", red=not report.ok)
        for note in (*report.notes, *self._session.news):
            terminalreporter.line(f"Note: {note}")
        terminalreporter.line(f"{spent}, {count(report.budget.attempts, 'attempt')}; {report.directory}/report.html")

    def close(self) -> None:
        """Stop the gateway, and put the environment back as it was."""
        self._session.finish()
        _set_environment(self._original_environment)


def _report_a_failed_test(config: pytest.Config, why: str) -> None:
    """Report the session's failure as a failed test. CI reads reporters' files, and those know only tests."""
    node_id, location, now = "qualify::session", ("qualify", None, "session"), time.time()
    config.hook.pytest_runtest_logstart(nodeid=node_id, location=location)
    for report in (
        pytest.TestReport(node_id, location, {}, "passed", None, "setup", start=now, stop=now),
        pytest.TestReport(node_id, location, {}, "failed", why, "call", start=now, stop=now),
        pytest.TestReport(node_id, location, {}, "passed", None, "teardown", start=now, stop=now),
    ):
        config.hook.pytest_runtest_logreport(report=report)


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)
