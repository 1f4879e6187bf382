"""Warm starts, with a library that is installed in a folder named site-packages."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

import qualify
from tests.support.running import eventually, start
from tests.targets import crews as conversing
from tests.tools.crews import ONCE, REFUND, STUB, real_runs, write

COUNTED = "import os\nwith open('imports', 'a') as file: file.write('x')\n"


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    Path("site-packages").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))


def arguments(crew, toml=ONCE, library="", run="python crew.py"):
    Path("site-packages/library.py").write_text(COUNTED + library)
    return write(crew, toml, run) | {"warm": True, "trials": 3}


def printed(report):
    return [file.read_text() for file in sorted(Path(report.directory).glob("trials/*/private/command.out"))]


def left_running():
    here = os.getcwd()
    return [
        each
        for each in psutil.process_iter(["cwd", "cmdline"])
        if each.info["cwd"] == here and "crew.py" in each.info["cmdline"]
    ]


def test_a_library_is_imported_once_for_the_forks_and_each_run_has_all_else_to_itself():
    library = "import random\nchance = random.Random()\nKEY = os.environ['OPENAI_API_KEY']\nruns = []\nos.environ['ADDED'] = '1'"
    crew = f"""import atexit, library, random
{REFUND}
library.runs.append(1)
assert (library.runs, library.KEY, os.environ["ADDED"]) == ([1], os.environ["OPENAI_API_KEY"], "1")
assert sys.stdin.read() == sys.argv[1] == os.environ["QUALIFY_FACT_ORDER"]
converse(refund)
unclosed = open(os.environ["QUALIFY_SCRATCH"] + "/kept", "w"); unclosed.write("kept")
atexit.register(print, json.dumps([os.getpgrp(), library.KEY, library.chance.random(), random.random(), sys.argv[1]]))
"""
    toml = f'input = "{{order}}"\nfacts.order.shape = "A-######"\n{STUB}{ONCE}[[rule]]\ncheck = "grep kept $QUALIFY_SCRATCH/kept"'
    report = qualify.scenario(**arguments(crew, toml, library, "python crew.py $QUALIFY_FACT_ORDER") | {"trials": 4})
    assert (report.ok, report.warm_runs, report.notes, real_runs()) == (True, 3, [], 0), report.cause
    assert (Path("imports").read_text(), left_running()) == ("xx", [])
    own = [json.loads(output.splitlines()[-1]) for output in printed(report)]
    assert [len(set(column)) for column in zip(*own, strict=True)] == [4] * 5


@pytest.mark.parametrize(
    ("library", "before", "why"),
    [
        ("client = {'url': os.environ['OPENAI_BASE_URL'] + '/chat'}", "", "keeps OPENAI_BASE_URL"),
        ("def ask(key=os.getenv('OPENAI_API_KEY')): pass", "", "keeps OPENAI_API_KEY"),
        (
            "import threading, time\nthreading.Thread(target=time.sleep, args=[9], daemon=True).start()",
            "",
            "starts a thread",
        ),
        ("import socket\npair = socket.socketpair()", "", "keeps a file or a connection open"),
        ("print('Hello')", "", "prints"),
        ("import subprocess\nsubprocess.Popen(['sleep', '9'])", "", "starts a process"),
        ("import tempfile\nfolder = tempfile.TemporaryDirectory()", "", "makes a temporary folder"),
        ("MODE = os.getenv('MODE')", "os.environ['MODE'] = 'strict'", "reads MODE, which the crew sets"),
        ("import loop", "", "raised ModuleNotFoundError"),
    ],
)
def test_a_library_that_a_fork_would_get_wrong_is_imported_in_each_run_and_the_report_says_why(library, before, why):
    Path("site-packages/harmless.py").touch()
    report = qualify.scenario(
        **arguments(f"import harmless\n{before}\nimport library\n{REFUND}converse(refund)", ONCE, library)
    )
    assert (report.ok, report.warm_runs) == (True, 2), report.cause
    assert [f"library {why}" in note for note in report.notes] == [True]


def test_a_library_that_only_some_runs_import_is_not_given_to_the_others():
    Path("site-packages/harmless.py").touch()
    crew = "import harmless\nask()\nif not os.path.exists('once'):\n    import library\nopen('once', 'w')\nprint('library' in sys.modules)"
    report = qualify.scenario(**arguments(crew, '[[rule]]\ncheck = "true"'))
    assert ([each.split()[-1] for each in printed(report)], report.warm_runs) == (["True", "False", "False"], 2)


def test_a_run_is_cold_if_a_file_that_a_library_read_has_changed():
    toml = 'setup = "echo x >> mode"\n[[rule]]\ncheck = "true"'
    report = qualify.scenario(
        **arguments("import library\nask()\nprint(library.MODE)", toml, "MODE = len(open('mode').readlines())")
    )
    assert [each.split()[-1] for each in printed(report)] == ["1", "2", "3"]
    assert "a library reads mode" in report.notes[0]


@pytest.mark.parametrize(
    ("run", "why"),
    [
        ("python -S crew.py", "starts no Python"),
        ("python crew.py 3<crew.py", "more files"),
        ("python crew.py", "no installed"),
    ],
)
def test_a_command_that_cant_be_warmed_runs_cold_with_one_line(run, why):
    report = qualify.scenario(**arguments("ask()", '[[rule]]\ncheck = "true"', run=run))
    assert (report.ok, report.warm_runs) == (True, 0)
    assert [why in note for note in report.notes] == [True]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("sys.exit(3)", "exited with code 3"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("1 / 0", "exited with code 1"),
    ],
)
def test_a_fork_ends_as_a_cold_run_does_and_leaves_nothing(ending, cause):
    crew = f"import library, time\nask()\nif not os.fork(): os.setsid(); time.sleep(99)\n{ending}"
    report = qualify.scenario(**arguments(crew, '[[rule]]\ncheck = "true"'))
    assert (report.warm_runs, [(each.count, cause in each.cause) for each in report.trials.causes]) == (2, [(3, True)])
    assert left_running() == []


def test_a_run_whose_server_dies_is_unknown():
    crew = "import library, time\nask()\nif os.path.exists('once'): os.kill(os.getppid(), 9); time.sleep(99)\nopen('once', 'w')"
    report = qualify.scenario(**arguments(crew, '[[rule]]\ncheck = "true"') | {"trials": 2})
    assert (report.verdict, "server that it was forked from died" in report.cause) == ("unknown", True)


def test_a_service_is_warmed_on_workers_and_a_sweep_gives_the_same_grid():
    Path("site-packages/library.py").write_text("import os\nlen(dict(os.environ))")
    scenario = conversing.AS_A_SERVICE + conversing.TURNS + conversing.AFTER_A_YES
    given = conversing.write("import library" + conversing.SERVICE, scenario) | {
        "sweep": True,
        "kinds": "outage,tool_lost",
    }
    cold, warm = qualify.scenario(**given), qualify.scenario(**given, warm=True, workers=2, concurrency=2)
    assert [(each.name, each.outcome) for each in warm.faults] == [(each.name, each.outcome) for each in cold.faults]
    assert (warm.warm_runs, cold.warm_runs, left_running()) == (5, 0, [])


def test_kill_9_leaves_no_process_behind():
    crew = (
        "import library, time\nask()\nif os.path.exists('once'): open('forked', 'w'); time.sleep(99)\nopen('once', 'w')"
    )
    arguments(crew, '[[rule]]\ncheck = "true"')
    with start("scenario", "s.toml", "--rehearse", "--trials", "3", "--warm") as process:
        eventually(Path("forked").exists)
        assert len(left_running()) >= 3
        process.send_signal(signal.SIGKILL)
    eventually(lambda: not left_running(), timeout_s=10)
