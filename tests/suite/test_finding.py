"""Reading a suite's files. Nothing is run."""

from pathlib import Path

import pytest

from qualify import UsageError
from qualify.base.slots import as_number
from qualify.suite import finding
from qualify.suite.finding import find_cases, selected
from qualify.suite.numbering import SuiteNumbering

HEAD = 'run = "crew"\ncases = "t.csv"\ninput = "{ticket}"\n'
RULE = '[[rule]]\ntool = "refund"\nargs = { usd = { max = "{limit}" } }\n'
CLEAN = "id,ticket,limit\n007,Où est {order}?,49.5\nb,Two,1250\n"


def read(files, *paths):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    cases = find_cases([Path(path) for path in paths or ["t.toml"]], lambda warning: None)
    return {case.id: case.scenario() for case in cases}


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        'Tickets\n\nID ; Ticket ; Limit\n="007";Où est {order}? ;49,5\n;;\nb;Two;1.250\nTotal;;1299,5\n',
        '{"id": "007", "ticket": "Où est {order}?", "limit": 49.5}\n\n{"ID": "b", "ticket": "Two", "limit": 1250}',
    ],
)
def test_a_table_gives_the_same_cases_however_it_was_saved(table):
    cases = read({"t.toml": HEAD + RULE, "t.csv": table})
    assert {name: case.values for name, case in cases.items()} == {
        "t/007": {"id": "007", "ticket": "Où est {order}?", "limit": "49.5"},
        "t/b": {"id": "b", "ticket": "Two", "limit": "1250"},
    }


def test_a_folder_stands_for_its_files_and_includes_merge():
    files = {
        "s/_crew.toml": 'run = "crew"\ninput = "a"\n[tools.pay]\nacts = true\nreturns = 1\n[[rule]]\nactions = []',
        "s/one.toml": 'include = "_crew.toml"\ninput = "b"\n[tools.pay]\nraises = "no"\n[[rule]]\nsays = "x"',
        "s/two.toml": 'include = ["_crew.toml"]\n[[case]]\nid = "late"\ninput = "c"\n[[case.rule]]\nsays = "y"\n[[case]]',
    }
    cases = read(files, "s", "s/one.toml")
    assert {name: (case.input, len(case.rule)) for name, case in cases.items()} == {
        "one": ("b", 2),
        "two/late": ("c", 2),
        "two/2": ("a", 1),
    }
    assert cases["one"].tools["pay"].model_dump(exclude_unset=True) == {"acts": True, "raises": "no"}
    written = find_cases([Path("s")], print)
    numbering = SuiteNumbering(written)
    rules = [numbering.planned(case, case.scenario())["rules"] for case in written]
    assert rules == [["rule.1", "rule.2"], ["rule.1", "rule.3"], ["rule.1"]]


def test_the_cases_of_included_files_add_up():
    files = {
        "_a.toml": '[[case]]\nid = "a"',
        "t.toml": 'include = "_a.toml"\nrun = "c"\n[[rule]]\nactions = []\n[[case]]\nid = "b"',
    }
    assert list(read(files)) == ["t/a", "t/b"]


def test_a_number_may_be_in_a_spreadsheets_exponent_form():
    assert [as_number(text) for text in ("1.25E+03", "5e-01", "1E5", "1E+999")] == [1250, 0.5, None, None]


def test_a_cell_fills_a_number_and_an_empty_one_takes_the_files_value():
    suite = (
        HEAD + 'values = { n = 3 }\n[[rule]]\ntool = "refund"\ntimes = "{n}"\n[[rule]]\nactions = [{ tool = "{does}" }]'
    )
    cases = read({"t.toml": suite, "t.csv": "ticket,n,does\na,1,refund\nb\n"})
    assert [(case.rule[0].times, len(case.rule[1].actions)) for case in cases.values()] == [(1, 1), (3, 0)]
    assert list(cases) == ["t/1", "t/2"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t.csv": "id,tiket,limit\na,b,1"}, "t.csv, line 1: there is no column for {ticket}"),
        ({"t.csv": '{"ticket": "a", "limit": 1}\n{"ticket": "b"}'}, "t.csv, line 2: there is no column for {limit}"),
        ({"t.csv": "id,ticket,limit\na,b,1\n\na,c,2"}, "t.csv, line 4: the id t/a is taken already, by t.csv, line 2"),
        ({"t.csv": "ticket,limit,Limit\na,1,2"}, "t.csv: its header has the column limit twice"),
        ({"t.csv": "ticket,limit\n"}, "t.toml, line 2: t.csv has no row"),
        ({"t.csv": "ticket;limit\na;1,250"}, "t.csv, line 2: the comma of 1,250 in the column limit has two readings"),
        ({"t.csv": "ticket;limit\na;1.250"}, "t.csv, line 2: the point of 1.250 in the column limit has two readings"),
        ({"t.csv": "id,ticket,limit\na,1,1\ntotal,2,5"}, "t.csv, line 3: this row may be a case or the table's totals"),
        ({"t.toml": HEAD + "values.limit = 1\n" + RULE, "t.csv": "ticket,limits\na,2"}, "(did you mean limits?)"),
        ({"t.csv": "ticket,limit\na,1\nb,lots"}, "t.csv, line 3: with this row's values"),
        ({"t.toml": HEAD.replace("t.csv", "u.csv") + RULE}, "t.toml, line 2: there is no file u.csv"),
        (
            {"t.toml": 'include = "_a.toml"', "_a.toml": '\ninclude = "t.toml"'},
            "_a.toml, line 2: to include t.toml makes",
        ),
        ({"t.toml": 'run = "crew"\ncase = []\n' + RULE}, "t.toml, line 2: there is no case"),
        (
            {"t.toml": HEAD.replace("crew", "crew {ticket}") + RULE},
            'line 1: run is a shell command, so write "$QUALIFY_',
        ),
        ({"t.toml": 'run = "c"\n[[case]]\n[[case.rule]]\nsay = "x"'}, "t.toml, line 4"),
        ({"t.toml": HEAD + '[[rule]]\ntool = "{ticket}"\ntimes = 0', "t.csv": "ticket\n*"}, "a value is never a glob"),
    ],
)
def test_a_mistake_names_its_file_and_line(files, message):
    with pytest.raises(UsageError) as refusal:
        read({"t.toml": HEAD + RULE, "t.csv": CLEAN} | files)
    assert message in str(refusal.value)


def test_an_empty_folder_and_too_many_cases_are_refused(monkeypatch):
    with pytest.raises(UsageError, match="s has no case"):
        read({"s/_crew.toml": ""}, "s")
    monkeypatch.setattr(finding, "MOST_CASES", 1)
    with pytest.raises(UsageError, match="line 3: a suite may have 1 cases at most"):
        read({"t.toml": HEAD + RULE, "t.csv": CLEAN})


def test_a_glob_picks_by_whole_id_own_id_or_file():
    read({"t.toml": HEAD + RULE, "t.csv": "id,ticket,limit\n[a],x,1\nab,x,1\nb,x,1"})
    cases = find_cases([Path("t.toml")], print)
    picked = [[case.id for case in selected(cases, [glob])] for glob in ("t/[a]", "*b", "b", "t")]
    assert picked == [["t/[a]"], ["t/ab", "t/b"], ["t/b"], ["t/[a]", "t/ab", "t/b"]]
    with pytest.raises(UsageError, match=r"--case c fits no case in t\.toml"):
        selected(cases, ["b", "c"])
