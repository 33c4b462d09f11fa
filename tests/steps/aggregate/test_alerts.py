import pytest

from streams.api import Run
from tests.steps.aggregate.traffic import pipeline, told

MINUTE = 60_000


def alerting(evaluate, alert, **step):
    alerts = {"x": alert} if alert else {}
    window = {"type": "tumbling", "interval": "1m"}
    return pipeline(**{"window": window, "grace": 0, "evaluate": {"v": {evaluate: ".v"}}, "alerts": alerts} | step)


def minutely(*values, key="a", first=0):
    """An event at the start of each minute. None leaves the minute empty."""
    return [{"t": at * MINUTE, "k": key, "v": value} for at, value in enumerate(values, first) if value is not None]


def story(pipeline, events):
    """The status of each alert, with the minute of its window."""
    with Run(pipeline) as run:
        run.send("events", events)
        run.finish()
    about = [alert["metadata"] for alert in run.output("a.alerts")]
    for one in about:
        is_early = one["aggregate"]["flush_timestamp"] < one["aggregate"]["end_timestamp"]
        assert is_early == (one["alert"]["status"] == "firing")
    return [(one["alert"]["status"], one["aggregate"]["start_timestamp"] // MINUTE) for one in about]


def test_a_sum_fires_at_the_event_that_crosses_and_the_window_goes_on():
    run = Run(alerting("sum", ".v greater_or_equal 90"))
    run.send("events", [{"t": 1000 * at, "k": "a", "v": value} for at, value in enumerate([50, 45, 5], 1)])
    [alert] = run.output("a.alerts")
    assert (alert["v"], alert["metadata"]["aggregate"]["flush_timestamp"], run.output("a")) == (95, 2000, [])
    assert alert["metadata"]["alert"] == {
        "name": "x",
        "status": "firing",
        "incident": alert["metadata"]["alert"]["incident"],
        "at": 2000,
        "value": 95,
        "prior": None,
        "condition": ".v greater_or_equal 90",
        "step": "a",
        "group": {"k": "a"},
    }
    run.finish()
    assert ([result["v"] for result in run.output("a")], len(run.output("a.alerts"))) == ([100], 1)


@pytest.mark.parametrize(
    ("evaluate", "alert", "early"),
    [
        ("min", ".v less 9", True),
        ("max", {"all": [".v greater 1", ".k equal a"]}, True),
        ("avg", ".metadata.aggregate.event_count greater 0", True),
        ("avg", {"when": ".v greater 1", "check": "every_event"}, True),
        ("avg", ".v greater 1", False),
        ("sum", ".v less 9", False),
        ("max", {"any": [".v greater 1", ".v less 0"]}, False),
        ("max", {"when": ".v greater 1", "check": "close"}, False),
    ],
)
def test_an_alert_is_early_only_if_later_events_would_not_undo_it(evaluate, alert, early):
    run = Run(alerting(evaluate, alert))
    run.send("events", minutely(5))
    run.finish()
    assert told(run.output("a.alerts")) == {"a": [("firing", 0 if early else MINUTE - 1)]}


@pytest.mark.parametrize(
    ("condition", "minutes"),
    [
        ("percent_change_greater 50", [2]),
        ("percent_change_greater_or_equal 50", [1, 2]),
        ("percent_change_less -50", [4]),
        ("percent_change_less_or_equal -50", [3, 4]),
        ("value_change_greater 50", [2]),
        ("value_change_greater_or_equal 50", [1, 2]),
        ("value_change_less -113", []),
        ("value_change_less_or_equal -113", [3, 4]),
    ],
)
def test_a_change_is_against_the_window_just_before(condition, minutes):
    alerts = story(alerting("max", f".v {condition}"), minutely(100, 150, 226, 113, 0, 5, None, 900))
    assert [minute for status, minute in alerts if status == "firing"] == minutes


def test_a_change_at_every_event_fires_at_the_event():
    run = Run(alerting("sum", {"when": ".v percent_change_greater 50", "check": "every_event"}))
    run.send("events", [*minutely(100, 150), {"t": MINUTE + 7, "k": "a", "v": 1}])
    [alert] = [alert["metadata"]["alert"] for alert in run.output("a.alerts")]
    assert (alert["at"], alert["value"], alert["prior"]) == (MINUTE + 7, 151, 100)


def test_an_empty_window_fires_only_with_fill():
    events = minutely(5, None, 5)
    assert story(alerting("sum", ".v less 1"), events) == []
    assert story(alerting("sum", ".v less 1", fill="1h"), events) == [("firing", 1), ("resolved", 2)]


@pytest.mark.parametrize(
    ("repeat", "minutes"), [({}, [0, 1, 2, 3, 4]), ({"repeat": "2m"}, [0, 2, 4]), ({"repeat": "never"}, [0])]
)
def test_a_key_fires_at_most_once_for_each_repeat(repeat, minutes):
    alerts = story(alerting("max", {"when": ".v greater 5"} | repeat), minutely(*[9] * 5))
    assert alerts == [("firing", minute) for minute in minutes]


def test_a_burst_fires_once_though_it_is_in_ten_sliding_windows():
    step = alerting("sum", ".v greater 5", window={"type": "sliding", "interval": "10m"})
    assert story(step, [*minutely(9), *minutely(0, key="b", first=30)]) == [("firing", -9), ("resolved", 1)]


def test_an_incident_survives_a_restart_and_an_edit():
    run = Run(alerting("max", {"when": ".v greater 5", "repeat": "never"}))
    run.send("events", minutely(9))
    run.restart(alerting("max", {"when": ".v greater 6", "repeat": "never"}))
    run.send("events", minutely(9, 6, 6, first=1))
    firing, resolved = (alert["metadata"]["alert"] for alert in run.output("a.alerts"))
    assert (firing["status"], resolved["status"], resolved["incident"]) == ("firing", "resolved", firing["incident"])


def test_an_added_alert_sees_the_totals_so_far():
    run = Run(alerting("sum", None))
    run.send("events", minutely(4))
    run.restart(alerting("sum", ".v greater 5"))
    run.send("events", minutely(4))
    assert [alert["v"] for alert in run.output("a.alerts")] == [8]


@pytest.mark.parametrize("alert", [".v greater 5", {"absent": "30s", "repeat": "never"}])
def test_a_removed_alert_resolves_once(alert):
    run = Run(alerting("max", alert))
    run.send("events", [*minutely(9), *minutely(0, key="b", first=1)])
    for minute in (2, 3):
        run.restart(alerting("max", None))
        run.send("events", minutely(0, key="b", first=minute))
    firing, resolved = (alert["metadata"]["alert"] for alert in run.output("a.alerts"))
    assert (resolved["status"], resolved["reason"], resolved["incident"]) == ("resolved", "removed", firing["incident"])


def test_absence_covers_keys_never_seen_and_repeats_until_they_are_retired():
    step = alerting("max", {"absent": "2m", "expect": ["a", {"k": "b"}], "repeat": "3m", "forget": "7m"})
    run = Run(step)
    run.send("events", minutely(1, 1))
    for event in minutely(*[1] * 20, key="c", first=1):
        run.restart(alerting("max", {"absent": "2m", "expect": ["a", "b"], "repeat": "3m", "forget": "7m"}))
        run.send("events", [event])
    assert told(run.output("a.alerts")) == {
        "a": [("firing", 3 * MINUTE), ("firing", 6 * MINUTE), ("resolved", 8 * MINUTE)],
        "b": [("firing", 2 * MINUTE), ("firing", 5 * MINUTE), ("resolved", 7 * MINUTE)],
    }
    assert run.output("a.alerts")[-1]["metadata"]["alert"]["reason"] == "forgotten"


def test_an_expected_key_fires_once_though_no_event_reaches_the_step():
    run = Run(alerting("max", {"absent": "2m", "expect": ["a"], "repeat": "never"}, where=".k equal a"), partitions=3)
    for event in minutely(1, 1, 1, 1, key="other"):
        for partition in range(3):
            run.send("events", [event], partition=partition)
    assert told(run.output("a.alerts")) == {"a": [("firing", 2 * MINUTE)]}


@pytest.mark.parametrize("size", [1, 10])
def test_an_ancient_first_event_fires_absence_once_and_not_for_a_week(size):
    year = 365 * 24 * 60
    events = minutely(1, key="stray") + minutely(1, key="odd", first=year) + minutely(1, first=50 * year)
    events += minutely(1, key="b", first=50 * year + 4)
    with Run(alerting("max", {"absent": "2m"})) as run:
        for at in range(0, len(events), size):
            run.send("events", events[at : at + size])
            run.restart()
        assert told(run.output("a.alerts")) == {
            "stray": [("firing", 2 * MINUTE), ("resolved", 7 * 24 * 60 * MINUTE)],
            "odd": [("firing", (year + 2) * MINUTE), ("resolved", (year + 7 * 24 * 60) * MINUTE)],
            "a": [("firing", (50 * year + minute) * MINUTE) for minute in (2, 3)],
        }
