"""One worker with an open window, a firing alert and a dead letter, seen through each of its faces."""

import json
import re
import secrets
from html import escape
from pathlib import Path

import pytest
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from streams.broker.cluster import Cluster
from streams.broker.status import read_status
from tests.services import children, free_port, program
from tests.services.leftovers import DELETE_FROM
from tests.worker.harness import Deployment, eventually

PIPELINE = """
name: ${NAME}
kafka: {brokers: "${BROKERS}"}
partitions: 2
sources:
  events: {topic: "${NAME}-in", time: .at, idle_timeout: 1h}
  junk: {topic: "${NAME}-junk"}
steps:
  totals:
    type: aggregate
    input: events
    group_by: [.key]
    window: {type: tumbling, interval: 10s}
    grace: 0s
    evaluate: {total: {sum: .amount}}
    alerts: {big: .total greater 100}
  unused: {type: aggregate, input: junk, window: {type: tumbling, interval: 1s}, evaluate: sum}
sinks:
  pager: {type: kafka, input: totals.alerts, topic: "${NAME}-out"}
"""
START = 1_700_000_000_000
MARKUP = "<img src=x onerror=alert(1)>"
DEPLOY = Path(__file__).parents[2] / "deploy"


def address_of(worker):
    return re.search(r"http://127\.0\.0\.1:\d+", worker.wait_for("its status at").log)[0]


def get(url, **options):
    retries = urllib3.Retry(3, backoff_factor=0.2)
    return urllib3.request("GET", url, timeout=30, retries=retries, **options)


def samples(url):
    families = text_string_to_metric_families(get(f"{url}/metrics").data.decode())
    return {
        (sample.name, *(value for name, value in sorted(sample.labels.items()) if name != "pipeline")): sample.value
        for family in families
        for sample in family.samples
    }


def status_of(deployment):
    pipeline = deployment.pipeline
    return repr(read_status(Cluster(pipeline.settings.kafka, pipeline.name), pipeline))


def set_going(deployment):
    deployment.write(PIPELINE, partitions=2)
    deployment.send("events", [{"at": START + 1000, "key": MARKUP, "amount": 101}], partition=1)
    ahead = [{"at": START + 2000, "key": 404, "amount": 2**53 + 1}, {"at": START + 60_000, "key": 404, "amount": 3}]
    deployment.send("events", ahead, partition=0)
    deployment.send("junk", [MARKUP.encode()] * 50, partition=0)
    deployment.url = url = address_of(deployment.start())
    deployment.workers[0].ready()
    eventually(lambda: len(deployment.output("pager")) == 2 and len(deployment.dead_letters()) == 50)
    # Metrics follow the commit that the readers above have seen, and the last event need not have been in that one.
    counted = {("streams_events_in_total", "totals"): 3, ("streams_events_out_total", "pager"): 2}
    counted |= {("streams_dead_letters_total", "junk"): 50, ("streams_lag_messages", "events", "0"): 0}
    eventually(lambda: counted.items() <= samples(url).items())
    eventually(lambda: "caught up" in get(f"{url}/page/overview").data.decode())
    return deployment


@pytest.fixture(scope="module")
def watched(kafka, tmp_path_factory):
    name = f"t{secrets.token_hex(5)}"
    with Deployment(kafka, name, tmp_path_factory.mktemp("watched")) as deployment:
        yield set_going(deployment)
    DELETE_FROM["kafka"](kafka, name)


def test_a_working_worker_is_healthy_and_ready(watched):
    assert [get(f"{watched.url}/{path}").status for path in ("healthz", "readyz")] == [200, 200]


def test_metrics_count_what_was_committed(watched):
    found = samples(watched.url)
    assert found["streams_events_in_total", "events"] == found["streams_events_in_total", "totals"] == 3
    assert found["streams_alerts_total", "totals"] == found["streams_events_out_total", "pager"] == 2
    assert found["streams_dead_letters_total", "junk"] == 50
    assert (found["streams_failing", "junk"], found["streams_failing", "events"]) == (1, 0)
    assert found["streams_clock_timestamp_seconds", "totals", "0"] == START / 1000 + 1
    assert found["streams_lag_messages", "events", "0"] == 0
    assert found["streams_checkpoint_seconds_sum",] > 0


def test_promtool_finds_no_fault_with_the_metrics(watched):
    scraped = get(f"{watched.url}/metrics").data
    checked = children.run([program("promtool"), "check", "metrics"], input=scraped.decode())
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize("file", ["grafana/dashboard.json", "prometheus/rules.yml"])
def test_dashboard_and_rules_name_only_metrics_that_exist(watched, file):
    named = set(re.findall(r"\b(?:streams|process)_[a-z_]+", (DEPLOY / file).read_text()))
    assert named and named <= {name for name, *_ in samples(watched.url)}


def test_the_manual_lists_every_metric(watched):
    listed = set(re.findall(r"`(streams_[a-z_]+)", (DEPLOY.parent / "docs/operations.md").read_text()))
    served = {name for name, *_ in samples(watched.url) if name.startswith("streams_")}
    assert listed - {"streams_other_events_total"} == served - {"streams_other_events_total"}


def test_a_typed_key_finds_its_open_windows_with_exact_numbers(watched):
    found = get(f"{watched.url}/page/windows", fields={"step": "totals", "key": "404"}).json()
    assert [(window["start"], json.loads(window["result"])) for window in found["windows"]] == [
        (START, {"key": 404, "total": 2**53 + 1}),
        (START + 60_000, {"key": 404, "total": 3}),
    ]
    assert get(f"{watched.url}/page/windows", fields={"step": "totals", "key": "405"}).json()["windows"] == []
    assert get(f"{watched.url}/page/windows", fields={"step": "totals"}).status == 400
    assert get(f"{watched.url}/page/windows", fields={"step": "pager", "key": "a"}).status == 400


def test_the_server_only_reads_and_answers_only_to_local_names(watched):
    assert get(f"{watched.url}/page/overview", headers={"Host": "localhost:9"}).status == 200
    assert get(f"{watched.url}/page/overview", headers={"Host": "localhost.example"}).status == 403
    assert urllib3.request("POST", watched.url).status == 405
    assert get(f"{watched.url}/table/").status == 404
    assert "default-src 'none'" in get(watched.url).headers["Content-Security-Policy"]


def test_the_page_shows_it_all_in_chromium_with_events_as_text(watched, tmp_path):
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    options += [f"--user-data-dir={tmp_path}", "--virtual-time-budget=1500", "--enable-logging=stderr", "--dump-dom"]
    command = [program("chromium"), *options, f"{watched.url}/?step=totals&key=404"]
    shown = children.run(command)
    parts = dict(re.findall(r'id="([\w-]+)"(.*?)(?=id="|$)', shown.stdout, re.DOTALL))

    assert "CONSOLE" not in shown.stderr
    assert parts["graph"].count('class="node ') == 5 and parts["graph"].count('class="edge') == 3
    assert "junk: nearly every event is a dead letter" in parts["banners"]
    assert "Partition 1 of events holds it back" in parts["holdups"]
    assert "totals: big" in parts["alerts"] and escape(MARKUP) in parts["alerts"]
    assert escape(MARKUP) in parts["letters"] and '<img src="x"' not in shown.stdout
    assert str(2**53 + 1) in parts["windows"]


def test_status_names_the_partition_that_holds_a_window_open_with_every_worker_down(deployment):
    (worker,) = set_going(deployment).workers
    eventually(lambda: "caught up" in status_of(deployment))
    assert worker.stop() == 0
    assert worker.log.count("junk: nearly every event is a dead letter") == 1
    deployment.send("events", [{"at": START + 61_000, "key": "later", "amount": 0}] * 7, partition=0)

    nodes = {node["name"]: node for node in json.loads(deployment.streams("status", "--json").stdout)["nodes"]}
    text = deployment.streams("status").stdout

    assert "no worker is running" in text
    assert (nodes["events"]["lag"], nodes["totals"]["lag"], nodes["junk"]["lag"]) == (7, 7, 0)
    assert nodes["totals"]["clock"] == START + 1000
    assert [nodes["totals"]["waiting"][part] for part in ("due", "input", "partition")] == [START + 10_000, "events", 1]
    assert "Partition 1 of events holds it back: it is caught up, but has reached 2023-11-14 22:13:21Z" in text
    assert "FAILING: in junk, nearly every event is a dead letter" in text


def test_workers_answer_on_consecutive_ports_while_the_broker_is_down(deployment):
    deployment.file.write_text(PIPELINE.replace("${NAME}", "down").replace("${BROKERS}", f"127.0.0.1:{free_port()}"))
    port = free_port(2)
    worker = deployment.start("--workers", "2", "--port", str(port), "--log-format", "json")

    for url in (f"http://127.0.0.1:{port}", f"http://127.0.0.1:{port + 1}"):
        worker.wait_for(url)
        assert get(f"{url}/healthz").status == 200
        assert (ready := get(f"{url}/readyz")).status == 503 and b"waiting for Kafka at 127.0.0.1" in ready.data
        assert get(f"{url}/readyz?exclude=outages").status == 503
        assert samples(url)["streams_ready",] == 0
        assert "waiting for Kafka" in get(f"{url}/page/overview").json()["problem"]
    assert {json.loads(line)["level"] for line in worker.log.splitlines()} <= {"info", "warning"}

    refused = deployment.streams("run", "--port", port)
    assert refused.returncode == 2 and f"port {port} of 127.0.0.1 is taken" in refused.stderr
    assert len(refused.stderr.splitlines()) == 1


def test_a_sink_that_is_down_makes_the_worker_unready_but_leaves_it_healthy(deployment):
    sink = f'  history: {{type: elasticsearch, input: events, index: a, url: "http://127.0.0.1:{free_port()}"}}\n'
    deployment.write(PIPELINE + sink, partitions=1).send("events", [{"at": START, "key": "a", "amount": 1}])
    url = address_of(deployment.start().ready())

    eventually(lambda: get(f"{url}/readyz").data.startswith(b"history: "))
    assert get(f"{url}/healthz").status == get(f"{url}/readyz?exclude=outages").status == 200
    eventually(lambda: samples(url).get(("streams_sink_retries_total", "history")))
    assert samples(url)["streams_outage", "history"] == 1
    eventually(lambda: "cannot be reached" in status_of(deployment))
