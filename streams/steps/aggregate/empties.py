"""Windows without events: those that `fill` gives, and those that may resolve an incident."""

import polars as pl

from streams.events.batch import KEY, NEVER
from streams.state.store import Store
from streams.steps.aggregate.columns import COUNT, END, UNTIL
from streams.steps.aggregate.rounds import Round
from streams.steps.aggregate.storage.frames import blend
from streams.steps.aggregate.storage.table import Table


def empty_windows(windows: pl.DataFrame | None, earlier: pl.DataFrame | None, reach: int, now: Round) -> pl.DataFrame:
    """The round's empty windows that end within `reach` of one of `windows`, or by the `UNTIL` of an `earlier` key."""
    known = blend(
        None if earlier is None else earlier.select(KEY, pl.lit(now.first - now.slide, pl.Int64).alias(END), UNTIL),
        None if windows is None else windows.select(KEY, END, (pl.col(END) + reach).alias(UNTIL)),
    )
    following = pl.when(pl.col(KEY).shift(-1) == pl.col(KEY)).then(pl.col(END).shift(-1) - now.slide)
    ends = pl.int_ranges(pl.col(END) + now.slide, pl.min_horizontal(following, UNTIL, now.last) + 1, now.slide)
    gaps = known.sort(KEY, END).select(KEY, ends.alias(END), pl.lit(0, pl.Int64).alias(COUNT))
    return gaps.filter(pl.col(END).list.len() > 0).explode(END)


class Fill:
    """Remembers until when each key gives empty windows."""

    def __init__(self, length: int, slide: int, store: Store) -> None:
        self.reach = -(-length // slide) * slide
        self.closed = NEVER
        self.table = Table(store, b"fill", lambda: pl.col(UNTIL) > self.closed)
        if not length:
            self.table.clear()

    def extend(self, states: pl.DataFrame | None, now: Round) -> pl.DataFrame | None:
        """Adds the round's empty windows to its states."""
        if not self.reach or now.final:
            return states
        earlier = self.table.read(now.band)
        if states is None and earlier is None:
            return None
        if states is not None:
            self.table.put(states.group_by(KEY).agg((pl.col(END).max() + self.reach).alias(UNTIL)))
        return blend(states, empty_windows(states, earlier, self.reach, now))
