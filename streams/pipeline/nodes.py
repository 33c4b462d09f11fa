"""The sources, steps and sinks of a pipeline, each with its topics."""

from dataclasses import dataclass
from functools import cached_property

import xxhash

from streams.events import values
from streams.events.paths import Path
from streams.events.shaping import Shaping
from streams.pipeline.source import Source
from streams.sinks.contract import OutsideSink, Sink, TopicSink
from streams.steps.contract import Revisions, Step


@dataclass(eq=False)
class SourceNode:
    name: str
    topic: str
    changelog: str
    source: Source


@dataclass(eq=False)
class ReadingNode:
    name: str
    topic: str
    """Where its rows are sent: a shuffle, an outbox, or the topic of a Kafka sink."""
    changelog: str
    inputs: tuple[str, ...]
    shaping: Shaping
    partitions: int

    @property
    def work(self) -> Step | Sink:
        raise NotImplementedError

    @property
    def layout(self) -> dict[str, object]:
        """All that its stored state and queued rows would be misread without."""
        raise NotImplementedError

    @cached_property
    def reads(self) -> set[Path]:
        return self.shaping.reads(self.work.paths)

    @cached_property
    def fingerprint(self) -> int:
        return xxhash.xxh3_64_intdigest(values.encode(self.layout).encode())


@dataclass(eq=False)
class StepNode(ReadingNode):
    step: Step
    outputs: tuple[str, ...]

    @property
    def work(self) -> Step:
        return self.step

    @property
    def layout(self) -> dict[str, object]:
        ours = {"state version": self.step.state_version, "input": sorted(self.inputs), "partitions": self.partitions}
        return self.step.fingerprint() | ours


@dataclass(eq=False)
class SinkNode(ReadingNode):
    sink: Sink
    kind: str
    revisions: Revisions | None
    """Whether its rows replace documents, update them, or are events."""

    @property
    def work(self) -> Sink:
        return self.sink

    @property
    def layout(self) -> dict[str, object]:
        assert isinstance(self.sink, OutsideSink)
        return {
            "state version": self.sink.state_version,
            "type": self.kind,
            "partitions": self.partitions,
            "type of input": self.revisions,
            "way of writing": "staged" if self.sink.stage else "direct",
        }

    @property
    def is_topic(self) -> bool:
        return isinstance(self.sink, TopicSink)


Node = SourceNode | StepNode | SinkNode
