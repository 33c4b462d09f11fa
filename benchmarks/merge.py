"""`merge` from Kafka into OpenSearch, beside a plain bulk loader that is given the finished documents.

    python -m benchmarks.merge --kafka localhost:9092 --opensearch http://localhost:9200

Each document comes in three messages of five samples. The loader sends requests that were encoded beforehand, one at a
time, into an index with the same mapping. Both are timed until every document can be searched, the worker from
when it gets its partitions.
"""

import argparse
import random
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import urllib3
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from tests.services.leftovers import delete_from_kafka, delete_from_search

AIRCRAFT, MESSAGES, SAMPLES, BULK = 200, 3, 5, 4000
PIPELINE = """
name: {index}
kafka: {{brokers: "{kafka}"}}
sources: {{telemetry: {{topic: {topic}}}}}
steps: {{aircraft: {{type: merge, input: telemetry}}}}
sinks: {{history: {{type: elasticsearch, input: aircraft, url: "{url}", index: {index}}}}}
"""
Documents = dict[str, dict[str, Any]]


def messages(documents: int) -> Iterator[dict[str, Any]]:
    chance = random.Random(1)
    for second in range(documents // AIRCRAFT):
        date = datetime.fromtimestamp(1_700_000_000 + second, UTC).strftime("%Y-%m-%dT%H:%M:%S")
        for part in range(MESSAGES):
            for aircraft in range(AIRCRAFT):
                samples = [{"name": f"P{part}{n}", "value": round(chance.uniform(0, 999), 2)} for n in range(SAMPLES)]
                number = (second * MESSAGES + part) * AIRCRAFT + aircraft
                yield {"fwot": f"FW-{aircraft}", "computeDate": date, "msg_id": number, "samples": samples}


def feed(kafka: str, topic: str, count: int) -> Documents:
    """Produces the messages, and returns the documents that they should give."""
    admin, producer = AdminClient({"bootstrap.servers": kafka}), Producer({"bootstrap.servers": kafka})
    admin.create_topics([NewTopic(topic, 4)])[topic].result()
    documents: Documents = {}
    for at, message in enumerate(messages(count)):
        producer.produce(topic, msgspec.json.encode(message), message["fwot"])
        identity = {"fwot": message["fwot"], "computed_date": message["computeDate"], "msg_id": message["msg_id"]}
        document = documents.setdefault(f"{message['fwot']}_{message['computeDate']}", {})
        document |= identity | {sample["name"]: sample["value"] for sample in message["samples"]}
        if at % 50_000 == 0:
            producer.flush()
    producer.flush()
    return documents


def request(method: str, url: str, body: object = None) -> Any:
    return urllib3.request(method, url, json=body, timeout=60).json()


def has_ended(url: str, index: str, documents: Documents) -> bool:
    """Whether every aircraft's last document is whole."""
    # Reading a fresh document makes the server refresh the index, so that waits until the end is near.
    stats = request("GET", f"{url}/{index}/_stats/indexing")
    if "error" in stats or stats["_all"]["primaries"].get("indexing", {}).get("index_total", 0) < len(documents):
        return False
    last = list(islice(reversed(documents), AIRCRAFT))
    stored = request("POST", f"{url}/{index}/_mget", {"ids": last})["docs"]
    return [each.get("_source") for each in stored] == [documents[key] for key in last]


def time_streams(kafka: str, url: str, topic: str, index: str, documents: Documents) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "merge.yaml").write_text(PIPELINE.format(kafka=kafka, url=url, topic=topic, index=index))
        command = [sys.executable, "-m", "streams", "run", "merge.yaml"]
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as worker:
            try:
                assert worker.stdout and any(" partitions" in line for line in worker.stdout), "the worker ended"
                started = time.perf_counter()
                while not has_ended(url, index, documents):
                    assert worker.poll() is None, worker.stdout.read()
                    time.sleep(0.1)
                request("POST", f"{url}/{index}/_refresh")
                seconds = time.perf_counter() - started
            finally:
                worker.terminate()
    sample = random.Random(2).sample(sorted(documents), min(1000, len(documents)))
    stored = request("POST", f"{url}/{index}/_mget", {"ids": sample})["docs"]
    assert request("GET", f"{url}/{index}/_count")["count"] == len(documents)
    assert [each["_source"] for each in stored] == [documents[key] for key in sample]
    return seconds


def time_loader(url: str, index: str, like: str, documents: Documents) -> float:
    request("PUT", f"{url}/{index}", {"mappings": request("GET", f"{url}/{like}/_mapping")[like]["mappings"]})
    lines = (line for key, document in documents.items() for line in ({"index": {"_id": key}}, document))
    bodies = list(iter(lambda: msgspec.json.Encoder().encode_lines(islice(lines, 2 * BULK)), b""))
    target, headers = f"{url}/{index}/_bulk?filter_path=errors", {"content-type": "application/x-ndjson"}
    started = time.perf_counter()
    for body in bodies:
        assert not urllib3.request("POST", target, body=body, headers=headers, timeout=60).json()["errors"]
    request("POST", f"{url}/{index}/_refresh")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kafka", required=True)
    parser.add_argument("--opensearch", required=True)
    parser.add_argument("--documents", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    kafka, url, name = given.kafka, given.opensearch, f"merge{secrets.token_hex(4)}"
    try:
        documents, ratios = feed(kafka, name, given.documents), []
        for run in range(given.runs):
            ours = time_streams(kafka, url, name, f"{name}-{run}", documents)
            theirs = time_loader(url, f"{name}-{run}-loader", f"{name}-{run}", documents)
            ratios.append(theirs / ours)
            print(f"documents a second: merge {len(documents) / ours:,.0f}, loader {len(documents) / theirs:,.0f}")
        print(f"merge runs at {statistics.median(ratios):.2f} of the loader")
    finally:
        delete_from_kafka(kafka, name)
        delete_from_search(url, name)


if __name__ == "__main__":
    main()
