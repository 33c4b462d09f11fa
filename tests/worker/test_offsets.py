import json

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from streams.broker.cluster import Place
from streams.flow.task import system_time
from streams.worker import assignment
from tests.worker.counting import HOUR, PIPELINE, START, assert_exact, end_the_hour, events, totals
from tests.worker.harness import eventually


def test_holes_tombstones_and_aborted_records_are_passed_and_the_lag_reaches_zero(counting, start):
    topic = counting.pipeline.sources["events"].topic
    producer = Producer(counting.options | {"transactional.id": f"{counting.name}-upstream"})
    producer.init_transactions(30)
    for numbers, commits in (([1, 2], True), ([3], False), ([4, None, 5, 6], True), ([7], False)):
        producer.begin_transaction()
        for n in numbers:
            producer.produce(topic, n and json.dumps(*events([n])), partition=0)
        producer.flush(30)
        producer.commit_transaction(30) if commits else producer.abort_transaction(30)
    hand, place = start().ready(), Place(topic, 0)
    cluster = hand.driver.cluster
    # The broker writes a transaction's markers after it has answered: upstream's, and those of our own offsets.
    eventually(lambda: cluster.ends([place])[place] == 12)
    hand.caught_up()

    eventually(lambda: [committed.offset for committed in cluster.committed([place]).values()] == [12])
    assert hand.driver.host.tally.counts["events"]["tombstones"] == 1
    assert_exact(counting, [1, 2, 4, 5, 6], hand.until)


def test_events_that_aged_out_unread_are_reported_loudly_and_the_rest_count(counting, start, caplog):
    counting.send("events", events(range(100)), partition=0)
    first = start().caught_up()
    first.stop()
    counting.send("events", events(range(100, 600)), partition=0)
    first.driver.cluster.purge({Place(counting.pipeline.sources["events"].topic, 0): 500})
    hand = start()

    assert_exact(counting, [*range(100), *range(500, 600)], hand.until)
    (error,) = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert "400 messages" in error
    assert hand.driver.host.tally.counts["events"]["lost"] == 400


def test_a_source_topic_that_is_made_anew_is_read_from_its_start(counting, start):
    topic = counting.pipeline.sources["events"].topic
    counting.send("events", events(range(20)))
    first = start().caught_up()
    first.stop()
    first.driver.cluster.delete([topic])
    counting.create(topic, 2)
    counting.producer = Producer(counting.options)
    counting.send("events", events(range(20, 60)))

    assert_exact(counting, range(60), start().until)


def test_a_source_topic_that_is_made_anew_while_the_sources_wait_is_read_from_its_start(counting, start, monkeypatch):
    topic = counting.pipeline.sources["events"].topic
    counting.send("events", events(range(20)), partition=0)
    hand = start().caught_up()
    before, fetches = hand.driver.assignment, hand.driver._reader._fetcher.requests
    with monkeypatch.context() as waiting:
        waiting.setattr(assignment, "SHUFFLE_LAG", -1)
        hand.until(lambda: before.survey and not any(line and line.purpose == "sources" for line in fetches))
        hand.driver.cluster.delete([topic])
        counting.create(topic, 2)
        counting.producer = Producer(counting.options)
        counting.send("events", events(range(20, 60)), partition=0)
        hand.until(lambda: hand.driver.assignment is not before or before.survey.ends[Place(topic, 0)] == 40)

    assert_exact(counting, range(60), hand.until)


def test_new_source_partitions_hold_the_window_open_before_anybody_reads_them(counting, start):
    topic = counting.pipeline.sources["events"].topic
    counting.send("events", events(range(20)))
    hand = start().caught_up()
    membership = hand.driver._membership
    membership.poll = lambda *_: None  # the rebalance is slow to come
    counting.admin.create_partitions([NewPartitions(topic, 4)])[topic].result()
    eventually(lambda: counting.partitions(topic) == 4)
    counting.producer = Producer(counting.options)
    for _ in range(2):
        survey = hand.driver.assignment.survey
        hand.until(lambda survey=survey: hand.driver.assignment.survey is not survey)

    counting.send("events", events(range(20, 40)))
    end_the_hour(counting)
    hand.caught_up().caught_up()
    assert hand.driver.host.tally.counts["totals"]["events_out"] == 0
    del membership.poll

    assert_exact(counting, range(40), hand.until)


def test_the_producers_partitioner_never_changes_a_total(counting, start):
    topic, hand = counting.pipeline.sources["events"].topic, start()
    for first, partitioner in ((0, "consistent"), (50, "murmur2")):
        producer = Producer(counting.options | {"partitioner": partitioner})
        for event in events(range(first, first + 50)):
            producer.produce(topic, json.dumps(event), str(event["key"]))
        producer.flush(30)

    assert len({(message.key(), message.partition()) for message in eventually(lambda: counting.messages(topic))}) > 5
    assert_exact(counting, range(100), hand.until)


def test_windows_that_were_open_at_a_restart_all_close_and_leave_no_state(counting, start):
    counting.send("events", [{"n": n, "key": n, "at": START + n * HOUR} for n in range(1000)], partition=0)
    start().caught_up().caught_up().crash()
    hand = start()
    end_the_hour(counting, hours=1000)

    hand.until(lambda: len(totals(counting)) >= 1000)
    assert totals(counting) == [(n, 1, n) for n in range(1000)]
    stores = [task.store for task in hand.tasks.values() if task.node.name == "totals"]
    assert sum(len(key) + len(value) for store in stores for key, value in store.scan(b"\x01", b"\xff")) < 200


@pytest.mark.parametrize(("begin", "first"), [("latest", 20), ("an hour ago", 10)])
def test_start_says_where_a_new_pipeline_begins_and_only_then(deployment, start, begin, first):
    now = system_time()
    setting = begin if begin == "latest" else now - HOUR
    deployment.write(PIPELINE.replace("time: .at,", f"time: .at, start: {setting},"), partitions=2)
    deployment.send("events", events(range(10)), timestamp=now - 2 * HOUR).send("events", events(range(10, 20)))
    start().stop()
    deployment.send("events", events(range(20, 30)))

    assert_exact(deployment, range(first, 30), start().until)
