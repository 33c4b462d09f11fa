"""The tasks that a worker holds for one generation of its group, and the reading that feeds them."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from streams.broker.cluster import Place
from streams.broker.messages import Gathering
from streams.broker.reader import Reader
from streams.flow.sink_task import SinkTask
from streams.flow.source_task import SourceTask
from streams.flow.step_task import StepTask
from streams.flow.task import Host
from streams.pipeline.nodes import Node, SourceNode, StepNode
from streams.state.store import Store
from streams.worker.lookout import Survey
from streams.worker.takeover import Holding
from streams.worker.transactions import Checkpoint

READ_MESSAGES, READ_BYTES, READ_SECONDS = 64_000, 12 * 2**20, 0.1
MARKERS_SECONDS = 0.002
"""A transaction shows on its partitions one by one. Waiting for the rest saves a checkpoint."""
BACKLOG = 2000
"""With more source messages than this waiting, throughput matters more than latency."""
SHUFFLE_LAG = 10_000
"""With more frames than this waiting for some step, the sources wait."""

OpenStore = Callable[[Node, int], Store]


class Delivery(NamedTuple):
    """What an agent is handed: the messages read from one partition."""

    place: Place
    gathering: Gathering
    next_offset: int


class Assignment:
    def __init__(self, host: Host, reader: Reader, holdings: Mapping[Place, Holding], open_store: OpenStore) -> None:
        self._host, self._reader, self._holdings = host, reader, holdings
        self.tasks = {place: self._open(place, holding, open_store) for place, holding in holdings.items()}
        self.committed: dict[Place, int] = {}
        self.survey: Survey | None = None
        self._checkpointed = host.wall()
        self._unread = {place: holding.offset for place, holding in holdings.items()}
        self._gathered: dict[Place, Gathering] = {}
        self._sources_due = 0.0
        self._origins = {place for place, task in self._sources() if task.node.source.reads_origin(task.paths)}

    @property
    def behind(self) -> bool:
        reading = (place for place, _ in self._sources() if place in self._reader.positions)
        return sum(map(self._reader.backlog, reading)) > BACKLOG

    def read(self, wait: float) -> list[Delivery]:
        """A trickle from the sources is gathered for `commit_interval`; rows further down the pipeline never wait."""
        self._pause_and_resume()
        deadline = time.monotonic() + wait
        while True:
            held = any(gathering.values for gathering in self._gathered.values())
            self._gather(max(0.0, (min(deadline, self._sources_due) if held else deadline) - time.monotonic()))
            if (ready := self._ready()) or time.monotonic() >= deadline:
                return [Delivery(place, self._gathered.pop(place), self._unread[place]) for place in ready]

    def receive(self, delivery: Delivery) -> None:
        place, gathering, next_offset = delivery
        match task := self.tasks[place]:
            case SourceTask():
                if gathering.tombstones:
                    task.report_of(task.node.name).count("tombstones", gathering.tombstones)
                task.receive(gathering.messages(self._host.wall()), next_offset)
            case StepTask() | SinkTask():
                task.receive(gathering.values, gathering.offsets.tolist(), next_offset)

    def beat(self, survey: Survey) -> None:
        self.survey = survey
        for place, task in self._sources():
            # A new partition holds the steps' clocks from now on, though nobody reads it until the next rebalance.
            task.partitions = max(task.partitions, survey.partitions.get(place.topic, 0))
            task.heard |= place in self._gathered
            task.beat(caught_up=self._unread[place] >= survey.ends[place])

    def checkpoint(self) -> Checkpoint:
        self._checkpointed = self._host.wall()
        records = [records for task in self.tasks.values() for records in task.flush()]
        offsets = {place: task.progress.offset or 0 for place, task in self.tasks.items()}
        return Checkpoint(offsets, records, [task.store for task in self.tasks.values() if task.store.changes])

    def save(self, checkpoint: Checkpoint, logged: Mapping[Place, int]) -> None:
        """The checkpoint is committed."""
        self.committed = checkpoint.offsets
        for place, task in self.tasks.items():
            if task.store.changes:
                mark = self._holdings[place].mark
                # A broker may confirm a repeated write without its offset. An older mark only means more to restore.
                if offset := logged.get(Place(task.store.table, place.partition)):
                    mark.offset, mark.synced = offset, self._checkpointed
                task.store.save([mark.change()])
            task.committed()

    def close(self) -> None:
        self._reader.remove(self.tasks)
        for task in self.tasks.values():
            task.close()

    def _sources(self) -> list[tuple[Place, SourceTask]]:
        return [(place, task) for place, task in self.tasks.items() if isinstance(task, SourceTask)]

    def _gather(self, wait: float) -> None:
        runs = self._reader.poll(wait)
        if any(run and not isinstance(self.tasks[place], SourceTask) for place, run in runs) and not self.behind:
            time.sleep(MARKERS_SECONDS)
        deadline = time.monotonic() + READ_SECONDS
        while runs:
            for place, run in runs:
                if place not in self._gathered:
                    self._gathered[place] = Gathering(place, place in self._origins)
                self._gathered[place].add(run)
                self._unread[place] = self._reader.positions[place]
            if self._has_enough() or time.monotonic() > deadline:
                return
            runs = self._reader.poll(0) or (self._reader.poll(0.02) if self.behind else [])

    def _has_enough(self) -> bool:
        gathered = self._gathered.values()
        return (
            sum(len(part.values) for part in gathered) >= READ_MESSAGES
            or sum(part.size for part in gathered) >= READ_BYTES
        )

    def _ready(self) -> list[Place]:
        events = {place for place, _ in self._sources() if place in self._gathered and self._gathered[place].values}
        if events and (time.monotonic() >= self._sources_due or self._has_enough() or self.behind):
            self._sources_due = time.monotonic() + self._host.pipeline.settings.commit_interval / 1000
            return list(self._gathered)
        return [place for place in self._gathered if place not in events]

    def _pause_and_resume(self) -> None:
        congested = self.survey is not None and self.survey.shuffle_lag > SHUFFLE_LAG
        paused = {
            place for place, task in self.tasks.items() if task.full or (congested and isinstance(task, SourceTask))
        }
        self._reader.remove(paused)
        resumed = self.tasks.keys() - paused - self._reader.positions.keys()
        self._reader.add({place: self._unread[place] for place in resumed})

    def _open(self, place: Place, holding: Holding, open_store: OpenStore) -> SourceTask | StepTask | SinkTask:
        node, store = holding.node, open_store(holding.node, place.partition)
        task: SourceTask | StepTask | SinkTask
        if isinstance(node, SourceNode):
            task = SourceTask(self._host, node, store, holding.partitions)
        elif isinstance(node, StepNode):
            task = StepTask(self._host, node, store)
        else:
            task = SinkTask(self._host, node, store)
        task.progress.offset, task.progress.topic_id = holding.offset, holding.topic_id
        task.changed = True  # the first checkpoint comes at once, with the offsets as they were found
        if holding.lost:
            task.report_of(node.name).count("lost", holding.lost)
        return task
