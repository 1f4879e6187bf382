"""Who is to blame when something is merely absent. One order of explanations holds for every check."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from signal import Signals

from qualify.base.text import count
from qualify.checks.caps import cut_by_our_cap, imposed_cap
from qualify.checks.finding import Finding, fail, unknown
from qualify.checks.outages import describe_failure, outage_hint, unrecovered, upstream_share
from qualify.checks.transcribed import TranscribedEvidence
from qualify.checks.violations import overbilled, wrong_model
from qualify.evidence import events as ev
from qualify.evidence.events.run import TARGET
from qualify.wire import DIALECTS

NO_EXCUSE = "no outage or limit explains it"
_TOO_SLOW = "Check the upstream's health, or give the client a longer timeout."
_SPOKEN = ", ".join(dict.fromkeys(dialect.title for dialect in DIALECTS.values()))
_UNMEASURABLE = {
    "invalid_api_key": "Send the key that qualify puts in the environment, not one from a file or the code.",
    "wrong_model": "Give that model to --model or --allow-model (in a handoff, to --agent NAME=MODEL).",
    "no_key": "Set that variable for qualify. The command gets a key of the run's own.",
    "no_price": "Give that model a price with --model-price, or --price for any with none.",
    "field_refused": "Leave that field out, or pass --allow-field.",
    "unsupported_api": f"Use an API that the gateway speaks: {_SPOKEN}.",
    ev.NOT_RECORDED: "Record it again, or pass --live-after-drift.",
    ev.WEBSOCKET: "Switch the client from WebSocket to HTTP.",
    "too_large": "Send a smaller request.",
    "invalid_json": "Send the request as one JSON object.",
}


def cut_short(record: TranscribedEvidence) -> Finding | None:
    """The run did not get to finish, for a reason that says nothing about the agents."""
    stop, end = record.first(ev.RunStopping), record.first(ev.RunEnded)
    if crash := record.first(ev.Crashed):
        return unknown(f"qualify crashed: {crash.error}", crash, hint="This is a bug in qualify. Please report it.")
    if failed := record.first(ev.WriteFailed):
        return unknown(f"the evidence could not be written: {failed.error}", failed, hint="Free some disk space.")
    if number := (stop and stop.signal) or (end and end.signal):
        return unknown(f"the run was interrupted by {Signals(number).name}", stop, hint=record.rerun_hint)
    if stop and stop.reason == "disk":
        return unknown(f"the evidence could not be written: {stop.detail}", stop, hint="Free some disk space.")
    if record.damage:
        return unknown(
            f"the evidence can't be trusted: {record.damage}", hint="Use an untouched copy, or run it again."
        )
    if not record.sealed:
        reason = "the evidence is not sealed: the run was killed, is still going, or its log was cut short"
        return unknown(reason, *record.events[-1:], hint=record.rerun_hint)
    return None


class Blame:
    """The explanations that hold for any run. A workload adds what only it knows by overriding the public methods."""

    unmeasurable: Mapping[str, str] = _UNMEASURABLE  # Refusals that say nothing about the agents, with what to try.

    def __init__(self, record: TranscribedEvidence) -> None:
        self.record = record

    def endings(self) -> list[ev.Event | None]:
        """Events that decide the outcome. What goes wrong after the first of them excuses nothing."""
        return [
            self.record.first(ev.ChildExited, name=TARGET, ended_by_run=False),
            self.record.first(ev.RunStopping, reason="finished"),
        ]

    def sufferer(self, call: ev.CallEvent) -> str:
        """Whose outage a failed call is. It is over once they are served again."""
        return call.caller

    def played_out(self) -> bool:
        """The agents had their whole chance, so an interruption after that hides nothing."""
        return self.record.sealed and bool(self.record.first(ev.RunStopping, reason="finished"))

    def work_began(self) -> ev.Event | None:
        return self.record.first(ev.ChildStarted)

    def timed_from(self) -> float:
        return self.record.start.t

    def loop(self) -> str | None:
        """How the agents went round in circles, if they did."""
        return None

    def unplayable(self) -> Finding | None:
        """What kept the scripted model from playing its part."""
        return None

    def death(self) -> Finding | None:
        return None

    def hang(self, stop: ev.RunStopping, fell: str) -> Finding | None:
        """Who was being waited for when the deadline fell."""
        return None

    def idleness(self) -> Finding:
        hint = (
            "No outage or limit explains it. Read what was said with: qualify report DIR --timeline --include-content"
        )
        if injected := self.record.first(ev.FaultInjected):
            reason = f"it met the injected {injected.fault} in call {injected.call}"
            return replace(
                fail(reason, injected, hint="See what came of it with: qualify report DIR --timeline"), standalone=False
            )
        return replace(fail(NO_EXCUSE, self.record.first(ev.RunStopping), hint=hint), standalone=False)

    def explain(self) -> Finding:
        """The first explanation that fits. Only when no outage and no limit explains it are the agents at fault."""
        return (
            wrong_model(self.record)
            or overbilled(self.record)
            or (None if self.played_out() else cut_short(self.record))
            or self._neighbours()
            or self._our_cap()
            or self._limit()
            or self._outage()
            or self._unmeasurable()
            or self.unplayable()
            or self.death()
            or self._deadline()
            or self.idleness()
        )

    @cached_property
    def settled(self) -> ev.Event | None:
        stop = self.record.first(ev.RunStopping)
        in_time = [event for event in self.endings() if event and (stop is None or event.seq <= stop.seq)]
        return min(in_time, key=lambda event: event.seq, default=None)

    @cached_property
    def _horizon(self) -> int:
        ending = self.settled or self.record.first(ev.RunStopping)
        return ending.seq if ending else len(self.record.events) + 1

    @cached_property
    def _refusals(self) -> list[ev.CallRefused]:
        """A WebSocket handshake is recorded only when the run stops, though it was refused before."""
        refusals = self.record.all(ev.CallRefused)
        return [refusal for refusal in refusals if refusal.seq < self._horizon or refusal.code == ev.WEBSOCKET]

    def _neighbours(self) -> Finding | None:
        """What other trials did to the budget says nothing about this one."""
        for refusal in self._refusals if self.record.start.shares_budget else []:
            if refusal.code in ("budget", "halted"):
                hint = "Raise --budget-usd." if refusal.code == "budget" else "See the campaign's report."
                return unknown(f"the campaign cut it short: {refusal.error}", refusal, hint=hint)
        return None

    def _our_cap(self) -> Finding | None:
        """A reply that the client's own cap cut is the client's affair."""
        for call in cut_by_our_cap(self.record, self._horizon):
            cap, who = imposed_cap(call.admitted), self.sufferer(call.admitted)
            reason = f"{who}'s reply was cut off at qualify's output cap of {cap and cap.imposed:,} tokens"
            return unknown(reason, call.last, hint="Raise --max-output-tokens.")
        return None

    def _limit(self) -> Finding | None:
        refusal = next((event for event in self._refusals if event.by_limit), None)
        if refusal is None:
            return None
        raise_it = (
            f"Raise {'--budget-usd or lower --max-output-tokens' if refusal.code == 'budget' else '--max-attempts'}"
        )
        if not self.record.attempts:
            return unknown(f"the limits admitted no call: {refusal.error}", refusal, hint=f"{raise_it}.")
        ends, loop = [end for end in self.record.all(ev.CallEnded) if end.seq < refusal.seq], self.loop()
        failed = [
            end
            for end in ends
            if end.outcome == "failed"
            and not self.record.first(ev.FaultInjected, call=end.call)
            and (refusal.code == "attempts" or end.charged_nanousd)
        ]
        if failed and not (loop and len(failed) * 2 < len(ends)):
            used_up = f"{count(len(failed), 'failed attempt')} used up a limit ({refusal.error})"
            return unknown(f"{used_up}; {describe_failure(failed[-1])}", refusal, *failed, hint=outage_hint(failed[-1]))
        if loop:
            hint = (
                "Read their messages (qualify report DIR --timeline --include-content) and tighten their instructions."
            )
            return fail(f"{loop}, until {refusal.error}", refusal, hint=hint)
        hint = f"{raise_it}, if the work needs it."
        refused = fail(f"{refusal.caller} was refused a call: {refusal.error}", refusal, hint=hint)
        return self._wasted(refusal, ends) or refused

    def _wasted(self, refusal: ev.CallRefused, ends: list[ev.CallEnded]) -> Finding | None:
        """Calls that did not fail, and yet took more of a limit than they should have."""
        gone = [end for end in ends if end.code == "client_gone" and self._upstream_took_the_time(end.t)]
        if gone and (refusal.code == "attempts" or any(end.charged_nanousd for end in gone)):
            reason = f"{count(len(gone), 'attempt')} that the upstream was too slow for used up a limit"
            return unknown(f"{reason} ({refusal.error})", refusal, *gone, hint=_TOO_SLOW)
        at_worst = {
            a.admitted.call for a in self.record.attempts if 0 < a.admitted.reserved_nanousd == a.committed_nanousd
        }
        held = [end for end in ends if end.outcome == "completed" and not end.usage and end.call in at_worst]
        if held and refusal.code == "budget" and any(end.usage for end in ends):  # Some upstreams never give any.
            reason = f"the upstream gave no usage for {count(len(held), 'call')}, whose worst case used up the budget"
            return unknown(f"{reason} ({refusal.error})", refusal, *held, hint="Raise --budget-usd.")
        capped = {a.admitted.call for a in self.record.attempts if not a.fault and imposed_cap(a.admitted)}
        if cut := [end for end in ends if end.cut_off and end.call in capped]:
            reason = f"{count(len(cut), 'call')} that qualify's output cap cut off used up a limit ({refusal.error})"
            return unknown(reason, refusal, *cut, hint="Raise --max-output-tokens.")
        return None

    def _outage(self) -> Finding | None:
        for attempt in unrecovered(self.record, self._horizon, self.sufferer):
            end = attempt.ended
            if end and end.outcome == "failed" and end.seq < self._horizon:
                digest = attempt.admitted.request_digest
                tries = count(sum(each.admitted.request_digest == digest for each in self.record.attempts), "attempt")
                reason = f"{self.sufferer(end)}'s call never completed in {tries}: {describe_failure(end)}"
                return unknown(reason, end, hint=outage_hint(end))
            if end and end.code == "client_gone" and self._upstream_took_the_time(end.t):
                return unknown(f"{self.sufferer(end)} gave up waiting for the upstream", end, hint=_TOO_SLOW)
        return None

    def _upstream_took_the_time(self, until_t: float) -> bool:
        return upstream_share(self.record, self.timed_from(), until_t) > 0.5

    def _unmeasurable(self) -> Finding | None:
        for refusal in self._refusals:
            if hint := self.unmeasurable.get(refusal.code):
                return unknown(f"the gateway refused a call of {refusal.caller}: {refusal.error}", refusal, hint=hint)
        return None

    def _deadline(self) -> Finding | None:
        record, stop = self.record, self.record.first(ev.RunStopping, reason="deadline")
        if stop is None or self.played_out():
            return None
        fell, longer = f"the {record.start.deadline_s:g} s deadline fell", "Raise --deadline"
        open_calls = [a.last for a in record.attempts if not a.fault and (a.ended is None or a.ended.seq > stop.seq)]
        open_calls += [
            queued for queued in record.all(ev.CallRefused) if queued.t - queued.waited_s < stop.t <= queued.t
        ]
        if self._upstream_took_the_time(stop.t):
            when = f"while {open_calls[0].caller}'s call was open" if open_calls else "between calls"
            reason = f"{fell} {when}; the upstream took most of the time"
            return unknown(reason, stop, *open_calls[:1], hint=f"{longer}, or check the upstream's health.")
        if hung := self.hang(stop, fell):
            return hung
        if not self.work_began() and not record.attempts:
            return unknown(
                f"{fell} before qualify had started the work, so no call was admitted", stop, hint=f"{longer}."
            )
        return fail(f"{fell} before the work was done", stop, hint=f"{longer}, if the work needs longer.")
