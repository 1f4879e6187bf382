"""What the user said and was told, turn by turn. A plain command has one turn: its stdin and its stdout."""

from bisect import bisect_left
from typing import NamedTuple

from qualify.base.patterns import PatternTooSlow, UserPattern
from qualify.evidence import Evidence
from qualify.evidence import events as ev


class UserTurn(NamedTuple):
    """One message of the user's, with the reply to it."""

    number: int  # From 1.
    said: ev.UserSaid
    replied: ev.Event | None  # The event that holds the reply.
    reply: str | None  # None if none came, or the file's `answer` is not in it.
    doubt: str = ""  # Why the reply is not known in full.


def turns_of(record: Evidence, answer: str) -> list[UserTurn]:
    """Return a run's turns. With an `answer`, a reply is only what that pattern picks out."""
    pattern = UserPattern(answer) if answer else None
    turns = []
    for said in record.all(ev.UserSaid):
        output = record.first(ev.OutputSeen)
        if output is None:
            turns.append(UserTurn(said.turn, said, None, None))
            continue
        doubt = output.lost and f"not all of the output was seen: {output.lost}"
        try:
            reply = _picked_out(output.data.decode(errors="replace"), pattern)
        except PatternTooSlow:
            reply, doubt = None, "the pattern of `answer` took too long"
        turns.append(UserTurn(said.turn, said, output, reply, doubt))
    return turns


def _picked_out(text: str, pattern: UserPattern | None) -> str | None:
    """Return the last match of the pattern, or its group. Space around a reply does not count."""
    if pattern is None:
        return text.strip()
    last = None
    for found in pattern.matches(text):
        last = found[1] if found.re.groups else found[0]
    return None if last is None else str(last).strip()


def turn_at(turns: list[UserTurn], seq: int) -> UserTurn | None:
    """Return the latest turn that the user had begun before that event."""
    at = bisect_left(turns, seq, key=lambda turn: turn.said.seq)
    return turns[at - 1] if at else None
