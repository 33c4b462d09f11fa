"""Reads how a pipeline stands from what its workers have committed, so that none need be running."""

from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import CancelledError
from threading import Event, Timer

import msgspec

from streams.broker.cluster import Cluster, Place
from streams.broker.group import count_workers
from streams.broker.reader import Reader
from streams.events.errors import Outage
from streams.flow.status import NodeStatus, Standing, status_of
from streams.flow.task import PROGRESS, Progress, system_time
from streams.pipeline.graph import Pipeline

STATUS_VERSION = 1
FIRST_LOOK, GROWTH = 4, 16  # offsets
PATIENCE = 30  # seconds


class Status(msgspec.Struct):
    version: int
    pipeline: str
    time: int
    workers: int
    nodes: list[NodeStatus]


def read_status(cluster: Cluster, pipeline: Pipeline) -> Status:
    known = cluster.topics()
    places = {node: [Place(node.topic, at) for at in range(known.get(node.topic, 0))] for node in pipeline.stateful}
    changelogs = [Place(node.changelog, at) for node in places for at in range(known.get(node.changelog, 0))]
    progresses = latest_progress(cluster, changelogs)
    every = [place for own in places.values() for place in own]
    starts, ends = cluster.starts(every), cluster.ends(every)
    topic_ids = cluster.topic_ids(place.topic for place in every) if every else {}
    standings: defaultdict[str, dict[int, Standing]] = defaultdict(dict)
    for node, own in places.items():
        for place in own:
            progress = progresses.get(Place(node.changelog, place.partition)) or Progress()
            offset = (progress.offset or 0) if progress.topic_id == topic_ids[node.topic] else 0
            standings[node.name][place.partition] = Standing(progress, max(0, ends[place] - max(offset, starts[place])))
    nodes = _without_stages(status_of(pipeline, standings))
    return Status(STATUS_VERSION, pipeline.name, system_time(), count_workers(cluster.clients), nodes)


def _without_stages(statuses: list[NodeStatus]) -> list[NodeStatus]:
    """To the user, a sink and the step that it has of its own are one."""
    nodes = {node.name: node for node in statuses}
    for sink in statuses:
        if stage := nodes.pop(f"{sink.name}.stage", None):
            sink.inputs, sink.clock, sink.waiting = stage.inputs, stage.clock, stage.waiting
            sink.queued, sink.failing = (sink.queued or 0) + (stage.queued or 0), sink.failing or stage.failing
    return list(nodes.values())


def latest_progress(cluster: Cluster, changelogs: Collection[Place]) -> dict[Place, Progress]:
    """A checkpoint writes its progress last, so each changelog is read backwards, in ever longer stretches."""
    # Only up to the last stable offset: a killed worker's open transaction would keep a reader waiting.
    starts, ends = cluster.starts(changelogs), cluster.ends(changelogs, stable=True)
    found: dict[Place, bytes | None] = {}
    stretch, given_up = FIRST_LOOK, Event()
    timer = Timer(PATIENCE, given_up.set)
    timer.start()
    try:
        with Reader(cluster) as reader:
            while ends := {place: end for place, end in ends.items() if place not in found and end > starts[place]}:
                firsts = {place: max(starts[place], end - stretch) for place, end in ends.items()}
                reader.add(firsts)
                for place, run in reader.until(ends, given_up, warn=False):
                    found.update((place, message.value) for message in run if message.key == PROGRESS)
                ends, stretch = firsts, stretch * GROWTH
    except CancelledError:
        raise Outage(f"Kafka at {cluster.clients.brokers}: the pipeline's changelogs are out of reach") from None
    finally:
        timer.cancel()
    return {place: Progress.decode(stored, place.topic) for place, stored in found.items()}
