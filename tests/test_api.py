import pytest

from streams.api import Mistake, Pipeline, Run

PIPELINE = """\
name: fleet
sources:
  metrics: {time: .at}
sinks:
  out: {type: kafka, input: metrics, topic: out}
"""


@pytest.fixture
def run():
    with Run(Pipeline.parse(PIPELINE)) as run:
        yield run


@pytest.mark.parametrize("event", [{"at": 1}, b'{"at": 1}', '{"at": 1}'])
def test_an_event_outside_a_list_is_refused_rather_than_taken_apart(run, event):
    with pytest.raises(Mistake, match="put this one in a list"):
        run.send("metrics", event)


def test_the_counts_of_a_misspelt_name_are_refused_rather_than_zero(run):
    with pytest.raises(Mistake, match="did you mean metrics"):
        run.counts("metric")


def test_a_finished_run_refuses_events_rather_than_ignoring_them():
    run = Run(Pipeline.parse("{name: t, sources: {events: {}}}"))
    run.finish()
    with pytest.raises(Mistake, match="finished"):
        run.send("events", [{}])


def test_a_field_that_no_event_had_is_pointed_out_but_a_metrics_optional_ones_are_not():
    step = "{type: aggregate, input: events, window: {type: tumbling, interval: 1m}, evaluate: sum, field: .amuont}"
    run = Run(Pipeline.parse(f"{{name: t, sources: {{events: {{}}}}, steps: {{total: {step}}}}}"))
    run.send("events", [{"name": "sales", "amount": 1}])
    run.finish()
    assert run.notices == ["total: no event has had the field .amuont (1 seen so far); check its spelling"]
