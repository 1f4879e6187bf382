"""Pairing each of some things with one that it fits, as many as can be: a maximum bipartite matching."""

from collections.abc import Iterable, Iterator, Sequence


def as_bits(fits: Iterable[bool]) -> int:
    """Return a number whose bit N is set if the thing fits the other side's item N."""
    return int("".join("1" if each else "0" for each in fits)[::-1] or "0", 2)


def pair_up(choices: Sequence[int]) -> dict[int, int]:
    """Return as many pairs of indexes as there can be. Item N may be paired with any that `choices[N]` has a bit for.

    Earlier items are never left out for later ones. Each item costs one search of the others, so this is quadratic.
    """
    partner_of: dict[int, int] = {}
    holder_of: dict[int, int] = {}  # The other way round.
    taken = 0
    for item in range(len(choices)):
        wanted_by: dict[int, int] = {}  # For each partner that the search has reached, the item that would take it.
        reached = 0
        queue = [item]
        for seeker in queue:
            new = choices[seeker] & ~reached
            if free := new & ~taken:
                partner: int | None = next(_bits(free))
                assert partner is not None
                taken |= 1 << partner
                wanted_by[partner] = seeker
                while partner is not None:  # Each item on the way takes its new partner, and frees its old one.
                    mover = holder_of[partner] = wanted_by[partner]
                    partner_of[mover], partner = partner, partner_of.get(mover)
                break
            reached |= new
            for held in _bits(new):
                wanted_by[held] = seeker
                queue.append(holder_of[held])
    return partner_of


def _bits(number: int) -> Iterator[int]:
    while number:
        lowest = number & -number
        yield lowest.bit_length() - 1
        number ^= lowest
