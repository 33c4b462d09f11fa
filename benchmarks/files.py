"""Times `streams preview` of a JSON Lines file and of a CSV file beside DuckDB, each on one thread.

    python -m benchmarks.files [--megabytes 1000]

The job is the count and average of 1,000 keys in one-minute windows. The two must give the same results.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.inputs import SPAN, START

PIPELINE = """
name: files
sources: {events: {time: .timestamp}}
steps:
  job:
    type: aggregate
    input: events
    group_by: [.app]
    window: {type: tumbling, interval: 1m}
    evaluate: {n: {count: {}}, mean: {avg: .value.value}}
"""
SHARED = "timestamp, 'http.latency' AS name, 'web' AS namespace, app, 'absolute' AS kind"
FORMS = {  # bytes a row, columns, and DuckDB's name for the value
    "json": (172, "{cluster: 'eu-west-1a'} AS tags, {type: 'gauge', value: value} AS value", "value.value"),
    "csv": (71, "'eu-west-1a' AS cluster, 'gauge' AS type, value AS \"value.value\"", '"value.value"'),
}
QUERY = """SET threads = 1; SET enable_progress_bar = false;
COPY (SELECT timestamp // 60000 * 60000 AS start, app, count(*) AS n, avg({value}) AS mean FROM '{file}' GROUP BY ALL)
TO 'expected.json'"""
DIFFERENCES = """
SELECT count(*) FROM read_json($1) ours FULL JOIN read_json($2) theirs
    ON ours.app = theirs.app AND ours.metadata.aggregate.start_timestamp = theirs.start
WHERE ours.n IS DISTINCT FROM theirs.n OR NOT abs(ours.mean - theirs.mean) < 1e-6
"""


def generate(file, rows, columns):
    events = f"""SELECT {START} + range * {SPAN} // {rows} AS timestamp, 'app-' || hash(range) % 1000 AS app,
                        hash(-range) % 100000 / 100 AS value FROM range({rows})"""
    duckdb.sql(f"SELECT {SHARED}, {columns} FROM ({events})").query("rows", f"COPY rows TO '{file}'")


def cost(folder, *arguments):
    """The seconds of processor time and the peak megabytes of a Python process, with its start-up."""
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=os.environ | {"POLARS_MAX_THREADS": "1"})
    _, process.returncode, used = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return used.ru_utime + used.ru_stime, used.ru_maxrss // 1024


def compare(form, megabytes, folder):
    (row_bytes, columns, value), file = FORMS[form], folder / f"events.{form}"
    generate(file, megabytes * 10**6 // row_bytes, columns)
    (folder / "pipeline.yaml").write_text(PIPELINE)
    ours, memory = cost(folder, "-m", "streams", "preview", "pipeline.yaml", "--input", f"events={file}", "--out", ".")
    theirs, _ = cost(folder, "-c", f"import duckdb; duckdb.sql({QUERY.format(value=value, file=file)!r})")
    results = [str(folder / "job.jsonl"), str(folder / "expected.json")]
    assert duckdb.execute(DIFFERENCES, results).fetchall() == [(0,)]
    size = f"{file.stat().st_size / 1e6:,.0f} MB"
    return f"{form}, {size}: {ours:.1f} s in {memory} MB; DuckDB {theirs:.1f} s; {ours / theirs:.1f} times as long"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    megabytes = parser.parse_args().megabytes
    for form in FORMS:
        with tempfile.TemporaryDirectory() as folder:
            print(compare(form, megabytes, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
