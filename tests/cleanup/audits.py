"""Generated audit rows, in PostgreSQL and in three indices, and the command that cleans them."""

import io
import json
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import msgspec
import psycopg
import pytest
import urllib3

from streams.cli import main
from tests.worker.harness import Worker

PIPELINE = Path(__file__).parents[2] / "examples/audits.yaml"
MAPPINGS = {
    "dynamic": False,
    "properties": {
        "id": {"type": "long"},
        "auditable_id": {"type": "long"},
        "auditable_type": {"type": "keyword"},
        "created_at": {"type": "date"},
        "audited_changes": {"properties": {"step_id": {"type": "long"}}},
    },
}
# Ids are not in order of time, times often tie, and groups span the indices.
GENERATE = """
CREATE TABLE {table} (id bigint, auditable_id int, auditable_type text, audited_changes jsonb,
                      created_at timestamptz, comment text);
SELECT setseed(0.5);
INSERT INTO {table}
SELECT n, floor(random() * {things}), CASE WHEN random() < 0.9 THEN 'followup' ELSE 'order' END,
       jsonb_build_object('step_id', CASE WHEN random() < {unchanged} THEN '[5, 5]' ELSE '[4, 5]' END::jsonb),
       timestamptz '2024-03-01Z' + floor(random() * 180) * interval '1 minute', 'row ' || n
FROM generate_series(1, {rows}) n;
ALTER TABLE {table} ADD PRIMARY KEY (id);
ANALYZE {table}
"""
DUPLICATES = """
SELECT id FROM (
    SELECT id, row_number() OVER (
        PARTITION BY auditable_id, audited_changes -> 'step_id', date_trunc('hour', created_at) ORDER BY created_at, id
    ) AS place
    FROM {table}
    WHERE auditable_type = 'followup' AND audited_changes -> 'step_id' -> 0 = audited_changes -> 'step_id' -> 1
) ranked WHERE place > 1
"""


class Hit(msgspec.Struct, rename="_{}".format, gc=False):
    index: str
    id: str
    source: msgspec.Raw = msgspec.Raw(b"null")


class Hits(msgspec.Struct):
    hits: list[Hit]


class Page(msgspec.Struct, rename={"scroll_id": "_scroll_id"}):
    scroll_id: str
    hits: Hits


class Audits:
    def __init__(self, name, url, dsn, folder):
        self.name, self.url, self.dsn, self.folder = name, url, dsn, folder
        self.database = psycopg.connect(dsn, autocommit=True, options="-c TimeZone=UTC")
        self.search = ["--url", url, "--index", f"{name}-*"]
        self.table = ["--postgres", dsn, "--table", name]
        self.both = self.search + self.table
        self.started = []

    def generate(self, rows, things=20, unchanged=0.8):
        self.sql(GENERATE.format(table=self.name, rows=rows, things=things, unchanged=unchanged))
        self.everything = self.rows()
        self.duplicates = {id for (id,) in self.sql(DUPLICATES.format(table=self.name))}
        self.survivors = self.everything.keys() - self.duplicates
        if self.url:
            for part in range(3):
                settings = {"number_of_replicas": 0, "refresh_interval": -1}
                self.request("PUT", f"{self.name}-{part}", {"settings": settings, "mappings": MAPPINGS})
            action = '{{"index":{{"_index":"{}-{}","_id":"{}"}}}}\n{}\n'.format
            lines = [action(self.name, id % 3, id, row) for id, row in self.everything.items()]
            for start in range(0, rows, 20_000):
                assert not self.request("POST", "_bulk?filter_path=errors", "".join(lines[start:][:20_000]))["errors"]
            self.request("POST", f"{self.name}-*/_refresh")
        return self

    def sql(self, query):
        cursor = self.database.execute(query)
        return cursor.fetchall() if cursor.description else None

    def request(self, method, path, body=None, shape=Any):
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = {"content-type": "application/json"}
        reply = urllib3.request(method, f"{self.url}/{path}", body=body, headers=headers, timeout=120)
        assert reply.status < 300, reply.data
        return msgspec.json.decode(reply.data, type=shape)

    def rows(self):
        return dict(self.sql(f"SELECT id, to_jsonb(a)::text FROM {self.name} a"))

    def count(self):
        return self.sql(f"SELECT count(*) FROM {self.name}")[0][0]

    def row_ids(self):
        return {id for (id,) in self.sql(f"SELECT id FROM {self.name}")}

    def hits(self, sources):
        self.request("POST", f"{self.name}-*/_refresh")
        first = {"size": 10_000, "sort": ["_doc"], "_source": sources}
        page = self.request("POST", f"{self.name}-*/_search?scroll=1m", first, Page)
        while hits := page.hits.hits:
            yield from hits
            page = self.request("POST", "_search/scroll?scroll=1m", {"scroll_id": page.scroll_id}, Page)
        self.request("DELETE", "_search/scroll", {"scroll_id": page.scroll_id})

    def documents(self):
        """By id, each document's index and source."""
        return {int(hit.id): (hit.index, json.loads(bytes(hit.source))) for hit in self.hits(sources=True)}

    def document_ids(self):
        return {int(hit.id) for hit in self.hits(sources=False)}

    def is_as_generated(self):
        """To the byte, and with each document once and in its own index."""
        ids = []
        for hit in self.hits(sources=True):
            ids.append(id := int(hit.id))
            if (hit.index, str(hit.source, "utf-8")) != (f"{self.name}-{id % 3}", self.everything.get(id)):
                return False
        return sorted(ids) == sorted(self.everything) and self.rows() == self.everything

    @property
    def journal(self):
        return max(self.folder.glob("cleanup-journals/*.journal"))

    def start(self, *options, launcher=("-m", "streams")):
        command = [sys.executable, *launcher, *_command(options, PIPELINE)[1:]]
        self.started.append(Worker(command, self.folder, self.folder / f"cleanup-{len(self.started)}.log"))
        return self.started[-1]

    def cleanup(self, *options, exits=0, pipeline=PIPELINE):
        """Runs the command in this process, which spares its start-up, and gives all that it printed."""
        output = io.StringIO()
        with (
            patch("sys.argv", _command(options, pipeline)),
            patch("gc.set_threshold"),
            chdir(self.folder),
            redirect_stdout(output),
            redirect_stderr(output),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        assert ended.value.code == exits, output.getvalue()
        return output.getvalue()


def _command(options, pipeline):
    step = [] if "--undo" in options else [pipeline, "audits"]
    return ["streams", "cleanup", *map(str, [*step, *options])]
