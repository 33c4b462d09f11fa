from tests.worker.harness import eventually

PIPELINE = """
name: ${NAME}
kafka: {brokers: "${BROKERS}"}
sources:
  events: {topic: "${NAME}-in", time: .timestamp}
sinks:
  files: {type: scacsv, input: events, fields: [n, note], path: out/cpu.csv, group: cpu, max_size: 100}
"""
NOTE = 'a comma, "quotes" and\na line break'
AT = 1_700_000_000  # one time for all, so that every file wants the same name


def test_each_row_is_in_one_whole_file_through_kills_while_files_are_moved_away(deployment, out, tables, tmp_path):
    deployment.write(PIPELINE, partitions=1)
    moved = tmp_path / "moved"
    moved.mkdir()

    def send(numbers):
        deployment.send("events", [{"timestamp": AT, "n": n, "note": NOTE} for n in numbers])

    def move_away():
        for file in out.glob("*.csv"):
            file.replace(moved / file.name)
        return len(list(moved.iterdir()))

    for first in (0, 350):
        worker = deployment.start()
        send(range(first, first + 150))
        eventually(lambda first=first: move_away() > first // 100)
        send(range(first + 150, first + 350))
        worker.kill()
    deployment.start()
    send(range(700, 1050))
    deployment.send("events", [{"timestamp": AT, "SCAWindowMarker": True}])

    eventually(lambda: move_away() >= 11 and not list(out.glob(".*.part")))
    expected = [[["n", "note"], *([str(n), NOTE] for n in range(1050)[at : at + 100])] for at in range(0, 1050, 100)]
    assert sorted(tables(moved).values(), key=lambda rows: int(rows[1][0])) == expected
