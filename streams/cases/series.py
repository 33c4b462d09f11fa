"""The events of a `send`, repeated with later and later times."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import polars as pl

from streams.cases.model import Action, Event
from streams.events import values
from streams.events.shaping.edits import replace
from streams.events.times import format_time, iso, read_times
from streams.pipeline.source import SourceSettings


def series(events: Sequence[Event | bytes], action: Action, source: SourceSettings) -> Iterator[Event | bytes]:
    """Raises ValueError, before its first event, if it cannot move the times."""
    if not action.every or not events:
        yield from list(events) * action.times
        return
    if not (field := source.time):
        raise ValueError("`every` moves the source's `time` field, and it has none; use `wait` between sends")
    firsts = read_times(values.column([field.find(event) for event in events]), source.time_format, source.timezone)
    if firsts.has_nulls() or not all(replace(deepcopy(event), field.parts, None) for event in events):
        raise ValueError(f"with `every`, each event needs a time at {field}")
    times = pl.lit(pl.Series([first + turn * action.every for turn in range(action.times) for first in list(firsts)]))
    texts = format_time(times, source.time_format, source.timezone) if source.time_format else iso(times)
    for number, text in enumerate(pl.select(texts).to_series()):
        event = deepcopy(events[number % len(events)])
        replace(event, field.parts, text)
        yield event
