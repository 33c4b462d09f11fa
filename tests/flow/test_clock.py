import pytest

from streams.events.batch import NEVER
from streams.flow.clock import ClockState, StepClock
from streams.flow.frames import Pace, Signal

MAX_HOLD = 5000


@pytest.fixture
def clock():
    return StepClock({"in": MAX_HOLD}, ClockState())


def say(clock, partition, time, pace=Pace.UNKNOWN, *, stream="in", of=2, due=None, times=1):
    for _ in range(times):
        clock.hear(Signal(stream, partition, of, time, pace, elapsed=1000), due)
    return clock.settle()


def test_the_clock_is_the_lowest_of_the_senders_and_an_unheard_one_holds_it(clock):
    assert say(clock, 0, 500) == NEVER
    assert say(clock, 1, 300) == 300
    assert say(clock, 1, 900) == 500


def test_a_partition_that_is_added_holds_the_clock_but_never_turns_it_back(clock):
    say(clock, 0, 500), say(clock, 1, 500)
    say(clock, 0, 800, of=3)
    assert say(clock, 1, 800, of=3) == 500
    assert say(clock, 2, 100, of=3) == 500
    assert say(clock, 2, 700, of=3) == 700


def test_an_idle_sender_lets_the_clock_pass_only_by_repeating_itself_afterwards(clock):
    say(clock, 1, 100, Pace.IDLE, times=5)
    assert say(clock, 0, 9000) == 100
    assert say(clock, 1, 100, Pace.IDLE) == 100
    assert say(clock, 1, 100, Pace.IDLE) == 9000
    assert say(clock, 0, 20_000) == 9000


def test_a_backlog_written_to_two_idle_partitions_at_once_is_not_late_in_either(clock):
    say(clock, 0, NEVER, Pace.IDLE, times=3), say(clock, 1, NEVER, Pace.IDLE, times=3)
    say(clock, 0, 9000)
    say(clock, 1, NEVER, Pace.IDLE)  # the broker was asked just before the backlog came
    assert say(clock, 1, 200) == 200


def test_when_all_are_idle_the_clock_goes_on_a_second_a_second_from_where_it_stood(clock):
    say(clock, 0, 7000), say(clock, 1, 100)
    times = [(say(clock, 0, 7000, Pace.IDLE), say(clock, 1, 100, Pace.IDLE))[1] for _ in range(5)]
    assert times == [100, 7000, 8000, 9000, 10_000]


def test_the_clock_does_not_tick_while_one_sender_has_a_backlog(clock):
    say(clock, 0, 7000, Pace.BEHIND)
    assert say(clock, 1, 100, Pace.IDLE, times=50) == 7000


def test_a_caught_up_sender_holds_a_window_open_for_max_hold_and_no_longer(clock):
    say(clock, 0, 9000)
    assert say(clock, 1, 100, Pace.CAUGHT_UP, due=1000, times=5) == 100
    assert say(clock, 1, 100, Pace.CAUGHT_UP, due=1000) == 9000


def test_a_sender_with_a_backlog_holds_a_window_open_for_any_time(clock):
    say(clock, 0, 9000)
    assert say(clock, 1, 100, Pace.BEHIND, due=1000, times=50) == 100


def test_an_idle_step_yields_to_other_inputs_but_not_to_its_own_partitions():
    clock = StepClock({"step": None, "in": MAX_HOLD}, ClockState())
    say(clock, 0, 400, stream="in", of=1)
    say(clock, 0, 900, Pace.IDLE, stream="step", times=3)
    assert say(clock, 1, 100, Pace.IDLE, stream="step", times=3) == 400
    say(clock, 0, 2000, stream="in", of=1)
    say(clock, 0, 5000, Pace.IDLE, stream="step", times=3)
    assert say(clock, 1, 100, Pace.IDLE, stream="step", times=3) == 2000
