"""Logins and outages, on a broker of these tests' own."""

import json
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from streams.pipeline.kafka import OAUTH_OPTIONS, BrokerSettings
from tests.services import Kafka
from tests.worker.counting import PIPELINE, assert_exact, events
from tests.worker.harness import Deployment, eventually

WRONG = "a-wrong-password"


def deploy(kafka, name, folder, options, **settings):
    folder.mkdir()
    settings |= {"brokers": options.pop("bootstrap.servers"), "options": options}
    text = PIPELINE.replace('{brokers: "${BROKERS}"}', json.dumps(settings))
    return Deployment(kafka.address, name, folder).write(text, partitions=2)


class Tokens(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["content-length"]))
        is_known = self.headers["authorization"] == "Basic " + b64encode(b"worker:secret").decode()
        parts = [{"alg": "none"}, {"sub": "worker", "iat": int(time.time()) - 1, "exp": int(time.time()) + 3600}]
        token = "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        if is_known and form == b"grant_type=client_credentials&scope=kafka":
            self.wfile.write(json.dumps({"access_token": token}).encode())


@contextmanager
def token_endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Tokens) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        options = {"method": "oidc", "client.id": "worker", "client.secret": "secret", "scope": "kafka"}
        options["token.endpoint.url"] = f"http://127.0.0.1:{server.server_port}/token"
        yield {f"sasl.oauthbearer.{name}": value for name, value in options.items()}
        server.shutdown()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"ssl.keystore.location": "client.p12"}, "openssl pkcs12"),
        ({"sasl.usernme": "u", "sasl.pasword": "p"}, "sasl.password.*sasl.username"),
        ({"ssl.ca.location": "ca.pem"}, "would be reached in plain text"),
        ({"security.protocol": "TLS"}, "security.protocol must be one of"),
        ({"security.protocol": "sasl_ssl"}, "sasl.mechanism must be one of"),
        ({"security.protocol": "SASL_SSL", "sasl.mechanism": "GSSAPI"}, "sasl.mechanism must be one of"),
        ({"security.protocol": "SASL_SSL", "sasl.mechanisms": "OAUTHBEARER"}, "needs sasl.oauthbearer.client.id"),
        (
            {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"} | dict.fromkeys(OAUTH_OPTIONS, "x"),
            "method: oidc",
        ),
    ],
)
def test_a_login_that_cannot_work_is_refused_at_load(options, reason):
    with pytest.raises(ValueError, match=reason):
        BrokerSettings(options=options)


@pytest.fixture
def secure():
    with Kafka(secure=True) as kafka:
        yield kafka


def test_logins_work_a_refusal_is_one_line_and_an_outage_is_waited_for(secure, start, tmp_path, caplog, request):
    """One test, since the broker takes long to start."""

    def deployed(name, options, **settings):
        deployment = deploy(secure, name, tmp_path / name, options, **settings)
        request.addfinalizer(deployment.close)
        return deployment

    wrong = {"sasl.password": WRONG}
    refused = [
        deployed("alone", secure.client_options("SASL_SSL", "PLAIN") | wrong).start(),
        deployed("several", secure.client_options("SASL_SSL", "SCRAM-SHA-512") | wrong).start("--workers", "2"),
    ]
    for protocol, mechanism in [("SSL", ""), ("SASL_SSL", "PLAIN"), ("SASL_PLAINTEXT", "SCRAM-SHA-256")]:
        deployment = deployed(protocol, secure.client_options(protocol, mechanism)).send("events", events(range(20)))
        hand = start(of=deployment)
        assert_exact(deployment, range(20), hand.until)
        hand.stop()
    with token_endpoint() as oauth:
        options = secure.client_options("SASL_SSL", "OAUTHBEARER") | oauth
        deployment = deployed("oauth", options).send("events", events(range(20)))
        hand = start(of=deployment)
        assert_exact(deployment, range(20), hand.until)
        hand.stop()
    for worker in refused:
        assert worker.wait() == 1
        (line,) = [line for line in worker.log.splitlines() if "INFO" not in line]
        assert "authentication" in line.lower() and WRONG not in worker.log

    options = secure.client_options("SASL_SSL", "SCRAM-SHA-512")
    (tmp_path / "password").write_text(options.pop("sasl.password") + "\n")
    patient = deployed("patient", options, password_file=str(tmp_path / "password"))
    patient.send("events", [*events(range(20)), b"{bad"])
    secure.kill()
    worker = patient.start().wait_for("; waiting")
    (line,) = [line for line in worker.log.splitlines() if "INFO" not in line]
    assert "Connection refused" in line
    secure.start()

    assert_exact(patient, range(20), eventually)
    assert secure.password not in worker.log + caplog.text + json.dumps(eventually(patient.dead_letters))
    assert "Traceback" not in worker.log
