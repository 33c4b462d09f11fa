"""Streams as a user gets it: installed, and far from the checkout."""

import sys
import sysconfig
import venv

import pytest

from tests.deploy.conftest import ROOT
from tests.services import Unavailable, children

OFFLINE = ["--quiet", "--disable-pip-version-check", "--no-index", "--no-deps", "--no-build-isolation"]


def run(*command, **options):
    ended = children.run(command, seconds=280, **options)
    assert ended.returncode == 0, ended.stderr
    return ended


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("streams-*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        raise Unavailable("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_installed_elsewhere_it_runs_the_demo_and_starts_a_pipeline(origin, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    # This lends the dependencies but not the checkout, since the .pth files in that folder are not read.
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, streams = home / "bin/python", home / "bin/streams"
    run(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", origin(tmp_path), cwd=tmp_path)

    shown = run(streams, "demo", cwd=tmp_path).stdout
    assert all(part in shown for part in ("firing", "resolved", '"fuel_flow"', ".csv (20 rows)"))
    run(streams, "init", cwd=tmp_path)
    previewed = run(streams, "preview", "pipeline.yaml", "--input", "requests=requests.jsonl", cwd=tmp_path)
    assert '"status":"firing"' in previewed.stdout
    assert run(python, "-c", "import streams; print(streams.__file__)", cwd=tmp_path).stdout.startswith(str(home))


def test_help_imports_no_heavy_library():
    report = run(sys.executable, "-X", "importtime", "-m", "streams", "--help").stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert imported & {"polars", "numpy", "pydantic", "faust", "confluent_kafka", "aiokafka"} == set()
