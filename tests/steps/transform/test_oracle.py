"""The same events go to a real OpenSearch, whose `composite` search gives the expected documents."""

import csv
import gzip
import json
import math
import random
import secrets
import statistics
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from streams.sinks.connection import JSON_LINES, Connection, ConnectionSettings
from tests.steps.transform.pipelines import transformed

HOUR = 3_600_000
CLOCK_CHANGES = [
    "2021-03-28T01:00Z",  # Europe
    "2021-10-31T01:00Z",
    "2018-11-04T03:00Z",  # Sao Paulo skips midnight
    "2021-11-07T05:00Z",  # Havana has two
    "2021-04-03T15:00Z",  # Lord Howe moves by half an hour
    "2021-10-02T15:30Z",
]


def iso(time):
    return datetime.fromtimestamp(time / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Index:
    def __init__(self, connection, name, events, time):
        self.connection, self.name, self.events, self.time = connection, name, events, time

    def buckets(self, group_by, aggregations, query=None):
        composite = {"size": 10_000, "sources": [{name: group} for name, group in group_by.items()]}
        search = {"size": 0, "aggs": {"all": {"composite": composite, "aggs": aggregations}}}
        reply = self.connection.request("POST", f"/{self.name}/_search", search | ({"query": query} if query else {}))
        return reply.json()["aggregations"]["all"]["buckets"]

    def ours(self, group_by, aggregations, query=None):
        pivot, source = {"group_by": group_by, "aggs": aggregations}, {"query": query}
        found = transformed(self.events, len(self.events) // 2 + 1, time=self.time, pivot=pivot, source=source)
        return {tuple(document[name] for name in group_by): document for document in found}

    def agrees(self, group_by, aggregations, query=None):
        expected = {}
        for bucket in self.buckets(group_by, aggregations, query):
            key = {
                name: iso(value) if value is not None and "date_histogram" in group_by[name] else value
                for name, value in bucket["key"].items()
            }
            expected[tuple(key.values())] = key | shown(bucket, aggregations)
        assert expected
        ours, theirs = flat(self.ours(group_by, aggregations, query)), flat(expected)
        pairs = [(place, ours.get(place, "absent"), theirs.get(place, "absent")) for place in ours | theirs]
        assert [pair for pair in pairs if not same(*pair[1:])] == []


def same(ours, theirs):
    return ours == theirs or (type(theirs) is float and ours == pytest.approx(theirs, rel=1e-7, abs=1e-6))


def flat(value, place=()):
    if not isinstance(value, dict) or not value:
        return {place: "{}" if value == {} else value}
    return {at: leaf for name, inner in value.items() for at, leaf in flat(inner, (*place, name)).items()}


def shown(bucket, aggregations):
    """A search's answer, in the shape that a transform writes."""
    document = {}
    for name, request in aggregations.items():
        inside, answer, kind = request.get("aggs"), bucket.get(name), next(iter(request))

        def contents(one, inside=inside):
            return shown(one, inside) if inside else one["doc_count"]

        if kind == "bucket_selector":
            continue
        if answer is None:
            document[name] = None
        elif kind in ("filter", "missing"):
            document[name] = contents(answer)
        elif "buckets" in answer:
            keys = [str(one["key"]) for one in answer["buckets"]]
            keys = [key.replace(".0", "").replace(".", "_") for key in keys] if kind == "range" else keys
            document[name] = dict(zip(keys, map(contents, answer["buckets"]), strict=True))
        elif "value" in answer:
            document[name] = answer.get("value_as_string", answer["value"])
        else:
            document[name] = json.loads(json.dumps(answer).replace('"NaN"', "null"))
    return document


@contextmanager
def indexed(url, events, types, time):
    connection, name = Connection(ConnectionSettings(url=url)), f"oracle-{secrets.token_hex(5)}"
    date = {"format": "strict_date_optional_time||yyyy-MM-dd HH:mm:ss||epoch_millis"}
    properties = {field: {"type": kind} | (date if kind == "date" else {}) for field, kind in types.items()}
    connection.request("PUT", f"/{name}", {"mappings": {"dynamic": False, "properties": properties}})
    try:
        lines = "".join(f'{{"index":{{}}}}\n{json.dumps(event)}\n' for event in events).encode()
        reply = connection.request("POST", f"/{name}/_bulk?refresh=true", lines, content_type=JSON_LINES)
        assert not reply.json()["errors"]
        yield Index(connection, name, events, time)
    finally:
        connection.request("DELETE", f"/{name}")
        connection.close()


@pytest.fixture(scope="module")
def generated(opensearch):
    rng = random.Random(7)
    changes = [int(datetime.fromisoformat(text).timestamp() * 1000) for text in CLOCK_CHANGES]

    def some(make):
        return rng.choice([None, [], make(), make(), make(), [make(), make(), None], [make(), [make()]]])

    def time():
        return iso(rng.choice(changes) + rng.randint(-4, 4) * rng.choice([1, HOUR // 4, HOUR, 7 * HOUR]))

    def point():
        lat, lon = round(rng.uniform(-80, 80), 3), round(rng.choice([-1, 1]) * rng.uniform(100, 179), 3)
        spellings = [{"lat": lat, "lon": lon}, f"{lat},{lon}", [lon, lat], f"POINT ({lon} {lat})", "u09tvw0f6sz"]
        return rng.choice([*spellings, {"type": "Point", "coordinates": [lon, lat]}, [[lon, lat], [-lon, lat]]])

    events = [
        {
            "at": time(),
            "seen": some(time),
            "k": rng.choice("abcdefg"),
            "tag": some(lambda: rng.choice(["red", "Red", "green", "blue", "a.b", "a b", "a", 'q"é*'])),
            "x": some(lambda: rng.choice([rng.randint(-20, 50), rng.randint(-80, 200) / 4, str(rng.randint(0, 9))])),
            "n": rng.choice([None, *range(1, 200)]),
            "ok": rng.choice([None, True, False]),
            "where": rng.choice([None, point(), point()]),
            "lines": [{"sku": rng.choice("xyz"), "price": rng.randint(1, 9)} for _ in range(rng.randrange(3))],
        }
        for _ in range(700)
    ]
    events = [{name: value for name, value in event.items() if value is not None} for event in events]
    for serial, (event, odometer) in enumerate(zip(events, rng.sample(range(-5000, 5000), len(events)), strict=True)):
        event |= {"serial": serial, "stop": [serial / 4, serial / 8]} | ({"odometer": odometer} if serial % 5 else {})
    events.append({"at": time(), "k": "bare"})
    types = {"at": "date", "seen": "date", "k": "keyword", "tag": "keyword", "x": "double", "n": "long"}
    types |= {"ok": "boolean", "where": "geo_point", "lines.sku": "keyword", "lines.price": "long"}
    types |= {"serial": "long", "odometer": "long"}
    with indexed(opensearch, events, types, ".at") as index:
        yield index


def on(kind, field, **options):
    return {kind: {"field": field, **options}}


BY_K = {"k": on("terms", "k")}
COUNT = {"count": on("value_count", "k")}


def test_metrics(generated):
    kinds = ["avg", "sum", "min", "max", "value_count", "stats", "extended_stats"]
    metrics = {f"{kind}_{at}": on(kind, field) for kind in kinds for at, field in enumerate(["x", "lines.price"])}
    metrics |= {f"{kind}_{field}": on(kind, field) for kind in ("min", "max") for field in ("at", "seen")}
    metrics |= {
        "distinct": on("cardinality", "tag"),
        "distinct_or_none": on("cardinality", "tag", missing="none"),
        "filled": on("avg", "n", missing=1000),
        "wide": on("extended_stats", "n", sigma=3),
        "weighted": {"weighted_avg": {"value": {"field": "x"}, "weight": {"field": "n"}}},
        "by_itself": {"weighted_avg": {"value": {"field": "n", "missing": 3}, "weight": {"field": "n", "missing": 2}}},
        "scripted": {"sum": {"script": "doc['n'].size() == 0 ? 0 : doc['n'].value / 7"}},
    }
    generated.agrees(BY_K, metrics)


def test_buckets_and_their_sub_aggregations(generated):
    inside = {"total": on("sum", "x"), "skus": on("terms", "lines.sku") | {"aggs": {"most": on("max", "n")}}}
    buckets = {
        "tags": on("terms", "tag", size=3),
        "frequent": on("terms", "tag", min_doc_count=12, missing="none"),
        "numbers": on("terms", "n"),
        "rare": on("rare_terms", "n", max_doc_count=2),
        "ranges": on("range", "x", ranges=[{"to": 10}, {"from": 5, "to": 20.5}, {"from": 20, "key": "high"}]),
        "reds": {"filter": {"term": {"tag": "red"}}},
        "untagged": on("missing", "tag"),
    }
    generated.agrees(BY_K, buckets | {f"{name}_in": one | {"aggs": inside} for name, one in buckets.items()})


def test_bucket_scripts_and_selectors(generated):
    def over(kind, script, policy="skip", **paths):
        return {kind: {"buckets_path": paths, "script": script, "gap_policy": policy}}

    aggregations = {
        "start": on("min", "at"),
        "end": on("max", "seen"),
        "s": on("stats", "n"),
        "reds": {"filter": {"term": {"tag": "red"}}, "aggs": {"total": on("sum", "x")}},
        "length": over("bucket_script", "params.b - params.a", a="start", b="end"),
        "share": over("bucket_script", "params.a / params.b", a="reds>_count", b="_count"),
        "mixed": over("bucket_script", "params.a + params.b", "insert_zeros", a="reds>total", b="s.avg"),
        "chained": over("bucket_script", "params.a * 100", a="share"),
    }
    generated.agrees(BY_K, aggregations)
    generated.agrees(BY_K, COUNT | {"keep": over("bucket_selector", "params.n > 100", n="count")})


def test_scripted_metrics_at_the_top_and_inside_buckets(generated):
    metric = {
        "scripted_metric": {
            "init_script": "state.total = 0L",
            "map_script": "if (doc['n'].size() > 0) { state.total += doc['n'].value }",
            "combine_script": "return state.total",
            "reduce_script": "long t = 0; for (s in states) { if (s != null) { t += s } } return t",
        }
    }
    inside = {"aggs": {"m": metric}}
    generated.agrees(
        BY_K, {"m": metric, "tags": on("terms", "tag", size=2) | inside, "rest": on("missing", "tag") | inside}
    )


@pytest.mark.parametrize(
    "group_by",
    [
        {"tag": on("terms", "tag", missing_bucket=True), "sku": on("terms", "lines.sku"), "ok": on("terms", "ok")},
        {"x": on("histogram", "x", interval=2.5), "n": on("histogram", "n", interval=100, missing_bucket=True)},
        {"s": {"terms": {"script": "doc['k'].value + doc['lines.sku'].size()"}}},
        {"seen": on("date_histogram", "seen", calendar_interval="day", missing_bucket=True)},
        {"at": on("date_histogram", "at", calendar_interval="day", offset="+6h", time_zone="Europe/Paris")},
    ],
)
def test_groups(generated, group_by):
    # No totals, because OpenSearch counts an event twice when two of its values fall in one bucket.
    generated.agrees(
        group_by, {"events": on("cardinality", "at"), "least": on("min", "x"), "tags": on("cardinality", "tag")}
    )


@pytest.mark.parametrize(
    "zone", ["Europe/Paris", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "+05:45"]
)
def test_date_histograms_across_clock_changes(generated, zone):
    intervals = [{"calendar_interval": unit} for unit in ("1m", "hour", "1d", "week", "1M", "quarter", "year")]
    if zone == "Australia/Lord_Howe":  # OpenSearch puts the half hour after the change in buckets that ended before it
        intervals.remove({"calendar_interval": "hour"})
    intervals += [{"fixed_interval": length} for length in ("45m", "2h", "1d", "5d")]
    groups = {f"g{at}": on("date_histogram", "at", time_zone=zone, **one) for at, one in enumerate(intervals)}
    generated.agrees(groups, COUNT)


QUERIES = [
    {"match_all": {}},
    {"term": {"tag": "red"}},
    {"term": {"tag": {"value": "RED", "case_insensitive": True}}},
    {"term": {"x": 5}},
    {"term": {"n": "17"}},
    {"term": {"ok": "true"}},
    {"term": {"ok": False}},
    {"terms": {"tag": ["a", "a.b", 'q"é*'], "boost": 2}},
    {"terms": {"lines.sku": ["x"]}},
    {"exists": {"field": "tag"}},
    {"exists": {"field": "lines.price"}},
    {"prefix": {"tag": "a."}},
    {"wildcard": {"tag": "?e*"}},
    {"wildcard": {"tag": {"value": "*\\*"}}},
    {"range": {"x": {"gt": 5, "lte": "7.25"}}},
    {"range": {"tag": {"gte": "b", "lt": "h"}}},
    {"range": {"at": {"gte": "2021-03-28", "lte": "2021-10-31", "time_zone": "Europe/Paris"}}},
    {"range": {"at": {"gt": "2021-03-27||/d", "lt": "2021-03-31||+7M/d"}}},
    {"range": {"at": {"lte": 1616893200000}}},
    {"range": {"seen": {"gt": "2021-03-28T01:00:00Z", "lte": "2021-09-15||+1M/M"}}},
    {"range": {"seen": {"gte": "03/04/2021", "format": "dd/MM/yyyy"}}},
    {"script": {"script": "doc['n'].size() > 0 && doc['n'].value % 3 == 0"}},
    {"bool": {"filter": [{"exists": {"field": "n"}}, {"script": {"script": "doc['n'].value > 50"}}]}},
    {"bool": {}},
    {"range": {"seen": {"gte": 1616893200000}}},
    {"range": {"n": {"gt": "050"}}},
    {"term": {"at": "2021-03-28"}},
    {"term": {"seen": "2021-10-31T02:00:00+01:00"}},
    {"terms": {"at": [1616893200000, "2018-11-04"]}},
    {"terms": {"at": []}},
    {"terms": {"seen": ["2021-03-28T01:00:00Z", "2021-11-07"]}},
    {"bool": {"must_not": {"term": {"tag": "red"}}, "should": [{"term": {"ok": True}}, {"term": {"tag": "a"}}]}},
    {"bool": {"must": {"term": {"ok": True}}, "should": {"term": {"tag": "a"}}}},
    *(
        {"bool": {"should": [{"exists": {"field": f}} for f in ("x", "tag", "ok")], "minimum_should_match": needed}}
        for needed in (0, 2, -1, "67%", "-25%", 4)
    ),
]


def test_queries(generated):
    generated.agrees(BY_K, {f"q{at}": {"filter": query} for at, query in enumerate(QUERIES)})
    generated.agrees(BY_K, COUNT, {"bool": {"must": QUERIES[22], "must_not": QUERIES[1]}})


def test_geo_aggregations(generated):
    aggregations = {
        "centre": on("geo_centroid", "where"),
        "box": on("geo_bounds", "where"),
        "flat": on("geo_bounds", "where", wrap_longitude=False),
    }
    ours = generated.ours(BY_K, aggregations)
    assert ours.pop(("bare",)) == {"k": "bare", "centre": None, "box": None, "flat": None}
    for bucket in generated.buckets(BY_K, aggregations, {"exists": {"field": "where"}}):
        document, centre = ours.pop((bucket["key"]["k"],)), bucket["centre"]["location"]
        assert json.loads(f"[{document['centre']}]") == pytest.approx([centre["lat"], centre["lon"]], abs=1e-5)
        for box in ("box", "flat"):
            ring, bounds = document[box]["coordinates"][0], bucket[box]["bounds"]
            corners = [bounds[corner][part] for corner in ("top_left", "bottom_right") for part in ("lon", "lat")]
            assert ring[0] + ring[2] == pytest.approx(corners, abs=1e-5)
    assert not ours


@pytest.mark.parametrize("order", ["asc", "desc"])
@pytest.mark.parametrize("field", ["x", "seen", "tag", "at"])
def test_top_metrics_takes_the_event_that_a_sorted_search_finds_first(generated, field, order):
    # Ties go by time and then by offset, in the same direction.
    hits = {"top_hits": {"size": 1, "sort": [{name: order} for name in dict.fromkeys([field, "at", "serial"])]}}
    by_n = {"n": on("histogram", "n", interval=2)}
    ours = generated.ours(by_n, {"top": {"top_metrics": {"metrics": {"field": "serial"}, "sort": {field: order}}}})
    assert {key: document["top"]["serial"] for (key,), document in ours.items()} == {
        bucket["key"]["n"]: bucket["top"]["hits"]["hits"][0]["_source"]["serial"]
        for bucket in generated.buckets(by_n, {"top": hits})
    }


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_geo_line_has_the_points_of_a_sorted_search(generated, order):
    line = {"point": {"field": "stop"}, "sort": {"field": "odometer"}, "sort_order": order, "size": 20}
    located = {"exists": {"field": "odometer"}}
    ours = generated.ours(BY_K, {"line": {"geo_line": line}})
    hits = {"top_hits": {"size": 20, "sort": [{"odometer": order}]}}
    assert ours.pop(("bare",))["line"] is None
    assert {key: document["line"]["coordinates"] for (key,), document in ours.items()} == {
        bucket["key"]["k"]: [hit["_source"]["stop"] for hit in bucket["line"]["hits"]["hits"]]
        for bucket in generated.buckets(BY_K, {"line": hits}, located)
    }


def test_boxplot_agrees_with_the_statistics_module():
    """OpenSearch has none. A whisker is the furthest value within 1.5 interquartile ranges of its quartile."""
    rng = random.Random(11)
    groups = {size: [round(rng.gauss(0, 1) ** 3, 1) for _ in range(size)] for size in [*range(2, 30), 500]}
    events = [{"k": size, "v": value} for size, group in groups.items() for value in group]
    rng.shuffle(events)
    found = transformed(events, 400, time=None, pivot={"group_by": BY_K, "aggs": {"box": on("boxplot", "v")}})
    assert len(found) == len(groups)
    for document in found:
        group = groups[document["k"]]
        q1, q2, q3 = statistics.quantiles(group, method="inclusive")
        near = [value for value in group if q1 - 1.5 * (q3 - q1) <= value <= q3 + 1.5 * (q3 - q1)]
        expected = {"min": min(group), "max": max(group), "q1": q1, "q2": q2, "q3": q3}
        assert document["box"] == pytest.approx(expected | {"lower": min(near), "upper": max(near)})


def test_geotile_grid(generated):
    group_by = {"tile": on("geotile_grid", "where", precision=4)}
    found = {}
    for document in transformed(generated.events, pivot={"group_by": group_by, "aggs": COUNT}):
        west, north = document["tile"]["coordinates"][0][2]
        x, y = (west + 180) / 360 * 16, (1 - math.asinh(math.tan(math.radians(north))) / math.pi) * 8
        found[f"4/{round(x)}/{round(y)}"] = document["count"]
    assert found == {bucket["key"]["tile"]: bucket["count"]["value"] for bucket in generated.buckets(group_by, COUNT)}


def test_taxi_trips(opensearch, data):
    with gzip.open(data / "opensearch-transform" / "nyc_5000.ndjson.gz") as lines:
        trips = [json.loads(line) for line in lines][1::2]
    types = {"tpep_pickup_datetime": "date", "tpep_dropoff_datetime": "date", "store_and_fwd_flag": "keyword"}
    types |= {"PULocationID": "long", "total_amount": "double", "trip_distance": "double"}
    by_flag = {"flag": on("terms", "store_and_fwd_flag")}
    totals = {"total": on("sum", "total_amount"), "distance": on("extended_stats", "trip_distance")}
    totals |= {"places": on("cardinality", "PULocationID"), "last": on("max", "tpep_dropoff_datetime")}
    sketches = {
        "p": on("percentiles", "total_amount", percents=[25, 50, 75, 95]),
        "mad": on("median_absolute_deviation", "total_amount"),
    }
    with indexed(opensearch, trips, types, ".tpep_pickup_datetime") as index:
        hour = on("date_histogram", "tpep_pickup_datetime", calendar_interval="hour", time_zone="America/New_York")
        index.agrees(by_flag | {"hour": hour}, totals)
        ours, theirs = index.ours(by_flag, totals | sketches), index.buckets(by_flag, sketches)[0]
    published = json.loads((data / "opensearch-transform" / "expected.json").read_text())["cases"][2]["expected"]
    assert {flag: document["total"] for (flag,), document in ours.items()} == pytest.approx(published, abs=0.1)
    # OpenSearch's own answers here are estimates.
    assert list(ours["N",]["p"].values()) == pytest.approx(list(theirs["p"]["values"].values()), rel=0.03)
    assert ours["N",]["mad"] == pytest.approx(theirs["mad"]["value"], rel=0.03)


def test_shop_invoices(opensearch, data):
    with (data / "online-retail" / "2010-12-01.csv").open() as file:
        lines = [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]
    types = dict.fromkeys(["InvoiceNo", "StockCode", "CustomerID", "Country"], "keyword")
    types |= {"InvoiceDate": "date", "Quantity": "long", "UnitPrice": "double"}
    group_by = {"customer": on("terms", "CustomerID", missing_bucket=True), "country": on("terms", "Country")}
    aggregations = {
        "invoices": on("cardinality", "InvoiceNo"),
        "first": on("min", "InvoiceDate"),
        "price": {"weighted_avg": {"value": {"field": "UnitPrice"}, "weight": {"field": "Quantity"}}},
        "favourites": on("terms", "StockCode", size=3),
        "cancelled": {"filter": {"prefix": {"InvoiceNo": "C"}}, "aggs": {"items": on("sum", "Quantity")}},
    }
    with indexed(opensearch, lines, types, ".InvoiceDate") as index:
        index.agrees(group_by, aggregations)


@pytest.mark.parametrize("file", ["spec_avg", "spec_sum", "spec_min", "spec_max", "rest_cardinality"])
def test_the_cases_of_opensearchs_own_tests(data, file):
    cases = json.loads((data / "opensearch-aggs" / f"{file}.json").read_text())
    for case in cases["cases"]:
        request, expected = case["request"], case["expected"]
        everything = {"all": on("terms", "nothing", missing_bucket=True)}
        pivot = {"group_by": everything, "aggs": request.get("aggs") or request["aggregations"]}
        [document] = transformed(cases["docs"], time=None, pivot=pivot, source={"query": request.get("query")})
        answers = expected.get("aggregations") or {"a": expected}
        assert document == {"all": None} | {name: answer["value"] for name, answer in answers.items()}
