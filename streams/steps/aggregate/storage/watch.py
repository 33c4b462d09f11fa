"""Keyed state that follows event time: events come out in order once their grace is over, and keys set timers."""

import polars as pl

from streams.events.batch import KEY, TIME
from streams.state.store import Store
from streams.steps.aggregate.storage.queue import Queue
from streams.steps.aggregate.storage.table import Table

DUE = "due"
"""A key's state is handed back, at the latest, in the round that passes this time."""
TIMER = "timer"
"""When its timer rings. A timer is not moved each time that `DUE` is put off, but set again when it rings."""


class Watch:
    def __init__(self, store: Store, prefix: bytes, grace: int) -> None:
        self._grace = grace
        self.events, self._timers = Queue(store, prefix + b" event "), Queue(store, prefix + b" timer ")
        self._table = Table(store, prefix + b" state ", pl.col(TIMER).is_not_null)
        self.find = self._table.find

    def due(self) -> int | None:
        times = [time for queue in (self.events, self._timers) if (time := queue.earliest()) is not None]
        return min(times) + 1 + self._grace if times else None

    def reached(self, clock: int) -> int:
        due = self.due()
        return clock if due is None else min(clock, due - 1)

    def next_round(self, clock: int) -> int | None:
        """The time before which the next round takes events and timers, or None if none is due."""
        if self.reached(clock) == clock:
            return None
        return self._timers.bounded(self.events.bounded(clock - self._grace))

    def peek(self, until: int) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
        """A round's events, and the state of each key that has an event or a timer in it."""
        events = self.events.peek(until)
        keys = [rows[KEY] for rows in (events, self._timers.peek(until)) if rows is not None]
        return events if events is not None and events.height else None, self._table.find(pl.concat(keys))

    def release(self, until: int) -> None:
        self.events.release(until)
        self._timers.release(until)

    def keep(self, states: pl.DataFrame, stored: pl.DataFrame | None, until: int) -> None:
        """Replaces the `stored` states of a round by these, which have a `DUE`."""
        due = pl.col(DUE)
        if stored is None:
            states = states.with_columns(pl.lit(None, pl.Int64).alias(TIMER))
        else:
            gone = stored.join(states, KEY, "anti")
            self._table.put(gone.clear(gone.height).with_columns(gone[KEY]))
            states = states.join(stored.select(KEY, TIMER), KEY, "left")
        stands = pl.col(TIMER).is_between(until, due).fill_null(False)
        self._timers.add(states.filter(~stands).select(KEY, due.alias(TIME)))
        self._table.put(states.with_columns(pl.when(stands).then(TIMER).otherwise(due).alias(TIMER)).drop(DUE))

    def flush(self) -> None:
        self.events.flush()
        self._timers.flush()
        self._table.flush()
