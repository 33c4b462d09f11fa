"""Results over out-of-order events, whatever the batch size, the partitions and the restarts."""

import pytest

from tests.steps.aggregate.oracle import DELIVERIES, FOLD, GRACE, GRIDS, RESULTS, grid_step, in_sessions, on_grid, query
from tests.steps.aggregate.traffic import deliver, disordered, pipeline, window


def expect_results(run, events, placed, group="start"):
    totals = "count(*), sum(v), max(v), last(v ORDER BY t, arrival)"
    expected = query(events, f"{placed} SELECT k, start, stop, {totals} FROM placed GROUP BY k, start, stop, {group}")
    results = run.output("a")
    assert sorted((*window(one), *(one[name] for name in RESULTS)) for one in results) == sorted(expected)
    assert len({one["_id"] for one in results}) == len(results)
    late = query(events, f"{placed} SELECT arrival FROM events EXCEPT SELECT arrival FROM placed")
    assert sorted((letter["origin"]["offset"],) for letter in run.dead_letters) == sorted(late)
    assert run.counts("a")["late"] == len(late)


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
@pytest.mark.parametrize(("interval", "slide"), GRIDS)
def test_tumbling_and_sliding_windows(interval, slide, delivery):
    events = disordered(interval + slide + delivery["size"], 200, delay=14000)
    run = deliver(grid_step(interval, slide, evaluate=RESULTS), events, **delivery)
    assert run.dead_letters
    expect_results(run, events, on_grid(interval, slide))


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
@pytest.mark.parametrize("ends", [None, 9])
def test_sessions(ends, delivery):
    events = disordered(delivery["size"], 150)
    session = {"type": "session", "gap": "2s", "max": "4s"} | ({"end_when": f".v equal {ends}"} if ends else {})
    run = deliver(pipeline(window=session, grace="3s", where=".v exists", evaluate=RESULTS), events, **delivery)
    expect_results(run, events, in_sessions(2000, 4000, ends or -1), "session")


@pytest.mark.parametrize("delivery", DELIVERIES[:2], ids=str)
@pytest.mark.parametrize("kind", ["tumbling", "sliding", "session"])
def test_a_fold_sees_each_event_of_its_window_once(kind, delivery):
    events = disordered(5, 120)
    step, placed = {
        "tumbling": (grid_step(5000, 5000, evaluate=FOLD), on_grid(5000, 5000)),
        "sliding": (grid_step(5000, 2000, evaluate=FOLD), on_grid(5000, 2000)),
        "session": (pipeline(window={"type": "session", "gap": 2}, grace=3, evaluate=FOLD), in_sessions(2000, 1e9, -1)),
    }[kind]
    results = deliver(step, events, **delivery).output("a")
    expected = query(events, f"{placed} SELECT k, start, stop, count(*), sum(v) FROM placed GROUP BY ALL")
    assert sorted((*window(one), one.get("n", 1), one.get("total", one.get("v"))) for one in results) == sorted(
        expected
    )


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
@pytest.mark.parametrize(("interval", "slide"), GRIDS[:2])
def test_fill_gives_the_empty_windows_that_the_clock_has_passed(interval, slide, delivery):
    events = disordered(8, 120, keys=8)
    results = deliver(grid_step(interval, slide, evaluate=RESULTS, fill="10s"), events, **delivery).output("a")
    expected = query(
        events,
        f"""{on_grid(interval, slide)}, busy AS (SELECT k, stop, count(*) AS n, max(v) FROM placed GROUP BY ALL)
        SELECT * FROM busy UNION
        SELECT k, stop + gap, 0, NULL FROM busy, range({slide}, 10001, {slide}) AS _(gap)
        WHERE stop + gap + {GRACE} <= (SELECT max(t) FROM events)
            AND (k, stop + gap) NOT IN (SELECT (k, stop) FROM busy)""",
    )
    assert sorted((one["k"], window(one)[2], one["n"], one["top"]) for one in results) == sorted(expected)


@pytest.mark.parametrize(("interval", "slide", "keys"), [(5000, 5000, 150), (4000, 2000, 150), (5000, 5000, 3)])
def test_large_windows_are_split_and_close_in_slices(cramped, interval, slide, keys):
    events = disordered(3, 500, keys=keys, step=12)
    run = deliver(grid_step(interval, slide, evaluate=RESULTS), events, size=25, restarts=True)
    expect_results(run, events, on_grid(interval, slide))


def test_many_sessions_are_split_and_close_in_slices(cramped):
    events = disordered(4, 500, keys=150, step=12)
    step = pipeline(window={"type": "session", "gap": "2s"}, grace="3s", evaluate=RESULTS)
    expect_results(deliver(step, events, size=50, restarts=True), events, in_sessions(2000, 1e9, -1), "session")
