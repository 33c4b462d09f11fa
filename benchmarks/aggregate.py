"""What each kind of keyed step costs after decoding: routing, the shuffle's frames, state and results, with no broker.

    python -m benchmarks.aggregate KIND [--keys 1000] [--events 3000000]

Events come at 16,667 a second of event time, in batches from four partitions, with a checkpoint after each few batches.
"""

import argparse
import resource
import time
from collections.abc import Iterator

import streams  # noqa: F401  # isort: skip  # before Polars, which it limits to one thread
import numpy as np
import polars as pl

from benchmarks.workloads import WORKLOADS
from streams.api import Pipeline
from streams.events.batch import DOCUMENT, OFFSET, ORIGIN, TIME
from streams.local.runner import Runner

START, PARTITIONS = 1_700_000_040_000, 4
RESULTS = "evaluate: {count: {count: {}}, sum: {sum: .value.value}, max: {max: .value.value}}"
TUMBLING, SLIDING = (f"window: {{type: {kind}, interval: 1m}}" for kind in ("tumbling", "sliding"))
FOLD = "function aggregateEvent(accum, event) { accum.value.value += event.value.value; return accum; }"
AGGREGATES = {
    "tumbling": f"{TUMBLING}, {RESULTS}",
    "average": f"{TUMBLING}, evaluate: average",
    "early": f"{TUMBLING}, {RESULTS}, alerts: {{high: .sum greater LINE}}",
    "every-event": f"{TUMBLING}, {RESULTS}, alerts: {{high: {{when: .sum greater LINE, check: every_event}}, "
    "low: {when: .sum less 0, check: every_event}}",
    "absence": f"{TUMBLING}, {RESULTS}, alerts: {{quiet: {{absent: 1h}}}}",
    "sliding": f"{SLIDING}, {RESULTS}",
    "sliding-early": f"{SLIDING}, {RESULTS}, alerts: {{high: .sum greater LINE}}",
    "sessions": f"window: {{type: session, gap: 10s, max: 1m}}, {RESULTS}",
    "fold": f"{TUMBLING}, evaluate: {{custom: '{FOLD}'}}",
}
KINDS = {kind: f"{{type: aggregate, input: events, group_by: [.app], {rest}}}" for kind, rest in AGGREGATES.items()}
KINDS |= {kind: WORKLOADS[kind].step for kind in ("pivot", "dedupe")}
PIPELINE = """
name: bench
sources: {events: {topic: events}}
steps: {totals: KIND}
sinks: {out: {type: kafka, input: totals, topic: out}}
"""


def batches(events: int, keys: int, size: int, rate: int) -> Iterator[tuple[int, pl.DataFrame]]:
    chance = np.random.default_rng(1)
    for number, first in enumerate(range(0, events, size)):
        partition, turn = number % PARTITIONS, number // PARTITIONS
        places = (turn * size + np.arange(size)) * PARTITIONS + partition
        frame = pl.DataFrame(
            {
                TIME: START + places * 1000 // rate,
                OFFSET: first + np.arange(size),
                "key": chance.integers(keys, size=size) // PARTITIONS * PARTITIONS + partition * (keys > 1),
                "amount": chance.integers(100_000, size=size) / 100,
            }
        )
        event = '{{"timestamp":{},"name":"http.latency","app":"app-{}","value":{{"type":"gauge","value":{}}}}}'
        yield (
            partition,
            frame.select(
                TIME,
                OFFSET,
                pl.lit(f'{{"topic":"events","partition":{partition}}}').alias(ORIGIN),
                pl.format('"app-{}"', "key").alias(".app"),
                pl.lit('"gauge"').alias(".value.type"),
                pl.col("amount").cast(pl.String).alias(".value.value"),
                pl.format(event, TIME, "key", "amount").alias(DOCUMENT),
            ),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    for option, default in {"keys": 1000, "events": 3_000_000, "size": 30_000, "checkpoint": 8, "rate": 16_667}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    # A little above a window's usual sum, so that some keys cross it and most do not.
    usual = 60 * options.rate / options.keys
    line = round(500 * usual + 2 * (usual * 333_333) ** 0.5)
    pipeline = Pipeline.parse(PIPELINE.replace("KIND", KINDS[options.kind].replace("LINE", str(line))))
    wanted = [TIME, OFFSET, ORIGIN, *(path.name for path in pipeline.source_paths("events"))]
    routing = stepping = 0.0
    with Runner(pipeline.with_partitions(PARTITIONS), {"events": PARTITIONS}, len, outside_sinks=False) as runner:
        runner.host.behind = True
        for number, (partition, batch) in enumerate(
            batches(options.events, options.keys, options.size, options.rate), 1
        ):
            batch, began = batch.select(wanted), time.process_time()
            runner.sources["events", partition].take(batch)
            routed = time.process_time()
            if number % options.checkpoint == 0:
                runner.settle()
            routing, stepping = routing + routed - began, stepping + time.process_time() - routed
        began = time.process_time()
        runner.finish()
        stepping += time.process_time() - began
        counts = runner.host.tally.counts["totals"]
    each, peak = 1e9 / options.events, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(
        f"{options.kind}, {options.keys:,} keys: {routing * each:,.0f} + {stepping * each:,.0f} ns an event "
        f"(to route, and after); {counts['events_out']:,} results, {counts['alerts']:,} alerts, {peak} MB"
    )


if __name__ == "__main__":
    main()
