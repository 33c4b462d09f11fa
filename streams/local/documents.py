"""What a step has put out, as a user would find it at the end."""

from collections.abc import Iterator

import msgspec
import polars as pl

from streams.events.batch import DOCUMENT, ID, Batch
from streams.steps.contract import Revisions


def final_documents(batches: pl.LazyFrame, revisions: Revisions) -> Iterator[Batch]:
    """The last state of each `_id`, in the order in which they first appeared, without those that were deleted."""
    grouped = batches.group_by(ID, maintain_order=True)
    if revisions == "replace":
        yield from grouped.agg(pl.col(DOCUMENT).last()).drop_nulls().collect_batches()
        return
    for batch in grouped.agg(DOCUMENT).collect_batches():
        yield batch.with_columns(pl.Series(DOCUMENT, map(_updated, batch[DOCUMENT].to_list()), pl.String))


def _updated(updates: list[str]) -> str:
    if len(updates) == 1:
        return updates[0]
    decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
    return msgspec.json.encode({name: value for update in updates for name, value in decode(update).items()}).decode()
