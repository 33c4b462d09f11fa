import json
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.services import children, program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/streams"
PIPELINE = (ROOT / "deploy/compose/pipeline.yaml").read_text()
REQUIRED = {"image": {"repository": "example/streams"}, "pipeline": PIPELINE}
AUTOSCALING = {"enabled": True, "brokers": "kafka:9092"}
EVERYTHING = {
    "files": {"event.avsc": '{"type": "string"}\n'},
    "env": {"KAFKA_BROKERS": "a:9092,b:9092", "LIMIT": 1_000_000},
    "secrets": {"env": ["kafka-login"], "files": ["search-ca"]},
    "sharedFilesClaim": "exports",
    "autoscaling": {"enabled": True, "lagThreshold": 2_000_000, "authentication": "kafka"},
    "podMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
}


def helm(*arguments, **values):
    command = [program("helm"), *arguments, CHART, "--values", "-"]
    return children.run(command, input=json.dumps(REQUIRED | values))


def render(**values):
    result = helm("template", "fleet", **values)
    assert result.returncode == 0, result.stderr
    return {manifest["kind"]: manifest for manifest in YAML(typ="safe").load_all(result.stdout) if manifest}


def pod(manifests):
    return manifests["StatefulSet"]["spec"]["template"]


def mounted(manifests):
    """What is behind each mount point: a volume, or a claim template."""
    spec = pod(manifests)["spec"]
    claims = manifests["StatefulSet"]["spec"]["volumeClaimTemplates"]
    sources = {volume["name"]: volume for volume in spec["volumes"]} | {c["metadata"]["name"]: c for c in claims}
    return {mount["mountPath"]: sources[mount["name"]] for mount in spec["containers"][0]["volumeMounts"]}


@pytest.fixture(scope="module")
def plain():
    return render()


@pytest.fixture(scope="module")
def full():
    return render(**EVERYTHING)


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["plain", "full"])
def test_the_chart_passes_strict_lint(values):
    result = helm("lint", "--strict", **values)
    assert result.returncode == 0, result.stdout + result.stderr


def test_by_default_the_chart_needs_no_operator(plain):
    assert plain.keys() == {"ConfigMap", "Service", "StatefulSet", "PodDisruptionBudget"}


def test_the_default_image_tag_is_the_package_version(plain):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pod(plain)["spec"]["containers"][0]["image"] == f"example/streams:{version}"


def test_a_worker_reads_the_pipeline_exactly_as_given(full):
    file = Path(pod(full)["spec"]["containers"][0]["args"][1])
    assert mounted(full)[str(file.parent)]["configMap"]["name"] == full["ConfigMap"]["metadata"]["name"]
    assert full["ConfigMap"]["data"] == {file.name: PIPELINE} | EVERYTHING["files"]


def test_each_worker_keeps_its_state_on_a_claim_of_its_own(plain):
    arguments = pod(plain)["spec"]["containers"][0]["args"]
    assert mounted(plain)[arguments[arguments.index("--data-dir") + 1]]["spec"]["accessModes"] == ["ReadWriteOnce"]


def test_every_selector_finds_the_workers(full):
    selectors = [full[kind]["spec"]["selector"] for kind in ("StatefulSet", "PodDisruptionBudget", "PodMonitor")]
    for selector in [full["Service"]["spec"]["selector"], *(selector["matchLabels"] for selector in selectors)]:
        assert selector == pod(full)["metadata"]["labels"]


def test_an_outage_of_a_sink_halts_no_upgrade_and_hides_no_status_page(plain):
    assert pod(plain)["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"] == "/readyz?exclude=outages"
    assert plain["Service"]["spec"]["publishNotReadyAddresses"]


def test_editing_the_pipeline_restarts_the_workers(plain):
    assert pod(render()) == pod(plain)
    assert pod(render(pipeline=PIPELINE.replace("90", "95"))) != pod(plain)


def test_variables_secrets_and_the_shared_folder_reach_the_worker(full):
    worker = pod(full)["spec"]["containers"][0]
    assert {v["name"]: v["value"] for v in worker["env"]} == {"KAFKA_BROKERS": "a:9092,b:9092", "LIMIT": "1000000"}
    assert worker["envFrom"] == [{"secretRef": {"name": "kafka-login"}}]
    assert mounted(full)["/etc/streams-secrets/search-ca"]["secret"] == {"secretName": "search-ca"}
    assert mounted(full)["/var/lib/streams/files"]["persistentVolumeClaim"] == {"claimName": "exports"}


def test_autoscaling_follows_the_pipelines_group_and_owns_the_worker_count(plain, full):
    (trigger,) = full["ScaledObject"]["spec"]["triggers"]
    expected = {"consumerGroup": "fleet", "bootstrapServers": "a:9092,b:9092", "lagThreshold": "2000000"}
    assert expected.items() <= trigger["metadata"].items()
    assert plain["StatefulSet"]["spec"]["replicas"] == 2
    assert "replicas" not in full["StatefulSet"]["spec"]


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"pipeline": ""}, "--set-file pipeline="),
        ({"image": {}}, "image.repository"),
        ({"autoscaling": {"enabled": True}}, "autoscaling.brokers"),
        ({"autoscaling": AUTOSCALING | {"minWorkers": 0}}, "at least 1"),
        ({"autoscaling": AUTOSCALING, "pipeline": "name: ${NAME}"}, "autoscaling.consumerGroup"),
    ],
)
def test_values_that_cannot_work_are_refused_with_advice(values, advice):
    result = helm("template", **values)
    assert result.returncode != 0
    assert advice in result.stderr
