"""Small pipelines, and seeded events to send through them in different ways."""

import json
import random

from streams.api import Pipeline, Run

SECOND = 1000


def pipeline(*, reads_late=False, **step):
    """One step, `a`, that groups by `.k`. Times are `.t`, in milliseconds."""
    document = {
        "name": "test",
        "sources": {"events": {"topic": "events", "time": ".t", "time_format": "epoch_millis"}},
        "steps": {"a": {"type": "aggregate", "input": "events", "group_by": [".k"]} | step},
    }
    if reads_late:
        document["sinks"] = {"late": {"type": "kafka", "input": "a.late", "topic": "late"}}
    return Pipeline.parse(json.dumps(document))


def disordered(seed, count, *, keys=4, step=700, delay=9000, values=(0, 9)):
    """Events in order of arrival. A fifth are held up, some for longer than any test's grace, and there are lulls."""
    chance, events, now = random.Random(seed), [], 100 * SECOND
    for _ in range(count):
        now += chance.randrange(step) if chance.random() < 0.97 else chance.randrange(60 * step)
        held = chance.randrange(delay) if chance.random() < 0.2 else 0
        events.append({"t": (now - held) // 100 * 100, "k": f"k{chance.randrange(keys)}", "v": chance.randint(*values)})
    return events


def deliver(pipeline, events, *, size, partitions=1, restarts=False):
    """Sends the events to one source partition in batches. Other source partitions only follow its clock."""
    run = Run(pipeline, partitions=partitions)
    for number, at in enumerate(range(0, len(events), size)):
        batch = events[at : at + size]
        for partition in range(1, partitions):
            run.send("events", [{"t": max(event["t"] for event in batch), "tick": True}], partition=partition)
        run.send("events", batch)
        if restarts and number % 2:
            run.restart()
    run.finish()
    run.close()
    return run


def window(result):
    bounds = result["metadata"]["aggregate"]
    return result["k"], bounds["start_timestamp"], bounds["end_timestamp"]


def told(alerts):
    """Each key's alerts in order, as (status, time)."""
    by_key = {}
    for alert in alerts:
        by_key.setdefault(alert["k"], []).append(
            (alert["metadata"]["alert"]["status"], alert["metadata"]["alert"]["at"])
        )
    return by_key
