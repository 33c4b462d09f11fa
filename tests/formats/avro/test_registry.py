import json
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import urllib3

from streams.api import Pipeline, Run
from streams.events.errors import Failure, Outage
from streams.formats.avro.registry import Registry
from streams.formats.avro.schema import Schema
from streams.formats.settings import FormatSettings, RegistrySettings
from tests.formats.decoding import apache_reads, apache_writes, decode, decode_patiently, reasons, record
from tests.services.registry import SchemaRegistry

SCHEMA = record(a="int")


def framed(id, schema, value):
    return b"\0" + id.to_bytes(4) + apache_writes(schema, value)


def decoder(url, source=(), **login):
    return FormatSettings(format="avro", **dict(source)).decoder(RegistrySettings(url=url, **login))


def register(url, subject, schema, *references):
    named = [{"name": name, "subject": name, "version": 1} for name in references]
    body = {"schema": json.dumps(schema), "references": named}
    return urllib3.request("POST", f"{url}/subjects/{subject}/versions", json=body, timeout=60).json()["id"]


def test_with_a_real_registry(tmp_path):
    # One test, so that the server starts once however tests are spread over processes.
    with SchemaRegistry() as registry:
        shared_references_and_a_union_at_the_top_are_read(registry.address)
        each_version_is_read_and_a_readers_schema_fills_the_gaps(registry.address, tmp_path)
        a_sink_registers_its_schema_and_writes_what_apache_reads(registry.address, tmp_path)
        an_incompatible_schema_is_refused(registry.address)


def shared_references_and_a_union_at_the_top_are_read(url):
    address = record("Address", city="string")
    register(url, "Address", address)
    for name in "AB":
        register(url, name, record(name, at="Address"), "Address")
    root = register(url, "root", record(a="A", b="B"), "A", "B")
    optional = register(url, "optional", ["null", SCHEMA])
    event = {"a": {"at": {"city": "Oslo"}}, "b": {"at": {"city": "Rome"}}}
    messages = [
        framed(root, record(a=record("A", at=address), b=record("B", at="Address")), event),
        framed(999_999, SCHEMA, {"a": 1}),
        b'{"a": 1}',
        framed(optional, ["null", SCHEMA], {"a": 2}),
        framed(optional, ["null", SCHEMA], None),
    ]
    (events,), report = decode_patiently(decoder(url), messages)
    assert events == [event, {"a": 2}]
    assert reasons(report) == {
        1: "not readable as Avro: schema id 999999: the registry has no such schema",
        2: "not readable as Avro: it does not start with a zero byte and a schema id",
        4: "not readable as Avro: its value is not a record",
    }


def each_version_is_read_and_a_readers_schema_fills_the_gaps(url, folder):
    newer = record(a="long", b="string")
    newer["fields"][1]["default"] = "none"
    versions = [(SCHEMA, {"a": 1}), (newer, {"a": 2, "b": "x"}), (record(a="string"), {"a": "three"})]
    messages = [framed(register(url, "versions", schema), schema, value) for schema, value in versions]
    assert decode_patiently(decoder(url), messages)[0] == [[value for _, value in versions]]
    (folder / "newer.avsc").write_text(json.dumps(newer))
    (events,), report = decode_patiently(decoder(url, {"schema": str(folder / "newer.avsc")}), messages)
    assert events == [apache_reads(SCHEMA, messages[0][5:], newer), versions[1][1]]
    assert "cannot read it" in reasons(report)[2]


def a_sink_registers_its_schema_and_writes_what_apache_reads(url, folder):
    (folder / "out.avsc").write_text(json.dumps(SCHEMA))
    sink = {"type": "kafka", "input": "a", "topic": "out", "format": "avro", "schema": str(folder / "out.avsc")}
    pipeline = {"name": "test", "schema_registry": {"url": url}, "sources": {"a": {}}, "sinks": {"out": sink}}
    with Run(Pipeline.parse(json.dumps(pipeline))) as run:
        run.send("a", [{"a": 7, "more": 1}, {"a": 1.5}, {}])
        id = urllib3.request("GET", f"{url}/subjects/out-value/versions/latest").json()["id"]
        assert run.records["out"] == [(None, framed(id, SCHEMA, {"a": 7}))]
        assert [letter["reason"].partition(": ")[2] for letter in run.dead_letters] == [".a is no int", ".a is missing"]
        assert "no field more" in run.notices[0]


def an_incompatible_schema_is_refused(url):
    urllib3.request("PUT", f"{url}/config/out-value", json={"compatibility": "BACKWARD"})
    with pytest.raises(Failure, match="refused the schema"):
        Registry(RegistrySettings(url=url)).register("out-value", Schema(json.dumps(record(a="boolean"))))


@pytest.fixture
def faulty():
    """A registry of one schema behind a login, which answers with `fault` while that is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            logged_in = self.headers["authorization"] == "Basic " + b64encode(b"reader:s3cret").decode()
            status, body = server.fault or (
                (200, json.dumps({"schema": json.dumps(SCHEMA)})) if logged_in else (401, "")
            )
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault, server.url = None, f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def outage_of(format):
    for _ in range(6000):
        with pytest.raises(Outage) as outage:
            decode(format, [framed(1, SCHEMA, {"a": 1})])
        if "fetching" not in str(outage.value):
            break
        time.sleep(0.01)
    return str(outage.value)


@pytest.mark.parametrize("fault", [(503, ""), (404, "a proxy's page"), (200, "<html>"), (500, '{"error_code": 50001}')])
def test_trouble_at_the_registry_is_waited_out_and_makes_no_dead_letter(faulty, fault):
    format, faulty.fault = decoder(faulty.url, username="reader", password="s3cret"), fault
    assert f"answered {fault[0]}" in outage_of(format)
    faulty.fault = None
    (events,), report = decode_patiently(format, [framed(1, SCHEMA, {"a": 1})])
    assert (events, report.letters) == ([{"a": 1}], [])


def test_a_wrong_password_is_an_outage_that_a_new_password_file_ends(faulty, tmp_path):
    (file := tmp_path / "password").write_text("mistyped")
    format = decoder(faulty.url, username="reader", password_file=file)
    assert "refused the login" in (outage := outage_of(format))
    assert "mistyped" not in outage
    file.write_text("s3cret\n")
    assert decode_patiently(format, [framed(1, SCHEMA, {"a": 1})])[0] == [[{"a": 1}]]
