"""Times `streams cleanup --apply` beside a plain script that searches and deletes group by group.

    python -m benchmarks.cleanup --url http://localhost:9200 [--postgres DSN] [--rows 200000]

Without --postgres it starts a PostgreSQL of its own. It removes the indices and the table that it makes.
"""

import argparse
import json
import secrets
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.cleanup.audits import Audits
from tests.services.leftovers import delete_from_postgres, delete_from_search
from tests.services.postgres import Postgres

HOURS, JUDGED_SHARE = 3, 0.72  # of the generated rows
UNCHANGED = [
    {"term": {"auditable_type": "followup"}},
    {"bool": {"must_not": {"term": {"audited_changes.step_id": 4}}}},
]


def plain_script(audits):
    """Lists the groups, then for each one searches for its rows and deletes all but the first, in one call a store."""
    indices = f"{audits.name}-*"
    hour = {"date_histogram": {"field": "created_at", "fixed_interval": "1h"}}
    groups = {"size": 1000, "sources": [{"thing": {"terms": {"field": "auditable_id"}}}, {"hour": hour}]}
    listing = {"size": 0, "query": {"bool": {"filter": UNCHANGED}}, "aggs": {"groups": {"composite": groups}}}
    while (page := audits.request("POST", f"{indices}/_search", listing)["aggregations"]["groups"])["buckets"]:
        for key in (bucket["key"] for bucket in page["buckets"] if bucket["doc_count"] > 1):
            during = {"gte": key["hour"], "lt": key["hour"] + 3_600_000, "format": "epoch_millis"}
            group = [*UNCHANGED, {"term": {"auditable_id": key["thing"]}}, {"range": {"created_at": during}}]
            search = {"size": 10_000, "query": {"bool": {"filter": group}}, "sort": ["created_at", "id"]}
            extra = audits.request("POST", f"{indices}/_search", search)["hits"]["hits"][1:]
            lines = [json.dumps({"delete": {"_index": hit["_index"], "_id": hit["_id"]}}) + "\n" for hit in extra]
            audits.request("POST", "_bulk", "".join(lines))
            audits.database.execute(f"DELETE FROM {audits.name} WHERE id = ANY(%s)", [[int(h["_id"]) for h in extra]])
        groups["after"] = page["after_key"]


def streams_cleanup(audits):
    process = audits.start(*audits.both, "--apply")
    assert process.wait(seconds=3600) == 0, process.log


@contextmanager
def generated(options):
    name = f"benchmark{secrets.token_hex(4)}"
    things = max(1, round(options.rows * JUDGED_SHARE / HOURS / options.group))
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Audits(name, options.url, options.postgres, Path(folder)).generate(options.rows, things)
        finally:
            delete_from_search(options.url, name)
            delete_from_postgres(options.postgres, name)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", required=True)
    parser.add_argument("--postgres")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--group", type=float, default=5, help="rows in an average group")
    options = parser.parse_args()
    seconds = []
    with ExitStack() as servers:
        options.postgres = options.postgres or servers.enter_context(Postgres()).address
        for contender in (streams_cleanup, plain_script):
            with generated(options) as audits:
                start = time.perf_counter()
                contender(audits)
                seconds.append(time.perf_counter() - start)
                assert audits.row_ids() == audits.document_ids() == audits.survivors
                print(
                    f"{contender.__name__}: {len(audits.duplicates):,} of {options.rows:,} rows in {seconds[-1]:.1f} s"
                )
    print(f"streams cleanup is {seconds[1] / seconds[0]:.1f} times as fast")


if __name__ == "__main__":
    main()
