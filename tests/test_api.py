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
