"""A pipeline as a Faust app: a topic, a table and an agent for each source, step and outside sink."""

import asyncio
import logging
from collections.abc import AsyncIterable
from typing import Any, cast

import faust
from faust.stores import STORES
from faust.transport.drivers import TRANSPORTS

from streams.pipeline.nodes import Node
from streams.state.store import Store
from streams.worker.driver import Driver
from streams.worker.faust.tables import Partitions, Tables
from streams.worker.faust.transport import Batch, Batches

# Faust's services log each start and stop under the name of the module that subclasses them.
logging.getLogger(__package__).setLevel(logging.ERROR)
TRANSPORTS.aliases["streams"] = "streams.worker.faust.transport:Transport"
STORES.aliases["streams"] = "streams.worker.faust.tables:Partitions"


class App(faust.App):
    ended: asyncio.Future[None]

    def __init__(self, driver: Driver) -> None:
        super().__init__(
            driver.pipeline.name,
            broker="streams://",
            store="streams://",
            TableManager=Tables,
            datadir=driver.folder.path,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self.driver = driver
        self._partitions: dict[str, Partitions] = {}
        for node in driver.pipeline.stateful:
            table = self.Table(node.name, changelog_topic=self.topic(node.changelog))
            self._partitions[node.name] = cast(Any, table).data
            self.agent(self.topic(node.topic, schema=Batches(), acks=False), name=node.name)(self._agent)

    def open_store(self, node: Node, partition: int) -> Store:
        return self._partitions[node.name].open(self.driver.disk, partition)

    def release_stores(self) -> None:
        for partitions in self._partitions.values():
            partitions.stores.clear()

    async def work(self) -> None:
        """Runs until the driver is stopped, and raises whatever ends it sooner."""
        self.ended = asyncio.get_running_loop().create_future()
        await self.start()
        await self.ended

    async def _agent(self, batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            try:
                assert self.driver.assignment
                self.driver.assignment.receive(batch.delivery)
                batch.handled.set_result(None)
            except Exception as error:  # ends the worker: a task that failed half way must never be committed
                batch.handled.set_exception(error)
