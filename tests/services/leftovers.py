"""Deletes whatever a test left on a shared server under its prefix."""

from concurrent.futures import wait
from functools import cache

import psycopg
import urllib3
from confluent_kafka.admin import AdminClient
from psycopg import sql


@cache
def _admin(brokers: str) -> AdminClient:
    return AdminClient({"bootstrap.servers": brokers, "log_level": 0})


def delete_from_kafka(brokers: str, prefix: str) -> None:
    admin = _admin(brokers)
    listed = admin.list_consumer_groups(request_timeout=30).result().valid
    if groups := [group.group_id for group in listed if group.group_id.startswith(prefix)]:
        # A group that still lists a killed member is refused. Kafka drops it later, once it is empty.
        wait(admin.delete_consumer_groups(groups).values())
    if topics := [topic for topic in admin.list_topics(timeout=30).topics if topic.startswith(prefix)]:
        wait(admin.delete_topics(topics).values())


def delete_from_search(url: str, prefix: str) -> None:
    def request(method: str, path: str, body: object = None) -> urllib3.BaseHTTPResponse:
        return urllib3.request(method, f"{url}/{path}", json=body, timeout=30)

    request("DELETE", f"_data_stream/{prefix}*")
    for row in request("GET", f"_cat/indices/{prefix}*?format=json&h=index&expand_wildcards=all").json():
        if request("DELETE", row["index"]).status == 403:
            request("PUT", f"{row['index']}/_settings", {"index.blocks.read_only": False})
            request("DELETE", row["index"])
    request("DELETE", f"_index_template/{prefix}*")


def delete_from_postgres(dsn: str, prefix: str) -> None:
    listings = {
        "SCHEMA": "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, %s)",
        "TABLE": "SELECT schemaname, tablename FROM pg_tables WHERE starts_with(tablename, %s)",
    }
    with psycopg.connect(dsn, autocommit=True) as database:
        for kind, listing in listings.items():
            for name in database.execute(listing, [prefix]).fetchall():
                database.execute(sql.SQL("DROP {} IF EXISTS {} CASCADE").format(sql.SQL(kind), sql.Identifier(*name)))


DELETE_FROM = {
    "kafka": delete_from_kafka,
    "opensearch": delete_from_search,
    "elasticsearch": delete_from_search,
    "postgres": delete_from_postgres,
}
