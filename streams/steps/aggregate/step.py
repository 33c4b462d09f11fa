"""The half of `aggregate` that runs before the shuffle: events become keyed states, placed in their windows."""

from collections.abc import Sequence

import polars as pl

from streams.events.batch import CLOCK, DOCUMENT, KEY, OFFSET, ORIGIN, TIME, Batch
from streams.events.keys import key_of
from streams.events.paths import EVENT, Path
from streams.state.store import Store
from streams.steps.aggregate.columns import COUNT, END, LAST_END, OFFSETS
from streams.steps.aggregate.grid_shard import GridShard
from streams.steps.aggregate.piles import shrinks
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.windows import Grid
from streams.steps.contract import Outputs, Shard, Step


class Aggregate(Step):
    def __init__(self, plan: Plan, grid: Grid, group_by: Sequence[Path], fingerprint: dict[str, object]) -> None:
        self._plan, self._grid, self._fingerprint = plan, grid, fingerprint
        formula = plan.formula
        self.paths = {*group_by, *formula.paths, *([EVENT] if plan.late.are_read else [])}
        self._place = {
            KEY: key_of([path.value for path in group_by]),
            END: grid.first_end(pl.max_horizontal(TIME, pl.col(CLOCK) - plan.grace)),
            LAST_END: grid.last_end(pl.col(TIME)),
            COUNT: pl.lit(1, pl.Int64),
        }
        self._combines_early = formula.mergeable and not plan.late.are_read
        # The fields are for a dead letter, which gets those of the group from the key.
        read = sorted(
            {path.name for path in formula.paths if path not in group_by} | {DOCUMENT} & {p.name for p in self.paths}
        )
        self._shipped = [*self._place, *formula.columns, TIME, ORIGIN, OFFSET, *read]

    def route(self, batch: Batch, out: Outputs) -> pl.DataFrame:
        rows = self._plan.formula.lift(batch, out).with_columns(**self._place)
        if not self._plan.late.are_read and (late := rows[END] > rows[LAST_END]).any():
            self._plan.late.report(rows.filter(late), out)
            rows = rows.filter(~late)
        if self._combines_early and shrinks(rows):
            return self._plan.formula.combine(rows, [KEY, END, LAST_END, ORIGIN], pl.col(OFFSET).alias(OFFSETS))
        return pl.DataFrame([rows[column] for column in self._shipped])

    def open(self, store: Store, out: Outputs) -> Shard:
        return GridShard(self._plan, self._grid, store, out)

    def fingerprint(self) -> dict[str, object]:
        return self._fingerprint

    def delay(self, output: str) -> int:
        return self._plan.grace

    def mapping(self) -> dict[Path, str]:
        return self._plan.documents.mapping()
