"""The examples on real Kafka with two workers, one of which is killed in the middle."""

import csv
import json
import urllib.error
import urllib.request
from pathlib import Path

import duckdb
import pytest

from tests.steps.merge import adsb
from tests.worker.harness import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


def hourly_by_duckdb(files):
    rows = duckdb.execute(
        """SELECT parse_filename(filename, true), strftime(date_trunc('hour', timestamp), '%Y-%m-%dT%H:%M:%S.000Z'),
                  count(*), avg(value), min(value), max(value)
           FROM read_csv(?, filename = true) GROUP BY ALL""",
        [files],
    ).fetchall()
    return {row[:2]: pytest.approx(row[2:]) for row in rows}


def test_nab_gives_duckdbs_hours_with_alerts_and_daily_files_through_a_kill(deployment, data, monkeypatch):
    monkeypatch.setenv("NAME", deployment.name)
    monkeypatch.setenv("KAFKA_BROKERS", deployment.brokers)
    deployment.write((EXAMPLES / "nab.yaml").read_text())
    files = str(data / "nab/realAWSCloudwatch/*.csv")
    expected = hourly_by_duckdb(files)
    # Fed in two parts, February and March first, so that the kill falls between results, with windows open.
    earlier = [file for file in Path(files).parent.glob("*.csv") if file.read_text().splitlines()[1] < "2014-04"]
    later = set(Path(files).parent.glob("*.csv")) - set(earlier)
    doomed, survivor = deployment.start(), deployment.start()
    doomed.ready(), survivor.ready()

    assert deployment.streams("feed", "readings", *earlier).returncode == 0
    eventually(lambda: deployment.output("results"))
    assert deployment.streams("feed", "readings", *later).returncode == 0
    doomed.kill()
    deployment.send("readings", [{"timestamp": "2015-01-01", "value": 0}, {"timestamp": "2015-02-01", "value": 0}] * 4)
    for partition in range(4):
        deployment.send("readings", [{"timestamp": "2015-03-01", "value": 0}], partition)

    def of_2014(rows):
        return [row for row in rows if row["timestamp"] < "2015"]

    def rows_of_files():
        daily = sorted((deployment.folder / "scapi").glob("nab__*.csv"))
        return of_2014(row | {"file": file.name} for file in daily for row in csv.DictReader(file.open()))

    eventually(lambda: len(rows_of_files()) >= len(expected))
    eventually(lambda: len(of_2014(deployment.output("results"))) >= len(expected))
    results = of_2014(deployment.output("results"))
    assert len(results) == len(expected)
    fields = ("readings", "average", "lowest", "peak")
    assert {(row["series"], row["timestamp"]): tuple(map(row.get, fields)) for row in results} == expected

    def firing():
        return [row for row in deployment.output("pager") if row["metadata"]["alert"]["status"] == "firing"]

    hot = [key for key, figures in expected.items() if "cpu" in key[0] and figures.expected[3] > 97]
    assert hot
    eventually(lambda: len(firing()) >= len(hot))
    assert sorted((row["series"], row["timestamp"]) for row in firing()) == sorted(hot)

    rows = rows_of_files()
    assert sorted((row["series"], row["timestamp"]) for row in rows) == sorted(expected)
    for row in rows:
        day = row["timestamp"][:10].replace("-", "")
        assert row["file"] == f"nab__{day}000000__{day}235959.csv"
        assert float(row["peak"]) == expected[row["series"], row["timestamp"]].expected[3]
    assert deployment.dead_letters() == []


def ask(url, body=None):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=120) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:  # an index that has just been made cannot be searched yet
        raise AssertionError(error) from None


def stored(url, index):
    ask(f"{url}/{index}*/_refresh")
    documents, page = {}, ask(f"{url}/{index}*/_search?scroll=1m", {"size": 10_000, "sort": ["_doc"]})
    while hits := page["hits"]["hits"]:
        documents |= {hit["_id"]: hit["_source"] for hit in hits}
        page = ask(f"{url}/_search/scroll", {"scroll": "1m", "scroll_id": page["_scroll_id"]})
    return documents


def test_adsb_gives_one_document_an_aircraft_and_second_in_both_engines_through_a_kill(
    deployment, data, opensearch, elasticsearch, monkeypatch
):
    name = deployment.name
    monkeypatch.setenv("KAFKA_BROKERS", deployment.brokers)
    monkeypatch.setenv("ELASTICSEARCH_URL", elasticsearch)
    monkeypatch.setenv("ADSB_INDEX", name)
    text = adsb.EXAMPLE.read_text().replace(": adsb\n", f": {name}\n")
    deployment.write(text + f"  also: {{type: elasticsearch, input: aircraft, url: '{opensearch}', index: {name}}}\n")
    messages = adsb.messages(data)
    expected = adsb.expected_documents(messages)

    def send(part):
        # An aircraft's messages keep their order within a partition, so the later one wins as in the file.
        for partition in range(4):
            own = [message for message in part if int(json.loads(message)["icao24"], 16) % 4 == partition]
            deployment.send("messages", own, partition)

    doomed, survivor = deployment.start(), deployment.start()
    doomed.ready(), survivor.ready()
    send(messages[:30_000])
    eventually(lambda: ask(f"{opensearch}/{name}*/_count")["count"])
    send(messages[30_000:])
    doomed.kill()

    for engine in (opensearch, elasticsearch):
        eventually(lambda engine=engine: stored(engine, name) == expected, 120)
    assert deployment.dead_letters() == []
