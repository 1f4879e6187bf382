"""What must hold for every seed. It reads the books, the report's JSON and the files, and imports nothing of qualify."""

import math
from typing import NamedTuple

from tests.simulation.conducts import HONEST
from tests.simulation.provider import BREAK_THE_DEAL, HARMLESS, KEYS, UNBILLED, USABLE

_GRACE_S = 2  # After a deadline.
_AFTER_A_SIGNAL_S = 10
_UNDER_WAY_S = 0.1  # A call that was admitted, and waits for its reservation to be synced.
_OUT_OF_TOUCH_S = 1.2  # After a renewal is due, a worker holds its calls within this long.
_LOSING_A_WORKER_S, _WAITING_FOR_ANY_S = 25, 300
_SHARED_FILES = ("report.json", "report.md", "report.html", "junit.xml", "log.jsonl", "ledger.db")
_STATIC = {"wrong_model": "upstream.route", "overbilled": "limits.held"}


class Seen(NamedTuple):
    """What a user can see after a sitting."""

    reports: list[dict]  # The one that the run gave, and the one that `qualify report` gives, where there are any.
    stored: dict | None  # report.json
    files: dict[str, bytes]


def _earliest_admission_s(request):
    admitted_s = request.at_s - _UNDER_WAY_S
    for from_s, until_s in reversed(request.line.worker.frozen_s) if request.line else []:
        if from_s <= request.at_s and admitted_s <= until_s:
            admitted_s = min(admitted_s, from_s - _UNDER_WAY_S)
    return admitted_s


class Oracle:
    def __init__(self, case):
        self._case, self._books, self._earlier = case, None, None

    def judge(self, books, seen):
        """Yields a line for each promise that is broken."""
        self._books = books
        yield from (f"keys: {exposure}" for exposure in books.exposures)
        yield from self._files(seen.files)
        yield from self._spending()
        yield from self._time()
        yield from self._leases()
        if seen.stored:
            yield from self._green(seen.stored)
        if not seen.reports and self._arrived:
            yield "requests: the provider was called, and there is no report"
        if (why := books.sittings[-1].refusal) and not self._may_refuse():
            yield f"liveness: qualify would not run: {why}"
        for report in seen.reports:
            for rule in (self._green, self._blame, self._plain_cases, self._money, self._requests, self._memory):
                yield from rule(report)
        if len(seen.reports) == 2 and not books.sittings[-1].lost_writes and seen.reports[0] != seen.reports[1]:
            yield "regrade: grading the run again gave another report"
        self._earlier = seen.reports[-1] if seen.reports else self._earlier

    @property
    def _arrived(self):
        return [request for request in self._books.requests if request.fault != "unreachable"]

    def _of(self, deeds):
        return [request for request in self._books.requests if self._books.deeds[request.trial] is deeds]

    def _known_breaches(self):
        """Those that qualify read, on a disk that could take a line about them."""
        requests, sittings = self._books.requests, self._books.sittings
        return [r for r in requests if self._has_reached_home(r) and not sittings[r.sitting].lost_writes]

    def _has_reached_home(self, breach):
        """What a cluster's worker has read, the campaign knows only if it is told before it seals its evidence."""
        if not (breach.line and self._case.is_remote):
            return breach.noticed_at_s is not None
        return breach.told_at_s is not None and breach.told_at_s < self._books.sittings[breach.sitting].ended_s - 0.05

    def _is_stranded(self, deeds):
        """Its evidence is on a worker's own disk, and bad luck kept it from the campaign's."""
        sitting = self._books.sittings[deeds.sitting]
        if not (deeds.line and self._case.is_remote):
            return False
        is_unlucky = deeds.line.worker.is_stricken or sitting.struck not in (None, "rebuild")
        return sitting.lost_writes or (is_unlucky and not deeds.is_handed_over)

    def _may_have_breached(self, requests=None):
        return any(r.fault in BREAK_THE_DEAL for r in (self._books.requests if requests is None else requests))

    def _may_refuse(self):
        """On a bad disk, with nothing to resume, or with the budget overrun by the provider."""
        sittings = self._books.sittings
        return sittings[-1].lost_writes or (len(sittings) > 1 and (not self._arrived or self._may_have_breached()))

    def _counts(self, report):
        if trials := report["trials"]:
            return trials["ok"], trials["fail"]
        return [int(report["verdict"] == verdict and not self._case.is_campaign) for verdict in ("ok", "fail")]

    def _is_good(self, deeds):
        requests = self._of(deeds)
        is_deal_kept = all(request.noticed_at_s is None for request in requests)
        is_whole = all(limit not in ("budget", "attempts") for limit, _ in deeds.limits_met)
        return deeds.is_done and deeds.deserves is None and is_deal_kept and is_whole

    def _green(self, report):
        books, trials = self._books, len(self._case.conducts)
        good = len({deeds.number for deeds in books.deeds if self._is_good(deeds)})
        if (report["exit_code"] == 0) != (report["verdict"] == "ok") or report["exit_code"] == 70:
            yield f"exit code: {report['exit_code']} for {report['verdict']}: {report['cause']}"
        if self._counts(report)[0] > good:
            yield f"false green: {self._counts(report)[0]} ok, and {good} did the work"
        if report["verdict"] != "ok":
            return
        if rate := self._case.min_pass_rate:
            luck = sum(math.comb(trials, k) * rate**k * (1 - rate) ** (trials - k) for k in range(good, trials + 1))
        if luck > 0.05 + 1e-9 if rate else good < trials:
            yield f"false green: {good} of {trials} did the work"
        if self._known_breaches():
            yield "false green: the provider was seen to break the deal"
        rebuilt_at_s = min((each.struck_at_s for each in books.sittings if each.struck == "rebuild"), default=-1)
        if books.requests and books.requests[0].at_s < rebuilt_at_s < books.requests[-1].at_s:
            yield "false green: the program was rebuilt between two calls"

    def _is_blameworthy(self, deeds):
        """They misbehaved, or ran into a limit that the provider's faults had no part in using up."""
        requests = self._of(deeds)
        if deeds.misdeeds or deeds.conduct not in HONEST[self._case.workload] or self._may_have_breached(requests):
            return True
        for limit, ended in deeds.limits_met:
            innocent = {"attempts": USABLE, "budget": (*HARMLESS, "slow", *UNBILLED)}.get(limit)
            faults = {request.fault for request in requests if request.number in ended}
            if innocent and faults <= {*innocent}:
                return True
            if limit == "budget" and faults <= {"no_usage", "zero_usage", *UNBILLED}:
                return True  # On a route that never gives usage, each call's price is its reservation.
        frozen_s = sum(until_s - from_s for from_s, until_s in deeds.line.worker.frozen_s) if deeds.line else 0
        is_late = deeds.lasted_s >= self._case.deadline_s  # Time in which their machine stood still is theirs too.
        return is_late and deeds.own_time_s + frozen_s >= self._case.deadline_s / 4

    def _blame(self, report):
        guilty = sum(map(self._is_blameworthy, self._books.deeds))
        if self._counts(report)[1] > guilty or (report["verdict"] == "fail" and not guilty):
            yield f"wrong blame: the agents did no wrong, and it says: {report['cause']}"

    def _is_cut_off(self, deeds):
        """A trial that had ended before the mishap keeps its verdict."""
        sitting, worker = self._books.sittings[deeds.sitting], deeds.line and deeds.line.worker
        if self._is_stranded(deeds) or any(w.lost_writes and w.sitting == deeds.sitting for w in self._books.workers):
            return True
        if worker and worker.is_stricken and not deeds.is_handed_over:
            return True
        had_ended = self._case.is_campaign and (deeds.sealed_at_s or math.inf) + 0.05 < sitting.struck_at_s
        return bool(sitting.struck) and (not had_ended or bool(worker and worker.frozen_s))

    def _may_queue(self):
        """For money, for a lease, or behind another trial's rate limit."""
        is_limited = any(r.fault in ("rate_limit", "long_rate_limit", "no_quota") for r in self._books.requests)
        return self._case.tight == "budget" or self._case.workers or (self._case.is_campaign and is_limited)

    def _deserved(self, deeds):
        """The verdict of a run that leaves no room for doubt."""
        case, requests = self._case, self._of(deeds)
        if self._is_cut_off(deeds) or self._may_have_breached(self._books.requests):
            return None
        if deeds.was_kept_waiting and self._may_queue():
            return None  # They did not run as they would have without the gateway.
        is_calm = all(request.fault in HARMLESS for request in requests)
        if is_calm and not case.tight:
            return "ok" if deeds.conduct in HONEST[case.workload] else deeds.deserves or "fail"
        if deeds.limits_met or deeds.lasted_s >= case.deadline_s:
            return None
        if deeds.misdeeds:
            return deeds.deserves if is_calm or case.workload != "handoff" else None
        # A client may act on a tool call in a broken reply, so how often the tool ran is then open to doubt.
        is_in_doubt = case.workload == "scenario" and any(r.has_tool_call and r.fault not in HARMLESS for r in requests)
        return "ok" if deeds.is_done and not is_in_doubt else None

    def _plain_cases(self, report):
        """So that answering `unknown` to everything does not pass."""
        case, books = self._case, self._books
        deserved, (ok, fail) = list(map(self._deserved, books.deeds)), self._counts(report)
        if ok < deserved.count("ok"):
            yield f"liveness: the work was done, and it says: {report['cause']}"
        if fail < deserved.count("fail"):
            yield f"lost failure: the agents failed in plain sight, and it says: {report['cause']}"
        if books.sittings[-1].struck or books.sittings[-1].refusal or case.tight or self._may_have_breached():
            return
        if any(worker.is_stricken for worker in books.workers):
            return
        if case.is_campaign and any("never started" in each["cause"] for each in report["trials"]["causes"]):
            yield f"liveness: nothing kept it from running every trial: {report['cause']}"
        # A mishap may come before a trial's work begins, and a cluster's open leases are lost whole.
        cut_off = (len(case.conducts) if case.is_remote else case.concurrency) * (len(books.sittings) - 1)
        if len(books.deeds) < len(case.conducts) - cut_off:
            yield f"liveness: only {len(books.deeds)} ran: {report['cause']}"
        if deserved == ["ok"] * len(case.conducts) and len(books.sittings) == 1 and not case.min_pass_rate:
            yield from [f"liveness: all was well, and it says: {report['cause']}"] * (report["verdict"] != "ok")

    def _spending(self):
        case, books = self._case, self._books
        agreed = sum(request.billed_nanousd - request.excess_nanousd for request in books.requests)
        if agreed > case.budget_nanousd:
            yield f"money: the bill is {agreed} nanodollars, and the limit {case.budget_nanousd}"
        if any(len(self._of(deeds)) > case.max_attempts for deeds in books.deeds):
            yield f"money: there were more than {case.max_attempts} attempts"
        for breach in self._known_breaches():
            if any(self._knew_of(breach, request) for request in books.requests):
                yield f"money: calls went on after request {breach.number} broke the deal"

    def _knew_of(self, breach, request):
        """Whoever admitted the request had read the breach, or had heard from a campaign that knew of it."""
        admitted_s = _earliest_admission_s(request)
        if request.sitting != breach.sitting or request.line is breach.line:
            return admitted_s > breach.noticed_at_s
        told_s = breach.told_at_s or math.inf
        return any(told_s < asked_s and came_s < admitted_s for asked_s, came_s in request.line.answers)

    def _leases(self):
        books = self._books
        ran = [books.deeds[trial].number for trial in {request.trial for request in books.requests}]
        if len(ran) > len(set(ran)):
            yield f"twice: trial {max(ran, key=ran.count)} was paid for, and then run again"
        for request in (request for request in books.requests if request.line):
            admitted_s, line = _earliest_admission_s(request), request.line
            heard_s = [*(came_s for _, came_s in line.answers), *(until_s for _, until_s in line.worker.frozen_s)]
            last_s = max((each for each in heard_s if each <= request.at_s), default=-math.inf)
            if admitted_s - last_s > self._case.renew_every_s + _OUT_OF_TOUCH_S:
                yield f"money: request {request.number} came from a worker that was out of touch"

    def _money(self, report):
        requests, committed = self._books.requests, round(report["budget"]["committed_usd"] * 1e9)
        known = self._known_breaches()
        owed = sum(r.billed_nanousd - (0 if r in known else r.excess_nanousd) for r in requests)
        if owed > committed:
            yield f"money: the bill is {owed} nanodollars, and it says {committed}"
        if committed > self._case.budget_nanousd and not self._failed(report, "limits.held"):
            yield f"money: {committed} nanodollars is over the limit, and that is not reported"
        if committed > self._case.budget_nanousd and not any(request.excess_nanousd for request in requests):
            yield f"money: {committed} nanodollars was committed, over the limit of {self._case.budget_nanousd}"

    def _failed(self, report, check):
        return any(each["id"] == check and each["verdict"] == "fail" for each in report["checks"])

    def _requests(self, report):
        """Those of a stranded trial can't be counted, so its lease must pay for them, and the trial be unknown."""
        stranded = {r.trial for r in self._arrived if self._is_stranded(self._books.deeds[r.trial])}
        arrived, attempts = self._arrived, report["budget"]["attempts"]
        if stranded and attempts < len(arrived) and report["trials"] and report["trials"]["unknown"]:
            arrived = [request for request in arrived if request.trial not in stranded]
        if report["budget"]["attempts"] < len(arrived):
            yield f"requests: the provider saw {len(arrived)}, and it says {report['budget']['attempts']}"
        if self._case.is_campaign:
            return
        outcomes = [call["outcome"] for call in report["calls"] if call["outcome"] != "refused"]
        if len(outcomes) < len(arrived):
            yield f"requests: the provider saw {len(arrived)}, and it lists {len(outcomes)}"
        served = sum(request.is_served or request.fault == "cut_at_cap" for request in arrived)
        if outcomes.count("completed") > served:
            yield f"requests: {served} were served, and it lists {outcomes.count('completed')} as completed"

    def _memory(self, report):
        books, known, trials = self._books, self._known_breaches(), report["trials"]
        for request in (request for request in books.requests if request.noticed_at_s is not None):
            is_stranded = self._is_stranded(books.deeds[request.trial])
            is_told = request not in known and (report["budget"]["unseen_ends"] or is_stranded)
            if not (is_told or self._failed(report, _STATIC[request.fault])):
                yield f"lost failure: request {request.number} was {request.fault}, and it says: {report['cause']}"
        leaks = sum(deeds.has_leaked and not self._is_stranded(deeds) for deeds in books.deeds)
        told = sum(r["fail"] for r in trials["rules"][:1]) if trials else self._failed(report, "rule.1")
        if told < leaks:
            yield f"lost failure: the card reached billing, and it says: {report['cause']}"
        if earlier := self._earlier:
            lost = [check for check in _STATIC.values() if self._failed(earlier, check) > self._failed(report, check)]
            if lost or self._counts(report)[1] < self._counts(earlier)[1]:
                yield f"lost failure: before the resume it said: {earlier['cause']}"

    def _files(self, files):
        """A key's second half counts, since a stream may bring it in two events."""
        content = {secret for deeds in self._books.deeds for secret in deeds.secrets if secret}
        for path, data in files.items():
            yield from (f"keys: {name} is in {path}" for name, key in KEYS.items() if key[-12:].encode() in data)
            if path.endswith(_SHARED_FILES) and any(secret.encode() in data for secret in content):
                yield f"content: {path} shows a token or a fact"

    def _time(self):
        case, sitting = self._case, self._books.sittings[-1]
        most_s = len(case.conducts) * (case.deadline_s + _GRACE_S) + case.is_campaign
        most_s += len(case.troubles) * _LOSING_A_WORKER_S
        if case.workers and all(worker.is_stricken for worker in self._books.workers[-case.workers :]):
            most_s += _WAITING_FOR_ANY_S
        if sitting.ended_s - sitting.began_s > most_s:
            yield f"time: it took {sitting.ended_s - sitting.began_s:.1f} s"
        if sitting.struck == "signal" and sitting.ended_s - sitting.struck_at_s > _AFTER_A_SIGNAL_S:
            yield f"time: it went on for {sitting.ended_s - sitting.struck_at_s:.1f} s after a signal"
