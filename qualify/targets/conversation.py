"""Holding a conversation with a target, and recording each turn."""

from collections.abc import Mapping, Sequence

from qualify.base import echo
from qualify.base.text import one_line, printable
from qualify.evidence import events as ev
from qualify.run.lifecycle import Run
from qualify.targets.spec import WrittenTurn
from qualify.targets.target import MOST_OUTPUT_BYTES, CannotConverse, ConversingTarget, TurnFailed
from qualify.targets.user import Exchanged, ModelUser, written_messages

_MOST_SHOWN_CHARS = 1000  # Of what the crew printed or sent in a turn that it did not answer.


class LiveConversation:
    """One conversation. However it ends, its end and the crew's output are recorded, and the target is closed."""

    def __init__(self, run: Run, target: ConversingTarget) -> None:
        self._run = run
        self._target = target
        self._past: list[Exchanged] = []
        self._open_turn: int | None = 0  # 0 while the crew starts, and None between turns.
        self._ending: tuple[int, str] | None = None  # A code and its meaning, once the crew has decided it.
        self._is_closed = False
        run.closers.append(self._close)

    async def hold(self, turns: Sequence[WrittenTurn], values: Mapping[str, str], user: ModelUser | None) -> None:
        """Say the written turns, with these values in their slots, and then let the model play the user."""
        try:
            await self._target.start()
            self._open_turn = None
            self._record_aside()
            for message in written_messages(turns, values, self._past):
                await self._take_turn(message)
            if user:
                await self._let_play(user)
            if not self._past:
                raise CannotConverse("every turn was skipped or empty", "Give the first turn some text, and no `if`.")
            self._ending = (0, "answered every turn")
            await self._target.finish()
        except TurnFailed as failure:
            if not self._run.stopping:  # A crew whose calls the shutdown cut off has not failed.
                why = one_line(self._run.setup.redactor.error(str(failure)))  # A cut token could not be redacted.
                self._ending = (1, f"{self._what_failed()}: {why}")
        except CannotConverse as stop:
            if not self._run.stopping:
                self._run.journal.append(ev.ConversationStopped(reason=str(stop), hint=stop.hint))
        await self._close()

    async def _let_play(self, user: ModelUser) -> None:
        for _ in range(user.max_turns):
            if self._target.has_left:
                break
            self._run.step("asking the model that plays the user")
            message = await user.next_message(self._past)
            if message is None or self._target.has_left:
                break
            await self._take_turn(message, is_by_a_model=True)
        if self._target.has_left:
            return
        if not user.has_finished:
            self._run.journal.append(ev.UserRanOut(turns=user.max_turns))
        elif fact := user.untold(self._past):
            self._run.journal.append(ev.UserLeftEarly(fact=fact))

    async def _take_turn(self, message: str, *, is_by_a_model: bool = False) -> None:
        run = self._run
        if run.stopping:
            raise CannotConverse("the run is ending", "")
        message = self._target.as_sent(message)
        self._open_turn = turn = len(self._past) + 1
        run.step("conversing")
        self._record_aside()
        may_overlap = turn > 1 and self._target.may_overlap
        run.journal.append(ev.UserSaid(turn=turn, text=message, is_by_a_model=is_by_a_model, may_overlap=may_overlap))
        self._show("user", message)
        reply = run.setup.redactor.text(await self._target.send(message)).strip()
        if self._is_closed:
            raise CannotConverse("the run is ending", "")
        run.journal.append(ev.CrewReplied(turn=turn, text=reply))
        self._show("crew", reply)
        self._open_turn = None
        self._past.append(Exchanged(message, reply))
        if len(self._target.output) > MOST_OUTPUT_BYTES:
            too_much = f"the crew's replies are longer than {MOST_OUTPUT_BYTES // 2**20} MiB in all"
            raise CannotConverse(too_much, "Have it say less, or hold a shorter conversation.")
        await self._target.settle()

    def _record_aside(self) -> None:
        if text := self._run.setup.redactor.text(self._target.take_aside()).strip():
            self._run.journal.append(ev.CrewPrinted(text=text))

    def _what_failed(self) -> str:
        if self._open_turn is None:
            return "failed after its last reply"
        return f"failed turn {self._open_turn}" if self._open_turn else "did not start"

    def _show(self, speaker: str, text: str) -> None:
        supervisor = self._run.supervisor
        if supervisor.show_output:
            echo.echo(supervisor.stdout_fd, f"{speaker}: {printable(text)}\n".encode())

    async def _close(self) -> list[str]:
        """Record the end first, so that nothing that stopping the crew brings about is held against it."""
        if self._is_closed:
            return []
        self._is_closed = True
        journal, redactor = self._run.journal, self._run.setup.redactor
        code, error = self._ending or (None, self._what_was_awaited())
        has_answered = code == 0 or (code is None and self._open_turn is None)
        unanswered = "" if has_answered else self._target.unanswered()
        shown = redactor.error(unanswered)[-_MOST_SHOWN_CHARS:]
        journal.append(
            ev.ConversationEnded(name=ev.TARGET, code=code, ended_by_run=code is None, error=error, last_line=shown)
        )
        try:
            await self._target.close()
        finally:
            self._record_aside()
            output = redactor.data(bytes(self._target.output))
            lost = "the conversation was cut short" if code is None else ""
            if len(output) > MOST_OUTPUT_BYTES:
                lost = f"it is longer than {MOST_OUTPUT_BYTES // 2**20} MiB"
            journal.append(ev.OutputSeen(data=output, lost=lost))
        return []

    def _what_was_awaited(self) -> str:
        if self._open_turn is None:
            return ev.WAITING_FOR_THE_USER
        return f"had not answered turn {self._open_turn}" if self._open_turn else self._target.not_ready
