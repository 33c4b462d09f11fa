"""A worker's driver in the test's own process, turned by hand on real Kafka, so a test can stop it anywhere."""

import time

from streams.api import Pipeline
from streams.state.store import Store
from streams.worker.driver import Driver
from streams.worker.folder import Folder


class Hand:
    def __init__(self, deployment, data):
        pipeline = Pipeline.load(deployment.file)
        self.folder = Folder(deployment.folder / data, pipeline.name)
        self.driver = Driver(pipeline, self.folder)
        self.crashed = False
        try:
            self.driver.start()
        except BaseException:
            self._let_go_of_folder()
            raise

    @property
    def tasks(self):
        return self.driver.assignment.tasks if self.driver.assignment else {}

    def read(self):
        deliveries = self.driver.read()
        for delivery in deliveries:
            self.driver.assignment.receive(delivery)
        return deliveries

    def turn(self):
        return self.driver.turn(lambda node, partition: Store(self.driver.disk, node.changelog, partition))

    def step(self):
        self.read()
        if checkpoint := self.turn():
            self.driver.commit(checkpoint)

    def until(self, check, *others):
        """Works, together with the others, until `check` returns something true."""
        deadline = time.monotonic() + 60
        while not (result := check()):
            assert time.monotonic() < deadline, "not within 60 s"
            for hand in (self, *others):
                hand.step()
        return result

    def ready(self):
        self.until(lambda: self.driver.assignment and self.driver.assignment.committed)
        return self

    def caught_up(self):
        """Until all that is in its partitions now is committed."""
        ends = self.driver.cluster.ends(self.ready().tasks)
        self.until(lambda: self.tasks and all(self.driver.assignment.committed.get(at, 0) >= ends[at] for at in ends))
        return self

    def evict(self):
        """The group goes on without it and it does not notice, as if it had been frozen past its session."""
        membership = self.driver._membership
        generation = membership.generation
        membership.leave()
        membership.generation = generation
        membership.poll = membership.sign = membership.leave = lambda *_: None

    def stop(self):
        if not self.crashed:
            self.driver.close()
            self._end()

    def crash(self):
        """Nothing is committed or aborted, and the group is not told."""
        self.driver._membership.leave = self.driver._membership._consumer.close
        self.stop()

    def _end(self):
        self.crashed = True
        self.driver._takeovers.shutdown()
        self.driver._surveys.shutdown()
        self.driver._reader.close()
        self._let_go_of_folder()

    def _let_go_of_folder(self):
        self.driver.disk.close()
        self.folder._lock.close()
