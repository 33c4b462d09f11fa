import time
from datetime import UTC, datetime, timedelta

import pytest
import urllib3

from streams.api import Mistake, Pipeline, Run
from streams.events.errors import Outage
from streams.sinks.alertmanager import AlertmanagerSettings, writer
from tests.services import Alertmanager
from tests.sinks.outbox import Outbox
from tests.sinks.proxy import Proxy


def active(url, name):
    return urllib3.request("GET", f"{url}/api/v2/alerts", fields={"filter": f'alertname="{name}"'}).json()


def alert(name, group, status="firing"):
    about = {"name": name, "status": status, "at": 60_000, "group": group, "step": "cpu", "value": 95}
    return {"total": 95, "metadata": {"alert": about}}


def outbox(url, **options):
    return Outbox(AlertmanagerSettings(type="alertmanager", input="cpu.alerts", url=url, **options))


def pipeline(url, name, sink_input="cpu.alerts"):
    return Pipeline.parse(f"""
name: t
sources: {{in: {{time: .at}}}}
steps:
  cpu:
    type: aggregate
    input: in
    group_by: [.app, .tags.cluster]
    window: {{type: tumbling, interval: 1m}}
    evaluate: {{total: {{sum: .load}}}}
    alerts: {{{name}: .total greater 90}}
sinks:
  pager: {{type: alertmanager, input: {sink_input}, url: "{url}", labels: {{severity: page}}}}
""")


def test_an_aggregates_alert_fires_with_its_group_as_labels_and_resolves_after_a_restart(alertmanager, name):
    run, event = Run(pipeline(alertmanager, name), sinks=True), {"app": "web", "tags": {"cluster": "a"}}
    run.send("in", [event | {"at": "2024-01-01T00:00:10Z", "load": 95}])
    (firing,) = active(alertmanager, name)
    assert firing["labels"] == {"alertname": name, "app": "web", "tags_cluster": "a", "severity": "page"}
    assert firing["startsAt"] == "2024-01-01T00:00:10.000Z"
    assert float(firing["annotations"]["value"]) == float(firing["annotations"]["total"]) == 95
    run.restart()
    run.send("in", [event | {"at": "2024-01-01T00:01:10Z", "load": 5}])
    run.finish()
    assert active(alertmanager, name) == []


def test_results_are_refused_at_load():
    with pytest.raises(Mistake, match=r"write input: cpu\.alerts"):
        pipeline("http://localhost:9093", "hot", "cpu")


def test_firing_alerts_come_back_after_both_sides_lose_their_memory():
    with Alertmanager() as server:
        sink = outbox(server.address)
        sink.send([alert("hot", {"app": "a"}), alert("hot", {"app": "b"}), alert("hot", {"app": "b"}, "resolved")])
        server.stop()
        sink.restart(sink.memo)
        with pytest.raises(Outage, match="cannot be reached"):
            sink.writer.tick(sink.memo)
        server.start()
        assert active(server.address, "hot") == []
        sink.writer.tick(sink.memo)
        assert [each["labels"]["app"] for each in active(server.address, "hot")] == ["a"]


def test_alerts_are_sent_again_once_a_period_whether_the_sink_is_idle_or_busy(alertmanager, name, monkeypatch):
    with Proxy(alertmanager) as proxy:
        sink, now = outbox(proxy.url), time.monotonic()
        sink.send([alert(name, {"app": "old"})])
        sends = []
        for seconds, act in [(30, None), (70, None), (80, None), (140, "write")]:
            proxy.requests.clear()
            monkeypatch.setattr(time, "monotonic", lambda seconds=seconds: now + seconds)
            sink.send([alert(name, {"app": "new"})]) if act else sink.writer.tick(sink.memo)
            sends.append(sum(b'"old"' in request.body for request in proxy.requests))
        assert sends == [0, 1, 0, 1]


def test_any_group_gives_labels_that_alertmanager_takes(alertmanager, name):
    group = {"alertname": "x", "a.b": 1, "a_b": 'q"\n✈', "9": True, "__name__": "n", "tags": {"é": [1]}, "no": None}
    outbox(alertmanager).send([alert(name, group)])
    assert active(alertmanager, name)[0]["labels"] == {
        "alertname": name,
        "alertname_": "x",
        "a_b": "1",
        "a_b_": 'q"\n✈',
        "_9": "true",
        "_name__": "n",
        "tags__": "[1]",
    }


def test_groups_with_the_same_labels_fire_until_the_last_resolves(alertmanager, name):
    sink = outbox(alertmanager)
    sink.send([alert(name, {"id": 1}), alert(name, {"id": "1"})])
    sink.send([alert(name, {"id": 1}, "resolved")])
    assert len(active(alertmanager, name)) == 1
    sink.send([alert(name, {"id": "1"}, "resolved")])
    assert active(alertmanager, name) == []
    sink.send([alert(name, {"id": 1})])
    assert len(active(alertmanager, name)) == 1


def test_alerts_past_the_memos_cap_still_fire_and_resolve(alertmanager, name, monkeypatch):
    monkeypatch.setattr(writer, "MOST_REMEMBERED_BYTES", 2000)
    sink = outbox(alertmanager)
    sink.send([alert(name, {"n": n}) for n in range(40)])
    ends = [datetime.fromisoformat(each["endsAt"]) - datetime.now(UTC) for each in active(alertmanager, name)]
    assert len(ends) == 40
    assert 25 < sum(end > timedelta(days=29) for end in ends) == sink.report.counts["not_resent"] < 40
    sink.send([alert(name, {"n": n}, "resolved") for n in range(40)])
    assert active(alertmanager, name) == []


def test_a_refused_alert_and_what_is_no_alert_are_dead_letters_but_a_refusal_of_all_is_an_outage(alertmanager, name):
    with Proxy(alertmanager) as proxy:
        sink = outbox(proxy.url)
        rows = sink.rows([{"n": 1}, *(alert(name, {"app": app}) for app in ("a", "poison", "c"))])
        proxy.fault = lambda request: (400, b"wrong protocol")
        with pytest.raises(Outage, match="wrong protocol"):
            sink.write(rows)
        proxy.fault = lambda request: (400, b"bad label") if b"poison" in request.body else proxy.forward(request)
        sink.write(rows)
    assert sorted(each["labels"]["app"] for each in active(alertmanager, name)) == ["a", "c"]
    assert [letter.origin["offset"] for letter in sink.report.letters] == [0, 2]
