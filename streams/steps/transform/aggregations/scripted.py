"""`scripted_metric`. Its state cannot be merged, so events travel to the entity and are mapped there, in order."""

import polars as pl

from streams.events.batch import DOCUMENT, OFFSET, ORIGIN, TIME
from streams.events.paths import EVENT
from streams.steps.accumulators.contract import Accumulator
from streams.steps.accumulators.lists import ROW, flatten, joined
from streams.steps.scripts import MetricRunner
from streams.steps.transform.aggregations.level import Stage
from streams.steps.transform.recipe import Attempt, serial


class Scripted(Accumulator, Stage):
    """`state` is the script's own, and `events` are those that it has yet to see."""

    scripted = True

    def __init__(self, name: str, runner: MetricRunner) -> None:
        self.name, self.paths, self._runner = name, [EVENT], runner

    def lift(self) -> dict[str, pl.Expr]:
        event = pl.struct(DOCUMENT, TIME, pl.col(ORIGIN).cast(pl.String), pl.col(OFFSET).cast(pl.Int64), serial())
        return {self.column("events"): pl.concat_list(event), self.column("state"): pl.lit(None, pl.Binary)}

    def combine(self) -> dict[str, pl.Expr]:
        # Only the stored entity has a state, and it comes first.
        return {self.column("events"): joined(self.state("events")), self.column("state"): self.state("state").first()}

    def prepare(self, states: pl.DataFrame, attempt: Attempt) -> pl.DataFrame:
        waiting, label = states[self.column("events")], self.name.partition(".")[2]
        events = flatten(waiting)
        stored = states[self.column("state")].to_list()
        folded, results = self._runner.fold(stored, events[ROW], events[DOCUMENT], events[TIME])
        attempt.events_failed(events, label, folded.failures)
        attempt.entities_failed(states, label, results.failures)
        return states.with_columns(
            waiting.clear(states.height),
            pl.Series(self.column("state"), folded.values, pl.Binary),
            pl.Series(self.column("reduced"), results.values, pl.Binary).cast(pl.String),
        )

    def result(self) -> pl.Expr:
        return self.state("reduced")
