"""Results that another harness wrote. Only ids, outcomes, hashes and claimed names are taken from them."""

import json
import math
import re
from collections import Counter
from typing import Any

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.base.text import one_line, printable
from qualify.ledger.benchmarks import BenchmarkRun, ItemRow, new_benchmark_run
from qualify.ledger.work import ItemOutcome
from qualify.workloads.benchmark.hashes import answer_hash, content_hash

# The keys of a target that may be stored as they are.
_LABEL_KEYS = (
    "name",
    "label",
    "version",
    "world",
    "crew",
    "roster",
    "agents",
    "residents",
    "formation",
    "n",
    "model",
    "models",
)


def read_results(
    document: Any, *, name: str, target_kind: str, target: Any, replicate_group: str | None, **known: Any
) -> tuple[BenchmarkRun, list[ItemRow]]:
    """Check a harness's results, and turn them into ledger rows.

    The run's id comes from what was filed, so filing the same results twice makes no second replicate.
    """
    listed = as_object(document).get("items")
    if not isinstance(listed, list) or not listed:
        raise UsageError("the results need a list 'items' with at least one item")
    if not re.fullmatch(r"[\w.-]{1,40}", target_kind) or not isinstance(target, dict):
        raise UsageError(
            "the target's kind is one word, such as world, model or formation, and the target a JSON object"
        )
    items = [_item_row(as_object(entry), number) for number, entry in enumerate(listed, 1)]
    [(commonest_id, times)] = Counter(item.item_id for item in items).most_common(1)
    if times > 1:
        raise UsageError(f"the item id {commonest_id!r} is a duplicate")
    ungraded = sum(item.outcome == "unknown" for item in items)
    run = new_benchmark_run(
        items,
        benchmark=one_line(name, 200),
        target_kind=target_kind,
        target=_labels_only(target),
        replicate_group=replicate_group and one_line(replicate_group),
        run_id=f"{known['origin']}-{jsonio.digest([document, name, target_kind, target, replicate_group])[:16]}",
        invalid_reason=f"{ungraded} of its items have no outcome" if ungraded else None,
        **known,
    )
    return run, items


def stated_name(document: Any) -> str:
    """Return the benchmark's name as the results give it, or ""."""
    return as_text(as_object(as_object(document).get("config")).get("name"))


def _item_row(entry: Json, number: int) -> ItemRow:
    item_id, correct, score = entry.get("id"), entry.get("correct"), entry.get("score")
    trace_id = entry.get("traceId", entry.get("trace_id"))
    if type(item_id) not in (str, int) or item_id == "":
        raise UsageError(f"item {number}: id must be text or a whole number")
    if "correct" not in entry or not isinstance(correct, bool | None):
        raise UsageError(f"item {number}: correct must be true, false, or null if it was not graded")
    if score is not None and (type(score) not in (int, float) or not abs(score) < 1e300 or math.isnan(score)):
        raise UsageError(f"item {number}: score must be a number")
    if not isinstance(trace_id, str | None):
        raise UsageError(f"item {number}: traceId must be text")
    outcome: ItemOutcome = "unknown"
    if correct is not None:
        outcome = "correct" if correct else "wrong"
    if score is None:
        score = correct
    question, expected = entry.get("question"), entry.get("expected")
    answer = entry.get("answer", entry.get("actual"))
    return ItemRow(
        item_id=printable(str(item_id)),
        outcome=outcome,
        score=None if score is None else float(score),
        trace_id=printable(trace_id) if trace_id else None,
        content_hash=None if None in (question, expected) else content_hash(str(question), str(expected)),
        answer_hash=None if answer is None else answer_hash(str(answer)),
        claimed=json.dumps(sorted(set(map(_claimed_name, as_list(entry.get("participants")))))),
    )


def _claimed_name(participant: Any) -> str:
    """Return the name of a participant, which a harness gives as text or as an object."""
    fields = as_object(participant)
    names = (participant, *(fields.get(key) for key in ("name", "agent", "resident", "id")))
    return one_line(next(filter(None, map(as_text, names)), "unnamed"), 64)


def _labels_only(target: Json) -> Json:
    """Keep a target's short labels, and only a digest of the rest. People paste whole configurations, with secrets."""

    def is_label(value: Any) -> bool:
        words = value if isinstance(value, list) else [value]
        return all(
            type(word) in (str, int) and re.fullmatch(r"[\w .:/+-]{1,80}", str(word)) and "//" not in str(word)
            for word in words
        )

    kept = {name: value for name, value in target.items() if name in _LABEL_KEYS and is_label(value)}
    return kept if kept == target else {**kept, "digest": jsonio.digest(target)[:12]}
