"""Runs a transform's compiled scripts, a batch at a time."""

from collections.abc import Mapping, Sequence

import msgspec
import polars as pl

from streams.steps.scripts.compiled import Compiled, sandbox_for
from streams.steps.scripts.outcome import Outcome

# A whole number that JSON.parse would round, or that was written as a double. A false match only costs time.
_DELICATE_NUMBER = r"[:,\[]\s*-?(?:[0-9]{16,}|[0-9]+\.0+|[0-9.]+[eE][+-]?[0-9]+)\s*[,}\]]"


class RowRunner:
    """A script over named numbers."""

    def __init__(self, task: str, script: Compiled) -> None:
        self._task = task
        self._sandbox = sandbox_for([script])

    def evaluate(self, rows: Sequence[Mapping[str, float | None]]) -> Outcome:
        return self._sandbox.map(self._task, [msgspec.json.encode(row) for row in rows])


class EventRunner:
    """A script over each event. It sees `time_field` as a date: the event's time, in epoch milliseconds."""

    def __init__(self, task: str, script: Compiled, time_field: str | None) -> None:
        self._task = task
        self._sandbox = sandbox_for([script], time_field)

    def evaluate(self, events: pl.Series, times: pl.Series) -> Outcome:
        return self._sandbox.map(self._task, _timed(events, times))


class MetricRunner:
    """The init, map, combine and reduce scripts of a `scripted_metric`."""

    def __init__(self, scripts: Sequence[Compiled], time_field: str | None) -> None:
        self._sandbox = sandbox_for(scripts, time_field)

    def fold(
        self, states: Sequence[bytes | None], groups: pl.Series, events: pl.Series, times: pl.Series
    ) -> tuple[Outcome, Outcome]:
        """Map each event, in order, into `states[groups[row]]`; then combine and reduce every state to JSON.

        None is the state of an entity with no events. A failed event leaves its state as it was.
        """
        return self._sandbox.fold("metric", states, groups, _timed(events, times))


def _timed(events: pl.Series, times: pl.Series) -> pl.Series:
    """Each as `[time, event]`. A space in front tells Painless to parse its numbers with care."""
    opening = pl.when(pl.col.event.str.contains(_DELICATE_NUMBER)).then(pl.lit(" [")).otherwise(pl.lit("["))
    timed = pl.concat_str(opening, "time", pl.lit(","), "event", pl.lit("]"))
    return pl.DataFrame({"event": events, "time": times}).select(timed).to_series()
