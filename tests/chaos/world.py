"""All that a fault can strike: servers of its own, a disk, workers and a flow of events."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Lock

import urllib3
from confluent_kafka import KafkaException

from tests.chaos.fleet import PATIENCE, Disk, Slot
from tests.chaos.outputs import Outputs
from tests.chaos.traffic import Feeder
from tests.services import Kafka, OpenSearch
from tests.services.process import LIGHT_JVM
from tests.sinks.proxy import Proxy
from tests.worker.harness import Deployment, eventually

NAME, WORKERS, PARTITIONS = "chaos", 3, 3
JAVA = [*LIGHT_JVM, "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.coordinator.group=info"]  # tells of rebalances
PIPELINE = Path(__file__).with_name("pipeline.yaml")


class World(ExitStack):
    def __init__(self, folder, brokers, launcher):
        super().__init__()
        self.folder, self.brokers, self._launcher = folder, brokers, launcher
        self.unanswered = 0
        """The workers' requests that found the search engine down."""
        self._locks = {"kafka": Lock(), "search": Lock()}

    def build(self):
        with ThreadPoolExecutor() as pool:
            self.kafka, self.search = pool.map(
                self.enter_context, [Kafka(self.brokers, java_options=JAVA), OpenSearch()]
            )
        self.callback(self._keep_broker_logs)
        strict = {"properties": {"amount": {"type": "long"}}}
        assert self.search.request("PUT", f"/{NAME}-events", {"mappings": strict}).status == 200
        self.proxy = self.enter_context(Proxy(self.search.address, urllib3.PoolManager(maxsize=20, retries=False)))
        self.proxy.fault = self.forward
        self.proxy._server.handle_error = lambda *_: None  # killed workers hang up
        self.disk = self.enter_context(Disk(self.folder / "disk"))
        self.deployment = Deployment(self.kafka.address, NAME, self.folder, {"reconnect.backoff.max.ms": 500})
        self.callback(self.deployment.close)
        self.deployment.write(PIPELINE.read_text().replace("${SEARCH}", self.proxy.url), PARTITIONS)
        *self.slots, self.spare = (Slot(self.deployment, number, self._launcher) for number in range(WORKERS + 1))
        for slot in self.slots:
            slot.start()
        self.feeder = Feeder(self.kafka.address, f"{NAME}-in", PARTITIONS)
        self.outputs = Outputs(self.deployment, self.search, self.feeder, self.disk.folder / "csv")
        self.callback(self.outputs.close)
        self.feeder.start()

    def _keep_broker_logs(self):
        for log in self.kafka.folder.glob("*.log"):
            shutil.copy(log, self.folder / f"broker-{log.name}")

    def using(self, server):
        """A server suffers one fault at a time."""
        return self._locks[server]

    @contextmanager
    def slot(self, random):
        """A host that no other fault is busy with, once its worker is at work."""
        order = random.sample(self.slots, len(self.slots))
        slot = eventually(lambda: next((slot for slot in order if slot.lock.acquire(False)), None), 2 * PATIENCE)
        try:
            slot.wait_for(" partitions")
            yield slot
        finally:
            slot.lock.release()

    def forward(self, request):
        self.proxy.requests.clear()
        try:
            return self.proxy.forward(request)
        except urllib3.exceptions.HTTPError:
            self.unanswered += 1
            return None

    def is_member(self, slot):
        with self.using("kafka"):
            return any(slot.worker_id in member for member in self.deployment.members())

    def retrying(self, check):
        """Another fault may have the brokers down."""

        def attempt():
            try:
                return check() is not False
            except KafkaException as error:
                raise AssertionError(error) from None

        eventually(attempt, PATIENCE)
