import compileall
import gc
import importlib
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import qualify
from tests.support import browser, forking, own_code
from tests.support.upstream import Seen, Upstream
from tests.support.warm_steps import warm_qualify_in

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Compile the package once. Where Python writes no bytecode, every process would otherwise compile it again."""
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(Path(qualify.__file__).parent, quiet=2)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Start one worker more than there are cores, since many tests wait for a deadline or another process."""
    return os.cpu_count() + 1


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Start one fork server for all the workers. It warms up while they collect."""
    os.environ[forking.SERVER_VARIABLE] = forking.start_server()


def pytest_collection():
    pause_collecting()


def pytest_collection_finish():
    resume_collecting()


def pytest_runtest_teardown(nextitem):
    """Close the browser after the last of the tests that share it."""
    if nextitem is None or browser.GROUP.mark not in nextitem.own_markers:
        browser.close()


def pause_collecting():
    """Turn the garbage collector off while libraries are imported. They leave next to no garbage."""
    gc.disable()


def resume_collecting():
    """Keep the garbage collector from scanning all the imported libraries again and again."""
    gc.freeze()
    gc.set_threshold(20_000, 5, 5)
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def own_code_is_fingerprinted_once():
    own_code.fingerprint_once()


@pytest.fixture(scope="session")
def ledgers(tmp_path_factory):
    """The folder of all tests' ledgers. One `mktemp` for each test would list every earlier test's folder."""
    return tmp_path_factory.mktemp("state")


@pytest.fixture(autouse=True)
def isolated(tmp_path, ledgers, monkeypatch):
    """No test sees the developer's key, upstream or state, or writes into the checkout."""
    for name in list(os.environ):
        if name.startswith(
            ("OPENAI_", "ANTHROPIC_", "CLAUDE_", "GEMINI_", "GOOGLE_", "AZURE_", "GITHUB_", "QUALIFY_")
        ) and not name.startswith("QUALIFY_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("QUALIFY_LEDGER", os.path.join(tempfile.mkdtemp(dir=ledgers), "ledger.db"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def anthropic():
    """Anthropic's SDK. It takes seconds to import, so its tests are in one `xdist_group`, and one worker pays."""
    gc.collect()
    pause_collecting()
    try:
        return importlib.import_module("anthropic")
    finally:
        resume_collecting()


@pytest.fixture
def upstream():
    """Start a provider that answers each request with `respond(seen)`."""
    started = []

    def start(respond=Seen.play, tls=None):
        started.append(Upstream(respond, tls))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture
def handoff():
    """Run a handoff in this process: against a provider, a URL, or else as a rehearsal."""

    def run(server=None, world=None, **options):
        route = {"rehearse": True} if server is None else {"base_url": getattr(server, "url", server)}
        return qualify.handoff(world=world, **route | options)

    return run


@pytest.fixture(scope="module")
def warm_path(tmp_path_factory):
    with warm_qualify_in(tmp_path_factory.mktemp("bin")) as path:
        yield path


@pytest.fixture
def warm_steps(warm_path, monkeypatch):
    """A `qualify` that a step or a metered command starts is forked, and is not the installed program."""
    monkeypatch.setenv("PATH", warm_path)
