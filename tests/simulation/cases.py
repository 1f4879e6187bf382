"""All that a seed decides before the run begins."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from tests.simulation.conducts import CHEATS, HONEST
from tests.simulation.provider import BREAK_THE_DEAL, FAULTS, LISTED_PRICES
from tests.simulation.stories import Sweep, Tapes, draw_sweep, draw_tapes

# A kill is `kill -9`. A power cut also loses what was not synced.
MISHAPS = ("signal", "kill", "power_cut", "full_disk", "failed_write", "size_limit", "rebuild")
# The first three can befall any worker, and the rest only a cluster's.
TROUBLES = (
    *("dies", "dies_renewing", "freezes", "restarts", "fills_its_disk", "runs_twice", "starts_late", "joins_late"),
    *("lost_renewal", "lost_answer", "late_renewal", "late_answer"),
)
AT_A_WRITE, AT_A_TASK = ("dies", "freezes", "restarts", "fills_its_disk"), ("runs_twice", "starts_late")
AT_A_RENEWAL = ("dies_renewing", "lost_renewal", "lost_answer", "late_renewal", "late_answer")
BAD_NEWS = -1  # For a trouble's `at`: the first renewal after its worker has seen the provider break the deal.
BRIEF_S = 4  # No lease may be lost to delays of this length.
_AMPLE_NANOUSD = 5000 * 10**9
_SHAPES = {"run": 90, "campaign": 3, "processes": 2, "cluster": 5}
_WORKLOADS = {"meter": 42, "crew": 23, "scenario": 20, "handoff": 15}  # The cheap ones are drawn more often.
_WRITES = {"meter": 18, "crew": 26, "scenario": 32, "handoff": 28}  # About as many as a run makes.
_PRICES = ((0, 0), (100, 400), (1000, 1000), (2500, 10_000), (75_000, 150_000))  # Nanodollars for a token, in and out.


class Mishap(NamedTuple):
    kind: str
    write: int  # It strikes just before this one.
    at_s: float | None = None  # Or at this time.


class Trouble(NamedTuple):
    """What befalls a worker."""

    kind: str
    at: int  # Its write, renewal or task of this number, as the kind has it.
    lasts_s: float = 0
    worker: int = 0
    sitting: int = 0


@dataclass(frozen=True)
class Case:
    seed: int
    workload: str
    api: str
    conducts: tuple[str, ...]  # One for each trial.
    faults: dict[int, str] = field(default_factory=dict)  # By the number of the request, as the provider counts.
    outage: tuple[int, str] | None = None  # From this request on, all meet this fault.
    sittings: tuple[Mishap | None, ...] = (None,)  # A campaign is resumed after each mishap.
    price: tuple[int, int] | None = None  # None for the listed prices.
    cap: int = 500
    budget_nanousd: int = _AMPLE_NANOUSD
    max_attempts: int = 9
    deadline_s: float = 60
    tight: str | None = None  # The limit that may be too low for the work.
    concurrency: int = 1
    min_pass_rate: float | None = None
    workers: int = 0
    is_remote: bool = False  # The workers are a cluster's, with disks of their own.
    renew_every_s: float = 0.5
    troubles: tuple[Trouble, ...] = ()
    is_thorough: bool = False  # Also write the pages, the log and the ledger, and grade the run again.
    story: Sweep | Tapes | None = None

    @property
    def is_campaign(self):
        return len(self.conducts) > 1

    def __str__(self):
        """As Python, without the defaults."""
        plain = Case(None, None, None, None)
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value != getattr(plain, name))
        return f"Case({', '.join(given)})"

    def fault(self, request):
        return self.faults.get(request) or (self.outage[1] if self.outage and request >= self.outage[0] else None)

    def step(self, sitting):
        """What the user asks for in that sitting of a story."""
        return self.story.steps[sitting] if isinstance(self.story, Tapes) else "sweep"

    def chance(self, purpose):
        """Each part has its own, so that a change in one leaves the luck of the others alone."""
        return Random(f"{self.seed} {purpose}")


def draw(seed):
    """One seed in twenty is a sweep, and one in twenty a tape."""
    case = _draw_one_command(seed)
    chance = case.chance("story")
    draw_story = chance.choices([None, draw_sweep, draw_tapes], [90, 5, 5])[0]
    return _with_story(case, draw_story(chance), chance) if draw_story else case


def _with_story(case, story, chance):
    """It keeps the case's wire and prices and, one time in three, its provider's faults and its limits."""

    def mishap(writes):
        kind = chance.choices(MISHAPS, [8, 6, 4, 1, 1, 1, 1])[0]
        return Mishap(kind, chance.randrange(writes)) if chance.random() < 0.6 else None

    if chance.random() < 2 / 3:
        case = replace(case, faults={}, outage=None, tight=None, budget_nanousd=_AMPLE_NANOUSD, max_attempts=9)
        case = replace(case, deadline_s=180)
    case = replace(case, workload="scenario", conducts=("honest",), min_pass_rate=None, is_remote=False, story=story)
    if isinstance(story, Tapes):
        sittings = tuple(mishap(50) if step == "trials" or chance.random() < 0.3 else None for step in story.steps)
        return replace(case, sittings=sittings, concurrency=1, workers=0, troubles=())
    mishaps = filter(None, [mishap(chance.choice([45, 200])), mishap(80) if chance.random() < 0.3 else None])
    workers = 2 if chance.random() < 0.2 else 0
    troubles = (Trouble("dies", chance.randrange(90), 0, chance.randrange(2)),) if workers else ()
    concurrency = workers or chance.choice([1, 1, 2])
    return replace(case, sittings=(*mishaps, None), concurrency=concurrency, workers=workers, troubles=troubles)


def _draw_one_command(seed):
    chance = Random(seed)

    def one_in(n):
        return chance.randrange(n) == 0

    shape = chance.choices(list(_SHAPES), list(_SHAPES.values()))[0]
    workload, is_campaign = chance.choices(list(_WORKLOADS), list(_WORKLOADS.values()))[0], shape != "run"
    workers, is_remote = chance.choice([2, 2, 3]) * (shape in ("processes", "cluster")), shape == "cluster"
    api = chance.choice(["chat", "responses", "anthropic", "gemini"])
    trials = max(workers, chance.choice([2, 2, 2, 3, 3, 5])) if is_campaign else 1
    conducts = tuple(chance.choice((CHEATS if one_in(3) else HONEST)[workload]) for _ in range(trials))

    def fault():
        """Those that break the deal are few, and the most rests on them."""
        return chance.choice(BREAK_THE_DEAL if one_in(3 if is_campaign else 7) else FAULTS)

    faults = {chance.randint(1, 3 * trials): fault() for _ in range(chance.choice([0, 0, 1, 1, 1, 2, 3]))}
    outage = (chance.randint(1, 3 * trials), fault()) if one_in(8) else None

    def mishap(writes):
        kind = chance.choices(MISHAPS, [5, 5, 4, 2, 2, 2, 1])[0]
        at_s = round(chance.uniform(0, 4), 3) if kind in MISHAPS[:3] and one_in(3) else None
        return Mishap(kind, chance.randrange(writes), at_s)

    writes = 14 + 9 * trials if is_remote else _WRITES[workload] * trials
    if is_campaign:
        resumes = [mishap(chance.choice([20, writes]))] if one_in(3) else []
        sittings = (None,) if one_in(2 if workers else 5) else (mishap(writes), *resumes, None)
    else:
        sittings = (mishap(writes) if chance.random() < 0.4 else None,)

    price, cap = None if one_in(12) else chance.choice(_PRICES), chance.choice([64, 500, 2000])
    rate_in, rate_out = price or LISTED_PRICES[api]
    a_call = 700 * rate_in + cap * rate_out
    tight = chance.choice(["budget", "budget", "attempts", "deadline"]) if one_in(3) else None
    calls = chance.uniform(0.5, 9 if workers else 4)  # With less, one worker would run at a time.
    if is_campaign and not tight and one_in(4):
        tight, calls = "budget", chance.uniform(0.5, 1.5)  # It runs out with trials still to come.

    is_breached = not {*faults.values(), *(outage or ())}.isdisjoint(BREAK_THE_DEAL)

    def trouble():
        kind = chance.choice(TROUBLES if is_remote else TROUBLES[:3])
        most = _WRITES[workload] + 8 if kind in AT_A_WRITE else 2 if kind in AT_A_TASK else 9
        lasts_s = round(chance.uniform(0, BRIEF_S) if one_in(2) else chance.uniform(14, 22), 2)
        at = BAD_NEWS if kind in AT_A_RENEWAL and is_breached and one_in(2) else chance.randrange(most)
        return Trouble(kind, at, lasts_s, chance.randrange(2), one_in(4) % len(sittings))

    return Case(
        seed=seed,
        workload=workload,
        api=api,
        conducts=conducts,
        faults=faults,
        outage=outage,
        sittings=sittings,
        price=price,
        cap=cap,
        budget_nanousd=int(a_call * trials * calls) if tight == "budget" else _AMPLE_NANOUSD,
        max_attempts=chance.randint(0, 5) if tight == "attempts" else 9,
        deadline_s=round(chance.uniform(0.01, 8), 2) if tight == "deadline" else 60 if workers else 180,
        tight=tight,
        concurrency=chance.randint(workers or 1, trials),
        min_pass_rate=chance.choice([0.05, 0.3]) if is_campaign and one_in(3) else None,
        workers=workers,
        is_remote=is_remote,
        renew_every_s=0.1 if workers and one_in(8) else 0.5,
        troubles=tuple(trouble() for _ in range(chance.choice([0, 1, 1, 2, 3]) if workers else 0)),
        is_thorough=one_in(40),
    )
