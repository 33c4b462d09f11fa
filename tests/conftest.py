"""Fixtures for real servers and public data. Nothing is installed or started until a test asks for it."""

import os
import secrets
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.services import Unavailable
from tests.services.leftovers import DELETE_FROM
from tests.services.shared import SharedServers, shared_address
from tests.worker.harness import Deployment

SERVERS_URL = pytest.StashKey[str]()

settings.register_profile("repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("repeatable")
# Hypothesis also draws the literals of whichever of our modules are loaded, which depends on the tests that ran before.
providers._get_local_constants = lambda: providers._local_constants


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.stash[SERVERS_URL] = config.workerinput["servers_url"]
    else:
        servers = SharedServers()
        config.add_cleanup(servers.close)
        config.stash[SERVERS_URL] = servers.url


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["servers_url"] = node.config.stash[SERVERS_URL]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    """A test or fixture that raises Unavailable is skipped, except in CI, where a skip would hide the gap."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(Unavailable) and os.environ.get("CI") != "true":
        report.outcome = "skipped"
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, f"Skipped: {call.excinfo.value}")
    return report


def address_of(kind, config):
    return os.environ.get(f"STREAMS_TEST_{kind.upper()}") or shared_address(config.stash[SERVERS_URL], kind)


@pytest.fixture(scope="session")
def kafka(pytestconfig):
    """A bootstrap string. Topics are not created on first use."""
    return address_of("kafka", pytestconfig)


@pytest.fixture(scope="session")
def opensearch(pytestconfig):
    return address_of("opensearch", pytestconfig)


@pytest.fixture(scope="session")
def elasticsearch(pytestconfig):
    return address_of("elasticsearch", pytestconfig)


@pytest.fixture(params=["opensearch", "elasticsearch"])
def search(request):
    """The URL of each search engine in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    return address_of("postgres", pytestconfig)


@pytest.fixture(scope="session")
def alertmanager(pytestconfig):
    return address_of("alertmanager", pytestconfig)


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("STREAMS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        raise Unavailable("STREAMS_TEST_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture
def name(request):
    """A prefix for topics, groups, indices and tables, which are deleted from the servers that the test used."""
    prefix = f"t{secrets.token_hex(5)}"
    yield prefix
    for kind in DELETE_FROM.keys() & request.fixturenames:
        try:
            address = address_of(kind, request.config)
        except Unavailable:
            continue
        DELETE_FROM[kind](address, prefix)


@pytest.fixture
def deployment(kafka, name, tmp_path):
    """A pipeline on the shared Kafka, whose workers are killed afterwards."""
    with Deployment(kafka, name, tmp_path) as deployed:
        yield deployed
