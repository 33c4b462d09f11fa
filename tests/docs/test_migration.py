"""The pipelines on the "Coming from" pages give what those pages say."""

from streams.api import Pipeline, Run
from tests.docs.pages import ROOT, blocks


def run_of(page, number, source, events, **options):
    run = Run(Pipeline.parse(blocks(ROOT / "docs" / page, "yaml")[number].text), **options)
    run.send(source, events)
    run.finish()
    return run


def test_mezmos_test_of_the_flush_time_picks_out_the_firing_alert_and_the_window_goes_on():
    events = [
        {"timestamp": f"2025-01-06T09:00:0{second}Z", "app": "web", "value": {"type": "counter", "value": value}}
        for second, value in enumerate([50, 45, 5])
    ]
    run = run_of("from-mezmo.md", 0, "metrics", events)
    both = [(each["value"]["value"], each["metadata"]["aggregate"]) for each in run.output("requests.alerts")]
    both += [(each["value"]["value"], each["metadata"]["aggregate"]) for each in run.output("requests")]
    assert [value for value, window in both if window["flush_timestamp"] < window["end_timestamp"]] == [95]
    assert [value for value, window in both if window["flush_timestamp"] >= window["end_timestamp"]] == [100] * 10


def test_logstash_tasks_may_interleave_and_one_that_timed_out_can_be_told():
    lines = [
        ("a", "start", None),
        ("b", "sql", 7),
        ("a", "sql", 12),
        (None, "sql", 1),
        ("a", "sql", 34),
        ("a", "end", None),
    ]
    events = [
        {"@timestamp": f"2025-01-06T09:00:0{second}Z", "task": task, "phase": phase, "ms": ms}
        for second, (task, phase, ms) in enumerate(lines)
    ]
    tasks = run_of("from-logstash.md", 0, "logs", events).output("tasks")
    assert sorted((each["task"], each["query_ms"], each["last_phase"]) for each in tasks) == [
        ("a", 46, "end"),
        ("b", 7, "sql"),
    ]


def test_logstash_metrics_come_every_five_seconds():
    events = [{"@timestamp": f"2025-01-06T09:00:{second:02}Z", "status": 200, "ms": 10} for second in range(0, 60, 2)]
    results = {each["timestamp"]: each for each in run_of("from-logstash.md", 1, "logs", events).output("by_status")}
    whole, next_one = results["2025-01-06T09:00:00.000Z"], results["2025-01-06T09:00:05.000Z"]
    assert (whole["count"], whole["rate_1m"], whole["latency"]["99"], next_one["count"]) == (30, 0.5, 10, 27)


def test_the_scacsv_plugins_options_give_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_of("from-logstash.md", 2, "metrics", [{"timestamp": 1736154600, "host": "a", "cpu": 1}], sinks=True)
    file = tmp_path / "out/cpu__202501060900__202501060959.csv"
    assert file.read_text() == "timestamp,host,cpu\n1736154600,a,1\n"


def test_wilcos_events_need_no_settings():
    about = {"fwot": "FW-LUC", "computeDate": "2010-04-09T00:00:00"}
    events = [about | {"msg_id": id, "samples": [{"name": name, "value": 1}]} for id, name in [(1, "A"), (2, "B")]]
    (document,) = run_of("from-wilco.md", 0, "telemetry", events).documents("aircraft")
    assert document.items() >= {"_id": "FW-LUC_2010-04-09T00:00:00", "msg_id": 2, "A": 1, "B": 1}.items()
