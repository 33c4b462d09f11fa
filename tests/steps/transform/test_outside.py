"""Documents, deletes and mappings as they reach Elasticsearch, Kafka and a preview."""

import json
import sys
from pathlib import Path

from streams.api import Pipeline, Run
from streams.sinks.connection import Connection, ConnectionSettings
from tests.services import children
from tests.steps.transform.pipelines import NOW, by_key, pipeline

EXAMPLES = Path(__file__).parents[3] / "examples"


def on(kind, field, **options):
    return {kind: {"field": field, **options}}


def test_documents_fit_the_mapping_and_deletes_reach_the_index_and_the_topic(search, name):
    pivot = by_key(
        mean=on("avg", "v"),
        most=on("max", "v"),
        due=on("max", "due"),
        end=on("max", "at"),
        tags=on("terms", "tag"),
        stats=on("stats", "v"),
        centre=on("geo_centroid", "p"),
    )
    sinks = {
        "index": {"type": "elasticsearch", "input": "t", "url": search, "index": name},
        "topic": {"type": "kafka", "input": "t", "topic": "out"},
    }
    policy = {"time": {"field": "end", "max_age": "1h"}}
    first = {"at": NOW - 7_200_000, "v": 10, "due": "2030-01-01", "p": [2, 48]}
    later = [{"k": "a", "at": NOW, "v": 11.5, "tag": ["x", "x.y"]}, {"k": "c", "at": NOW}]
    step = {"pivot": pivot, "retention_policy": policy, "frequency": 0}
    with Run(pipeline({"time": ".at"}, sinks, **step), sinks=True, now=NOW) as run:
        run.send("in", [first | {"k": "b"}, first | {"k": "a", "at": NOW - 3_600_000}])
        run.send("in", later)
        run.finish()
        assert run.dead_letters == []
    assert [key for key, value in run.records["out"] if value is None] in ([b"b"], [b'"b"'])
    connection = Connection(ConnectionSettings(url=search))
    connection.request("POST", f"/{name}/_refresh")
    hits = connection.request("POST", f"/{name}/_search", {"sort": "k"}).json()["hits"]["hits"]
    assert [(hit["_source"]["mean"], hit["_source"]["tags"]) for hit in hits] == [
        (10.75, {"x": 1, "x.y": 1}),
        (None, {}),
    ]
    fields = connection.request("GET", f"/{name}/_mapping").json()[name]["mappings"]["properties"]
    connection.close()
    assert fields.pop("tags")["type"] in ("flattened", "flat_object")
    assert fields.pop("stats")["properties"]["count"] == {"type": "long"}
    types = {"k": "keyword", "mean": "double", "most": "double", "due": "date", "end": "date", "centre": "geo_point"}
    assert {name: field["type"] for name, field in fields.items()} == types


def test_a_preview_of_the_orders_example_gives_documents_and_their_mapping_and_flags_a_misspelt_field(tmp_path):
    file = tmp_path / "orders.yaml"
    file.write_text((EXAMPLES / "orders.yaml").read_text().replace("{field: customer}", "{field: custmer}"))
    command = [Path(sys.executable).with_name("streams"), "preview", file, "--input", f"logs={EXAMPLES}/orders.jsonl"]
    shown = children.run(command, check=True)
    orders = {order["order_id"]: order for order in map(json.loads, shown.stdout.splitlines())}
    assert orders["A-1001"]["data"] == {
        "start_time": "2026-03-02T09:00:00.120Z",
        "end_time": "2026-03-02T11:30:00.120Z",
        "duration_ms": 9_000_000,
        "customer": None,
        "status": "shipped",
        "items": 6,
        "paid": {"amount": 61.5},
    }
    assert (orders["A-1002"]["errors"], orders["A-1002"]["lines_by_service"]) == (1, {"payments": 2, "shop": 1})
    assert shown.stderr.count("no event has had") == shown.stderr.count("the field .custmer") == 1
    mapping = json.loads(shown.stderr.partition("orders: mapping\n")[2].splitlines()[0])["mappings"]["properties"]
    assert (mapping["order_id"], mapping["data"]["properties"]["end_time"]) == ({"type": "keyword"}, {"type": "date"})


def test_the_products_example_keeps_the_current_row_of_each_key(data):
    file, rows = data / "debezium" / "mysql-products.jsonl", {}
    for change in map(json.loads, file.read_text().splitlines()):
        rows[(change["after"] or change["before"])["id"]] = change["after"]
    with Run(Pipeline.load(EXAMPLES / "products.yaml")) as run:
        run.send_files("changes", file)
        run.finish()
        found = {document["id"]: document for document in run.documents("products") if document.pop("_id")}
    assert found == {key: row for key, row in rows.items() if row}
    assert len(found) == len(rows) - 1
