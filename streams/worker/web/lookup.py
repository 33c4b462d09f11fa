"""Finds the open windows of a key that somebody has typed."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

import msgspec
import polars as pl

from streams.events import values
from streams.events.errors import Mistake
from streams.events.keys import SEPARATOR, canonical, partition_of
from streams.worker.monitor import Monitor

MOST_READINGS, MOST_WINDOWS, LONGEST_RESULT = 256, 100, 2000


async def look_up(monitor: Monitor, step: str, typed: Sequence[str]) -> dict[str, Any]:
    node = monitor.driver.pipeline.steps.get(step)
    if node is None or (paths := node.step.looked_up_by) is None:
        raise Mistake(f"no step {step!r} has windows")
    if len(typed) != len(paths):
        raise Mistake(f"give one value for each of: {', '.join(map(str, paths)) or 'nothing'}")
    keys = pl.Series(list(map(SEPARATOR.join, islice(product(*map(_readings, typed)), MOST_READINGS))))
    partitions = partition_of(keys, node.partitions)

    def find() -> dict[str, Any]:
        shards = {task.partition: task.shard for task in monitor.step_tasks() if task.node is node}
        wanted = set(partitions)
        found = [one for at in wanted & shards.keys() for one in shards[at].open_windows(keys.filter(partitions == at))]
        windows = sorted(map(_brief, found), key=lambda window: window["start"])
        return {"windows": windows[:MOST_WINDOWS], "elsewhere": sorted(wanted - shards.keys())}

    return await monitor.ask(find)


def _readings(typed: str) -> list[str]:
    """The JSON that a part of a key may stand for: 404 is a string or a number, and a blank is a missing field."""
    readings = [values.encode(typed)]
    with suppress(msgspec.DecodeError, RecursionError):
        readings.append(values.encode(msgspec.json.decode(typed or "null")))
    return pl.select(canonical(pl.lit(pl.Series(readings)))).to_series().to_list()


def _brief(document: str) -> dict[str, Any]:
    fields = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    window = msgspec.json.decode(fields.pop("metadata"))["aggregate"]
    del fields["timestamp"]
    return {
        "start": window["start_timestamp"],
        "end": window["end_timestamp"],
        "events": window["event_count"],
        # As text, since a browser would round whole numbers past 2^53.
        "result": msgspec.json.format(msgspec.json.encode(fields), indent=0).decode()[:LONGEST_RESULT],
    }
