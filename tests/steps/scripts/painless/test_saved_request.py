"""A request copied from Kibana's console runs unchanged."""

import json
import sys
from pathlib import Path

import pytest

from streams.api import Pipeline, Run
from tests.services import children

REQUEST = Path(__file__).with_name("request.txt").read_text()
PIPELINE = """name: shop
sources:
  logs: {topic: logs, time: '."@timestamp"'}
steps:
  checkouts: {type: transform, input: logs, from: request.txt}
"""
EVENTS = [
    {"@timestamp": "2024-05-01T10:00:07.500Z", "id": "a1", "step": "pay", "parts": 3, "product": "desk"},
    {"@timestamp": "2024-05-01 12:00:00+02:00", "id": "A1", "step": "open", "parts": 8, "user": {"name": "ann"}},
    {"@timestamp": 1714557603000, "id": "a1", "step": "pick", "parts": 1, "product": "lamp"},
    {"@timestamp": "2024-05-01T10:00:09Z", "id": "a1", "step": "ping", "parts": 1},
    {"@timestamp": "2024-05-01T10:00:10Z", "id": "a1", "step": "broken", "parts": 0},
    {"@timestamp": "2024-05-01T10:00:11Z", "id": "b2", "step": "open", "parts": 1},
]
DOCUMENT = {
    "checkout": "A1",
    "story": {
        "user": "ann",
        "product": "lamp",
        "start": "2024-05-01T10:00:00.000Z",
        "end": "2024-05-01T10:00:07.500Z",
        "duration": 7500,
        "shares": [12, 100, 33],
    },
    "parts": 12,
    "steps": 3,
    "parts_per_step": 4.0,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "request.txt").write_text(REQUEST)
    (tmp_path / "pipeline.yaml").write_text(PIPELINE)
    (tmp_path / "logs.jsonl").write_text("\n".join(map(json.dumps, EVENTS)))
    return tmp_path


def preview(folder):
    command = [
        sys.executable,
        "-m",
        "streams",
        "preview",
        "pipeline.yaml",
        "--input",
        "logs=logs.jsonl",
        "--out",
        "out",
    ]
    return children.run(command, cwd=folder)


def without_ids(documents):
    return [{name: value for name, value in document.items() if name != "_id"} for document in documents]


def test_preview_runs_every_kind_of_script(folder):
    assert preview(folder).returncode == 0
    documents, letters = (
        list(map(json.loads, (folder / "out" / name).read_text().splitlines()))
        for name in ("checkouts.jsonl", "dead_letters.jsonl")
    )
    assert without_ids(documents) == [DOCUMENT]
    assert ["line 3: ArithmeticException: / by zero" in letter["reason"] for letter in letters] == [True]


def test_a_restart_after_every_event_changes_nothing(folder):
    with Run(Pipeline.load(folder / "pipeline.yaml"), now=1714557700000) as run:
        for event in EVENTS:
            run.send("logs", [event])
            run.wait("1s")
            run.restart()
        run.finish()
        assert without_ids(run.documents("checkouts")) == [DOCUMENT]
        assert len(run.dead_letters) == 1


def test_what_is_not_supported_is_refused_with_its_script_line_and_name(folder):
    (folder / "request.txt").write_text(REQUEST.replace("new HashMap()", "new IdentityHashMap()"))
    refused = preview(folder)
    message = " ".join(refused.stderr.split())
    assert refused.returncode == 2
    assert "reduce_script" in message
    assert "line 5: the type IdentityHashMap is not supported" in message
