"""Opening a run's page in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

in_a_browser = pytest.mark.skipif(not BROWSER and "CI" not in os.environ, reason="needs chromium on PATH")


def look(report, inspect, **device):
    """Open a report's page, call `inspect(page)`, and assert that the page fetched nothing else."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE)
        page, requests = browser.new_page(**device), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path(report.directory, "report.html").resolve().as_uri())
        inspect(page)
        browser.close()
    assert requests == [address]
