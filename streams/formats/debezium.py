"""Debezium's change events, in JSON with or without Kafka Connect's schema around them."""

from collections.abc import Collection

import msgspec
import polars as pl

from streams.events.batch import RAW, Batch
from streams.events.fields import decode_each
from streams.events.paths import ORIGIN_FIELDS, Path
from streams.events.report import Report
from streams.formats.contract import Format, Messages
from streams.formats.json import with_objects
from streams.formats.limits import past_limits

ABSENT = msgspec.Raw(b"")
WITHOUT_ROW = ("t", "m")
"""A truncated table, and a message in the database's log."""


class _Envelope(msgspec.Struct, gc=False):
    op: str | None = None
    before: msgspec.Raw = ABSENT
    after: msgspec.Raw = ABSENT
    payload: msgspec.Raw = ABSENT


_decode = msgspec.json.Decoder(_Envelope | None).decode


class Debezium(Format):
    def decode(self, messages: Messages, paths: Collection[Path], report: Report) -> Batch:
        changes, problems = decode_each(_change, messages.values.to_list())
        batch = messages.about.hstack([messages.values.alias(RAW)])
        batch = report.screen_rows(batch, {row: f"not a Debezium change: {why}" for row, why in problems.items()})
        changes = [change for change in changes if change is not None]
        for change in changes:
            if isinstance(change, str):
                report.count(change)
        batch = batch.filter(pl.Series([not isinstance(change, str) for change in changes], dtype=pl.Boolean))
        changes = [change for change in changes if not isinstance(change, str)]
        if ORIGIN_FIELDS.name in batch.columns:
            envelopes = pl.Series([envelope for _, envelope in changes], dtype=pl.String)
            origin = ORIGIN_FIELDS.value.str.strip_suffix("}") + ',"change":' + pl.lit(envelopes) + "}"
            problems = past_limits(envelopes, is_decoded=False)
            batch = report.screen_rows(batch.with_columns(origin.str.replace_all(r"[\r\n]", "")), problems)
            changes = [change for row, change in enumerate(changes) if row not in problems]
        return with_objects(batch, pl.Series([row for row, _ in changes], dtype=pl.Binary), paths, report)


def _change(message: bytes) -> tuple[bytes, str] | str:
    """The row and the envelope; or, for a message without a row, the name under which it is counted."""
    envelope = _decode(message)
    if envelope and envelope.op is None and len(envelope.payload):
        message = bytes(envelope.payload)
        envelope = _decode(message)
    if envelope is None:
        return "tombstones"
    if envelope.op in WITHOUT_ROW:
        return "skipped_changes"
    if envelope.op is None:
        raise ValueError("it has no `op`; for rows that Debezium has unwrapped, use `format: json`")
    side = "before" if envelope.op == "d" else "after"
    row = bytes(getattr(envelope, side))
    # The MongoDB connector sends the document as a string.
    row = msgspec.json.decode(row, type=str).encode() if row.startswith(b'"') else row
    if not row.startswith(b"{"):
        raise ValueError(f"it has no row in `{side}`")
    return row, message.decode()
