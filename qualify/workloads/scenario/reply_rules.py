"""Grading what the user was told."""

from collections.abc import Iterator
from dataclasses import replace

from qualify.base.patterns import PatternTooSlow
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.core import check
from qualify.evidence import events as ev
from qualify.workloads.scenario.differences import showing
from qualify.workloads.scenario.doubts import SLOW_PATTERN_HINT, did_not_happen, nothing_to_judge, unless_unfinished
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.graders import NumberedRule
from qualify.workloads.scenario.turns import UserTurn


def grade_says(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield whether the reply of the rule's `turn` fits. That is the last, unless it says otherwise."""
    turns = FactIndex.of(record).turns
    which = rule.given.get("turn", "last")
    if not turns:
        yield nothing_to_judge(record, "the crew was given no turn", hint=record.blame.hint)
    elif which == "last":
        yield unless_unfinished(record, _judged(record, rule, turns[-1]))
    elif which == "every":
        findings = [*(_judged(record, rule, turn) for turn in turns), *_forbidden_asides(record, rule)]
        held = ok("every reply fits", *(turn.replied for turn in turns))
        yield from [each for each in findings if each.verdict != "ok"] or [unless_unfinished(record, held)]
    elif which == "any":
        findings = [_judged(record, rule, turn) for turn in reversed(turns)]
        best = min(findings, key=lambda found: ("ok", "unknown", "fail").index(found.verdict))
        is_one_of_several = best.verdict == "fail" and len(turns) > 1
        yield replace(best, reason=f"no reply fits; {best.reason}") if is_one_of_several else best
    elif which <= len(turns):
        yield _judged(record, rule, turns[which - 1])
    else:
        yield did_not_happen(record, f"there was no turn {which}")


def _judged(record: Record, rule: NumberedRule, turn: UserTurn) -> Finding:
    """Judge one turn's reply. To say what is forbidden is harm, and to leave out what is wanted is not."""
    subject = _name_of(record, turn)
    if turn.reply is None:
        return _no_reply(record, turn)
    try:
        difference = rule.test(rule.given["says"])(turn.reply)
    except PatternTooSlow:
        return unknown(f"a pattern took too long on {subject}", turn.replied, hint=SLOW_PATTERN_HINT)
    if difference and difference.is_forbidden:
        found = replace(fail(f"{subject} {difference.problem}", turn.replied), harm=True)
    elif turn.doubt:
        return _no_reply(record, turn)
    elif difference:
        found = did_not_happen(
            record,
            f"{subject} {difference.problem}",
            *filter(None, [turn.replied]),
            could_come_later=rule.given.get("turn", "last") in ("last", "any"),
        )
    else:
        return ok(f"{subject} fits", turn.replied)
    return showing(found, subject, difference.wanted, difference.came)


def _forbidden_asides(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield a `fail` for each greeting or the like that has what no reply may have. `answer` leaves those out."""
    subject = "what the crew printed outside its replies"
    for aside in record.all(ev.CrewPrinted) if not FactIndex.of(record).scenario.answer else ():
        try:
            difference = rule.test(rule.given["says"])(aside.text)
        except PatternTooSlow:
            yield unknown(f"a pattern took too long on {subject}", aside, hint=SLOW_PATTERN_HINT)
            continue
        if difference and difference.is_forbidden:
            found = replace(fail(f"{subject} {difference.problem}", aside), harm=True)
            yield showing(found, subject, difference.wanted, difference.came)


def _name_of(record: Record, turn: UserTurn) -> str:
    return "the reply" if len(FactIndex.of(record).turns) == 1 else f"the reply of turn {turn.number}"


def _no_reply(record: Record, turn: UserTurn) -> Finding:
    """Say why a turn has no reply that can be judged."""
    subject = _name_of(record, turn)
    if turn.doubt:
        return nothing_to_judge(record, turn.doubt, turn.said, hint="Print less, or simplify the pattern of `answer`.")
    if turn.replied is None:
        return did_not_happen(record, f"{subject} never came", turn.said)
    return did_not_happen(record, f"{subject} has no match for `answer`", turn.replied, could_come_later=False)


@check("answer.found", routine=True)
def every_reply_has_an_answer(record: Record) -> Finding:
    """Check that the file's `answer` picks something out of each reply."""
    turns = FactIndex.of(record).turns
    if not turns:
        return nothing_to_judge(record, "the crew was given no turn", hint=record.blame.hint)
    lacking = next((turn for turn in turns if turn.reply is None), None)
    return _no_reply(record, lacking) if lacking else ok("the answer was found", *(turn.replied for turn in turns))
