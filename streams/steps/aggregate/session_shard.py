"""The sessions of one partition. Events wait out their grace, and then apply in order of time."""

import polars as pl

from streams.events.batch import DOCUMENT, KEY, OFFSET, ORIGIN, TIME
from streams.state.store import Store
from streams.steps.accumulators.contract import SPAN
from streams.steps.aggregate.alerts.findings import FOUND, TURN, at_close, in_breach
from streams.steps.aggregate.alerts.ledger import Ledger
from streams.steps.aggregate.columns import COUNT, END, FLUSHED, SERIAL, START
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.sessions import ENDS, LAST, SESSION, in_sessions
from streams.steps.aggregate.storage.frames import blend, pick
from streams.steps.aggregate.storage.watch import DUE, Watch
from streams.steps.aggregate.windows import Session
from streams.steps.contract import RESULTS, Moment, Outputs, Shard


class SessionShard(Shard):
    def __init__(self, plan: Plan, window: Session, ledger: Ledger, store: Store, out: Outputs) -> None:
        self._plan, self._window, self._ledger, self._out = plan, window, ledger, out
        self._formula = formula = plan.formula
        self._watch = Watch(store, b"session", plan.grace)
        for_script = [] if formula.mergeable else [DOCUMENT, ORIGIN, OFFSET]
        self._event = [KEY, TIME, COUNT, ENDS, *formula.columns, *for_script]
        self._stored = [KEY, START, LAST, SERIAL, COUNT, *formula.columns]
        self._paths = {path for rule in plan.thresholds for path in rule.paths}
        end, start, last = pl.col(LAST) + 1, pl.col(START), pl.col(LAST)
        self._due = pl.when(ENDS).then(last).otherwise(pl.min_horizontal(last + window.gap, start + window.max) - 1)
        # A session's close comes after its own events, and before those of the next.
        self._bounds = {
            END: end,
            SPAN: end - start,
            FLUSHED: pl.col(DUE) + 1 + plan.grace,
            FOUND: pl.col(DUE) + 1 + plan.grace,
            TURN: pl.col(SESSION) * 2 + 1,
        }
        self._span = {END: end, SPAN: end - start}
        self._so_far = self._span | {
            FLUSHED: pl.col(TIME),
            FOUND: pl.col(TIME) + 1 + plan.grace,
            TURN: pl.col(SESSION) * 2,
        }

    @property
    def first_open(self) -> int:
        """The end of the first millisecond whose events have not been applied."""
        return self._watch.events.cursor + 1

    def take(self, rows: pl.DataFrame, now: Moment) -> None:
        self._watch.events.add(pick(rows, self._event))

    def due(self) -> int | None:
        return self._watch.due()

    def advance(self, now: Moment) -> int:
        if (until := self._watch.next_round(now.clock)) is not None:
            events, stored = self._watch.peek(until)
            self._watch.release(until)
            if events is not None:
                events = events.with_columns(pl.col(TIME).alias(START), pl.col(TIME).alias(LAST))
            if events is not None or stored is not None:
                self._apply(blend(stored, events), stored, until)
        return self._watch.reached(now.clock)

    def flush(self) -> None:
        self._watch.flush()

    def open_states(self, keys: pl.Series) -> pl.DataFrame | None:
        """Without the events that are still waiting out their grace."""
        states = self._watch.find(keys)
        return None if states is None else states.with_columns(**self._span, **{FLUSHED: pl.col(LAST)})

    def _apply(self, rows: pl.DataFrame, stored: pl.DataFrame | None, until: int) -> None:
        has_events, early = TIME in rows.columns, None
        rows = in_sessions(rows, self._window)
        if has_events:
            rows = self._formula.absorb(rows, [SESSION], self._out, stepwise=self._plan.crossings is not None)
            if self._plan.crossings:
                early = self._plan.crossings.find(rows, [SESSION], self._so_far)
        ends = pl.col(ENDS).last().fill_null(False) if has_events else pl.lit(False).alias(ENDS)
        serial = pl.col(SERIAL).first() if stored is not None else pl.lit(None, pl.Int64).alias(SERIAL)
        sessions = self._formula.combine(rows, [SESSION], pl.first(KEY), pl.first(START), pl.last(LAST), ends, serial)
        sessions = sessions.sort(SESSION).with_columns(self._due.alias(DUE), pl.col(SERIAL).fill_null(self._serial()))
        is_over = sessions[DUE] < until
        self._watch.keep(pick(sessions.filter(~is_over), [*self._stored, DUE]), stored, until)
        found = self._close(sessions.filter(is_over), early)
        if found is not None or early is not None:
            self._ledger.record(blend(early, found).sort(TURN, maintain_order=True))
        self._ledger.closed = until

    def _serial(self) -> pl.Expr:
        if self._window.end_when is None:
            return pl.lit(0, pl.Int64)
        return pl.int_range(pl.len(), dtype=pl.Int64).over(KEY, START)

    def _close(self, sessions: pl.DataFrame, early: pl.DataFrame | None) -> pl.DataFrame | None:
        """Emits the results, and gives the findings."""
        if sessions.is_empty():
            return None
        windows = self._formula.render(sessions.sort(DUE, SESSION).with_columns(**self._bounds), self._out)
        self._out.emit(RESULTS, self._plan.results(windows))
        if not (rules := self._plan.thresholds):
            return None
        windows = self._plan.documents.with_fields(windows, self._paths)
        keys = self._ledger.firing_among(windows[KEY]).append(in_breach(rules, windows))
        if early is not None:
            keys.append(early[KEY])
        return at_close(rules, windows.filter(pl.col(KEY).is_in(keys.implode())), self._plan.documents, pl.lit(True))
