"""Valid samples, spoilt in a few places. That reaches deeper into a parser than random input does.

`QUALIFY_TEST_FUZZ=1000 pytest tests/fuzz` tries so many new examples in each test, some of them large.
"""

import json
import os
import re
import signal
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from tests.support.running import ROOT

LONG = int(os.environ.get("QUALIFY_TEST_FUZZ", 0))
SIZES = [50] * 9
if LONG:
    SIZES.append(10_000)  # Enough for quadratic work to look like a hang.
MOST_CPU_S = 10

ODD = [None, True, False, 0, -1, 1.5, 2**63, 10**400, 1e308, float("nan"), float("-inf"), [], {}, [None], [[]], [{}]]
ODD += ["", " ", "\0", "\ud800", "\udc80", "²", "-1", "1e999", "nan", "9" * 5000, "{", "(", "[" * 2000, '{"a": NaN}']
PUMPS = ["a", "1", " ", "\n", "{", "}", "\\", "<think>", "</think", "1,", "1-", "#", "/", "a.", "é", "data:image/"]
SPLICES = [
    b"\n",
    b"\r",
    b"\r\n\r\n",
    b"\xff",
    b"\0",
    b"\xef\xbb\xbf",
    b'"',
    b"\\",
    b"{",
    b"[",
    b"]",
    b"}",
    b"data:",
    b"9",
]


def fuzzing(examples):
    """Return Hypothesis's settings for so many examples.

    A failure is not shrunk: that takes minutes, and it is already within a few changes of a sample.
    """
    return settings(
        max_examples=LONG or examples,
        derandomize=not LONG,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


@contextmanager
def bounded():
    """Turns a hang into a failure. It counts this process's CPU time, so a busy machine does not set it off."""

    def give_up(*_):
        pytest.fail(f"still running after {MOST_CPU_S} s of CPU time")

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def words_in(*patterns):
    """Return the short strings in a parser's source.

    They are the keys and kinds that it looks for, which no sample has all of.
    """
    source = "".join(path.read_text() for pattern in patterns for path in (ROOT / "qualify").glob(pattern))
    return sorted(set(re.findall(r'"([\w.@:/-]{1,50})"', source)))


def places(value):
    """Yield the holder and the key or index of everything inside a JSON value."""
    if not isinstance(value, dict | list):
        return
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        yield from places(value[key])


def _copy(value):
    return json.loads(json.dumps(value))


@st.composite
def mutated(draw, samples, words, odd=ODD):
    """Draw one of the samples with a few changes, which use odd values, `words` and parts of other samples."""
    pick = draw(st.randoms(use_true_random=True)).choice  # Hypothesis seeds it. Its own draws favour the first few.

    def something():
        if (source := pick(["odd", "odd", "word", "graft"])) != "graft":
            return _copy(pick(odd if source == "odd" else words))
        holder, key = pick(list(places([pick(samples)])))
        return _copy(holder[key])

    value, many = _copy(pick(samples)), pick(SIZES)
    for _ in range(pick([1, 1, 2, 3, 4])):
        if not (found := list(places(value))):
            break
        holder, key = pick(found)
        old = holder[key]
        match pick(["replace"] * 5 + ["add"] * 4 + ["remove", "wrap", "nest", "grow", "pump"]):
            case "add" if isinstance(holder, dict):
                holder[pick(words)] = something()
            case "add":
                holder.insert(key, something())
            case "remove":
                del holder[key]
            case "wrap":
                holder[key] = pick([[old], {pick(words): old}, json.dumps(old)])
            case "nest":
                for _ in range(pick([20, 90, 120, 400])):
                    holder[key] = {key: holder[key]} if isinstance(key, str) else [holder[key]]
                break
            case "pump":
                pump, end = pick(PUMPS) * 10 * many, pick(["", "!"])
                for holder, key in [(h, k) for h, k in found if isinstance(h[k], str) and h[k] not in words][:20]:
                    holder[key] += pump + end
                break
            case "grow" if isinstance(old, str):
                holder[key] = old[: pick([0, 12, None])] + pick(PUMPS) * 10 * many + pick(["", "!"])
                break
            case "grow" if isinstance(holder, list):
                holder[key:key] = [old] * min(many, 100 * many // len(json.dumps(old)))
                break
            case _:
                holder[key] = something()
    return value


@st.composite
def damaged(draw, whole):
    """Draw bytes from that strategy: as they are, cut short, or with a part overwritten."""
    data, chance = draw(whole), draw(st.randoms(use_true_random=True))
    start, how = chance.randint(0, len(data)), chance.choice(["whole"] * 9 + ["cut", "splice", "flood"])
    if how in ("whole", "cut"):
        return data if how == "whole" else data[:start]
    piece = chance.choice([*SPLICES, chance.randbytes(3)]) * (10 * chance.choice(SIZES) if how == "flood" else 1)
    return data[:start] + piece + data[start + chance.randint(0, 8) :]


def as_json(value):
    return json.dumps(value).encode()
