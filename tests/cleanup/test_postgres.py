import json

import pytest
from psycopg.conninfo import make_conninfo


@pytest.mark.parametrize("action", ["NO ACTION", "CASCADE"])
def test_a_foreign_key_to_a_duplicate_stops_it_before_anything_is_deleted(table, action):
    table.generate(200)
    notes = f"{table.name}_notes"
    table.sql(f"CREATE TABLE {notes} (audit bigint REFERENCES {table.name} ON DELETE {action})")
    table.sql(f"INSERT INTO {notes} VALUES ({min(table.survivors)}), ({max(table.duplicates)})")
    assert f"is referred to from {notes}" in table.cleanup(*table.table, "--apply", exits=1)
    assert table.rows() == table.everything

    table.sql(f"DELETE FROM {notes} WHERE audit = {max(table.duplicates)}")
    table.cleanup(*table.table, "--apply")
    assert table.rows().keys() == table.survivors


def test_a_missing_right_is_named(table):
    table.generate(50)
    table.sql(f"CREATE ROLE {table.name} LOGIN PASSWORD 'x'; GRANT SELECT ON {table.name} TO {table.name}")
    try:
        reader = make_conninfo(table.dsn, user=table.name, password="x")
        assert "lacks the right to DELETE" in table.cleanup("--postgres", reader, *table.table[2:], "--apply", exits=1)
    finally:
        table.sql(f"DROP OWNED BY {table.name}; DROP ROLE {table.name}")


def test_odd_names_and_types_are_restored_exactly_from_a_partitioned_table_of_json_events(table):
    name = f'{table.name} "odd"; 100% $1'
    quoted = '"{}"'.format(name.replace('"', '""'))
    table.sql(
        f"""CREATE TABLE {quoted} (
                n int GENERATED ALWAYS AS IDENTITY, "Part %s" char(3), "the event" json, stored float8, version bytea,
                at interval, tags text[], twice int GENERATED ALWAYS AS (n * 2) STORED, PRIMARY KEY ("Part %s", n)
            ) PARTITION BY LIST ("Part %s");
            CREATE TABLE {table.name}_all PARTITION OF {quoted} DEFAULT"""
    )
    for second in (0, 4, 8, 12, 30):
        event = json.dumps({"z": 1, "t": second, "k": "é'"}, indent=1).replace("'", "''")
        table.sql(
            f"""INSERT INTO {quoted} ("Part %s", "the event", stored, version, at, tags)
                VALUES ('a,', '{event}', 0.1::float8 + 0.2, '\\x00ff', '-1 mon 2 days', '{{NULL,"",")"}}')"""
        )
    (pipeline := table.folder / "gap.yaml").write_text(
        "name: x\nsources: {s: {time: t, time_format: epoch}}\n"
        "steps: {audits: {type: dedupe, input: s, key: k, gap: 5s}}"
    )
    everything = f"SELECT n, ROW(a.*)::text FROM {quoted} a ORDER BY n"
    before = table.sql(everything)
    table.cleanup("--postgres", table.dsn, "--table", name, "--column", "the event", "--apply", pipeline=pipeline)
    assert table.sql(everything) == [before[0], before[4]]
    table.cleanup("--undo", table.journal, "--postgres", table.dsn)
    assert table.sql(everything) == before


def test_undo_never_overwrites_a_row_whose_id_was_taken_again(table):
    table.generate(100, things=2)
    table.cleanup(*table.table, "--apply")
    taken = min(table.duplicates)
    table.sql(f"INSERT INTO {table.name} (id, comment) VALUES ({taken}, 'new')")
    assert "1 rows differ" in table.cleanup("--undo", table.journal, "--postgres", table.dsn, exits=1)
    assert {id for id, row in table.rows().items() if row != table.everything[id]} == {taken}
    assert len(table.rows()) == 100
