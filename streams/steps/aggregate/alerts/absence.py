"""One absence alert in one partition: finds the silences between each key's events."""

from collections.abc import Sequence

import msgspec
import polars as pl
import xxhash

from streams.events import batch
from streams.events.batch import CLOCK, KEY, NEVER, TIME
from streams.events.keys import partition_of
from streams.state.store import Store
from streams.steps.aggregate.alerts.findings import BREACH, TURN, findings
from streams.steps.aggregate.alerts.ledger import Ledger
from streams.steps.aggregate.alerts.rules import Absent
from streams.steps.aggregate.columns import COUNT, END, FLUSHED, START
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.storage.frames import blend
from streams.steps.aggregate.storage.watch import DUE, Watch
from streams.steps.contract import SLICE_ROWS, Lull, Moment, Shard

SEEN, FIRED = "seen", "fired"
"""When a key last sent an event, and when the alert last fired for the silence since."""
NEXT, FIRST, FIRINGS = "next", "first", "firings"
"""When a silence ended, if it has; its first firing in this round; and how many it has in this round."""
PREFIX = b"absent "


def prefix_of(alert: str) -> bytes:
    return PREFIX + xxhash.xxh3_128_hexdigest(alert.encode()).encode()


class Absence(Shard):
    def __init__(self, rule: Absent, plan: Plan, ledger: Ledger, store: Store) -> None:
        self._rule, self._plan, self._ledger, self._store = rule, plan, ledger, store
        self._watch = Watch(store, prefix_of(rule.id), plan.grace)
        self._expected_key = prefix_of(rule.id) + b" expected"
        self._own = rule.expected.filter(partition_of(rule.expected, plan.partitions) == store.partition).to_list()
        started = set(msgspec.json.decode(store.get(self._expected_key) or b"[]"))
        self._unstarted = [key for key in self._own if key not in started]
        self._clock = NEVER
        self._lulls: Sequence[Lull] = ()

    def expect_from(self, time: int) -> None:
        """Starts the silence of each expected key, once: it counts as seen at this time."""
        if self._unstarted:
            keys = pl.DataFrame({KEY: self._unstarted}, {KEY: pl.String})
            self._watch.events.add(
                keys.with_columns(pl.lit(max(time, self._watch.events.cursor), pl.Int64).alias(TIME))
            )
            self._store.put(self._expected_key, msgspec.json.encode(self._own))
            self._unstarted = []

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        # An event that is older than the grace shows only that the key is alive now.
        earliest = max(now.clock - self._plan.grace, self._watch.events.cursor)
        time = pl.max_horizontal(TIME, pl.col(CLOCK) - self._plan.grace, earliest)
        self._watch.events.add(rows.select(KEY, time.alias(TIME)))

    def due(self) -> int | None:
        return None if self._clock == batch.END else self._watch.due()

    def advance(self, now: Moment) -> int:
        self._lulls = now.lulls
        if now.clock == batch.END:
            return self._finish()
        self._clock = now.clock
        if now.clock != NEVER:
            self.expect_from(now.clock)
        if (until := self._watch.next_round(now.clock)) is not None:
            self._round(until, pl.lit(until, pl.Int64))
        return self._watch.reached(now.clock)

    def flush(self) -> None:
        self._watch.flush()

    def _finish(self) -> int:
        """The last events still end their silences, but the end of the input starts none."""
        if self._watch.events.earliest() is None:
            self._clock = batch.END
            return batch.END
        self._round(self._watch.events.bounded(self._watch.events.latest() + 1), pl.col(NEXT).fill_null(NEVER))
        return self._watch.events.cursor + self._plan.grace if self._watch.events.earliest() is not None else batch.END

    def _round(self, until: int, known: pl.Expr) -> None:
        """A silence that goes on is `known` to have lasted until just before that time."""
        since = (self._watch.due() or 0) - self._plan.grace
        while True:
            events, stored = self._watch.peek(until)
            silences = self._silences(events, stored, known.clip(upper_bound=until))
            if silences is None or until <= since or silences[FIRINGS].sum() <= SLICE_ROWS:
                break
            until = (since + until) // 2
        self._watch.release(until)
        if silences is not None:
            self._conclude(silences, stored, until, known.clip(upper_bound=until))

    def _silences(
        self, events: pl.DataFrame | None, stored: pl.DataFrame | None, known: pl.Expr
    ) -> pl.DataFrame | None:
        """A row for each silence that is still going on or was long enough to fire."""
        if events is None and stored is None:
            return None
        rule, seen, fired = self._rule, pl.col(SEEN), pl.col(FIRED)
        if events is not None:
            events = events.select(KEY, pl.col(TIME).alias(SEEN), pl.lit(None, pl.Int64).alias(FIRED))
        following = pl.when(pl.col(KEY).shift(-1) == pl.col(KEY)).then(seen.shift(-1))
        rows = blend(stored, events).sort(KEY, SEEN).with_columns(following.alias(NEXT))
        rows = rows.filter(pl.col(NEXT).is_null() | fired.is_not_null() | (pl.col(NEXT) - seen > rule.silence))
        first = self._next_firing().clip(lower_bound=self._watch.events.cursor)
        stop = pl.min_horizontal(NEXT, known, seen + rule.forget)
        for start, end in self._lulls:  # as after a stray, ancient event: it fires, but does not repeat
            is_forgotten_inside = (seen <= start) & (seen + rule.forget <= end)
            last = pl.when(is_forgotten_inside).then((seen + rule.silence).clip(lower_bound=start))
            stop = pl.min_horizontal(stop, last + 1)
        firings = (stop - first + (rule.repeat - 1)) // rule.repeat if rule.repeat else (stop > first).cast(pl.Int64)
        return rows.with_columns(first.alias(FIRST), firings.clip(lower_bound=0).alias(FIRINGS))

    def _next_firing(self) -> pl.Expr:
        again = pl.col(FIRED) + self._rule.repeat if self._rule.repeat else pl.lit(batch.END // 2, pl.Int64)
        return pl.when(pl.col(FIRED).is_null()).then(pl.col(SEEN) + self._rule.silence).otherwise(again)

    def _conclude(self, silences: pl.DataFrame, stored: pl.DataFrame | None, until: int, known: pl.Expr) -> None:
        repeat, retirement = self._rule.repeat or 1, pl.col(SEEN) + self._rule.forget
        last_firing = pl.col(FIRST) + (pl.col(FIRINGS) - 1) * repeat
        silences = silences.with_columns(pl.when(pl.col(FIRINGS) > 0).then(last_firing).otherwise(FIRED).alias(FIRED))
        over = pl.col(NEXT).is_not_null() | (retirement < known)
        due = pl.min_horizontal(self._next_firing(), retirement).clip(lower_bound=until)
        self._watch.keep(silences.filter(~over).select(KEY, SEEN, FIRED, due.alias(DUE)), stored, until)
        if silences[FIRED].null_count() == silences.height:
            return
        at = pl.col(FLUSHED)
        times = pl.int_ranges(FIRST, pl.col(FIRED) + 1, repeat).alias(FLUSHED)
        firing = silences.filter(pl.col(FIRINGS) > 0).select(KEY, pl.col(SEEN).alias(START), times).explode(FLUSHED)
        resolved = silences.filter(over & pl.col(FIRED).is_not_null()).select(
            KEY,
            pl.min_horizontal(NEXT, retirement).alias(FLUSHED),
            reason=pl.when(pl.col(NEXT).is_null() | (retirement < pl.col(NEXT))).then(pl.lit("forgotten")),
        )
        rows = blend(
            firing.with_columns((at + 1).alias(END), pl.lit(True).alias(BREACH)),
            resolved.with_columns(at.alias(START), at.alias(END), pl.lit(False).alias(BREACH)),
        )
        found = findings(
            rows.with_columns(pl.lit(0).alias(COUNT)),
            alert=pl.lit(self._rule.id),
            at=at,
            mark=at,
            closed=pl.lit(True),
            turn=at,
            found=at + 1 + self._plan.grace,
            reason=pl.col("reason"),
            document=self._plan.documents.bare,
        )
        self._ledger.record(found.sort(TURN, maintain_order=True))
