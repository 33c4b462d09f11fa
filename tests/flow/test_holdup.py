import pytest

from streams.api import Pipeline
from streams.flow.clock import ClockState, Sender
from streams.flow.frames import Pace
from streams.flow.holdup import holdup
from streams.flow.status import Standing, status_of
from streams.flow.task import Progress

PIPELINE = Pipeline.parse("""
name: held
sources: {events: {time: .at}}
steps:
  totals: {type: aggregate, input: events, window: {type: tumbling, interval: 1m}, evaluate: sum}
""")
DUE = 90_000
AHEAD, SLOW = Sender(2, 100_000, Pace.CAUGHT_UP), Sender(2, 20_000, Pace.CAUGHT_UP)
IDLE = Sender(2, 10_000, Pace.IDLE)


@pytest.mark.parametrize(
    ("senders", "lag", "partition", "words"),
    [
        ([AHEAD], 0, 1, "nothing has been heard from it"),
        ([AHEAD, Sender(2, 20_000, Pace.BEHIND)], 5000, 1, "1970-01-01 00:00:20Z, and has 5,000 unread messages"),
        ([AHEAD, Sender(2, pace=Pace.CAUGHT_UP)], 0, 1, "has had no event. It stops counting after 10s of silence"),
        ([AHEAD, SLOW], 70_000, 1, "has 70,000 unread messages"),
        ([AHEAD, SLOW], 3, 1, "it is caught up"),
        ([AHEAD, Sender(2, 20_000, Pace.BEHIND)], 0, 1, "it is caught up"),
        ([SLOW, IDLE], 0, 0, "is the slowest"),
        ([IDLE, IDLE], 0, None, "one second a second, and gets there in about 0:01:20"),
        ([IDLE, IDLE], 1, 1, "has 1 unread message."),
        ([AHEAD, AHEAD], 0, None, "closing what is due"),
    ],
)
def test_it_names_the_partition_in_the_way_and_why(senders, lag, partition, words):
    state = ClockState(10_000, max(sender.clock for sender in senders), {"events": dict(enumerate(senders))})
    found = holdup(PIPELINE, PIPELINE.steps["totals"], Progress(inputs=state, due=DUE), {("events", 1): lag})
    assert found.partition == partition and words in found.why


@pytest.mark.parametrize(("source_clock", "words"), [(20_000, "is the slowest"), (DUE, "still in its queue")])
def test_a_source_that_has_gone_on_is_not_blamed_for_an_unread_queue(source_clock, words):
    state = ClockState(10_000, 20_000, {"events": {0: SLOW, 1: IDLE}})
    standings = {
        "events": {0: Standing(Progress(clock=source_clock), 0)},
        "totals": {0: Standing(Progress(inputs=state, due=DUE), 52)},
    }
    assert words in status_of(PIPELINE, standings)[1].waiting.why
