"""Runs one transform, called `t`, over the source `in`."""

import json

from streams.api import Pipeline, Run

NOW = 1_900_000_000_000


def pipeline(reading=None, sinks=None, **step):
    file = {
        "name": "test",
        "sources": {"in": {"topic": "in", **(reading or {})}},
        "steps": {"t": {"type": "transform", "input": "in", **step}},
    }
    return Pipeline.parse(json.dumps(file | ({"sinks": sinks} if sinks else {}), indent=1))


def start(partitions=1, time=".at", **step):
    return Run(pipeline({"time": time} if time else {}, **step), partitions=partitions, now=NOW)


def by_key(**aggregations):
    return {"group_by": {"k": {"terms": {"field": "k"}}}, "aggregations": aggregations}


def documents(run):
    found = [{name: value for name, value in document.items() if name != "_id"} for document in run.documents("t")]
    return sorted(found, key=json.dumps)


def transformed(events, batch=None, **step):
    """The final documents. Every batch is followed by a round of documents, so states go through the store."""
    with start(**step) as run:
        for at in range(0, len(events), batch or len(events)):
            run.send("in", events[at : at + (batch or len(events))])
            run.wait("1s")
        run.finish()
        assert run.dead_letters == []
        return documents(run)
