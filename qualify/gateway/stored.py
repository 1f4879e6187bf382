"""What a provider may have stored of the calls that this gateway saw, and the most that it costs to bring back."""

from collections.abc import Sequence
from typing import NamedTuple

from qualify.wire import Reply, Usage

MOST_STORED_IDS = 100_000


class StoredCost(NamedTuple):
    tokens: int = 0
    input_factor: int = 1  # A stored part keeps its cache breakpoint.


def remember(
    known: dict[str, StoredCost], reply: Reply, most: Usage, input_factor: int, continuation_ids: Sequence[str]
) -> None:
    """A later request may refer to this reply, with all that led to it, or to one of its items.

    It names the whole reply by its id, or by one of the `continuation_ids`.

    `most` has the input that is stored, and the output, as they were reserved. What was billed is no bound: a server
    may leave out what it had cached or dropped, and the next model may cut the same text into more tokens. So text
    counts by its bytes, and the billed output stands for reasoning that is not shown.
    """
    unseen = reply.usage.output_tokens if reply.usage and reply.error is None else most.output_tokens
    found = {
        name: StoredCost(unseen + _size(entry.text, *(part for call in entry.tool_calls for part in call)))
        for name, entry in reply.stored.items()
    }
    if names := [name for name in (reply.id, *continuation_ids) if name]:
        said = _size(reply.text, reply.reasoning, *(part for call in reply.tool_calls for part in call))
        read = max(most.input_tokens, reply.usage.input_tokens if reply.usage else 0)  # An allowed field may add more.
        found |= dict.fromkeys(names, StoredCost(read + unseen + said, input_factor))
    for name, stored in found.items():  # Some servers use an id again.
        known[name] = StoredCost(*map(max, stored, known.get(name, stored)))
    while len(known) > MOST_STORED_IDS:
        del known[next(iter(known))]


def _size(*texts: str) -> int:
    return len("".join(texts).encode(errors="surrogatepass"))
