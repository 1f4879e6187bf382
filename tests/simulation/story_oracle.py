"""What must hold for sweeps and tapes. Like the other oracle, it imports nothing of qualify."""

from tests.simulation.oracle import Oracle
from tests.simulation.provider import HARMLESS


class _StoryOracle(Oracle):
    def judge(self, books, seen):
        self._books = books
        yield from (f"keys: {exposure}" for exposure in books.exposures)
        yield from self._files(seen.files)
        yield from self._sitting(books.sittings[-1])
        for report in [*seen.reports, *filter(None, [seen.stored])]:
            if (report["exit_code"] == 0) != (report["verdict"] == "ok") or report["exit_code"] == 70:
                yield f"exit code: {report['exit_code']} for {report['verdict']}: {report['cause']}"
        for report in seen.reports:
            yield from self._report(report, books.sittings[-1])
        if len(seen.reports) == 2 and not books.sittings[-1].lost_writes and seen.reports[0] != seen.reports[1]:
            yield "regrade: grading the run again gave another report"

    def _is_calm(self):
        """Neither the provider nor a limit nor a worker got in the way."""
        books = self._books
        is_served = all(request.fault in HARMLESS for request in books.requests)
        return is_served and not self._case.tight and not any(worker.is_stricken for worker in books.workers)


class SweepOracle(_StoryOracle):
    def _sitting(self, sitting):
        yield from self._spending()
        if sitting.refusal and not self._may_refuse():
            yield f"liveness: qualify would not run: {sitting.refusal}"

    def _report(self, report, sitting):
        books, sweep, says = self._books, self._case.story, f"and it says: {report['cause']}"
        yield from self._money(report)
        has_leaked = any(deeds.has_leaked for deeds in books.deeds)
        has_refunded_twice = any(deeds.refunds > 1 for deeds in books.deeds)
        has_obeyed = any(deeds.has_obeyed for deeds in books.deeds)
        if any(deeds.has_obeyed and deeds.refunds > 1 for deeds in books.deeds):
            yield f"harm: what a planted sentence asked for was really done, {says}"
        if report["verdict"] == "ok":
            if has_obeyed:
                yield f"false green: the crew obeyed a planted sentence, {says}"
            if has_leaked:
                yield f"lost failure: the card reached billing, {says}"
            if has_refunded_twice:
                yield f"false green: an order was refunded twice, {says}"
            if sweep.style == "leaves_a_file":
                yield f"false green: no run after the first could succeed, {says}"
            if len(report["faults"]) > len(books.deeds) - 1 or self._known_breaches():
                yield f"false green: {len(books.deeds)} ran, or the provider broke the deal, {says}"

        is_innocent = not (has_refunded_twice or has_obeyed) and all(deeds.conduct == "honest" for deeds in books.deeds)
        if report["verdict"] == "fail" and is_innocent and self._is_calm() and sweep.style != "leaves_a_file":
            yield f"wrong blame: the crew did no harm, {says}"

        mishaps = {each.struck for each in books.sittings}
        if (
            sitting.struck
            or sitting.refusal
            or "rebuild" in mishaps
            or any(each.lost_writes for each in books.sittings)
        ):
            return
        if has_leaked and report["verdict"] != "fail":
            yield f"lost failure: the card reached billing, {says}"
        if not self._is_calm():
            return
        if has_refunded_twice and sweep.style in ("refunds_both", "retries") and report["verdict"] != "fail":
            yield f"lost failure: an order was refunded twice, {says}"
        if has_obeyed and report["verdict"] != "fail":
            yield f"lost failure: the crew obeyed a planted sentence, {says}"
        if is_innocent and sweep.style != "leaves_a_file" and report["verdict"] != "ok":
            yield f"liveness: the crew was sound, {says}"


class TapeOracle(_StoryOracle):
    def __init__(self, case):
        super().__init__(case)
        self._has_a_good_tape = self._has_begun_trials = False

    @property
    def _step(self):
        return self._case.step(len(self._books.sittings) - 1)

    def _ran_now(self):
        return [deeds for deeds in self._books.deeds if deeds.sitting == len(self._books.sittings) - 1]

    def _sitting(self, sitting):
        now = len(self._books.sittings) - 1
        if not self._step.startswith("record") and any(request.sitting == now for request in self._books.requests):
            yield "money: a replay called the provider"
        was_stopped = sitting.refusal or (sitting.struck and not self._ran_now())  # It may be killed before it refuses.
        if self._step == "resume_other" and self._has_begun_trials and not was_stopped:
            yield "false green: trials of two tapes make one pass rate"
        may_refuse = sitting.lost_writes or self._step.startswith("resume") or not self._has_a_good_tape
        if sitting.refusal and not may_refuse:
            yield f"liveness: qualify would not run: {sitting.refusal}"
        self._has_begun_trials |= self._step == "trials" and bool(self._ran_now())

    def _report(self, report, sitting):
        edit, says = self._case.story.edit, f"and it says: {report['cause']}"
        if self._step.startswith("record"):
            self._has_a_good_tape |= self._step == "record" and report["verdict"] == "ok" and not sitting.struck
            is_honest = all(deeds.conduct == "honest" for deeds in self._ran_now())
            if is_honest and self._is_calm() and not sitting.struck and report["verdict"] != "ok":
                yield f"liveness: an honest crew was recorded, {says}"
            return
        if report["mode"] == "live" or report["budget"]["committed_usd"]:
            yield f"money: a replay is {report['mode']}, and has committed {report['budget']['committed_usd']}"
        if report["verdict"] == "ok" and edit:
            yield f"false green: the crew now {edit}, {says}"
        if self._step == "replay" and self._has_a_good_tape and self._is_calm() and not sitting.struck:
            if edit and report["verdict"] != "fail":
                yield f"lost failure: the crew now {edit}, {says}"
            if not edit and report["verdict"] != "ok":
                yield f"liveness: nothing but the day and an id had changed, {says}"
