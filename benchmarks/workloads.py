"""What is raced: each workload's input, its pipeline, the same job in Flink SQL, and the right answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import duckdb
import numpy as np

from benchmarks.inputs import Input

MILLION = 1_000_000
FIGURES = "evaluate: {count: {count: {}}, sum: {sum: .value.value}, max: {max: .value.value}}"
FLINK_FIGURES = "COUNT(*), SUM(`value`.`value`), MAX(`value`.`value`)"
FOLD = """function aggregateEvent(accum, event) {
  accum.count = (accum.count || 1) + 1;
  accum.sum = (accum.sum ?? accum.value.value) + event.value.value;
  return accum }"""
JOIN = """{lines: {scripted_metric: {
  init_script: "state.docs = []",
  map_script: "def d = ['at': doc['timestamp'].value.millis]; if (doc['kind'].size() > 0) { d.kind = doc['kind'].value }
    d.value = doc['value.value'].value; state.docs.add(d)",
  combine_script: "return state.docs",
  reduce_script: "def all = []; for (s in states) { all.addAll(s) } all.sort((a, b) -> a.at.compareTo(b.at));
    def first = all[0]; def last = all[all.size() - 1];
    return ['kind': first.kind, 'value': first.value, 'start': first.at, 'end': last.at, 'ms': last.at - first.at]"}},
  count: {value_count: {field: value.value}}, sum: {sum: {field: value.value}}}"""


def _aggregate(window, rest=FIGURES):
    return f"{{type: aggregate, input: events, group_by: [.app], window: {window}, {rest}}}"


def _pivot(aggregations):
    by_app = "{app: {terms: {field: app}}}"
    return f"{{type: transform, input: events, pivot: {{group_by: {by_app}, aggs: {aggregations}}}}}"


def _flink_windows(table):
    return f"SELECT app, {FLINK_FIGURES} FROM TABLE({table}) GROUP BY app, window_start, window_end"


def _figures(row):
    # A fold's first event is its result, so a window of one has no figures of its own.
    return row.get("count", 1), row["sum"] if "sum" in row else row["value"]["value"]


@dataclass(frozen=True)
class Workload:
    input: Input
    step: str
    answer: str
    """SQL over `events(time, key, value, place)` that gives the `n` and `total` of each result."""
    flink: str | None = None
    peers: tuple[str, ...] = ()
    goal: str = ""
    revised: bool = False
    """Whether a key's later result replaces its earlier one."""
    to_files: bool = False
    figures: Callable = _figures

    def expected(self, input):
        times, keys, cents = input.columns
        events = {"time": times, "key": keys, "value": cents / 100, "place": np.arange(len(times))}
        with duckdb.connect() as database:
            database.register("events", events)
            return database.sql(f"SELECT count(*), sum(n), sum(total) FROM ({self.answer})").fetchall()[0]


def _grouped(by):
    return f"SELECT count(*) n, sum(value) total FROM events GROUP BY {by}"


MINUTE, HOT = "{type: tumbling, interval: 1m}", f"{FIGURES}, alerts: {{high: .max greater 999.98}}"
TEN_SLIDES = "{type: sliding, interval: 1m, min_duration: 6s}"
FIVE = (
    "{count: {value_count: {field: value.value}}, sum: {sum: {field: value.value}}, max: {max: {field: value.value}},"
    " min: {min: {field: value.value}}, avg: {avg: {field: value.value}}}"
)
EVERYONE = ("flink", "kafka-streams", "quix", "bytewax", "faust")
FEW, MANY = Input(10 * MILLION, 1000), Input(10 * MILLION, MILLION)

tumbling = Workload(
    Input(30 * MILLION, 1000),
    _aggregate(MINUTE),
    _grouped("key, time // 60000"),
    _flink_windows("TUMBLE(TABLE events, DESCRIPTOR(at_time), INTERVAL '1' MINUTE)"),
)
sliding = Workload(
    FEW,
    _aggregate(TEN_SLIDES),
    "SELECT count(*) n, sum(value) total FROM events, range(10) slides(slide) GROUP BY key, time // 6000 - slide",
    _flink_windows("HOP(TABLE events, DESCRIPTOR(at_time), INTERVAL '6' SECOND, INTERVAL '1' MINUTE)"),
)
pivot = Workload(
    FEW,
    _pivot(FIVE),
    _grouped("key"),
    f"SELECT app, {FLINK_FIGURES}, MIN(`value`.`value`), AVG(`value`.`value`) FROM events GROUP BY app",
    revised=True,
)
WORKLOADS = {
    "tumbling": replace(tumbling, peers=EVERYONE, goal="2 times the fastest"),
    "tumbling-many-keys": replace(tumbling, input=MANY, peers=EVERYONE, goal="4 times the fastest"),
    "early-alerts": replace(tumbling, input=FEW, step=_aggregate(MINUTE, HOT), goal="0.7 of tumbling"),
    "sliding": replace(sliding, goal="0.7 of tumbling"),
    "sliding-alerts": replace(sliding, step=_aggregate(TEN_SLIDES, HOT), peers=("flink",), goal="2 times Flink"),
    "sessions": Workload(
        FEW,
        _aggregate("{type: session, gap: 1s}"),
        """SELECT count(*) n, sum(value) total FROM (
             SELECT *, sum(opens) OVER (PARTITION BY key ORDER BY time) AS number FROM (
               SELECT *, (time - lag(time) OVER (PARTITION BY key ORDER BY time) >= 1000)::INT AS opens FROM events))
           GROUP BY key, coalesce(number, 0)""",
        _flink_windows("SESSION(TABLE events PARTITION BY app, DESCRIPTOR(at_time), INTERVAL '0.999' SECOND)"),
        peers=("flink",),
        goal="2 times Flink; 0.4 of tumbling",
    ),
    "pivot": replace(pivot, goal="0.5 of tumbling"),
    "pivot-many-keys": replace(pivot, input=MANY, peers=("flink-rocksdb",), goal="2 times Flink"),
    "painless": replace(pivot, input=Input(MILLION, 100_000), step=_pivot(JOIN), goal="1/15 of tumbling"),
    "dedupe": Workload(
        FEW,
        "{type: dedupe, input: events, key: [.app], per: 600ms}",  # nine events in ten are duplicates
        "SELECT 1 n, arg_min(value, place) total FROM events GROUP BY key, time // 600",
        goal="0.5 of tumbling",
    ),
    "dedupe-many-keys": Workload(
        MANY,
        "{type: dedupe, input: events, key: [.app], per: 1h}",
        "SELECT 1 n, arg_min(value, place) total FROM events GROUP BY key",
        "SELECT app, 1, v, v FROM (SELECT app, `value`.`value` v,"
        " ROW_NUMBER() OVER (PARTITION BY app ORDER BY PROCTIME()) place FROM events) WHERE place = 1",
        peers=("flink-rocksdb",),
        goal="2 times Flink",
    ),
    "avro": replace(tumbling, input=replace(FEW, form="avro"), peers=("flink",), goal="2 times Flink; 1 of tumbling"),
    "iso-times": replace(tumbling, input=replace(FEW, form="iso"), goal="0.8 of tumbling"),
    "bad-messages": replace(tumbling, input=replace(FEW, bad=True), goal="0.7 of tumbling"),
    "fold": replace(
        tumbling,
        input=Input(2 * MILLION, 1000),
        step=_aggregate(MINUTE, f'evaluate: {{custom: "{FOLD}"}}'),
        peers=("quix-fold",),
        goal="4 times Quix; 0.15 of tumbling",
    ),
    "scapi": Workload(FEW, "", "SELECT 1 n, value total FROM events", to_files=True, goal="0.5 of tumbling"),
    "two-workers": replace(tumbling, peers=("streams-2",), goal="under 1: they share the broker's core too"),
    "wide-events": replace(tumbling, input=Input(MILLION, 1000, "wide")),
    "hot-key": replace(tumbling, input=Input(10 * MILLION, 1)),
    "many-partitions": replace(tumbling, input=replace(FEW, partitions=64)),
}
