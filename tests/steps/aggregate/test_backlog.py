"""Many small windows that wait for a lagging partition."""

import pytest

from streams.api import Run
from streams.steps.aggregate import panes
from streams.steps.aggregate.storage import leaves
from tests.steps.aggregate.oracle import FOLD, RESULTS, grid_step
from tests.steps.aggregate.traffic import deliver, disordered, pipeline, told

STEPS = {
    "sliding": (6000, 2000, {"evaluate": RESULTS, "alerts": {"hot": ".total greater 30"}}),
    "lists": (2000, 2000, {"evaluate": {"all": {"collect": ".v"}}, "fill": "4s"}),
    "fold": (4000, 2000, {"evaluate": FOLD}),
}


def behind_a_lagging_partition(step, events, size):
    with Run(step, partitions=2) as run:
        for at in range(0, len(events), size):
            run.send("events", events[at : at + size])
            run.send("events", [{"t": events[at // 3]["t"]}], partition=1)
            if at // size % 2:
                run.restart()
        run.send("events", [{"t": max(event["t"] for event in events)}], partition=1)
        run.finish()
        return run


def by_id(run):
    return sorted(run.output("a"), key=lambda result: result["_id"])


@pytest.mark.parametrize("kind", STEPS)
def test_a_lagging_partition_changes_no_result(request, kind):
    interval, slide, settings = STEPS[kind]
    step, events = grid_step(interval, slide, **settings), disordered(11, 240, delay=5000)
    expected = by_id(deliver(step, events, size=len(events)))
    request.getfixturevalue("cramped")
    assert len(expected) > 100
    assert by_id(behind_a_lagging_partition(step, events, 30)) == expected


def test_small_windows_are_not_stored_one_by_one(monkeypatch):
    stored, pack = [], leaves.pack
    monkeypatch.setattr(leaves, "pack", lambda rows: stored.append(rows.height) or pack(rows))
    events = [{"t": second * 1000, "k": "a", "v": 1} for second in range(3000)]
    run = behind_a_lagging_partition(grid_step(1000, 1000, evaluate=RESULTS), events, 1000)
    assert [result["total"] for result in run.output("a")] == [1] * 3000
    assert 0 < len(stored) < 100


def test_a_batch_from_both_ends_of_a_backlog_reads_only_its_own_windows(monkeypatch):
    window = {"type": "sliding", "interval": "2s", "min_duration": "1s"}
    run = Run(pipeline(window=window, grace="1d", evaluate=RESULTS, alerts={"hot": ".total greater 5"}))
    run.send("events", [{"t": second * 1000, "k": "a", "v": 2} for second in range(2000)])
    read, find = [], panes.Panes.find
    monkeypatch.setattr(panes.Panes, "find", lambda *given: read.append(find(*given)) or read[-1])
    run.send("events", [{"t": time, "k": "a", "v": 2} for time in (10_000, 1_990_000)])
    assert told(run.output("a.alerts")) == {"a": [("firing", 10_000), ("firing", 1_990_000)]}
    assert sum(map(len, read)) == 4
