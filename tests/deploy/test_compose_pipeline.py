"""The compose file's own commands and pipeline, on the test servers in place of its containers."""

import re
import sys

import urllib3

from tests.deploy.conftest import ROOT
from tests.services import children, free_port
from tests.worker.harness import Worker, eventually


def sources_in(url, index):
    found = urllib3.request("GET", f"{url}/{index}/_search", timeout=30)
    return [hit["_source"] for hit in found.json()["hits"]["hits"]] if found.status == 200 else []


def test_its_traffic_and_worker_fill_every_sink(services, deployment, elasticsearch, name, tmp_path, monkeypatch):
    worker, traffic, port = services["worker-1"], services["traffic"], str(free_port())
    local = {
        "kafka:19092": deployment.brokers,
        "http://elasticsearch:9200": elasticsearch,
        "/etc/streams/pipeline.yaml": str(deployment.file),
        "/var/lib/streams/state": str(tmp_path / "state"),
        "/var/lib/streams/files": str(tmp_path / "files"),
        "http://schema-registry:8081": "",  # no source is Avro
        "0.0.0.0": "127.0.0.1",
        "6066": port,
    }
    for variable, value in worker["environment"].items():
        monkeypatch.setenv(variable, local[value])
    text = (ROOT / "deploy/compose/pipeline.yaml").read_text()
    deployment.write(re.sub(r"\b(name|topic|index): ", r"\1: ${NAME}-", text))

    def start(log, *command):
        words = [sys.executable, *(local.get(word, word) for word in command)]
        deployment.workers.append(Worker(words, tmp_path, tmp_path / log))

    start("traffic.log", *traffic["entrypoint"][1:], *traffic["command"], "--prefix", f"{name}-", "--history", "660")
    start("worker.log", "-m", "streams", *worker["command"])

    eventually(lambda: {alert["app"] for alert in deployment.output("pager")} == {"checkout", "payments"})
    eventually(
        lambda: any(result["tags"] == {"cluster": "west"} for result in sources_in(elasticsearch, f"{name}-cpu"))
    )
    eventually(
        lambda: any({"altitude", "fuel_flow"} <= set(each) for each in sources_in(elasticsearch, f"{name}-aircraft"))
    )
    file = eventually(lambda: next((tmp_path / "files").glob("cpu__*.csv"), None))
    assert re.match(r"timestamp,app,tags.cluster,value.value\n[\d:.TZ-]+,\w+,west,[\d.]+\n", file.read_text())
    assert deployment.dead_letters() == []
    _, _, *probe = worker["healthcheck"]["test"]
    eventually(lambda: children.run([sys.executable, *(word.replace("6066", port) for word in probe)]).returncode == 0)
