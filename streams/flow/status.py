"""How each source, step and sink stands, worked out from the progress of its partitions."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

from streams.events.batch import NEVER
from streams.flow.holdup import Holdup, holdup
from streams.flow.task import Progress
from streams.pipeline.graph import Pipeline
from streams.pipeline.nodes import Node, SinkNode, SourceNode, StepNode


class Standing(NamedTuple):
    """One partition."""

    progress: Progress
    lag: int
    """The offsets of its topic that it has yet to read."""


Standings = Mapping[str, Mapping[int, Standing]]
"""By node and partition. A worker knows only its own."""


class PartitionStatus(msgspec.Struct):
    partition: int
    lag: int
    clock: int | None


class NodeStatus(msgspec.Struct):
    name: str
    role: Literal["source", "step", "sink"]
    type: str
    inputs: list[str]
    lag: int
    """The unread messages of the sources that feed it."""
    queued: int | None
    """The offsets waiting in its own queue, if it has one. Each is a batch, a heartbeat or a transaction's marker."""
    clock: int | None
    waiting: Holdup | None
    failing: str | None
    """The last reason, when nearly every event is a dead letter."""
    outage: str | None
    partitions: list[PartitionStatus]


def all_nodes(pipeline: Pipeline) -> list[Node]:
    return [*pipeline.sources.values(), *pipeline.steps.values(), *pipeline.sinks.values()]


def status_of(pipeline: Pipeline, standings: Standings) -> list[NodeStatus]:
    lags = {(name, at): one.lag for name in pipeline.sources for at, one in standings.get(name, {}).items()}
    every = [one.progress for partitions in standings.values() for one in partitions.values()]
    failing = {name: reason for progress in every for name, reason in progress.failing.items()}
    statuses = []
    for node in all_nodes(pipeline):
        own = sorted(standings.get(node.name, {}).items())
        progresses, sources = [one.progress for _, one in own], _sources_of(pipeline, node)
        clocks = [progress.clock for progress in progresses]
        if isinstance(node, SourceNode):  # an empty partition says nothing of how far the source has come
            clocks = [clock for clock in clocks if clock != NEVER]
        waiting = None
        if isinstance(node, StepNode) and (open_ones := [one for one in progresses if one.due is not None]):
            waiting = holdup(pipeline, node, min(open_ones, key=lambda one: (one.due, one.clock)), lags)
        if waiting and _has_passed(pipeline, standings, waiting):
            waiting = Holdup(waiting.due, None, None, "Its input has passed that time, which is still in its queue.")
        statuses.append(
            NodeStatus(
                node.name,
                *_kind(pipeline, node),
                inputs=[] if isinstance(node, SourceNode) else list(node.inputs),
                lag=sum(lag for (source, _), lag in lags.items() if source in sources),
                queued=sum(one.lag for _, one in own) if node in pipeline.queues else None,
                clock=_known(min(clocks, default=NEVER)),
                waiting=waiting,
                failing=failing.get(node.name),
                outage=next(filter(None, (progress.outage for progress in progresses)), None),
                partitions=[PartitionStatus(at, one.lag, _known(one.progress.clock)) for at, one in own],
            )
        )
    return statuses


def _has_passed(pipeline: Pipeline, standings: Standings, waiting: Holdup) -> bool:
    """Whether the source partition that seems to be in the way has already gone further than the step has heard."""
    if waiting.input not in pipeline.sources or waiting.partition is None:
        return False
    blamed = standings.get(waiting.input, {}).get(waiting.partition)
    return blamed is not None and blamed.progress.clock >= waiting.due


def _known(clock: int) -> int | None:
    return None if clock == NEVER else clock


def _kind(pipeline: Pipeline, node: Node) -> tuple[Literal["source", "step", "sink"], str]:
    if isinstance(node, SourceNode):
        return "source", "source"
    if isinstance(node, SinkNode):
        return "sink", node.kind
    settings = pipeline.file.steps.get(node.name)
    return "step", settings.model_dump(include={"type"})["type"] if settings else "stage"


def _sources_of(pipeline: Pipeline, node: Node) -> set[str]:
    return {node.name} if isinstance(node, SourceNode) else {one.name for one in pipeline.sources_of(node.inputs)}
