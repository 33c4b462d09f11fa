"""What PostgreSQL's catalog says about a table. Its names come back quoted by the server."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import psycopg

from streams.events.errors import Mistake

Database = psycopg.Connection[tuple[Any, ...]]

TABLE = """
SELECT c.oid, format('%I.%I', n.nspname, c.relname),
       c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p')
  AND (c.relname = $1::text AND pg_table_is_visible(c.oid) OR n.nspname || '.' || c.relname = $1::text)
ORDER BY c.relname = $1::text DESC
"""
COLUMNS = """
SELECT attname, quote_ident(attname), format_type(atttypid, atttypmod), attgenerated <> '',
       EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey))
FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
REFERENCES = """
SELECT DISTINCT ON (2, 3) conname, conrelid::regclass::text,
       (SELECT string_agg(format('referring.%I = stored.%I', theirs.attname, ours.attname), ' AND ')
        FROM unnest(conkey, confkey) AS pair(their_number, our_number)
        JOIN pg_attribute theirs ON theirs.attrelid = conrelid AND theirs.attnum = their_number
        JOIN pg_attribute ours ON ours.attrelid = confrelid AND ours.attnum = our_number)
FROM pg_constraint
WHERE contype = 'f' AND (confrelid = $1::oid OR confrelid IN (SELECT relid FROM pg_partition_tree($1::oid::regclass)))
"""


class Column(NamedTuple):
    name: str
    quoted: str
    type: str
    generated: bool
    primary: bool


class Reference(NamedTuple):
    """A foreign key that points at the table."""

    name: str
    table: str
    join: str


@dataclass
class Table:
    oid: int
    quoted: str
    columns: list[Column]
    references: list[Reference]

    @property
    def key(self) -> list[Column]:
        return [column for column in self.columns if column.primary]

    def column(self, name: str | None) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)


def describe(database: Database, name: str) -> Table:
    if not (found := database.execute(TABLE, [name]).fetchone()):
        raise Mistake(f"PostgreSQL has no table {name!r}; write NAME or SCHEMA.NAME as it is spelt, without quotes")
    oid, quoted, has_heirs = found
    columns = [Column(*row) for row in database.execute(COLUMNS, [oid])]
    table = Table(oid, quoted, columns, [Reference(*row) for row in database.execute(REFERENCES, [oid])])
    if not table.key:
        raise Mistake(f"{quoted} has no primary key, so its rows cannot be told apart")
    if has_heirs:
        raise Mistake(f"other tables inherit from {quoted}, so its rows could not be put back; clean each of those")
    return table
