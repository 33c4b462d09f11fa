"""Steps, and the SQL that places each event in their windows."""

import duckdb

from tests.steps.aggregate.traffic import pipeline

GRACE = 3000
RESULTS = {"n": {"count": {}}, "total": {"sum": ".v"}, "top": {"max": ".v"}, "latest": {"last": ".v"}}
FOLD = {
    "custom": """function aggregateEvent(accum, event) {
        return {n: (accum.n ?? 1) + 1, total: (accum.total ?? accum.v) + event.v};
    }"""
}
DELIVERIES = [{"size": 1000}, {"size": 7, "restarts": True}, {"size": 40, "partitions": 3, "restarts": True}]
GRIDS = [(5000, 5000), (6000, 2000), (5000, 2000)]


def query(events, sql):
    """Runs over `events`, in which `clock` is the highest time so far."""
    rows = ", ".join(f"({at}, {event['t']}, '{event['k']}', {event['v']})" for at, event in enumerate(events))
    table = f"SELECT *, max(t) OVER (ORDER BY arrival) AS clock FROM (VALUES {rows}) AS _(arrival, t, k, v)"
    return duckdb.sql(f"WITH RECURSIVE events AS ({table}), {sql}").fetchall()


def grid_step(interval, slide, **step):
    sliding = {"type": "sliding", "min_duration": f"{slide}ms"} if slide < interval else {"type": "tumbling"}
    return pipeline(window={"interval": f"{interval}ms"} | sliding, grace="3s", where=".v exists", **step)


def on_grid(interval, slide):
    return f"""placed AS (
        SELECT *, start + {interval} AS stop FROM events, range(0, 2000000, {slide}) AS _(start)
        WHERE t >= start AND t < start + {interval} AND clock < start + {interval} + {GRACE})"""


def in_sessions(gap, longest, ends):
    return f"""timely AS (
        SELECT *, row_number() OVER (PARTITION BY k ORDER BY t, arrival) AS place FROM events WHERE clock <= t + {GRACE}
    ), walked AS (
        SELECT *, t AS start, 0 AS session FROM timely WHERE place = 1
        UNION ALL
        SELECT timely.*,
            if(timely.t - walked.t >= {gap} OR timely.t - start >= {longest} OR walked.v = {ends}, timely.t, start),
            session + (timely.t - walked.t >= {gap} OR timely.t - start >= {longest} OR walked.v = {ends})::INT
        FROM walked JOIN timely ON timely.k = walked.k AND timely.place = walked.place + 1
    ), placed AS (SELECT *, max(t) OVER (PARTITION BY k, session) + 1 AS stop FROM walked)"""
