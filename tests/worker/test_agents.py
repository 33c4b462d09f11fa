import json
import re

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.worker.harness import eventually

PIPELINE = """
name: ${NAME}
kafka: {brokers: "${BROKERS}"}
sources: {events: {topic: "${NAME}-in"}}
sinks: {copy: {type: kafka, input: events, topic: "${NAME}-copy"}}
"""
PROGRAM = """
import asyncio, pathlib, streams

pipeline = streams.Pipeline.load("pipeline.yaml")
worker = streams.Worker(pipeline)
events, seen = (worker.app.topic(f"{pipeline.name}-{name}") for name in ("in", "seen"))

@worker.app.agent(events)
async def one_by_one(stream):
    try:
        async for event in stream:
            if event["n"] == 3 and not pathlib.Path("mended").exists():
                raise RuntimeError("not this one")
            seen.send_soon(value=event)
    finally:
        await asyncio.sleep(1.5)  # time for a commit, between Faust's acknowledgement and its hearing of the error

@worker.app.agent(events)
async def in_bulk(stream):
    async for some in stream.take(100, within=0.1):
        print("took", len(some), flush=True)

@worker.app.timer(0.2)
async def tick():
    print("tick", flush=True)

worker.run()
"""


def committed(deployment):
    consumer = Consumer(deployment.options | {"group.id": f"{deployment.name}.agents"})
    try:
        return consumer.committed([TopicPartition(f"{deployment.name}-in", 0)], 30)[0].offset
    finally:
        consumer.close()


def write_and_abort(deployment, event):
    producer = Producer(deployment.options | {"transactional.id": f"{deployment.name}-aborting"})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(f"{deployment.name}-in", json.dumps(event))
    producer.flush(30)
    producer.abort_transaction(30)


def test_an_agent_gets_each_committed_message_at_least_once_even_the_one_that_it_failed_on(deployment):
    deployment.write(PIPELINE, partitions=1).send("events", [{"n": 1}, b"{bad", {"n": 2}])
    write_and_abort(deployment, {"n": -1})
    first = deployment.start(launcher=("-c", PROGRAM)).ready()
    eventually(lambda: committed(deployment) == 3)
    deployment.send("events", [{"n": 3}, {"n": 4}])

    assert first.wait() == 1
    assert "RuntimeError: not this one" in first.log and "tick" in first.log
    assert sum(map(int, re.findall(r"took (\d+)", first.log))) >= 2
    assert committed(deployment) == 3

    (deployment.folder / "mended").touch()
    second = deployment.start(launcher=("-c", PROGRAM)).ready()
    eventually(lambda: committed(deployment) == 7)
    eventually(lambda: len(deployment.output("copy")) >= 4 and len(deployment.dead_letters()) >= 2)
    assert second.stop() == 0
    assert [json.loads(one.value())["n"] for one in eventually(lambda: all_seen(deployment))] == [1, 2, 3, 4]
    assert sorted(event["n"] for event in deployment.output("copy")) == [1, 2, 3, 4]
    letters = deployment.dead_letters()
    assert sorted((one["step"], one["original"]) for one in letters) == [("agents", "{bad"), ("events", "{bad")]


def all_seen(deployment):
    messages = deployment.messages(f"{deployment.name}-seen")
    return len(messages) >= 4 and sorted(messages, key=lambda message: message.value())
