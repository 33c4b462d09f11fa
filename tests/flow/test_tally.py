from collections import Counter

from streams.events.report import Report
from streams.flow import tally
from streams.flow.tally import Tally


def is_failing_after(*counts):
    judge = Tally()
    judge.add(Report("sink", counts=Counter(one)) for one in counts)
    return "sink" in judge.failing


def test_a_sink_that_rejects_everything_stays_failing_while_more_is_queued_for_it():
    assert is_failing_after({"events_in": 100}, {"dead_letters": 100}, {"events_in": 100})


def test_a_few_rejects_among_many_writes_are_not_failing_on_a_worker_that_did_not_count_them_in():
    assert not is_failing_after({"dead_letters": 30, "events_out": 1000})


def test_failing_ends_once_events_have_passed_for_a_while(monkeypatch):
    monkeypatch.setattr(tally, "RECOVERY_SECONDS", 0)
    assert not is_failing_after({"events_in": 100, "dead_letters": 100}, {"events_in": 100})
