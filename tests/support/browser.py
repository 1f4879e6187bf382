"""Opening a run's page in a real browser. One takes seconds to start, so tests that follow each other share it."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
GROUP = pytest.mark.xdist_group("browser")


def in_a_browser(test):
    """Mark a test that calls `look`."""
    needs_one = pytest.mark.skipif(not BROWSER and "CI" not in os.environ, reason="needs chromium on PATH")
    return GROUP(needs_one(test))


def look(report, inspect, name="report.html", **device):
    """Open a report's page, call `inspect(page)`, and assert that the page fetched nothing else."""
    address = Path(report.directory, name).resolve().as_uri()
    assert _shared().visit(address, inspect, device) == [address]


def close():
    """End the shared browser, if one is running."""
    if _shared.cache_info().currsize:
        _shared().close()
        _shared.cache_clear()


class _Browser:
    """Chromium, driven from a thread of its own, since Playwright keeps an event loop running in its thread."""

    def __init__(self):
        self._thread = ThreadPoolExecutor(1)
        self._in_its_thread(self._start)

    def visit(self, address, inspect, device):
        """Call `inspect` on a new page, and return the address of each request that the page made."""
        return self._in_its_thread(self._visit, address, inspect, device)

    def close(self):
        with self._thread:
            self._in_its_thread(self._chromium.close)
            self._in_its_thread(self._playwright.stop)

    def _in_its_thread(self, function, *arguments):
        return self._thread.submit(function, *arguments).result()

    def _start(self):
        from playwright.sync_api import sync_playwright

        self._playwright = sync_playwright().start()
        self._chromium = self._playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE)

    def _visit(self, address, inspect, device):
        requests = []
        with self._chromium.new_page(**device) as page:
            page.on("request", lambda request: requests.append(request.url))
            page.goto(address)
            inspect(page)
        return requests


_shared = cache(_Browser)
