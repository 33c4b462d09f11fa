"""Alerts over out-of-order events: as DuckDB has them, and the same whatever the batches, partitions and restarts."""

import json

import pytest

from streams.api import Pipeline
from tests.steps.aggregate.oracle import DELIVERIES, FOLD, GRACE, RESULTS, grid_step, on_grid, query
from tests.steps.aggregate.traffic import deliver, disordered, pipeline, told

ALERTS = {
    "early": ".total greater 14",
    "once": {"when": ".n greater 2", "repeat": "never"},
    "often": {"when": ".n greater 1", "repeat": "2s"},
    "seldom": {"when": ".top greater 7", "repeat": "12s", "clear": ".top less 4"},
    "low": ".total less 5",
    "quiet": {"absent": "4s", "repeat": "3s", "forget": "15s", "expect": ["k0", "never"]},
}
ON_GRID = ALERTS | {
    "lasting": {"when": ".n greater 1", "for": "10s"},
    "drop": ".total value_change_less -6",
}
AT_EVERY_EVENT = {
    "latest": {"when": ".latest greater 7", "check": "every_event"},
    "rise": {"when": ".total percent_change_greater 50", "check": "every_event"},
}
STEPS = {
    "tumbling": lambda: grid_step(5000, 5000, evaluate=RESULTS, alerts=ON_GRID),
    "sliding": lambda: grid_step(6000, 2000, evaluate=RESULTS | {"all": {"collect": ".v"}}, alerts=ON_GRID),
    "filled": lambda: grid_step(5000, 5000, evaluate=RESULTS, alerts=ON_GRID, fill="10s"),
    "every event": lambda: grid_step(6000, 3000, evaluate=RESULTS, alerts=AT_EVERY_EVENT),
    "fold": lambda: grid_step(
        5000, 5000, evaluate=FOLD, alerts={"n": {"when": ".n greater 2", "check": "every_event"}}
    ),
    "session": lambda: pipeline(
        window={"type": "session", "gap": "3s"}, grace="3s", where=".v exists", evaluate=RESULTS, alerts=ALERTS
    ),
}


def stories(run):
    """The whole documents of each alert and key, in order."""
    found = {}
    for alert in run.output("a.alerts"):
        (alert.get("all") or []).sort()  # the list so far of a sliding window is in no set order
        found.setdefault((alert["metadata"]["alert"]["name"], alert["k"]), []).append(alert)
    return found


@pytest.mark.parametrize("step", STEPS)
def test_batches_partitions_and_restarts_change_no_alert(step):
    events = disordered(len(step), 90, keys=3, values=(-2, 9))
    deliveries = [{"size": 1000}, {"size": 2}, {"size": 15, "partitions": 2, "restarts": True}]
    whole, *others = (stories(deliver(STEPS[step](), events, **delivery)) for delivery in deliveries)
    assert {name for name, _ in whole} == set(STEPS[step]().file.steps["a"].alerts)
    assert {alert["metadata"]["alert"]["status"] for story in whole.values() for alert in story} == {
        "firing",
        "resolved",
    }
    for other in others:
        assert other == whole


def test_slices_change_no_alert(request):
    events = disordered(1, 300, keys=80, step=60)
    step = grid_step(
        2000, 2000, evaluate=RESULTS, alerts={name: ON_GRID[name] for name in ("early", "drop")}, fill="2s"
    )
    whole = stories(deliver(step, events, size=1000))
    request.getfixturevalue("cramped")
    assert len(whole) > 20
    assert stories(deliver(step, events, size=60, restarts=True)) == whole


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
def test_an_early_alert_fires_at_the_first_event_that_takes_its_window_over_the_line(delivery):
    events = disordered(11, 200, values=(-5, 9))
    alerts = deliver(grid_step(5000, 5000, evaluate=RESULTS, alerts={"high": ".total greater 9"}), events, **delivery)
    expected = query(
        events,
        f"""{on_grid(5000, 5000)},
        running AS (SELECT *, sum(v) OVER (PARTITION BY k, start ORDER BY arrival) AS total FROM placed)
        SELECT k, arg_min(t, arrival), arg_min(total, arrival) FROM running WHERE total > 9 GROUP BY k, start""",
    )
    firing = [alert for alert in alerts.output("a.alerts") if alert["metadata"]["alert"]["status"] == "firing"]
    assert sorted((one["k"], one["metadata"]["alert"]["at"], one["total"]) for one in firing) == sorted(expected)


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
def test_an_alert_at_close_resolves_at_the_next_window_out_of_breach_even_an_empty_one(delivery):
    events = disordered(12, 200)
    step = grid_step(5000, 5000, evaluate=RESULTS, alerts={"busy": {"when": ".n greater 3", "check": "close"}})
    expected = query(
        events,
        f"""{on_grid(5000, 5000)}, counts AS (SELECT k, stop, count(*) AS n FROM placed GROUP BY ALL),
        breaches AS (SELECT k, stop FROM counts WHERE n > 3)
        SELECT k, 'firing', stop - 1 FROM breaches UNION ALL
        SELECT k, 'resolved', stop + 5000 FROM breaches WHERE (k, stop + 5000) NOT IN (SELECT (k, stop) FROM breaches)
            AND (stop + 5000 + {GRACE} <= (SELECT max(t) FROM events)
                OR (k, stop + 5000) IN (SELECT (k, stop) FROM counts))
        ORDER BY 1, 3""",
    )
    alerts = told(deliver(step, events, **delivery).output("a.alerts"))
    assert [(key, *alert) for key in sorted(alerts) for alert in alerts[key]] == expected


@pytest.mark.parametrize("delivery", DELIVERIES, ids=str)
def test_absence_fires_for_each_long_silence_and_resolves_at_its_end(delivery):
    events = sorted(disordered(13, 200), key=lambda event: event["t"])
    step = grid_step(5000, 5000, evaluate=RESULTS, alerts={"quiet": {"absent": "4s", "repeat": "never"}})
    expected = query(
        events,
        f"""silences AS (SELECT k, t, lead(t) OVER (PARTITION BY k ORDER BY t) AS next FROM events)
        SELECT k, 'firing', t + 4000 FROM silences
        WHERE coalesce(next, (SELECT max(t) - {GRACE} FROM events)) > t + 4000
        UNION ALL SELECT k, 'resolved', next FROM silences WHERE next > t + 4000 ORDER BY 1, 3""",
    )
    alerts = told(deliver(step, events, **delivery).output("a.alerts"))
    assert [(key, *alert) for key in sorted(alerts) for alert in alerts[key]] == expected


@pytest.mark.parametrize(
    ("window", "alert"),
    [
        ({"type": "tumbling", "interval": "2s"}, ".total greater 5"),
        ({"type": "session", "gap": "1s"}, ".total greater 5"),
        ({"type": "tumbling", "interval": "2s"}, {"absent": "1s", "forget": "3s"}),
    ],
)
def test_batches_change_no_early_alert_on_the_alerts_of_another_step(window, alert):
    common = {"type": "aggregate", "group_by": [".k"], "grace": "1s"}
    first = {"input": "events", "window": window, "evaluate": {"total": {"sum": ".v"}}, "alerts": {"x": alert}}
    second = {"input": "first.alerts", "window": {"type": "tumbling", "interval": "4s"}}
    second |= {"evaluate": {"n": {"count": {}}}, "alerts": {"many": ".n greater 1"}}
    file = {"name": "test", "sources": {"events": {"time": ".t", "time_format": "epoch_millis"}}}
    chained = Pipeline.parse(json.dumps(file | {"steps": {"first": common | first, "a": common | second}}))
    events = disordered(5, 50, keys=2, step=1500, delay=900)
    whole, pieces = (told(deliver(chained, events, size=size).output("a.alerts")) for size in (1000, 3))
    assert {status for story in pieces.values() for status, _ in story} == {"firing", "resolved"}
    assert whole == pieces
