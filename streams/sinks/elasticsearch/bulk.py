"""Reads and writes many documents a request, and judges each item of the answer alone."""

from enum import Enum, auto
from typing import Any

import msgspec
import polars as pl

from streams.events import values
from streams.events.batch import DOCUMENT, KEY, TIME, VERSION
from streams.events.times import iso
from streams.sinks.connection import JSON, JSON_LINES, Connection, Reply, reason_of
from streams.sinks.elasticsearch.names import INDEX

TOO_LARGE = 413
# These come as a 400, though they are about the cluster and not the document.
PASSING_FAULTS = ("index_closed_exception", "no write index is defined", "shards open", "cluster_block_exception")


class TooLarge(Exception):
    """The server, or a proxy before it, refused the request for its size."""


class Verdict(Enum):
    """What to do about an item that was not stored."""

    REJECTED = auto()
    TRY_LATER = auto()
    NEEDS_CREATE = auto()
    """The index turned out to be a data stream."""


class Item(msgspec.Struct, gc=False):
    status: int
    error: Any = None

    @property
    def reason(self) -> str:
        return f"{self.status}: {reason_of(self.error)}"

    def is_stored(self) -> bool:
        # A conflict says that this version or a later one is there. Deleting what is not there has no error.
        return self.error is None or self.status == 409

    def verdict(self) -> Verdict:
        # Text from the document is quoted in parsing errors, and must not pass for the server's own words.
        words = "" if "parsing" in self.reason else self.reason
        if "op_type of create" in words:
            return Verdict.NEEDS_CREATE
        if self.status in (401, 403, 404, 408, 429) or self.status >= 500 or any(map(words.count, PASSING_FAULTS)):
            return Verdict.TRY_LATER
        return Verdict.REJECTED


class Stored(msgspec.Struct, gc=False):
    found: bool = False
    version: int = msgspec.field(default=0, name="_version")
    source: dict[str, msgspec.Raw] | None = msgspec.field(default=None, name="_source")
    error: Any = None


class _Written(msgspec.Struct):
    items: list[dict[str, Item]]


class _Read(msgspec.Struct):
    docs: list[Stored]


def write(connection: Connection, documents: pl.DataFrame, data_streams: set[str]) -> list[Item]:
    """Indexes each row's `DOCUMENT` at its `VERSION`, or deletes it if that is null. A data stream only appends."""
    document = pl.col(DOCUMENT)
    verb = pl.when(document.is_null()).then(pl.lit('{"delete":{')).otherwise(pl.lit('{"index":{'))
    action = pl.concat_str(verb, _address(), pl.lit(',"version_type":"external","version":'), VERSION, pl.lit("}}"))
    if data_streams:
        appended = pl.col(INDEX).is_in(data_streams)
        action = pl.when(appended).then('{"create":{' + _address() + "}}").otherwise(action)
        document = pl.when(appended).then(_with_timestamp()).otherwise(document)
    lines = pl.concat_str(action, document, separator="\n", ignore_nulls=True).str.join("\n") + "\n"
    path = "/_bulk?filter_path=items.*.status,items.*.error"
    items = connection.read(_post(connection, path, documents, lines, JSON_LINES), _Written).items
    if len(items) != documents.height:
        raise connection.outage(f"answered for {len(items)} of {documents.height} documents")
    return [item for by_verb in items for item in by_verb.values()]


def read(connection: Connection, addresses: pl.DataFrame) -> list[Stored]:
    """What is stored now for each row's `INDEX` and `KEY`."""
    body = '{"docs":[' + ("{" + _address() + "}").str.join(",") + "]}"
    # With a filter_path the server would write each source anew, and round its long decimals.
    documents = connection.read(_post(connection, "/_mget", addresses, body, JSON), _Read).docs
    if len(documents) != addresses.height:
        raise connection.outage(f"answered for {len(documents)} of {addresses.height} documents")
    for stored in documents:
        if stored.error is not None:
            reason = reason_of(stored.error)
            hint = "; a data stream takes no updates" if "index_not_found" in reason else ""
            raise connection.outage(f"cannot read a document to update it: {reason}{hint}")
        if stored.found and stored.source is None:
            raise connection.outage("keeps no _source in this index, so an update would erase fields")
    return documents


def _post(connection: Connection, path: str, rows: pl.DataFrame, body: pl.Expr, content_type: str) -> Reply:
    encoded = rows.select(body.cast(pl.Binary)).item()
    reply = connection.request("POST", path, encoded, content_type=content_type, accept=(TOO_LARGE,))
    if reply.status == TOO_LARGE:
        raise TooLarge
    return reply


def _address() -> pl.Expr:
    return '"_index":"' + pl.col(INDEX) + '","_id":' + values.from_text(pl.col(KEY))


def _with_timestamp() -> pl.Expr:
    """Data streams demand `@timestamp`."""
    document = pl.col(DOCUMENT)
    members = document.str.strip_chars_start().str.strip_prefix("{").str.strip_chars_start()
    comma = pl.when(members.str.starts_with("}")).then(pl.lit("")).otherwise(pl.lit(","))
    lacks_it = document.str.json_path_match("$['@timestamp']").is_null()
    return pl.when(lacks_it).then('{"@timestamp":"' + iso(pl.col(TIME)) + '"' + comma + members).otherwise(document)
