from streams.api import Pipeline, Run

PIPELINE = Pipeline.parse("""
name: test
sources:
  events: {time: .at}
steps:
  totals:
    type: aggregate
    input: events
    where: .skip not_equal true
    group_by: []
    window: {type: tumbling, interval: 1m}
    evaluate: {n: {count: {}}}
""")
NOW, HOUR = 1_700_000_040_000, 3_600_000


def counts(run):
    return [row["n"] for row in run.output("totals")]


def test_an_event_from_the_near_future_counts_but_makes_no_other_late():
    run = Run(PIPELINE, now=NOW)
    run.send("events", [{"at": NOW}, {"at": NOW + 5 * HOUR}, {"at": NOW}])
    run.finish()
    assert (counts(run), run.dead_letters) == ([2, 1], [])


def test_an_event_past_max_future_is_a_dead_letter_and_leaves_the_clock_alone():
    run = Run(PIPELINE, now=NOW)
    run.send("events", [{"at": NOW - 9 * HOUR}, {"at": NOW + 25 * HOUR}])
    run.restart()
    run.send("events", [{"at": NOW - 9 * HOUR}])
    run.finish()
    assert counts(run) == [2]
    assert ["max_future" in letter["reason"] for letter in run.dead_letters] == [True]


def test_an_event_that_where_rejects_still_moves_the_clock():
    run = Run(PIPELINE, now=NOW)
    run.send("events", [{"at": NOW - HOUR}, {"at": NOW, "skip": True}])
    assert counts(run) == [1]


def test_a_partitions_clock_survives_a_restart():
    run = Run(PIPELINE, partitions=2, now=NOW)
    run.send("events", [{"at": NOW}])
    run.restart()
    run.send("events", [{"at": NOW - HOUR}])
    assert run.counts("totals")["late"] == 1


def test_silence_closes_a_window_after_its_rest_its_grace_and_the_idle_timeout():
    run = Run(PIPELINE, partitions=4, now=NOW)
    run.send("events", [{"at": NOW - HOUR}], partition=2)
    run.wait("99s")
    assert counts(run) == []
    run.wait("4s")
    assert counts(run) == [1]
