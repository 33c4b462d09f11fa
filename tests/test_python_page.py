"""Runs the examples of docs/python.md as they stand."""

import json
import re
import runpy
import sys
from pathlib import Path

from tests.services import children
from tests.worker.harness import eventually

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text()
(PIPELINE,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
RUN, AGENTS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_importing_the_package_loads_no_engine():
    check = "import sys, streams; assert not {'polars', 'faust', 'pydantic'} & sys.modules.keys()"
    children.run([sys.executable, "-c", check], check=True)


def test_the_example_of_a_run_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pipeline.yaml").write_text(PIPELINE)
    Path("example.py").write_text(RUN)
    assert runpy.run_path("example.py")["run"].counts("orders")["events_in"] == 3


def test_the_example_agent_turns_an_alert_into_a_ticket(deployment, monkeypatch):
    monkeypatch.setenv("PIPELINE", deployment.name)
    monkeypatch.setenv("KAFKA_BROKERS", deployment.brokers)
    deployment.write(PIPELINE).send("orders", [{"at": "2024-03-04T10:00:05Z", "customer": "c1", "amount": 105}])
    worker = deployment.start(launcher=("-c", AGENTS)).ready()

    (ticket,) = eventually(lambda: deployment.messages(f"{deployment.name}-tickets"))
    assert (ticket.key(), json.loads(ticket.value())) == (b"c1", {"title": "c1 spent 105"})
    assert worker.stop() == 0
