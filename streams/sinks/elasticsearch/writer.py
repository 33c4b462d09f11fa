"""Stores outbox rows, so that neither a replay nor a frozen worker's late request changes the outcome.

The rows of an id come in order, with rising versions. A document is always written with the version of the last row
that it includes, and Elasticsearch refuses any write that is not newer than what it has.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
import polars as pl

from streams.events.batch import DOCUMENT, ID, KEY, TIME, VERSION
from streams.events.errors import Outage
from streams.events.report import Report
from streams.sinks.connection import Connection
from streams.sinks.contract import Writer
from streams.sinks.elasticsearch import bulk
from streams.sinks.elasticsearch.bulk import Verdict
from streams.sinks.elasticsearch.indices import Indices
from streams.sinks.elasticsearch.names import INDEX
from streams.sinks.elasticsearch.updates import OVERWRITES, ROWS, last_of, updated
from streams.steps.contract import Step

REQUEST_BYTES, REQUEST_DOCUMENTS = 4 * 2**20, 4000
ROW = "row"


@dataclass
class Progress:
    """How far one call's rows have come. It outlives an outage, so that a retry sends only what is missing."""

    rows: pl.DataFrame
    settled: set[int] = field(default_factory=set)
    one_by_one: set[int] = field(default_factory=set)
    """Rows that were rejected together, of which only one may be at fault."""
    problems: dict[int, str] = field(default_factory=dict)
    overwrites: int = 0


class Memo(msgspec.Struct):
    version: int = 1
    last: int = 0
    """The external version that the last row was given."""


class ElasticsearchWriter(Writer):
    def __init__(self, connection: Connection, indices: Indices, upstream: Step | None) -> None:
        self._connection, self._indices = connection, indices
        self._revisions = upstream.revisions if upstream else None
        self._uncounted = {str(path.parts[0]) for path in upstream.mapping()} if upstream else set()
        self._data_streams: set[str] = set()
        self._progress = Progress(pl.DataFrame())

    def write(self, rows: pl.DataFrame, memo: bytes | None, report: Report) -> bytes | None:
        if rows.is_empty():
            return memo
        if not self._progress.rows.equals(rows):
            self._progress = Progress(rows)
        progress = self._progress
        numbered = _in_outbox_order(rows, msgspec.json.decode(memo or b"{}", type=Memo).last)
        self._indices.prepare(rows[INDEX].unique())
        while len(progress.settled) < rows.height:
            for documents in _requests(self._next_documents(numbered)):
                self._send(documents)
        report.screen_rows(rows.hstack([rows[KEY].alias(ID)]), progress.problems)
        if progress.overwrites:
            report.count("overwrites", progress.overwrites)
        self._progress = Progress(pl.DataFrame())
        return msgspec.json.encode(Memo(last=numbered[VERSION][-1]))

    def close(self) -> None:
        self._connection.close()

    def _next_documents(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A row for each id, with lists of its unsettled rows' numbers, versions and documents."""
        progress = self._progress
        if progress.settled:
            rows = rows.filter(~pl.col(ROW).is_in(progress.settled))
        if progress.one_by_one:
            rows = rows.filter(~pl.col(ROW).is_in(progress.one_by_one) | pl.struct(INDEX, KEY).is_first_distinct())
        grouped = rows.group_by(INDEX, KEY, maintain_order=True)
        return grouped.agg(pl.col(ROW).alias(ROWS), VERSION, DOCUMENT, pl.col(TIME).last())

    def _send(self, groups: pl.DataFrame) -> None:
        try:
            self._store(groups)
        except bulk.TooLarge:
            if groups.height == 1:
                self._reject(groups[ROWS][0].to_list(), groups[KEY][0], "413: the document is too large")
            else:
                for half in groups.iter_slices(-(-groups.height // 2)):
                    self._send(half)

    def _store(self, groups: pl.DataFrame) -> None:
        progress = self._progress
        if self._revisions == "update":
            update = updated(groups, bulk.read(self._connection, groups), self._uncounted)
            progress.settled.update(update.replayed)
            progress.problems.update(update.problems)
            documents = update.documents
        else:
            documents = last_of(groups)
        if not documents.is_empty():
            self._settle(documents, bulk.write(self._connection, documents, self._data_streams))

    def _settle(self, documents: pl.DataFrame, items: list[bulk.Item]) -> None:
        is_stored = pl.Series([item.is_stored() for item in items])
        stored = documents.filter(is_stored)
        self._progress.settled.update(stored[ROWS].explode().to_list())
        self._progress.overwrites += int(stored[OVERWRITES].sum())
        outage: Outage | None = None
        for at in (~is_stored).arg_true():
            item = items[at]
            verdict = item.verdict()
            if verdict is Verdict.REJECTED:
                self._reject(documents[ROWS][at].to_list(), documents[KEY][at], item.reason)
            elif verdict is Verdict.TRY_LATER:
                outage = outage or self._connection.outage(f"cannot store documents now: {item.reason}")
            elif self._revisions:
                stream = documents[INDEX][at]
                outage = self._connection.outage(f"has {stream} as a data stream, whose documents cannot be revised")
            else:
                self._data_streams.add(documents[INDEX][at])
        if outage:
            raise outage

    def _reject(self, rows: list[int], key: str, reason: str) -> None:
        if len(rows) > 1:
            self._progress.one_by_one.update(rows)
        else:
            self._progress.settled.update(rows)
            self._progress.problems[rows[0]] = f"Elasticsearch rejected {key} with {reason}"


def _in_outbox_order(rows: pl.DataFrame, last: int) -> pl.DataFrame:
    """Raises each version above the one before it, since the partitions that stamped them may have committed in
    another order. That depends only on the outbox, so every writer gives a row the same version."""
    row = pl.col(ROW).cast(pl.Int64)
    version = (pl.col(VERSION) - row).clip(lower_bound=last + 1).cum_max() + row
    return rows.with_row_index(ROW).with_columns(version.alias(VERSION))


def _requests(groups: pl.DataFrame) -> Iterator[pl.DataFrame]:
    sizes = pl.col(DOCUMENT).list.eval(pl.element().str.len_bytes().cast(pl.Int64)).list.sum()
    shares = sizes.clip(lower_bound=REQUEST_BYTES // REQUEST_DOCUMENTS)
    numbered = groups.with_columns(request=shares.cum_sum() // REQUEST_BYTES)
    return iter(numbered.partition_by("request", include_key=False))
