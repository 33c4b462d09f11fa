import asyncio

import pytest

from streams.api import Pipeline
from streams.worker import monitor
from streams.worker.driver import Driver
from streams.worker.folder import Folder
from tests.services import free_port


@pytest.fixture
def watching(tmp_path):
    text = f"""
    name: still
    kafka: {{brokers: "127.0.0.1:{free_port()}"}}
    sources: {{events: {{}}}}
    sinks: {{copy: {{type: kafka, input: events, topic: copy}}}}
    """
    return monitor.Monitor(Driver(Pipeline.parse(text), Folder(tmp_path, "still")))


def test_health_fails_when_the_loop_stops_turning_but_not_before_it_has_begun(watching, monkeypatch):
    monkeypatch.setattr(monitor, "STALLED_SECONDS", -1)
    assert watching.stalled() is None
    watching.between_steps()
    assert "has not turned" in watching.stalled()


def test_a_question_is_answered_only_between_steps_and_is_dropped_if_none_comes(watching, monkeypatch):
    monkeypatch.setattr(monitor, "ANSWER_SECONDS", 0.05)
    asked = []

    async def ask_twice():
        with pytest.raises(TimeoutError):
            await watching.ask(lambda: asked.append("first"))
        monkeypatch.setattr(monitor, "ANSWER_SECONDS", 60)
        asyncio.get_running_loop().call_soon(watching.between_steps)
        await watching.ask(lambda: asked.append("second"))

    asyncio.run(ask_twice())
    assert asked == ["second"]
