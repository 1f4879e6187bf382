"""`qualify compare`: whether a candidate B did better or worse than a baseline A."""

import os
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from qualify.base import stats
from qualify.base.errors import EXIT_CODES, UsageError
from qualify.base.jsonio import Json, digest
from qualify.base.text import count, inert
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.inspection.compare_suites import compare_suites
from qualify.inspection.stored import open_stored
from qualify.ledger.benchmarks import BenchmarkRun, BenchmarkTables, open_benchmark_tables
from qualify.report.build import build_report
from qualify.report.model import Report
from qualify.workloads.benchmark.results import grading_mismatch, summarise
from qualify.workloads.scenario.events import ScenarioPlanned

_NOT_LIVE = ("rehearsal", "replay")
_ROUNDING = 1e-9  # Two mean scores that differ by less are a tie.


def compare(a: str, b: str, ledger: Path) -> Json:
    """Compare B with the baseline A. Raises UsageError if they are not comparable.

    Each side is a campaign's directory, or benchmark runs: a directory, ids separated by commas, or a replicate group.
    """
    records = [open_stored(Path(side)) if os.path.isdir(side) else None for side in (a, b)]
    reports = [build_report(record) if record else None for record in records]
    first, second = reports
    if first and second and "suite" in (first.job, second.job):
        if first.job != second.job:
            raise _refusal("one is a suite's run and the other is not")
        found: Json = {"mode": _check_trusted(first, second)}
        found |= compare_suites(first, second, *(record for record in records if record))
    elif first and second and first.trials and second.trials:
        found = _compare_campaigns(first, second)
        _check_terms(*(_terms(Path(side), record) for side, record in zip((a, b), records, strict=True) if record))
    elif missing := [side for side in (a, b) if not os.path.isdir(side) and any(r and r.trials for r in reports)]:
        raise UsageError(f"{missing[0]} is not a campaign's directory")
    elif any(report and report.job != "benchmark" for report in reports):
        raise _refusal("give two campaigns (handoff --trials), two runs of a suite or two benchmark runs")
    else:
        with open_benchmark_tables(ledger) as tables:
            sides = [
                _load_side(tables, report.run_id if report else name)
                for name, report in zip((a, b), reports, strict=True)
            ]
            found = _compare_benchmarks(*sides)
    verdict = {"B": "ok", "A": "fail", None: "unknown"}[found["better"]]
    head = {"schema": "qualify.compare.v1", "verdict": verdict, "cause": _cause(verdict, found)}
    result: Json = inert(head | found | {"a": {"name": a, **found["a"]}, "b": {"name": b, **found["b"]}})
    return result


def _cause(verdict: str, found: Json) -> str:
    """Word the result in one line, with its figures and whatever weakens it."""
    finding = {"ok": "B is better than A", "fail": "B is worse than A", "unknown": "a difference is not shown"}[verdict]
    low, high = found["interval"]
    figures = f"{found['difference']:+.3f}, 95% interval {low:+.3f} to {high:+.3f}, p = {found['p_value']:.3g}"
    parts = [f"{finding} ({figures})"]
    if found["kind"] == "suites":
        parts.append(f"with {count(len(found['worse_cases']), 'case')} worse and {len(found['better_cases']):,} better")
    elif found["single_replication"]:
        parts.append("from a single replication")
    if found["mode"] in _NOT_LIVE:
        parts.append(f"in a {found['mode']}")
    if left_out := sum(len(found[side].get("left_out", ())) for side in "ab"):
        parts.append(f"with {count(left_out, 'invalid run')} left out")
    return ", ".join(parts)


def _refusal(why: str) -> UsageError:
    return UsageError(f"these are not comparable: {why}")


def _one_mode(modes: set[str]) -> str:
    """Return the mode of the comparison, and refuse to set a rehearsal or a replay beside any other kind of run."""
    for mode in _NOT_LIVE:
        if mode in modes and len(modes) > 1:
            raise _refusal(f"one is a {mode} and the other is not")
    return max(modes)


class _Terms(NamedTuple):
    """What a campaign's trials were up against. Easier terms would show as a better crew."""

    settings: Json
    rules: dict[str, str]  # The title of each, by what it demands.
    facts: dict[str, str]  # The name of each, by how it is declared and given.


def _terms(directory: Path, campaign: Record) -> _Terms:
    """Read a campaign's terms. A scenario's rules and facts are only in the evidence of its trials."""
    planned = campaign.first(ev.CampaignPlanned)
    assert planned
    if not planned.rules:
        return _Terms(planned.settings, {}, {})
    for trial in campaign.all(ev.TrialEnded):
        if trial.folder and (scenario := open_stored(directory / trial.folder).first(ScenarioPlanned)):
            demands = (digest(rule | {"name": ""}) for rule in scenario.rules)
            facts = {digest([name, fact, name in scenario.given]): name for name, fact in scenario.declared.items()}
            return _Terms(planned.settings, dict(zip(demands, planned.rules.values(), strict=False)), facts)
    return _Terms(planned.settings, {}, {})


def _check_terms(a: _Terms, b: _Terms) -> None:
    """Refuse two campaigns that met different faults, rules or facts."""
    for flag in ("--inject", "--ignore"):
        if a.settings.get(flag) != b.settings.get(flag):
            raise _refusal(f"they differ in {flag}")
    for how, x, y in (("were judged by different rules", a.rules, b.rules), ("had different facts", a.facts, b.facts)):
        if a.rules and b.rules and (unlike := [(x | y)[key] for key in x.keys() ^ y.keys()]):
            raise _refusal(f"they {how}, such as {min(unlike)!r}")


def _check_trusted(a: Report, b: Report) -> str:
    """Refuse two campaigns of which one can't be trusted, and return the mode of their comparison."""
    if a.run_id == b.run_id:
        raise _refusal("they are the same campaign")
    for name, report in (("A", a), ("B", b)):
        if (
            report.exit_code not in EXIT_CODES.values()  # It was contaminated or interrupted, or it crashed.
            or report.stale_builds
            or not report.evidence.sealed
            or any(c.static and c.verdict == "fail" for c in report.checks)
        ):
            raise _refusal(f"{name}: {report.cause}")
    return _one_mode({a.mode, b.mode})


def _compare_campaigns(a: Report, b: Report) -> Json:
    """Compare two campaigns' pass rates."""
    assert a.trials and b.trials
    if a.subject != b.subject:
        raise _refusal(f"one tested {a.subject!r} and the other {b.subject!r}")
    mode = _check_trusted(a, b)
    x, y = a.trials, b.trials
    # A difference is shown only if it stands when the unknown trials of the side that is behind count as passes.
    if y.pass_rate > x.pass_rate:
        leader = "B"
        a_passes, b_passes = x.ok + x.unknown, y.ok
        still_leads = b_passes / y.planned > a_passes / x.planned
    else:
        leader = "A"
        a_passes, b_passes = x.ok, y.ok + y.unknown
        still_leads = a_passes / x.planned > b_passes / y.planned
    p_value = stats.fisher_test(a_passes, x.planned, b_passes, y.planned) if still_leads else 1.0
    low = stats.rates_interval(x.ok + x.unknown, x.planned, y.ok, y.planned)[0]
    high = stats.rates_interval(x.ok, x.planned, y.ok + y.unknown, y.planned)[1]
    costs = [a.budget.committed_usd / x.planned, b.budget.committed_usd / y.planned]
    sides = [t.model_dump(include={"planned", "ok", "fail", "unknown"}) | {"rate": t.pass_rate} for t in (x, y)]
    return {
        "kind": "campaigns",
        "mode": mode,
        "a": sides[0] | {"cost_usd": costs[0]},
        "b": sides[1] | {"cost_usd": costs[1]},
        "better": leader if p_value < stats.ALPHA else None,
        "difference": y.pass_rate - x.pass_rate,
        "interval": [low, high],
        "p_value": p_value,
        "test": "Fisher's exact test",
        "extra_cost_usd": costs[1] - costs[0],
        "cost_per": "trial",
        "replications": [],
        "single_replication": True,
        "notes": ["Unknown trials are counted against the difference."] if x.unknown or y.unknown else [],
    }


class _Replicate(NamedTuple):
    """One valid benchmark run of a side."""

    run: BenchmarkRun
    summary: Json
    correct: dict[str, int]  # 1 or 0, by item.
    hashes: dict[str, str | None]  # Of each item's content.
    traces: frozenset[str]
    group_size: int  # The valid runs in its replicate group, whether or not they were named.


class _Side(NamedTuple):
    """The benchmark runs that A or B names: the valid ones, and the invalid ones that are left out."""

    replicates: list[_Replicate]
    left_out: list[BenchmarkRun]


def _load_side(tables: BenchmarkTables, name: str) -> _Side:
    """Read the runs that a side names. An invalid run's score measures nothing, so the others stand without it."""
    named = tables.runs("replicate_group", name) or [tables.run(run_id) for run_id in name.split(",")]
    runs = _valid(named)
    invalid = [run for run in named if run.invalid_reason]
    if not runs:
        others = f", nor is any other run of {name}" if len(invalid) > 1 else ""
        raise _refusal(f"{invalid[0].run_id} is not valid{others}: {invalid[0].invalid_reason}")
    if len({(run.target_kind, run.target) for run in runs}) > 1:
        raise _refusal(f"the runs of {name} have different targets, so they are not replications")
    side = []
    for run in runs:
        items = [item for item, _ in tables.items(run.run_id)]
        replicate = _Replicate(
            run,
            summarise(tables, run),
            {item.item_id: int(item.outcome == "correct") for item in items},
            {item.item_id: item.content_hash for item in items},
            frozenset(item.trace_id for item in items if item.trace_id),
            len(_valid(tables.runs("replicate_group", run.replicate_group))),
        )
        side.append(replicate)
    return _Side(side, invalid)


def _valid(runs: list[BenchmarkRun]) -> list[BenchmarkRun]:
    return [run for run in runs if not run.invalid_reason]


def _check_comparable(everything: list[_Replicate]) -> None:
    """Refuse runs that differ in benchmark, items or grader, or that are one execution filed twice."""
    first = everything[0]
    for index, other in enumerate(everything):
        pair = f"{first.run.run_id} and {other.run.run_id}"
        if other.run.benchmark != first.run.benchmark:
            raise _refusal(f"{pair} are of different benchmarks, {first.run.benchmark!r} and {other.run.benchmark!r}")
        if other.correct.keys() != first.correct.keys():
            raise _refusal(f"{pair} have different items")
        for before in everything[:index]:
            pair = f"{before.run.run_id} and {other.run.run_id}"
            if before.run == other.run or before.traces & other.traces:
                raise _refusal(f"{pair} are the same execution, not independent ones")
            if why := grading_mismatch(before.summary, other.summary):
                raise _refusal(f"{pair} {why}")
            for item, known in other.hashes.items():
                if known and before.hashes[item] not in (None, known):
                    raise _refusal(f"item {item!r} has another question or expected answer in {pair}")


def _compare_by_item(a: list[_Replicate], b: list[_Replicate]) -> Json:
    """Test whether B gets more items right than A. Asking an item again measures it better, but adds no item."""
    differences = [fmean(r.correct[item] for r in b) - fmean(r.correct[item] for r in a) for item in a[0].correct]
    wins = sum(each > _ROUNDING for each in differences)
    losses = sum(each < -_ROUNDING for each in differences)
    p_value = stats.sign_test(wins, losses)
    mean = fmean(differences)
    leader = "B" if mean > 0 else "A"
    is_shown = p_value < stats.ALPHA and mean * (wins - losses) > 0
    return {
        "better": leader if is_shown else None,
        "difference": mean,
        "interval": list(stats.paired_interval(differences)),
        "p_value": p_value,
        "items": len(differences),
        "items_b_won": wins,
        "items_a_won": losses,
    }


def _compare_benchmarks(first: _Side, second: _Side) -> Json:
    """Compare two sides' benchmark runs, as a whole and one replication at a time."""
    a, b = first.replicates, second.replicates
    _check_comparable([*a, *b])
    sides, notes = [], []
    for name, (side, left_out) in (("A", first), ("B", second)):
        costs = [replicate.summary["cost_usd"] for replicate in side]
        sides.append(
            {
                "runs": [
                    {key: r.summary[key] for key in ("run_id", "accuracy", "cost_usd", "execution")} for r in side
                ],
                "rate": fmean(replicate.summary["accuracy"] for replicate in side),
                "cost_usd": None if None in costs else fmean(costs),
                "left_out": [{"run_id": run.run_id, "reason": run.invalid_reason} for run in left_out],
            }
        )
        notes += [f"{r.run_id} is not valid, and is left out of {name}: {r.invalid_reason}" for r in left_out]
        if (size := side[0].group_size) > len(side):
            notes.append(f"{name}'s replicate group, {side[0].run.replicate_group}, has {count(size, 'valid run')}.")
    if any(replicate.run.content_hash is None for replicate in [*a, *b]):
        notes.append("Some items have no content hash, so they were paired by id alone.")
    if len({replicate.summary["grader"] for replicate in [*a, *b]}) > 1:
        notes.append("Another harness graded some of these runs, and whether it graded alike is not known.")
    costs = [side["cost_usd"] for side in sides]
    return _compare_by_item(a, b) | {
        "kind": "benchmarks",
        "mode": _one_mode({replicate.summary["mode"] for replicate in [*a, *b]}),
        "a": sides[0],
        "b": sides[1],
        "test": "exact sign test on paired items",
        "extra_cost_usd": None if None in costs else costs[1] - costs[0],
        "cost_per": "run",
        "replications": [
            {"a": x.run.run_id, "b": y.run.run_id, **_compare_by_item([x], [y])} for x, y in zip(a, b, strict=False)
        ],
        "single_replication": min(len(a), len(b)) == 1,
        "notes": notes,
    }
