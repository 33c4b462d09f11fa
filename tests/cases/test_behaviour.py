"""The product's behaviour, in the format that users get. STREAMS_TEST_EVERY_CASE=1 plays all of it on Kafka too."""

import os
from pathlib import Path

import pytest

from streams.api import Run
from streams.cases.loading import load_cases
from streams.cases.playing import play

HERE = Path(__file__).parent
OWN = [case for file in sorted(HERE.glob("*.yaml")) for case in load_cases(file)]
EXAMPLES = [case for file in sorted(HERE.parents[1].glob("examples/*.test.yaml")) for case in load_cases(file)]


def leans_on_its_host(case):
    """Each case costs seconds on Kafka, so it gets those in which clocks or state pass between partitions."""
    return case.partitions > 1 and any(move.action.verb in ("restart", "wait") for move in case.moves)


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


@each(OWN + EXAMPLES)
def test_without_a_broker(case):
    with Run(case.pipeline, partitions=case.partitions, now=case.start) as run:
        failure = play(case, run)
    assert not failure, "\n".join(failure)


@each([case for case in OWN if os.environ.get("STREAMS_TEST_EVERY_CASE") or leans_on_its_host(case)])
def test_on_kafka(case, on_kafka):
    failure = play(case, on_kafka(case.pipeline, case.partitions, case.start))
    assert not failure, "\n".join(failure)
