import json

import polars as pl
import pytest

from streams.api import Pipeline, Run

PIPELINE = """
name: watched
sources: {events: {time: .at, time_format: epoch}}
steps:
  totals:
    type: aggregate
    input: events
    group_by: [.key]
    window: %s
    grace: 0s
    evaluate: %s
    alerts: {big: {when: .total greater 10, check: every_event}}
"""
SUM = "{total: {sum: .total}}"
FOLD = '{custom: "function aggregateEvent(sum, event) { sum.total += event.total; return sum }"}'
EVENTS = [("a", 100, 5), ("b", 101, 1), ("a", 107, 7), ("b", 108, 1)]


def start(window, evaluate=SUM):
    run = Run(Pipeline.parse(PIPELINE % (window, evaluate)))
    run.send("events", [{"key": key, "at": at, "total": total} for key, at, total in EVENTS])
    return run


def shard_of(run):
    return next(task.shard for task in run._runner._readers if hasattr(task, "shard"))


@pytest.mark.parametrize("evaluate", [SUM, FOLD])
@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ("{type: tumbling, interval: 10s}", [(100_000, 12)]),
        ("{type: sliding, interval: 10s, min_duration: 5s}", [(100_000, 12), (105_000, 7)]),
        ("{type: session, gap: 1m}", [(100_000, 12)]),
    ],
)
def test_a_look_at_open_windows_shows_the_result_so_far_and_changes_nothing(window, evaluate, expected):
    with start(window, evaluate) as watched, start(window, evaluate) as unwatched:
        found = map(json.loads, shard_of(watched).open_windows(pl.Series(['"a"', '"nobody"'])))
        assert sorted((one["metadata"]["aggregate"]["start_timestamp"], one["total"]) for one in found) == expected
        assert shard_of(watched).open_windows(pl.Series(['"nobody"'])) == []
        for run in (watched, unwatched):
            run.send("events", [{"key": "a", "at": 109, "total": 1}])
            run.finish()
        assert sorted(map(str, watched.output("totals"))) == sorted(map(str, unwatched.output("totals")))


def test_an_alert_is_listed_while_it_fires_even_after_a_restart():
    with start("{type: tumbling, interval: 10s}") as run:
        run.restart()
        assert shard_of(run).firing(10) == [("big", ".total greater 10", {".key": '"a"'}, 110_000)]
        run.send("events", [{"key": "a", "at": at, "total": 1} for at in (115, 125)])
        assert shard_of(run).firing(10) == []
