from tests.worker.counting import PIPELINE, end_the_hour, events

FOLD = '{custom: "function aggregateEvent(a, e) { a.seen = (a.seen || [a.n]).concat(e.n); return a }"}'


def test_a_crash_between_two_slices_of_a_frame_folds_no_event_twice(deployment, start):
    deployment.write(PIPELINE.replace("{count: {count: {}}, total: {sum: .n}}", FOLD))
    hand = start().ready()
    deployment.send("events", events(range(500)))
    hand.until(lambda: any(task.progress.begun for task in hand.tasks.values()))
    hand.crash()
    hand = start().ready()
    end_the_hour(deployment)
    hand.until(lambda: len(deployment.output("results")) >= 5)
    assert sorted(n for result in deployment.output("results") for n in result["seen"]) == list(range(500))
