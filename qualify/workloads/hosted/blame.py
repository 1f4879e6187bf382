"""Blame in a world, where turns and messages show who was waited for."""

from collections import Counter
from dataclasses import replace

from qualify.base.text import count
from qualify.checks import Finding, Record, fail
from qualify.checks.blame import OWN_MODEL_HINT, Blame
from qualify.evidence import events as ev

_REPEATS_IN_A_LOOP = 3


class WorldBlame(Blame):
    """Decides whose fault it is that a world left something undone, and names the resident."""

    record: Record

    unmeasurable = {**Blame.unmeasurable, "wrong_model": OWN_MODEL_HINT}
    never_asked = "never sent a message"  # What is said of an entry resident that did nothing.

    def endings(self) -> list[ev.Event | None]:
        record = self.record
        if not self._has_one_request():
            return super().endings()
        return [record.first(ev.RequestAnswered), record.first(ev.RequestClosed, reason="stranded"), *super().endings()]

    def _has_one_request(self) -> bool:
        return len(self.record.all(ev.RequestOpened)) == 1

    def played_out(self) -> bool:
        return isinstance(self.settled, ev.RequestClosed) or super().played_out()

    def work_began(self) -> ev.Event | None:
        return self.record.first(ev.RequestOpened)

    def timed_from(self) -> float:
        """Return when the first request came, since start-up is no one's fault."""
        return (self.work_began() or self.record.start).t

    def loop(self) -> str | None:
        if not self._has_one_request():
            return None
        record = self.record
        sent = Counter((message.actor, message.to) for message in record.all(ev.MessageStored))
        for (sender, recipient), times in sent.most_common(1):
            if times >= _REPEATS_IN_A_LOOP:
                return f"{sender} and {recipient} messaged each other in a loop ({count(sent.total(), 'message')})"
        for name, times in Counter(action.actor for action in record.all(ev.ActionRejected)).most_common(1):
            if times >= _REPEATS_IN_A_LOOP:
                return f"{name} kept trying actions that were rejected ({times} times)"
        return None

    def death(self) -> Finding | None:
        """Blame a resident that exited, unless it had joined, the work had begun, and nothing was waiting for it."""
        record = self.record
        for exited in record.all(ev.ResidentExited):
            name = exited.actor
            owed = name in _residents_with_mail(record) or record.first(ev.TurnEnded, resident=name, cut_off=True)
            if owed or not record.first(ev.ResidentJoined, actor=name) or not record.first(ev.RequestOpened):
                return fail(f"{name} {exited.reason}", exited, hint=f"Read its output in private/{name}.log.")
        return None

    def hang(self, stop: ev.RunStopping, fell: str) -> Finding | None:
        record = self.record
        world = record.first(ev.WorldCreated)
        residents = world.residents if world else []
        for name in residents:
            if record.first(ev.ChildStarted, name=name) and not record.first(ev.ResidentJoined, actor=name):
                return fail(f"{name} never joined before {fell}", stop, hint=f"Read its output in private/{name}.log.")
        if not self.work_began() and not record.attempts:
            return None
        if turn := record.first(ev.TurnEnded, cut_off=True):
            return fail(
                f"{turn.resident} hung: its turn was still open when {fell}", stop, turn, hint=_hang_hint(turn.resident)
            )
        for name in _residents_with_mail(record):
            return fail(f"{name} hung: it had not taken its next turn when {fell}", stop, hint=_hang_hint(name))
        return None

    def idleness(self) -> Finding:
        record = self.record
        if answer := record.first(ev.RequestAnswered):
            finding = fail(f"{answer.actor} answered without it", answer, hint="Check the residents' instructions.")
            return replace(finding, standalone=False)
        acted = {event.turn for event in (*record.all(ev.MessageStored), *record.all(ev.RequestAnswered))}
        idle = [turn for turn in record.all(ev.TurnEnded) if turn.turn not in acted and turn.trace_id]
        if not idle:
            if lost := record.last(ev.MessageStored):
                return fail(f"{lost.actor}'s message never reached {lost.to}", lost)
            return super().idleness()
        return self._blame_idle_turn(idle[-1])

    def _blame_idle_turn(self, turn: ev.TurnEnded) -> Finding:
        """Say what a resident failed to do in a turn that sent nothing, and why."""
        record = self.record
        opened = record.first(ev.RequestOpened)
        if opened is None or turn.resident != opened.to:
            missing = "never replied"
        elif record.first(ev.MessageStored, actor=turn.resident):
            missing = "never answered"
        else:
            missing = self.never_asked
        call = record.last(ev.CallEnded, turn=turn.turn)
        if call and record.transcript.call(call).reply.cut_off:
            reason = f"{turn.resident} {missing}: its reply was cut off at its own output cap"
            return fail(reason, turn, call, hint="Raise the cap in its requests.")
        if rejected := record.all(ev.ActionRejected, turn=turn.turn):
            why = f"its actions were rejected ({', '.join(sorted({event.result_code for event in rejected}))})"
        else:
            why = "its turn ended in an error" if turn.failed else "its turn ended without a tool call"
        hint = "Check that the model supports tool calls, or give that resident a reminder in the world file."
        return fail(f"{turn.resident} {missing}: {why}", turn, *rejected, hint=hint)


def _residents_with_mail(record: Record) -> list[str]:
    """Return the residents that a request or a message was still waiting for."""
    delivered = {item for turn in record.all(ev.TurnStarted) for item in turn.delivered}
    waiting = [(opened.request, opened.to) for opened in record.all(ev.RequestOpened)]
    waiting += [(stored.message, stored.to) for stored in record.all(ev.MessageStored)]
    return [name for item, name in waiting if item not in delivered]


def _hang_hint(resident: str) -> str:
    return f"Find what {resident} was waiting for, or raise --deadline."
