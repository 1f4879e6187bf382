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
    replies = {reply.turn: reply for reply in record.all(ev.CrewReplied)}
    output = None if record.first(ev.ConversationEnded) else record.first(ev.OutputSeen)
    turns = []
    for said in record.all(ev.UserSaid):
        if output:
            doubt = output.lost and f"not all of the output was seen: {output.lost}"
            turns.append(_answered(said, output, output.data.decode(errors="replace"), pattern, doubt))
        elif reply := replies.get(said.turn):
            turns.append(_answered(said, reply, reply.text, pattern, ""))
        else:
            turns.append(UserTurn(said.turn, said, None, None))
    return turns


def _answered(said: ev.UserSaid, replied: ev.Event, text: str, pattern: UserPattern | None, doubt: str) -> UserTurn:
    try:
        return UserTurn(said.turn, said, replied, _picked_out(text, pattern), doubt)
    except PatternTooSlow:
        return UserTurn(said.turn, said, replied, None, "the pattern of `answer` took too long")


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
