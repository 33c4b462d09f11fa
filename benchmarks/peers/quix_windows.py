"""Minute windows per app in Quix Streams, exactly once on RocksDB: with its own aggregations, or with a fold."""

import sys

from quixstreams import Application
from quixstreams.dataframe.windows import Count, Max, Sum

brokers, name, source, folder, variant = sys.argv[1:]
app = Application(
    brokers,
    consumer_group=name,
    auto_offset_reset="earliest",
    state_dir=folder,
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    loglevel="WARNING",
)


def fold(accum, event):
    accum["count"] = accum.get("count", 1) + 1
    accum["sum"] = accum.get("sum", accum["value"]["value"]) + event["value"]["value"]
    return accum


def named(row, key, *_):
    return {"app": key if isinstance(key, str) else key.decode(), **row}


topic = app.topic(source, key_deserializer="str", timestamp_extractor=lambda event, *_: event["timestamp"])
events = app.dataframe(topic)
if variant == "fold":
    windows = events.tumbling_window(60_000).reduce(fold, lambda first: first)
    results = windows.final(closing_strategy="partition").apply(lambda row: row["value"])
else:
    windows = events.apply(lambda event: event["value"]["value"]).tumbling_window(60_000)
    results = windows.agg(count=Count(), sum=Sum(), max=Max()).final(closing_strategy="partition")
results.apply(named, metadata=True).to_topic(app.topic(name))
app.run()
