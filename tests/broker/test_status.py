import msgspec
import pytest
from confluent_kafka import Producer

from streams.broker.clients import Clients
from streams.broker.cluster import Cluster, Place
from streams.broker.group import count_workers
from streams.broker.reader import Reader
from streams.broker.status import latest_progress, read_status
from streams.events.errors import Outage
from streams.flow.task import PROGRESS, Progress
from streams.pipeline.kafka import BrokerSettings
from tests.services import free_port


def test_the_last_committed_progress_is_found_in_the_tail_past_aborted_and_open_transactions(deployment, monkeypatch):
    topic, delivered, poll = f"{deployment.name}.changelog", [], Reader.poll
    deployment.create(topic, 2)
    producer = Producer(deployment.options | {"transactional.id": deployment.name})
    producer.init_transactions(30)

    def checkpoint(entries, offset):
        producer.begin_transaction()
        for number in range(entries):
            producer.produce(topic, b"state", b"%d" % number, 0)
        producer.produce(topic, msgspec.json.encode(Progress(offset=offset)), PROGRESS, 0)
        producer.flush(30)

    def counting_poll(reader, wait):
        runs = poll(reader, wait)
        delivered.extend(message for _, run in runs for message in run)
        return runs

    checkpoint(20_000, offset=1)
    producer.commit_transaction(30)
    checkpoint(30, offset=2)
    producer.abort_transaction(30)
    checkpoint(30, offset=3)
    monkeypatch.setattr(Reader, "poll", counting_poll)

    cluster = Cluster(BrokerSettings(brokers=deployment.brokers), deployment.name)
    assert latest_progress(cluster, [Place(topic, 0), Place(topic, 1)]) == {Place(topic, 0): Progress(offset=1)}
    assert len(delivered) < 100


def test_a_csv_sink_is_shown_without_its_own_step(deployment):
    deployment.write("""
    name: ${NAME}
    kafka: {brokers: "${BROKERS}"}
    sources: {events: {topic: "${NAME}-in"}}
    sinks: {files: {type: scacsv, input: events, fields: [n], path: rows.csv, group: rows}}
    """)
    status = read_status(Cluster(BrokerSettings(brokers=deployment.brokers), deployment.name), deployment.pipeline)

    assert [(node.name, node.inputs) for node in status.nodes] == [("events", []), ("files", ["events"])]
    assert status.workers == 0


def test_counting_workers_with_no_broker_in_reach_is_an_outage():
    clients = Clients(BrokerSettings(brokers=f"127.0.0.1:{free_port()}"), "nobody")
    with pytest.raises(Outage, match="describing the group: no answer"):
        count_workers(clients, seconds=0.3)
