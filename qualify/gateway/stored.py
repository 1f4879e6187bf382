"""What a provider may have stored of the calls that this gateway saw, and the most that it costs to bring back."""

from collections.abc import Sequence
from typing import NamedTuple

from qualify.wire import Reply, Usage

MOST_STORED_IDS = 100_000


class StoredCost(NamedTuple):
    """The most input that a reference to a stored reply can add to a request."""

    tokens: int = 0
    input_factor: int = 1  # A stored part keeps its cache breakpoint.


def remember(
    known: dict[str, StoredCost], reply: Reply, most: Usage, input_factor: int, continuation_ids: Sequence[str]
) -> None:
    """Add to `known` what it may cost to bring back this reply, or one of its items.

    A later request may refer to the whole reply, with all that led to it, by its id or by one of the
    `continuation_ids`.


    `most` has the input that is stored, and the output, as they were reserved. What was billed is no bound: a server
    may leave out what it had cached or dropped, and the next model may cut the same text into more tokens. So text
    counts by its bytes, and the billed output stands for reasoning that is not shown.
    """
    unseen = reply.usage.output_tokens if reply.usage and reply.error is None else most.output_tokens
    found = {
        name: StoredCost(unseen + _utf8_bytes(entry.text, *(part for call in entry.tool_calls for part in call)))
        for name, entry in reply.stored.items()
    }
    if names := [name for name in (reply.id, *continuation_ids) if name]:
        said = _utf8_bytes(reply.text, reply.reasoning, *(part for call in reply.tool_calls for part in call))
        read = max(most.input_tokens, reply.usage.input_tokens if reply.usage else 0)  # An allowed field may add more.
        found |= dict.fromkeys(names, StoredCost(read + unseen + said, input_factor))
    for name, stored in found.items():  # Some servers use an id again.
        known[name] = StoredCost(*map(max, stored, known.get(name, stored)))
    while len(known) > MOST_STORED_IDS:
        del known[next(iter(known))]


def _utf8_bytes(*texts: str) -> int:
    return len("".join(texts).encode(errors="surrogatepass"))
