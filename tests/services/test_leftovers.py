import psycopg
import urllib3

from tests.services.leftovers import delete_from_postgres, delete_from_search


def test_indices_with_the_prefix_are_deleted_even_if_blocked_and_others_stay(search, name):
    urllib3.request("PUT", f"{search}/{name}-mine", json={"settings": {"blocks.read_only": True}}, timeout=60)
    urllib3.request("PUT", f"{search}/{name}-other", timeout=60)
    delete_from_search(search, f"{name}-mine")
    assert urllib3.request("GET", f"{search}/_cat/indices/{name}*?h=index").data.decode().split() == [f"{name}-other"]


def test_tables_with_the_prefix_are_dropped_and_others_stay(postgres, name):
    with psycopg.connect(postgres, autocommit=True) as database:
        database.execute(f"CREATE TABLE {name}_mine (); CREATE TABLE {name}_other ()")
        delete_from_postgres(postgres, f"{name}_mine")
        left = database.execute("SELECT tablename FROM pg_tables WHERE starts_with(tablename, %s)", [name])
        assert left.fetchall() == [(f"{name}_other",)]
