"""A pipeline as a Faust app: a topic, a table and an agent for each source, step and outside sink."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterable
from typing import Any, cast

import faust
from faust.stores import STORES
from faust.transport.drivers import TRANSPORTS

from streams.events.errors import Mistake
from streams.pipeline.graph import Pipeline
from streams.pipeline.nodes import Node
from streams.state.store import Store
from streams.worker.driver import Driver
from streams.worker.faust.relay import Relay
from streams.worker.faust.sending import Producer
from streams.worker.faust.tables import Partitions, Tables
from streams.worker.faust.transport import Batch, Batches
from streams.worker.monitor import Monitor
from streams.worker.web.routes import add_routes
from streams.worker.web.server import Server

# Faust's services log each start and stop under the name of the module that subclasses them.
logging.getLogger(__package__).setLevel(logging.ERROR)
TRANSPORTS.aliases["streams"] = "streams.worker.faust.transport:Transport"
STORES.aliases["streams"] = "streams.worker.faust.tables:Partitions"


class App(faust.App):
    driver: Driver
    ended: asyncio.Future[None]

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(
            pipeline.name,
            broker="streams://",
            store="streams://",
            TableManager=Tables,
            topic_disable_leader=True,
            web_in_thread=False,
        )
        self.relay = Relay(self)
        self.connected = asyncio.Event()
        """Set once the pipeline's topics exist."""
        self._partitions: dict[str, Partitions] = {}
        for node in pipeline.stateful:
            table = self.Table(node.name, changelog_topic=self.topic(node.changelog))
            self._partitions[node.name] = cast(Any, table).data
            self.agent(self.topic(node.topic, schema=Batches(), acks=False), name=node.name)(self._agent)

    @property
    def sender(self) -> Producer:
        return cast(Producer, self.producer)

    def open_store(self, node: Node, partition: int) -> Store:
        return self._partitions[node.name].open(self.driver.disk, partition)

    def release_stores(self) -> None:
        for partitions in self._partitions.values():
            partitions.stores.clear()

    async def work(self, driver: Driver, listener: socket.socket) -> None:
        """Runs until the driver is stopped, and raises whatever ends it sooner."""
        if foreign := self.tables.keys() - self._partitions.keys():
            raise Mistake(f"the Faust table {min(foreign)} would not be stored; keep that state in a step")
        self.driver, self.watcher = driver, Monitor(driver)
        self.ended = asyncio.get_running_loop().create_future()
        self.sensors.add(self.relay)
        server = cast(Server, self.web)
        server.serve_on(listener)
        add_routes(server.web_app.router, self.watcher)
        await self.start()
        await self.ended

    def fail(self, error: BaseException) -> None:
        """Ends the worker."""
        if not self.ended.done():
            self.ended.set_exception(error)

    async def _on_agent_error(self, agent: Any, exc: BaseException) -> None:
        """Faust would restart the agent, and go on past the event that it failed on."""
        self.fail(exc)

    def _new_web(self) -> Server:
        return Server(self)

    def _create_directories(self) -> None:
        """The driver's folder holds all that is stored."""

    async def _agent(self, batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            try:
                assert self.driver.assignment
                self.driver.assignment.receive(batch.delivery)
                batch.handled.set_result(None)
            except Exception as error:  # ends the worker: a task that failed half way must never be committed
                batch.handled.set_exception(error)
