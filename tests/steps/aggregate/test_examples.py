"""The shipped examples on their real data, against DuckDB."""

from pathlib import Path

import duckdb
import pytest

from streams.api import Pipeline, Run

EXAMPLES = Path(__file__).parents[3] / "examples"


def run_example(name, source, files):
    with Run(Pipeline.parse((EXAMPLES / name).read_text())) as run:
        run.send_files(source, files)
        run.finish()
    assert run.dead_letters == []
    return run


def start(result):
    return result["metadata"]["aggregate"]["start_timestamp"]


def test_the_error_ratio_of_the_broker_logs(data):
    files = data / "kafka-broker-logs" / "kafka*"
    run = run_example("broker-errors.yaml", "logs", files)
    expected = duckdb.sql(f"""
        SELECT host, epoch_ms(strptime(time[:16], '%Y-%m-%d %H:%M')), count(*), count_if(level = 'ERROR')
        FROM read_json('{files}', columns={{time: TEXT, level: TEXT, host: TEXT}}) GROUP BY ALL""").fetchall()
    busy = [one for one in run.output("errors") if one["lines"]]
    assert sorted((one["host"], start(one), one["lines"], one["errors"], one["ratio"]) for one in busy) == sorted(
        (*row, row[3] / row[2]) for row in expected
    )
    assert [one["ratio"] for one in run.output("errors") if not one["lines"]] == [None] * 9  # 16:33 to 16:35
    assert [
        (one["host"], one["timestamp"], one["metadata"]["alert"]["status"]) for one in run.output("errors.alerts")
    ] == [
        ("kafka0", "2016-12-19T16:31:00.000Z", "firing"),
        ("kafka0", "2016-12-19T16:32:00.000Z", "resolved"),
    ]


def test_the_visits_of_the_otto_shoppers(data):
    file = data / "otto-sessions" / "train.jsonl"
    visits = run_example("shop-sessions.yaml", "shoppers", file).output("visits")
    expected = duckdb.sql(f"""
        WITH flat AS (
            SELECT session, unnest(events, recursive := true), generate_subscripts(events, 1) AS place FROM '{file}'
        ), marked AS (
            SELECT *, ts - lag(ts) OVER shopper >= 1800000 OR lag(type) OVER shopper = 'orders' AS begins
            FROM flat WINDOW shopper AS (PARTITION BY session ORDER BY place)
        ), numbered AS (
            SELECT *, sum(coalesce(begins, true)::INT) OVER (PARTITION BY session ORDER BY place) AS visit FROM marked)
        SELECT session, min(ts), count_if(type = 'clicks'), count(DISTINCT aid), arg_min(aid, place),
            coalesce(list(aid ORDER BY place) FILTER (type = 'carts'), [])
        FROM numbered GROUP BY session, visit""").fetchall()
    found = [(v["session"], start(v), v["clicks"], v["articles"], v["landed_on"], v["cart"] or []) for v in visits]
    assert sorted(found) == sorted(expected)
    assert len({visit["_id"] for visit in visits}) == len(visits)


@pytest.mark.parametrize(("alert", "breach"), [("surge", "mean - prior > prior / 2"), ("slump", "mean - prior < -20")])
def test_the_changes_in_the_nab_series(data, alert, breach):
    files = data / "nab" / "realAWSCloudwatch" / "*cpu*.csv"
    alerts = run_example("cpu-changes.yaml", "readings", files).output("hourly.alerts")
    expected = duckdb.sql(f"""
        WITH hours AS (
            SELECT parse_filename(filename, true) AS server, epoch_ms(date_trunc('hour', timestamp)) AS hour,
                avg(value) AS mean
            FROM read_csv('{files}', filename=true) GROUP BY ALL
        ), priors AS (SELECT server, hour + 3600000 AS hour, mean AS prior FROM hours)
        SELECT server, hour, prior FROM hours JOIN priors USING (server, hour)
        WHERE {breach} ORDER BY ALL""").fetchall()
    told = [(one["server"], start(one), one["metadata"]["alert"]) for one in alerts]
    fired = sorted((*key, of["prior"]) for *key, of in told if (of["name"], of["status"]) == (alert, "firing"))
    assert expected
    assert fired == [(server, hour, pytest.approx(prior)) for server, hour, prior in expected]
