import json

from streams.local.feeding import feed
from tests.formats.decoding import apache_reads, record
from tests.worker.harness import eventually

PIPELINE = """
name: ${NAME}
kafka: {brokers: "${BROKERS}"}
sources:
  readings: {topic: "${NAME}-in", time: .time, OPTIONS}
sinks:
  copy: {type: kafka, input: readings, topic: "${NAME}-out", set: {file: .@origin.file, line: .@origin.line}}
"""


def sent(deployment, count):
    topic = deployment.pipeline.sources["readings"].topic
    eventually(lambda: len(deployment.messages(topic)) >= count)
    return deployment.messages(topic)


def test_records_go_in_order_of_time_to_a_new_topic_and_keep_their_file_and_line(deployment, tmp_path):
    deployment.file.write_text(
        PIPELINE.replace("${NAME}", deployment.name).replace("${BROKERS}", deployment.brokers).replace(", OPTIONS", "")
    )
    (tmp_path / "a.jsonl").write_text('{"time": 3}\n{bad\n\n{"time": 1}\n')
    (tmp_path / "b.csv").write_text("Time;v\n2;1,5\n4\n")
    fed = deployment.streams("feed", "readings", tmp_path / "a.jsonl", tmp_path / "*.csv")
    assert (fed.returncode, "4 sent" in fed.stderr, "not sent: b, line 3" in fed.stderr) == (1, True, True)
    deployment.write(deployment.file.read_text())
    from_a = [message.value() for message in sent(deployment, 4) if ("streams.file", b"a") in message.headers()]
    assert from_a == [b'{"time": 1}', b'{"time": 3}', b"{bad"]
    assert deployment.streams("run", "--once").returncode == 0
    eventually(lambda: len(deployment.output("copy")) == 3)
    assert sorted(deployment.output("copy"), key=lambda event: int(event["time"])) == [
        {"time": 1, "file": "a", "line": 4},
        {"time": "2", "v": "1.5", "file": "b", "line": 2},
        {"time": 3, "file": "a", "line": 1},
    ]


def test_an_avro_source_is_fed_avro_from_csv(deployment, tmp_path):
    schema = record(time="long", v=["null", "double"])
    (tmp_path / "reading.avsc").write_text(json.dumps(schema))
    (tmp_path / "in.csv").write_text("time,v\n2,1.5\n3,high\n1,\n")
    deployment.write(PIPELINE.replace("OPTIONS", f"format: avro, schema: {tmp_path}/reading.avsc"))
    assert feed(deployment.pipeline, "readings", [str(tmp_path / "in.csv")])[1:] == (2, 1)
    records = [apache_reads(schema, message.value()[10:]) for message in sent(deployment, 2)]
    assert records == [{"time": 1, "v": None}, {"time": 2, "v": 1.5}]


def test_a_record_too_large_for_the_topic_is_reported_and_the_others_are_sent(deployment, tmp_path, caplog):
    deployment.write(PIPELINE.replace(", OPTIONS", ""))
    (tmp_path / "in.jsonl").write_text(json.dumps({"time": 1, "v": "x" * 2**21}) + '\n{"time": 2}')
    assert feed(deployment.pipeline, "readings", [str(tmp_path / "in.jsonl")])[1:] == (1, 1)
    assert "in, line 1: larger than the topic takes" in caplog.text
    assert [message.value() for message in sent(deployment, 1)] == [b'{"time": 2}']
