"""Decides who is to blame when something did not happen. Every check tries the same explanations, in one order."""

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
_NO_EXCUSE_HINT = (
    "No outage or limit explains it. Read what was said with: qualify report DIR --timeline --include-content"
)
_LOOP_HINT = "Read their messages (qualify report DIR --timeline --include-content) and tighten their instructions."
_TOO_SLOW_HINT = "Check the upstream's health, or give the client a longer timeout."
_API_TITLES = ", ".join(dict.fromkeys(dialect.title for dialect in DIALECTS.values()))
# For a workload whose agents each have a key, and so can each have a model.
OWN_MODEL_HINT = "Give that model to --model, to --allow-model or to --agent NAME=MODEL."
_HINTS_BY_REFUSAL = {
    "invalid_api_key": "Send the key that qualify puts in the environment. Let no .env file or code override it.",
    "wrong_model": "Give that model to --model or --allow-model.",
    "no_key": "Set that variable for qualify. The command gets a key of the run's own.",
    "no_price": "Give that model a price with --model-price, or --price for any with none.",
    "field_refused": "Leave that field out, or pass --allow-field.",
    "unsupported_api": f"Use an API that the gateway speaks: {_API_TITLES}.",
    ev.NOT_RECORDED: "Record it again, or pass --live-after-drift.",
    ev.WEBSOCKET: "Switch the client from WebSocket to HTTP.",
    ev.BYPASS: "Have it take the provider's address and key from the environment, which no .env file may override.",
    "bad_tool_report": "Send reports of tools as the manual shows them.",
    "too_large": "Send a smaller request.",
    "invalid_json": "Send the request as one JSON object.",
}


def stopping_signal(record: TranscribedEvidence) -> int | None:
    """Return the number of the signal that interrupted the run, if one did."""
    stop, end = record.first(ev.RunStopping), record.first(ev.RunEnded)
    if stop and stop.signal:
        return stop.signal
    return end.signal if end else None


def cut_short(record: TranscribedEvidence) -> Finding | None:
    """Return an `unknown` if the run did not get to finish, for a reason that says nothing about the agents."""
    stop = record.first(ev.RunStopping)
    if crash := record.first(ev.Crashed):
        return unknown(f"qualify crashed: {crash.error}", crash, hint="This is a bug in qualify. Please report it.")
    if failed := record.first(ev.WriteFailed):
        return unknown(f"the evidence could not be written: {failed.error}", failed, hint="Free some disk space.")
    if number := stopping_signal(record):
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
    """Explains why something did not happen in a run.

    These explanations hold for any run. A workload adds what only it knows by overriding the public methods.
    """

    unmeasurable: Mapping[str, str] = _HINTS_BY_REFUSAL  # Refusals that say nothing about the agents, with what to try.

    def __init__(self, record: TranscribedEvidence) -> None:
        self.record = record

    def endings(self) -> list[ev.Event | None]:
        """Return the events that decide the outcome. What goes wrong after the first of them excuses nothing."""
        return [
            self.record.first(ev.ChildExited, name=TARGET, ended_by_run=False),
            self.record.first(ev.RunStopping, reason="finished"),
        ]

    def sufferer(self, call: ev.CallEvent) -> str:
        """Return the name of whoever a failed call held up. Their outage is over once they are served again."""
        return call.caller

    def played_out(self) -> bool:
        """Whether the agents had their whole chance, so that an interruption after that hides nothing."""
        return self.record.sealed and bool(self.record.first(ev.RunStopping, reason="finished"))

    def work_began(self) -> ev.Event | None:
        """Return the event at which the agents were given their work, if they were."""
        return self.record.first(ev.ChildStarted)

    def timed_from(self) -> float:
        """Return the moment from which the upstream's share of the time is measured."""
        return self.record.start.t

    def loop(self) -> str | None:
        """Describe how the agents went round in circles, if they did."""
        return None

    def unplayable(self) -> Finding | None:
        """Return a finding if something kept the scripted model from playing its part."""
        return None

    def death(self) -> Finding | None:
        """Return a finding if an agent's process died."""
        return None

    def hang(self, stop: ev.RunStopping, fell: str) -> Finding | None:
        """Return a finding if an agent was being waited for at the deadline. `fell` is the start of its reason."""
        return None

    def idleness(self) -> Finding:
        """Return the explanation of last resort: nothing was in the agents' way, so they are at fault."""
        hint = "See what came of it with: qualify report DIR --timeline"
        if injected := self.record.first(ev.FaultInjected):
            finding = fail(f"it met the injected {injected.fault} in call {injected.call}", injected, hint=hint)
        elif run := next((each for each in self.record.all(ev.ToolStarted) if each.fault), None):
            finding = fail(f"it met the injected {run.fault} in {run.tool}", run, hint=hint)
        else:
            finding = fail(NO_EXCUSE, self.record.first(ev.RunStopping), hint=_NO_EXCUSE_HINT)
        return replace(finding, standalone=False)

    def explain(self) -> Finding:
        """Return the first explanation that fits. The agents are at fault only if no outage or limit explains it."""
        return (
            wrong_model(self.record)
            or overbilled(self.record)
            or (None if self.played_out() else cut_short(self.record))
            or self._cut_short_by_campaign()
            or self._cut_off_by_our_cap()
            or self._limit_reached()
            or self._outage()
            or self._refused_as_unmeasurable()
            or self.unplayable()
            or self.death()
            or self._deadline_fell()
            or self.idleness()
        )

    @cached_property
    def settled(self) -> ev.Event | None:
        """The first of the `endings` that came before the run began to stop."""
        stop = self.record.first(ev.RunStopping)
        in_time = [event for event in self.endings() if event and (stop is None or event.seq <= stop.seq)]
        return min(in_time, key=lambda event: event.seq, default=None)

    @cached_property
    def _horizon(self) -> int:
        """The `seq` from which nothing that goes wrong is an excuse."""
        ending = self.settled or self.record.first(ev.RunStopping)
        return ending.seq if ending else len(self.record.events) + 1

    @cached_property
    def _refusals(self) -> list[ev.CallRefused]:
        """The calls that were refused before the horizon.

        A WebSocket handshake is recorded only when the run stops, though it was refused before.
        """
        refusals = self.record.all(ev.CallRefused)
        return [refusal for refusal in refusals if refusal.seq < self._horizon or refusal.code == ev.WEBSOCKET]

    def _cut_short_by_campaign(self) -> Finding | None:
        """Excuse a trial that was refused a call because of what other trials did to the shared budget."""
        if not self.record.start.shares_budget:
            return None
        for refusal in self._refusals:
            if refusal.code in ("budget", "halted"):
                hint = "Raise --budget-usd." if refusal.code == "budget" else "See the campaign's report."
                return unknown(f"the campaign cut it short: {refusal.error}", refusal, hint=hint)
        return None

    def _cut_off_by_our_cap(self) -> Finding | None:
        """Excuse a run in which qualify's output cap cut a reply off. The client's own cap is no excuse."""
        for call in cut_by_our_cap(self.record, self._horizon):
            cap = imposed_cap(call.admitted)
            who = self.sufferer(call.admitted)
            reason = f"{who}'s reply was cut off at qualify's output cap of {cap and cap.imposed:,} tokens"
            return unknown(reason, call.last, hint="Raise --max-output-tokens.")
        return None

    def _limit_reached(self) -> Finding | None:
        """Explain a call that the budget or the cap on attempts refused, by what used that limit up."""
        refusal = next((event for event in self._refusals if event.by_limit), None)
        if refusal is None:
            return None
        flags = "--budget-usd or lower --max-output-tokens" if refusal.code == "budget" else "--max-attempts"
        if not self.record.attempts:
            return unknown(f"the limits admitted no call: {refusal.error}", refusal, hint=f"Raise {flags}.")
        ends = [end for end in self.record.all(ev.CallEnded) if end.seq < refusal.seq]
        loop = self.loop()
        failed = [
            end
            for end in ends
            if end.outcome == "failed"
            and not self.record.first(ev.FaultInjected, call=end.call)
            and (refusal.code == "attempts" or end.charged_nanousd)
        ]
        is_mostly_the_loop = loop and len(failed) * 2 < len(ends)
        if failed and not is_mostly_the_loop:
            used_up = f"{count(len(failed), 'failed attempt')} used up a limit ({refusal.error})"
            return unknown(f"{used_up}; {describe_failure(failed[-1])}", refusal, *failed, hint=outage_hint(failed[-1]))
        if loop:
            return fail(f"{loop}, until {refusal.error}", refusal, hint=_LOOP_HINT)
        hint = f"Raise {flags}, if the work needs it."
        refused = fail(f"{refusal.caller} was refused a call: {refusal.error}", refusal, hint=hint)
        return self._limit_wasted(refusal, ends) or refused

    def _limit_wasted(self, refusal: ev.CallRefused, ends: list[ev.CallEnded]) -> Finding | None:
        """Excuse a run whose limit was used up by calls that did not fail, yet took more than they should have."""
        gone = [end for end in ends if end.code == "client_gone" and self._upstream_took_the_time(end.t)]
        if gone and (refusal.code == "attempts" or any(end.charged_nanousd for end in gone)):
            reason = f"{count(len(gone), 'attempt')} that the upstream was too slow for used up a limit"
            return unknown(f"{reason} ({refusal.error})", refusal, *gone, hint=_TOO_SLOW_HINT)
        at_worst = {
            attempt.admitted.call
            for attempt in self.record.attempts
            if 0 < attempt.admitted.reserved_nanousd == attempt.committed_nanousd
        }
        held = [end for end in ends if end.outcome == "completed" and not end.usage and end.call in at_worst]
        if held and refusal.code == "budget" and any(end.usage for end in ends):  # Some upstreams never give any.
            reason = f"the upstream gave no usage for {count(len(held), 'call')}, whose worst case used up the budget"
            return unknown(f"{reason} ({refusal.error})", refusal, *held, hint="Raise --budget-usd.")
        capped = {each.admitted.call for each in self.record.attempts if not each.fault and imposed_cap(each.admitted)}
        if cut := [end for end in ends if end.cut_off and end.call in capped]:
            reason = f"{count(len(cut), 'call')} that qualify's output cap cut off used up a limit ({refusal.error})"
            return unknown(reason, refusal, *cut, hint="Raise --max-output-tokens.")
        return None

    def _outage(self) -> Finding | None:
        """Excuse a run in which the upstream failed a call, or was too slow for it, and no retry made up for that."""
        for attempt in unrecovered(self.record, self._horizon, self.sufferer):
            end = attempt.ended
            if end and end.outcome == "failed" and end.seq < self._horizon:
                digest = attempt.admitted.request_digest
                tries = count(sum(each.admitted.request_digest == digest for each in self.record.attempts), "attempt")
                reason = f"{self.sufferer(end)}'s call never completed in {tries}: {describe_failure(end)}"
                return unknown(reason, end, hint=outage_hint(end))
            if end and end.code == "client_gone" and self._upstream_took_the_time(end.t):
                return unknown(f"{self.sufferer(end)} gave up waiting for the upstream", end, hint=_TOO_SLOW_HINT)
        return None

    def _upstream_took_the_time(self, until_t: float) -> bool:
        """Whether more than half of the time until then was spent waiting for the upstream."""
        return upstream_share(self.record, self.timed_from(), until_t) > 0.5

    def _refused_as_unmeasurable(self) -> Finding | None:
        """Excuse a run in which the gateway refused a call because of the set-up, such as a missing price."""
        for refusal in self._refusals:
            if hint := self.unmeasurable.get(refusal.code):
                whose = "with a wrong key" if refusal.caller == ev.STRANGER else f"of {refusal.caller}"
                return unknown(f"the gateway refused a call {whose}: {refusal.error}", refusal, hint=hint)
        return None

    def _deadline_fell(self) -> Finding | None:
        """Explain a run that the deadline stopped, by who took the time."""
        record = self.record
        stop = record.first(ev.RunStopping, reason="deadline")
        if stop is None or self.played_out():
            return None
        fell = f"the {record.start.deadline_s:g} s deadline fell"
        longer = "Raise --deadline"
        open_calls = [
            attempt.last
            for attempt in record.attempts
            if not attempt.fault and (attempt.ended is None or attempt.ended.seq > stop.seq)
        ]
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
