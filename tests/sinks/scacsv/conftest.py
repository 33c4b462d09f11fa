import csv
import json
from contextlib import ExitStack

import pytest

from streams.api import Pipeline, Run


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def pipeline(out):
    """Builds a pipeline from the source `events` to the sink `files`, given the sink's options."""

    def build(source=(), steps=(), **options):
        sink = {"type": "scacsv", "input": "events", "fields": ["n"], "path": str(out / "cpu.csv"), "group": "cpu"}
        sources = {"events": {"time": ".timestamp", **dict(source)}}
        text = json.dumps(
            {"name": "test", "sources": sources, "steps": dict(steps), "sinks": {"files": sink | options}}
        )
        return Pipeline.parse(text)

    return build


@pytest.fixture
def start(pipeline):
    with ExitStack() as runs:
        yield lambda partitions=1, **options: runs.enter_context(
            Run(pipeline(**options), partitions=partitions, sinks=True)
        )


@pytest.fixture
def tables(out):
    """Reads the finished files: their rows, header first, by name."""

    def read(folder=out, **dialect):
        found = {}
        for file in sorted(folder.glob("*.csv")):
            with file.open(newline="", encoding="utf-8") as text:
                found[file.name] = list(csv.reader(text, strict=True, **dialect))
        return found

    return read
