"""The windows that change operators compare with: each is kept until the one that starts at its end has closed."""

from collections.abc import Collection

import polars as pl

from streams.events.batch import KEY
from streams.events.language.conditions import prior_column
from streams.events.paths import Path
from streams.events.report import Report
from streams.state.store import Store
from streams.steps.aggregate.columns import COUNT, END, ROW
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.storage.bands import Band
from streams.steps.aggregate.storage.frames import blend, pick, stack
from streams.steps.aggregate.storage.piles import Piles
from streams.steps.aggregate.windows import Grid


class Priors:
    def __init__(self, plan: Plan, grid: Grid, paths: Collection[Path], store: Store) -> None:
        self._plan, self._interval, self._paths = plan, grid.interval, paths
        self._bounds = grid.bounds(plan.grace)
        self._formula = plan.formula.only(paths)
        self._piles = Piles(store, b"prior", lambda states: states, time=END)
        self.flush = self._piles.flush

    def band_from(self, low: int, end: int) -> Band:
        return self._piles.band_from(low, end - self._interval, end - self._interval)

    def exchange(self, states: pl.DataFrame | None, band: Band, first: int, last: int) -> pl.DataFrame | None:
        """Keeps the states of a closing round. Gives the prior columns of that round, by `KEY` and `END`."""
        if not self._paths:
            return None
        if states is not None:
            self._piles.add(pick(states, [KEY, END, COUNT, *self._plan.formula.columns]))
        if not (earlier := self._piles.read(band, first - self._interval, last - self._interval, again=False)):
            return pl.DataFrame(schema={KEY: pl.String, END: pl.Int64} | dict.fromkeys(self._columns(), pl.String))
        windows = self._formula.render(stack(earlier).with_columns(**self._bounds), Report(""))
        return self._as_priors(self._plan.documents.with_fields(windows, self._paths), self._paths)

    def closed(self, keys: pl.Series, first: int, last: int) -> pl.DataFrame | None:
        """The states of closed windows. Those of `fill` are left out, since an event may come before they exist."""
        found = self._piles.find(keys, first, last)
        return blend(*found).filter(pl.col(COUNT) > 0) if found else None

    def as_of_each_event(self, running: pl.DataFrame, paths: Collection[Path]) -> pl.DataFrame:
        """Gives each running state the columns of its prior window, as that stood when the event came."""
        priors = self._as_priors(running, paths, ROW)
        return running.join_asof(priors, on=ROW, by=[KEY, END], check_sortedness=False)

    def drop(self, closed: int) -> None:
        self._piles.drop(closed - self._interval)

    def _columns(self) -> list[str]:
        return list(map(prior_column, self._paths))

    def _as_priors(self, windows: pl.DataFrame, paths: Collection[Path], *also: str) -> pl.DataFrame:
        columns = (path.value.alias(prior_column(path)) for path in paths)
        return windows.select(KEY, pl.col(END) + self._interval, *also, *columns)
