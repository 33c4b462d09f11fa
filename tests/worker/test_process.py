"""Real processes: signals, failures and supervision."""

import os
import signal
from collections import Counter
from random import Random

import psutil

from tests.worker import traps
from tests.worker.counting import PIPELINE, assert_exact, copies, events
from tests.worker.harness import eventually


def test_four_supervised_workers_share_evenly_are_restarted_and_leave_on_sigterm(deployment):
    deployment.write(PIPELINE.replace("partitions: 2", "partitions: 4"), partitions=8)
    supervisor = deployment.start("--workers", "4")

    def shares():
        return [Counter(topic for topic, _ in places) for places in deployment.members().values()]

    even = {deployment.pipeline.sources["events"].topic: 2, deployment.pipeline.steps["totals"].topic: 1}
    eventually(lambda: " partitions" in supervisor.log and shares() == [even] * 4)
    deployment.send("events", events(range(1000)))
    children = psutil.Process(supervisor.process.pid).children()
    os.kill(next(child.pid for child in children if "spawn_main" in " ".join(child.cmdline())), signal.SIGKILL)
    supervisor.wait_for("starting it again")

    assert_exact(deployment, range(1000), eventually)
    eventually(lambda: shares() == [even] * 4)
    assert supervisor.stop() == 0
    assert deployment.members() == {}
    assert not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children[1:])


def test_a_spare_takes_over_a_backlog_from_a_worker_killed_inside_a_transaction(deployment):
    deployment.write(PIPELINE.replace("partitions: 2", "partitions: 1"), partitions=1)
    workers = [deployment.start(data=f"host-{number}", launcher=traps.LAUNCHER) for number in range(3)]
    eventually(lambda: all(" partitions" in worker.log for worker in workers) and len(deployment.members()) == 3)
    deployment.send("events", events([0]))
    eventually(lambda: copies(deployment))
    source = deployment.pipeline.sources["events"].topic, 0
    owner = eventually(lambda: next((name for name, places in deployment.members().items() if source in places), None))
    (victim,) = [
        worker
        for number, worker in enumerate(workers)
        if next((deployment.folder / f"host-{number}").glob("*/*/id")).read_text() in owner
    ]
    eventually(lambda: any("standing by" in worker.log for worker in workers))

    victim.freeze()
    deployment.send("events", events(range(1, 100_000)))
    traps.arm(victim, "written", table="events")
    victim.thaw()

    assert victim.wait() == -signal.SIGKILL
    assert_exact(deployment, range(100_000), eventually)


def test_sigterm_commits_and_leaves_and_the_open_window_is_emitted_once_later(counting, start):
    worker = counting.send("events", events(range(20))).start()
    eventually(lambda: copies(counting))

    assert worker.stop() == 0
    assert counting.members() == {}
    assert_exact(counting, range(20), start().until)


def test_a_worker_that_is_stuck_in_a_commit_ends_itself(counting, start):
    impatient = "import runpy; from streams.worker import watchdog; watchdog.PATIENCE = 3; "
    impatient += f"runpy.run_path({traps.__file__!r}, run_name='__main__')"
    worker = counting.start(launcher=("-c", impatient)).ready()
    traps.arm(worker, "offsets sent", "hang")
    counting.send("events", events(range(20)))

    assert worker.wait() == 1
    assert "stuck" in worker.log
    assert_exact(counting, range(20), start().until)


def test_an_error_in_an_agent_ends_the_worker_and_skips_nothing(counting, start):
    hand, shuffle = start().ready(), counting.pipeline.steps["totals"].topic
    hand.stop()
    counting.producer.produce(shuffle, Random(1).randbytes(20), partition=0)
    counting.producer.flush(30)
    offset = hand.driver.cluster.ends(places := hand.driver.cluster.places(shuffle)[:1])[places[0]] - 1
    worker = counting.start()

    assert worker.wait() == 1
    assert "something other than Streams has written to its topic" in worker.log
    assert "Traceback" not in worker.log
    assert hand.driver.cluster.committed(places)[places[0]].offset <= offset
