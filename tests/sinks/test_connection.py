import pytest
from pydantic import ValidationError

from streams.events.errors import Outage
from streams.sinks.connection import Connection, ConnectionSettings
from tests.services import free_port
from tests.sinks.proxy import Proxy


def outage_of(**settings):
    with pytest.raises(Outage) as outage:
        Connection(ConnectionSettings(**settings)).request("GET", "/")
    return str(outage.value)


@pytest.mark.parametrize(("typed", "meant"), [("hunter2", "hunter2"), ("h%40x", "h@x"), ("12/h@x?#", "12/h@x?#")])
def test_a_password_in_the_url_is_moved_out_of_it(typed, meant):
    settings = ConnectionSettings(url=f"https://me:{typed}@localhost:9200/es/")
    assert (settings.url, settings.username) == ("https://localhost:9200/es", "me")
    assert settings.password.get_secret_value() == meant
    assert meant not in repr(settings) + settings.model_dump_json()


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "me:hunter2@localhost"},
        {"url": "http://me:hunter2"},
        {"url": "http://localhost:99999"},
        {"url": "http://localhost?key=hunter2"},
        {"url": "http://me:hunter2@localhost", "password": "other"},
        {"url": "http://localhost", "password": "hunter2"},
        {"url": "http://localhost", "username": "me", "password": "hunter2", "api_key": "hunter2"},
    ],
)
def test_a_mistake_is_told_without_the_secret(settings):
    with pytest.raises(ValidationError) as mistake:
        ConnectionSettings(**settings)
    assert "hunter2" not in str(mistake.value)


def test_a_server_that_is_down_is_one_line():
    port = free_port()
    told = outage_of(url=f"http://me:hunter2@127.0.0.1:{port}")
    assert told.startswith(f"Elasticsearch at http://127.0.0.1:{port} cannot be reached: ")
    assert told.endswith("Connection refused") and "hunter2" not in told


def test_an_error_page_that_repeats_the_login_does_not_leak_it():
    with Proxy(None) as proxy:
        proxy.fault = lambda request: (502, f"bad\ngateway {request.headers['authorization']} hunter2".encode())
        told = outage_of(url=proxy.url, username="me", password="hunter2")
    assert told.endswith("answered 502: bad gateway Basic *** ***")


def test_a_missing_file_is_named(tmp_path):
    url, missing = f"https://127.0.0.1:{free_port()}", tmp_path / "missing"
    assert f"needs the CA in {missing}" in outage_of(url=url, ca=missing)
    assert f"needs the secret in {missing}" in outage_of(url=url, api_key_file=missing)
