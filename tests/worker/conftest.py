import pytest

from streams.worker import driver
from tests.worker.by_hand import Hand
from tests.worker.counting import PIPELINE


@pytest.fixture
def counting(deployment):
    return deployment.write(PIPELINE, partitions=2)


@pytest.fixture
def start(deployment, monkeypatch):
    """Starts a driver that is turned by hand, and whose heartbeats are ten times as quick as a worker's."""
    monkeypatch.setattr(driver, "SURVEY_INTERVAL", 0.1)
    monkeypatch.setattr(driver, "IDLE_WAIT", 0.05)
    hands = []

    def start_one(data="data", of=deployment):
        hands.append(Hand(of, data))
        return hands[-1]

    yield start_one
    for hand in hands:
        hand.stop()
