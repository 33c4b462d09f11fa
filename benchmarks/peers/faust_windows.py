"""Minute windows per app in Faust as it comes: an event at a time, RocksDB, at least once."""

import sys
from collections import defaultdict

import faust
from confluent_kafka.admin import AdminClient, NewTopic

brokers, name, source, folder = sys.argv[1:5]
admin, changelog = AdminClient({"bootstrap.servers": brokers}), f"{name}-totals-changelog"
admin.create_topics([NewTopic(changelog, 4)])[changelog].result()  # Faust's own driver cannot, on Kafka 4
app = faust.App(
    name,
    broker=f"kafka://{brokers}",
    store="rocksdb://",
    datadir=folder,
    topic_partitions=4,
    topic_disable_leader=True,
    topic_allow_declare=False,
    stream_recovery_delay=0,
)
results = app.topic(name)
totals = app.Table("totals", partitions=4, options={"driver": "rocksdict"})


@app.agent(app.topic(source))
async def aggregate(stream):
    # Faust's windows close by the wall clock, which is no use on a replay, so the closing event closes them all.
    windows = defaultdict(set)
    async for event in stream.events():
        row, own = event.value, windows[event.message.partition]
        if row["app"] == "end":
            for window in own:
                count, total, highest = totals[window]
                await results.send(value={"app": window.split()[0], "count": count, "sum": total, "max": highest})
        else:
            window, value = f"{row['app']} {row['timestamp'] // 60_000}", row["value"]["value"]
            count, total, highest = totals.get(window) or (0, 0.0, value)
            totals[window] = count + 1, total + value, max(highest, value)
            own.add(window)


sys.argv[1:] = ["worker", "--without-web", "-l", "warn"]
app.main()
