"""All that the status page shows of one worker, apart from a look-up."""

from contextlib import suppress
from typing import Any

import msgspec

from streams.events.report import DeadLetter
from streams.flow.status import status_of
from streams.worker.monitor import Monitor

MOST_ALERTS, LONGEST_TEXT = 100, 500


async def overview(monitor: Monitor) -> dict[str, Any]:
    driver, pipeline = monitor.driver, monitor.driver.pipeline
    alerts = None
    with suppress(TimeoutError):
        alerts = await monitor.ask(lambda: _firing(monitor)) if driver.assignment else []
    keys = {name: node.step.looked_up_by for name, node in pipeline.steps.items()}
    return {
        "pipeline": pipeline.name,
        "time": driver.host.wall(),
        "problem": monitor.stalled() or monitor.unready(),
        "workers_share": _is_shared(monitor),
        "state_bytes": driver.disk.size(),
        "nodes": status_of(pipeline, monitor.standings()),
        "counts": monitor.counts(),
        "lag_history": list(monitor.lag_history),
        "alerts": alerts and alerts[:MOST_ALERTS],
        "more_alerts": len(alerts or ()) > MOST_ALERTS,
        "dead_letters": [_brief(letter) for letter in reversed(driver.host.tally.recent_letters.copy())],
        "keys": {name: list(map(str, paths)) for name, paths in keys.items() if paths is not None},
    }


def _is_shared(monitor: Monitor) -> bool:
    """Whether other workers hold some of the pipeline."""
    standings = monitor.standings()
    return any(len(standings.get(node.name, ())) < node.partitions for node in monitor.driver.pipeline.queues)


def _firing(monitor: Monitor) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for task in monitor.step_tasks():
        if len(found) <= MOST_ALERTS:
            for alert in task.shard.firing(MOST_ALERTS + 1 - len(found)):
                group = {path: value[:LONGEST_TEXT] for path, value in alert.group.items()}
                found.append(alert._asdict() | {"step": task.node.name, "group": group})
    return sorted(found, key=lambda alert: (alert["step"], alert["name"], list(alert["group"].values())))


def _brief(letter: DeadLetter) -> dict[str, Any]:
    event = letter.original or letter.original_base64 or msgspec.json.encode(letter.fields or {}).decode()
    return {"step": letter.step, "reason": letter.reason, "origin": letter.origin, "event": event[:LONGEST_TEXT]}
