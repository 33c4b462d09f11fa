"""Alerts as they apply to one step: checked against its window and results, with their defaults filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from streams.events import values
from streams.events.keys import key_of
from streams.events.language.conditions import Condition
from streams.events.paths import Path
from streams.events.settings import format_duration
from streams.steps.aggregate.alerts.incidents import Pace
from streams.steps.aggregate.alerts.settings import FORGET, AlertSettings
from streams.steps.aggregate.alerts.verdicts import stays_true, verdict
from streams.steps.aggregate.columns import FLUSHED, START
from streams.steps.aggregate.documents import EVENT_COUNT, TIMESTAMP, WINDOW_FIELDS
from streams.steps.aggregate.formula import Formula
from streams.steps.aggregate.windows import Session, Window


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    condition: str
    pace: Pace

    @property
    def id(self) -> str:
        """An alert that is edited into the other kind is another alert."""
        return f"{type(self).__name__} {self.name}"


@dataclass(frozen=True, eq=False)
class Threshold(Rule):
    when: Condition
    cleared: pl.Expr
    paths: frozenset[Path]
    prior_paths: frozenset[Path]
    mark: pl.Expr
    """The time by which `repeat` spaces firings."""
    early: bool
    """Whether it is judged at each event as well as at close."""
    steady: bool
    """Whether it goes on holding once it holds, so long as no value is negative."""
    edges: bool
    """Whether only an event that takes the window into breach can fire."""


@dataclass(frozen=True, eq=False)
class Absent(Rule):
    silence: int
    repeat: int | None
    forget: int
    expected: pl.Series


@dataclass(frozen=True)
class RuleMaker:
    window: Window
    group_by: Sequence[Path]
    formula: Formula

    def rules(self, alerts: Mapping[str, AlertSettings]) -> list[Rule]:
        """Raises ValueError for an alert that does not fit the step."""
        rules: list[Rule] = []
        for name, alert in alerts.items():
            try:
                rules.append(self._threshold(name, alert, alert.when) if alert.when else self._absent(name, alert))
            except ValueError as mistake:
                raise ValueError(f"alert {name}: {mistake}") from None
        return rules

    def _threshold(self, name: str, alert: AlertSettings, when: Condition) -> Threshold:
        conditions = [when, alert.clear] if alert.clear else [when]
        paths = frozenset(path for condition in conditions for path in condition.paths)
        prior_paths = frozenset(path for condition in conditions for path in condition.prior_paths)
        self._check_paths(paths)
        self._check_window(alert, prior_paths)
        runs = self.formula.only(when.paths).runs
        if alert.check == "every_event" and not runs:
            raise ValueError("it reads a result that is too costly to work out at every event; use check: close")
        steady = runs and stays_true(when, self._trend, self._in_key)
        early = alert.check == "every_event" or (alert.check == "auto" and steady and not alert.lasting)
        pace, mark, within_window = self._pace(alert)
        cleared = verdict(alert.clear) & ~when.holds() if alert.clear else ~verdict(when)
        edges = not (within_window or when.prior_paths)
        return Threshold(
            name, str(when), pace, when, cleared.fill_null(False), paths, prior_paths, mark, early, steady, edges
        )

    def _pace(self, alert: AlertSettings) -> tuple[Pace, pl.Expr, bool]:
        """Also the mark of a firing, and whether one window can fire more than once."""
        at = pl.col(FLUSHED)
        if isinstance(self.window, Session):
            repeat = None if alert.repeat == "never" else alert.repeat or 1
            return Pace(repeat, self.window.max), at if alert.repeat else pl.col(START), isinstance(alert.repeat, int)
        grid = self.window.grid
        repeat = None if alert.repeat == "never" else alert.repeat or grid.interval
        pace = Pace(repeat, grid.interval, grid.slide, alert.lasting)
        if repeat and grid.overlap == 1 and repeat <= grid.interval:
            return pace, at // repeat * repeat, repeat < grid.interval
        return pace, at, False

    def _absent(self, name: str, alert: AlertSettings) -> Absent:
        assert alert.absent
        interval = self.window.gap if isinstance(self.window, Session) else self.window.interval
        repeat = None if alert.repeat == "never" else alert.repeat or interval
        forget = alert.forget or max(FORGET, 2 * alert.absent)
        condition = f"absent {format_duration(alert.absent)}"
        return Absent(name, condition, Pace(0, 0), alert.absent, repeat, forget, self._keys(alert.expect))

    def _keys(self, expected: list[Any]) -> pl.Series:
        rows = list(map(self._key_parts, expected))
        parts = pl.DataFrame({"row": range(len(rows))}).hstack(
            [values.column([row[at] for row in rows], f"part {at}") for at in range(len(self.group_by))]
        )
        return parts.select(key_of([pl.col(name) for name in parts.columns[1:]])).to_series().unique()

    def _key_parts(self, key: Any) -> list[Any]:
        if isinstance(key, dict):
            named = {name.removeprefix("."): value for name, value in key.items() if isinstance(name, str)}
            parts = [path.find(named) for path in self.group_by]
            if any(part is not None for part in parts) or not parts:
                return parts
        parts = key if isinstance(key, list) else [key]
        if len(parts) != len(self.group_by):
            fields = ", ".join(map(str, self.group_by))
            raise ValueError(f"the expected key {values.encode(key)} must have a value for each of [{fields}]")
        return parts

    def _check_paths(self, paths: frozenset[Path]) -> None:
        if not self.formula.fields:
            return
        known = [*self.formula.fields, *self.group_by, TIMESTAMP, *WINDOW_FIELDS]
        for path in sorted(paths, key=str):
            if not any(path.within(field) for field in known):
                raise ValueError(f"a result has no {path}; it has {', '.join(map(str, self.formula.fields))}")

    def _check_window(self, alert: AlertSettings, prior_paths: frozenset[Path]) -> None:
        if isinstance(self.window, Session):
            if prior_paths or alert.lasting:
                raise ValueError("change operators and for need windows that follow one another, not sessions")
        elif prior_paths and self.window.interval % self.window.grid.slide:
            raise ValueError(
                "a change needs a window that ends where this one starts: min_duration must divide interval"
            )

    def _trend(self, path: Path) -> int:
        return 1 if path == EVENT_COUNT else self.formula.trend(path)

    def _in_key(self, path: Path) -> bool:
        return any(path.within(field) for field in self.group_by)
