"""Races Streams against its peers, from Kafka to Kafka on one core, and checks every result.

A rate leaves out start-up, which a run over 1,000 events measures. It is the median of the runs.
"""

import argparse
import math
import statistics
import sys
import time
from dataclasses import replace
from typing import NamedTuple

import duckdb
import msgspec

from benchmarks import programs, stage
from benchmarks.inputs import LAST, START
from benchmarks.workloads import WORKLOADS

CLOSING = f'"app":"{LAST}"'.encode()


class Revision(msgspec.Struct, gc=False):
    app: str
    count: int


class Lap(NamedTuple):
    seconds: float
    megabytes: int
    exact: bool


def lap(brokers, program, workload, input, limit):
    input.load(brokers)
    expected = workload.expected(input)
    with stage.new_job(brokers, input.topic) as job, stage.subscriber(job) as subscriber:
        command, rows = programs.command(program, workload, job), []
        decode, counts, counted = msgspec.json.Decoder(Revision).decode, {}, 0

        def read():
            nonlocal counted
            for message in subscriber.consume(10_000, 0.05):
                if CLOSING not in (value := message.value()).replace(b'": "', b'":"'):
                    rows.append(value)
                    if workload.revised:
                        revision = decode(value)
                        counted += revision.count - counts.get(revision.app, 0)
                        counts[revision.app] = revision.count

        def is_done():
            if workload.to_files:
                return len(list(job.folder.glob("csv/all__*.csv"))) >= 10
            return counted >= input.events if workload.revised else len(rows) >= expected[0]

        began = time.monotonic()
        with stage.running(command, job, "0,1" if program == "streams-2" else "1") as process:
            while not is_done() and process.poll() in (None, 0) and time.monotonic() - began < limit:
                read()
            seconds, megabytes = (
                time.monotonic() - began,
                0 if process.poll() is not None else stage.peak_megabytes(process),
            )
        found = _in_files(job.folder) if workload.to_files else _in_rows(rows, workload)
    return Lap(seconds, megabytes, found[:2] == expected[:2] and math.isclose(found[2], expected[2], rel_tol=1e-9))


def _in_rows(rows, workload):
    results = map(msgspec.json.decode, rows)
    if workload.revised:
        figures = list({row["app"]: workload.figures(row) for row in results}.values())
    else:
        figures = list(map(workload.figures, results))
    return len(figures), sum(count for count, _ in figures), math.fsum(total for _, total in figures)


def _in_files(folder):
    query = 'SELECT count(*), count(*), sum("value.value") FROM read_csv(?) WHERE app != ? AND timestamp >= ?'
    return duckdb.execute(query, [f"{folder}/csv/all__*.csv", LAST, START]).fetchall()[0]


def race(brokers, name, program, runs, limit):
    """Prints a line, and returns the rate, or None for a wrong or unfinished result."""
    workload = WORKLOADS[name]
    most = programs.MOST_EVENTS.get(program, (math.inf, math.inf))[workload.input.keys > 1000]
    input = replace(workload.input, events=min(workload.input.events, most))
    start = lap(brokers, program, workload, replace(input, events=1000, keys=10), limit)
    laps = [lap(brokers, program, workload, input, limit) for _ in range(runs)]
    seconds, exact = statistics.median(lap.seconds for lap in laps), all(lap.exact for lap in laps)
    rate = input.events / max(seconds - start.seconds, 0.001)
    verdict = "exact" if exact else f"unfinished after {limit} s" if max(laps).seconds >= limit else "WRONG"
    megabytes = max(lap.megabytes for lap in laps)
    print(f"{name:20}{program:15}{input.events:12,} events {rate:11,.0f}/s {megabytes:6,} MB  {verdict}", flush=True)
    return rate if exact else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"by default, all: {', '.join(WORKLOADS)}")
    parser.add_argument("--peers", nargs="*", help="only these; none if the list is empty")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--limit", type=int, default=300, help="seconds after which a run is given up")
    options, ours = parser.parse_args(), {}
    with stage.broker() as brokers:
        for name in options.workloads or WORKLOADS:
            ours[name] = rate = race(brokers, name, "streams", options.runs, options.limit)
            peers = [peer for peer in WORKLOADS[name].peers if options.peers is None or peer in options.peers]
            rates = {peer: race(brokers, name, peer, options.runs, options.limit) for peer in peers}
            rates |= {"tumbling": ours.get("tumbling")} if name != "tumbling" else {}
            if ratios := [f"{rate / other:.2f} x {peer}" for peer, other in rates.items() if rate and other]:
                print(f"{'':20}{', '.join(ratios)} (goal: {WORKLOADS[name].goal or 'none'})", flush=True)
    sys.exit(not all(ours.values()))


if __name__ == "__main__":
    main()
