"""The part of a replayed session that runs in each process that runs tests."""

import json
import os
from collections.abc import Generator
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from qualify.run.supervisor import TAPES_VARIABLE


class ReplayPlugin:
    """A pytest plugin that tells the gateway which test is running, and fails one that drifts from its tape."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._url = urlsplit(os.environ[TAPES_VARIABLE])
        self._connection = HTTPConnection(self._url.netloc, timeout=60)
        self._connection.connect()  # Before a test can block sockets.
        self._outcomes: list[str] = []  # A subtest's comes before that of its test.

    def close(self) -> None:
        self._connection.close()

    def _tell(self, item: pytest.Item, news: str) -> list[str]:
        """Tell the gateway how far a test has got. Returns a description of its first drift, if it has one."""
        told = {"worker": self._worker, "test": item.nodeid, "file": str(item.path), "news": news}
        self._connection.request("POST", self._url.path, json.dumps(told))
        return list(json.load(self._connection.getresponse()))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._outcomes.clear()
        self._tell(item, "begins")
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        is_skipped = self._outcomes[-1:] == ["skipped"]
        news = {"call": "was called", "teardown": "was skipped" if is_skipped else "ended"}.get(report.when)
        drift = self._tell(item, news) if news else []
        if drift and "failed" not in self._outcomes:
            if report.failed:
                report.sections.append(("qualify", drift[0]))
            else:
                report.outcome, report.longrepr = "failed", drift[0]
        self._outcomes.append(report.outcome)
        return report
