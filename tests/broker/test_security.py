"""Logins and outages, on a broker of these tests' own."""

import json

import pytest

from tests.services import Kafka
from tests.worker.counting import PIPELINE, assert_exact, events
from tests.worker.harness import Deployment, eventually

WRONG = "a-wrong-password"


def deploy(kafka, name, folder, options, **settings):
    folder.mkdir()
    settings |= {"brokers": options.pop("bootstrap.servers"), "options": options}
    text = PIPELINE.replace('{brokers: "${BROKERS}"}', json.dumps(settings))
    return Deployment(kafka.address, name, folder).write(text, partitions=2)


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
