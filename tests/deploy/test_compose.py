import re
from pathlib import Path

from ruamel.yaml import YAML

from tests.services import children, program

DEPLOY = Path(__file__).parents[2] / "deploy"
WORKERS = ["worker-1", "worker-2"]


def option(service, name):
    return service["command"][service["command"].index(name) + 1]


def volume_at(service, target):
    (volume,) = [volume for volume in service["volumes"] if volume["target"] == target]
    return volume["source"]


def test_every_port_is_published_on_loopback_and_only_once(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)


def test_whatever_has_a_port_has_a_health_check(services):
    assert [name for name, service in services.items() if "ports" in service and "healthcheck" not in service] == []


def test_dashboards_start_only_on_request(services):
    assert {name for name, service in services.items() if "profiles" in service} == {"kibana", "prometheus", "grafana"}


def test_every_mounted_folder_is_in_the_repository_and_read_only(services):
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    folders = {(Path(volume["source"]), volume["read_only"]) for volume in volumes if volume["type"] == "bind"}
    assert folders == {(DEPLOY / name, True) for name in ("compose", "prometheus", "grafana")}


def test_workers_share_the_csv_folder_and_keep_their_state_apart(services):
    workers = [services[name] for name in WORKERS]
    assert len({volume_at(worker, option(worker, "--data-dir")) for worker in workers}) == 2
    assert len({volume_at(worker, worker["environment"]["FILES_DIR"]) for worker in workers}) == 1


def test_workers_are_given_every_variable_of_the_pipeline(services):
    variables = set(re.findall(r"\$\{(\w+)", (DEPLOY / "compose/pipeline.yaml").read_text()))
    assert variables == services["worker-1"]["environment"].keys()


def test_prometheus_scrapes_every_worker(services):
    file = DEPLOY / "prometheus/prometheus.yml"
    children.run([program("promtool"), "check", "config", "--syntax-only", file], check=True)
    (job,) = YAML(typ="safe").load(file)["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"{name}:{option(services[name], '--port')}" for name in WORKERS]}]
