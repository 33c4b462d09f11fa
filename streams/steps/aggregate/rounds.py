"""Windows close in rounds of bounded size: many small windows at once, or one band of a large window's keys."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streams.steps.aggregate.storage.bands import Band
from streams.steps.aggregate.storage.piles import LEAF_WEIGHT


class Round(NamedTuple):
    band: Band
    first: int
    last: int
    """The ends of its first and its last window."""
    slide: int
    final: bool
    """Whether the end of the input closes these windows. That makes no empty ones."""


class Load(NamedTuple):
    """Stored rows, each of which may count in the windows from `first` to `last`."""

    first: int
    last: int
    weight: int


def within_reach(loads: Iterable[Load]) -> list[Load]:
    """Of loads in order, those that a round could get to. There may be any number behind them."""
    near, weight = [], 0
    for load in loads:
        near.append(load)
        if (weight := weight + load.weight) > LEAF_WEIGHT // 2:
            break
    return near


def last_of_round(first: int, last: int, slide: int, loads: Sequence[Load]) -> int:
    """How far towards `last` a round that starts with the window `first` can go."""
    while last > first:
        shares = (((min(load.last, last) - max(load.first, first)) // slide + 1) * load.weight for load in loads)
        if sum(share for share in shares if share > 0) <= LEAF_WEIGHT // 2:
            break
        last = first + (last - first) // slide // 2 * slide
    return max(first, last)
