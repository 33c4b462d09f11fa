"""Minute windows per app in Bytewax at its quickest: state in memory, and no recovery."""

import sys
from datetime import UTC, datetime, timedelta

import orjson
from bytewax import operators
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, fold_window
from bytewax.testing import run_main

brokers, name, source = sys.argv[1:4]


def with_event(totals, event):
    count, total, highest = totals
    value = event["value"]["value"]
    return count + 1, total + value, max(highest, value)


def as_message(closed):
    app, (_, (count, total, highest)) = closed
    return KafkaSinkMessage(None, orjson.dumps({"app": app, "count": count, "sum": total, "max": highest}))


flow = Dataflow(name)
messages = operators.input("read", flow, KafkaSource([brokers], [source], tail=False, batch_size=10_000))
events = operators.map("decode", messages, lambda message: orjson.loads(message.value))
windows = fold_window(
    "totals",
    operators.key_on("key", events, lambda event: event["app"]),
    EventClock(lambda event: datetime.fromtimestamp(event["timestamp"] / 1000, UTC), timedelta(seconds=30)),
    TumblingWindower(timedelta(minutes=1), datetime.fromtimestamp(0, UTC)),
    lambda: (0, 0.0, 0.0),
    with_event,
    None,
    ordered=False,
)
operators.output("write", operators.map("encode", windows.down, as_message), KafkaSink([brokers], name))
run_main(flow)
