"""A pipeline that counts, sums and copies numbered events, so that any loss or repeat shows."""

START, HOUR = 1_699_999_200_000, 3_600_000
PIPELINE = """
name: ${NAME}
kafka: {brokers: "${BROKERS}"}
partitions: 2
sources:
  events: {topic: "${NAME}-in", time: .at, where: .n exists}
steps:
  totals:
    type: aggregate
    input: events
    group_by: [.key]
    window: {type: tumbling, interval: 1h}
    grace: 0s
    evaluate: {count: {count: {}}, total: {sum: .n}}
sinks:
  results: {type: kafka, input: totals, topic: "${NAME}-results"}
  copies: {type: kafka, input: events, topic: "${NAME}-copies"}
"""
KEYS = 5


def events(numbers):
    return [{"n": n, "key": n % KEYS, "at": START + n} for n in numbers]


def end_the_hour(deployment, hours=1):
    count = deployment.partitions(deployment.pipeline.sources["events"].topic)
    deployment.send("events", [{"at": START + hours * HOUR}] * count)


def totals(deployment):
    return sorted((row["key"], row["count"], row["total"]) for row in deployment.output("results"))


def copies(deployment):
    return sorted(row["n"] for row in deployment.output("copies"))


def expected_totals(numbers):
    groups = [[n for n in numbers if n % KEYS == key] for key in range(KEYS)]
    return [(key, len(group), sum(group)) for key, group in enumerate(groups) if group]


def assert_exact(deployment, numbers, until):
    """`until` is `eventually`, or a hand's."""
    end_the_hour(deployment)
    until(lambda: len(totals(deployment)) >= len(expected_totals(numbers)))
    assert totals(deployment) == expected_totals(numbers)
    until(lambda: len(copies(deployment)) >= len(numbers))
    assert copies(deployment) == sorted(numbers)
