import json

from tests.worker.harness import eventually

PIPELINE = """
name: ${NAME}
kafka: {brokers: "${BROKERS}"}
sources:
  events: {topic: "${NAME}-in", time: .at, idle_timeout: 1s}
steps:
  totals:
    type: aggregate
    input: events
    group_by: [.key]
    window: {type: tumbling, interval: 1s}
    grace: 0s
    evaluate: {n: {count: {}}, total: {sum: .amount}}
sinks:
  results: {type: kafka, input: totals, topic: "${NAME}-out"}
"""
START = 1_700_000_000_000


def totals(deployment):
    return sorted((row["key"], row["n"], row["total"]) for row in deployment.output("results"))


def test_bad_messages_become_dead_letters_and_their_neighbours_count(deployment):
    good = {"at": START, "key": "a", "amount": 2}
    bad = [b"{bad", b"\xff", b"[]", {"key": "a"}, good | {"amount": "many"}]
    deployment.write(PIPELINE).send("events", [good, *bad, None, good], partition=0)
    worker = deployment.start()

    assert eventually(lambda: totals(deployment)) == [("a", 2, 4)]
    eventually(lambda: len(deployment.dead_letters()) == 5)
    letters = sorted(deployment.dead_letters(), key=lambda letter: letter["origin"]["offset"])
    assert [letter["origin"]["offset"] for letter in letters] == [1, 2, 3, 4, 5]
    assert [letter["step"] for letter in letters] == ["events"] * 4 + ["totals"]
    assert (letters[0]["original"], letters[1]["original_base64"]) == ("{bad", "/w==")
    assert json.loads(letters[4]["original"])["amount"] == "many"
    assert worker.stop() == 0
    assert "Traceback" not in worker.log
