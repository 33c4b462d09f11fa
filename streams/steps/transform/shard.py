"""One partition of a transform: folds waiting changes into the stored entities, and emits their documents."""

from typing import NamedTuple

import polars as pl

from streams.events.batch import CLOCK, DOCUMENT, END, ID, KEY, NEVER, TIME
from streams.state.store import Store
from streams.steps.contract import RESULTS, Moment, Outputs, Shard
from streams.steps.sightings import Sightings
from streams.steps.stride import Stride
from streams.steps.transform.backlog import SLICE_ROWS, Backlog, Shrink
from streams.steps.transform.entities import Entities, Sweep, Timers, order_of
from streams.steps.transform.recipe import SERIAL, Attempt, Recipe
from streams.steps.transform.retention import EXPIRY, SINCE, Retention

SHOWN = "shown"
"""A hash of the document last emitted, so that it is not sent twice: 0 if there is none, null for a new entity."""
TIMER = "timer"
"""The time of the entity's timer."""
HISTORY = {KEY: pl.String, TIME: pl.Int64, CLOCK: pl.Int64, SHOWN: pl.UInt64, TIMER: pl.Int64}
"""What is stored beside the state. `TIME` is that of the first event, so an entity stays in one dated index."""

PATIENCE, MANY_CHANGES = 30_000, 20_000
"""While the host is behind, a round of more changes than this waits so long: an entity is written once for many."""
MANY_FOR_SCRIPTS = 500
"""Each round loads, reduces and stores a script's whole state, which makes a change far dearer."""


class Plan(NamedTuple):
    recipe: Recipe
    retention: Retention | None
    frequency: int
    edition: bytes
    """Changes with any setting that has a say in the documents."""


class TransformShard(Shard):
    def __init__(self, store: Store, out: Outputs, plan: Plan, sightings: Sightings, shrink: Shrink) -> None:
        self._out, self._sightings = out, sightings
        self._recipe, self._retention, self._frequency = plan.recipe, plan.retention, plan.frequency
        self._backlog, self._timers, self._sweep = Backlog(store, shrink), Timers(store), Sweep(store, plan.edition)
        self._entities = Entities(store, pl.Schema(HISTORY | dict(sorted(plan.recipe.results.schema.items()))))
        self._latest = NEVER
        """The step's clock, but never `END`, which fires no retention."""
        self._clock = NEVER
        """What `_latest` was when the round's changes were gathered. Retention goes by this one."""
        self._last_round: int | None = None
        self._stride = Stride()
        self._running: tuple[int, int] | None = None
        """The rows of the last slice and when it began, until the next call shows how long it took."""

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        self._backlog.add(rows)

    def advance(self, now: Moment) -> int:
        self._sightings.review(self._out, now)
        if self._running:
            (rows, began), self._running = self._running, None
            self._stride.note(rows, now.wall - began)
        if now.clock != END:
            self._latest = now.clock
        if not self._backlog.has_gathered or self._clock == NEVER:
            self._clock = self._latest
        if not self._backlog.midway and not self._wants_round(now):
            return now.clock
        if self._backlog:
            self._running = self._apply_changes(), now.wall
        # The changes go first, since one of them may keep an entity alive.
        if not self._backlog.midway:
            if self._timers.are_due(self._clock):
                self._fire_timers()
            if self._sweep:
                self._revise(self._entities.load(self._sweep.take(SLICE_ROWS))[0])
            if not self._sweep and not self._timers.are_due(self._clock):
                self._last_round = now.wall
        return min(self._clock, now.clock - 1) if self._backlog.midway or self._wants_round(now) else now.clock

    def due(self) -> int | None:
        return self._timers.earliest

    def flush(self) -> None:
        self._backlog.save()

    def _wants_round(self, now: Moment) -> bool:
        if now.clock != END and self._last_round is not None:
            many = MANY_FOR_SCRIPTS if self._recipe.scripted else MANY_CHANGES
            is_swamped = now.behind and self._backlog.arrived > many
            if 0 <= now.wall - self._last_round < max(self._frequency, PATIENCE if is_swamped else 0):
                return False
        return bool(self._backlog or self._sweep or self._timers.are_due(self._latest))

    def _apply_changes(self) -> int:
        """Returns how many rows it took."""
        changes = self._backlog.take(self._stride.rows if self._recipe.scripted else None)
        touched = changes[ID].unique(maintain_order=True)
        stored, loaded = self._entities.load(touched)
        if loaded < len(touched):
            waits = changes[ID].is_in(touched[loaded:].implode())
            self._backlog.put_back(changes.filter(waits))
            changes = changes.filter(~waits)
        self._revise(stored, changes)
        return changes.height

    def _fire_timers(self) -> None:
        ids = self._timers.take(self._clock, SLICE_ROWS)
        stored, loaded = self._entities.load(ids)
        self._timers.set(ids[loaded:], [self._clock] * (len(ids) - loaded))
        self._revise(stored)

    def _revise(self, stored: pl.DataFrame, changes: pl.DataFrame | None = None) -> None:
        while True:
            attempt = Attempt(self._out.name)
            entities = self._recipe.render(self._merged(stored, changes), attempt)
            self._out.letters += attempt.letters
            self._out.counts += attempt.counts
            if changes is None or not attempt.rejected:
                break
            changes = changes.filter(
                ~pl.col(SERIAL).is_in(pl.Series(list(attempt.rejected), dtype=pl.UInt64).implode())
            )
        if attempt.unfinished:
            self._out.letters += attempt.unfinished.letters
            self._out.counts += attempt.unfinished.counts
        self._publish(entities[order_of(entities[ID])])

    def _merged(self, stored: pl.DataFrame, changes: pl.DataFrame | None) -> pl.DataFrame:
        if changes is None:
            return stored
        results = self._recipe.results
        rows = pl.concat([stored.with_columns(pl.lit(NEVER, pl.Int64).alias(SINCE)), changes], how="diagonal")
        if self._retention and (counts := self._retention.last_lives(rows, self._clock)) is not None:
            rows = rows.with_columns(pl.when(counts).then(name) for name in results.columns)
        return results.combine(rows, [KEY], pl.col(ID, TIME, SHOWN, TIMER).first(), pl.col(CLOCK).max())

    def _publish(self, entities: pl.DataFrame) -> None:
        forgotten = pl.repeat(False, entities.height, eager=True)
        unseen = pl.col(SHOWN).is_null() & self._recipe.deletes_unseen
        if self._retention:
            entities, forgotten = self._retained(entities, self._retention)
        shown = pl.when(pl.col(DOCUMENT).is_not_null()).then(pl.col(DOCUMENT).hash()).otherwise(0)
        changed = (shown != pl.col(SHOWN).fill_null(0)) | unseen
        entities = entities.with_columns(shown.alias(SHOWN), changed=changed)
        self._out.emit(RESULTS, entities[[KEY, ID, TIME, DOCUMENT]].filter(entities["changed"]))
        self._entities.save(entities, forgotten)

    def _retained(self, entities: pl.DataFrame, retention: Retention) -> tuple[pl.DataFrame, pl.Series]:
        """Takes away the documents that have expired, sets timers, and says which entities to forget."""
        expiry, timer, wake = pl.col(EXPIRY), pl.col(TIMER), pl.col.wake
        expired = expiry < self._clock
        last = pl.when(expired).then(pl.max_horizontal(expiry, pl.col(CLOCK) + retention.max_age)).otherwise(expiry)
        entities = retention.with_expiry(entities).with_columns(
            pl.when(~expired.fill_null(False)).then(DOCUMENT), wake=last + 1
        )
        # A timer that is set for sooner stays, so that a busy entity does not write one for each round.
        needs_timer = (wake > self._clock) & ~timer.is_between(self._clock, wake, closed="right").fill_null(False)
        forgotten = (entities["wake"] <= self._clock).fill_null(False)
        if self._backlog.midway:  # a change that still waits may keep an entity alive, so a timer decides afterwards
            needs_timer |= wake <= self._clock
            forgotten = pl.repeat(False, entities.height, eager=True)
        timers = entities.select(pl.col(ID, "wake").filter(needs_timer))
        self._timers.set(timers[ID], timers["wake"].to_list())
        entities = entities.with_columns(pl.when(needs_timer).then(wake).otherwise(timer).alias(TIMER))
        return entities, forgotten
