import json
import re
from pathlib import Path

from tests.services import children, program

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = DEPLOY / "prometheus/rules.yml"


def promtool(*arguments):
    result = children.run([program("promtool"), *map(str, arguments)])
    assert result.returncode == 0, result.stdout + result.stderr


def test_prometheus_accepts_its_settings_and_rules():
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")


def test_every_query_of_the_dashboard_is_valid(tmp_path):
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [re.sub(r"\$__\w+", "5m", target["expr"]) for panel in panels for target in panel["targets"]]
    rules = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def test_each_rule_fires_for_a_sick_worker_and_none_for_a_well_one(tmp_path):
    well_and_sick = {
        "up": ("1x40", "0x40"),
        "streams_ready": ("1x40", "0x40"),
        "streams_failing": ("0x40", "1x40"),
        "streams_outage": ("0x40", "1x40"),
        "streams_lost_messages_total": ("0x40", "400x40"),
        "streams_lag_messages": ("900000-1000x40", "100000+1000x40"),
        "streams_clock_timestamp_seconds": ("0+60x40", "5x40"),
        "streams_events_in_total": ("0+1000x40", "0+1000x40"),
        "streams_dead_letters_total": ("0+1x40", "0+100x40"),
    }
    series = [
        {"series": f'{name}{{job="streams", pipeline="{pipeline}", node="n"}}', "values": values}
        for name, both in well_and_sick.items()
        for pipeline, values in zip(("well", "sick"), both, strict=True)
    ]
    firing = {
        "expr": 'count by (pipeline) (ALERTS{alertstate="firing"})',
        "eval_time": "35m",
        "exp_samples": [{"labels": '{pipeline="sick"}', "value": RULES.read_text().count("- alert:")}],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yml")
