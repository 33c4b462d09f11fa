from contextlib import ExitStack

import pytest


@pytest.fixture
def on_kafka(kafka, name, tmp_path, monkeypatch):
    """Starts a pipeline in a driver whose time, and so whose heartbeats, move only when the test says."""
    from streams.worker import driver
    from tests.cases.on_kafka import OnKafka

    monkeypatch.setattr(driver, "SURVEY_INTERVAL", float("inf"))
    monkeypatch.setattr(driver, "IDLE_WAIT", 0.01)
    with ExitStack() as stack:
        yield lambda *setting: stack.enter_context(OnKafka(*setting, kafka, name, tmp_path))
