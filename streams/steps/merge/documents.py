"""Combines patches into documents. A patch is a row with the document's identity and lists of names and values."""

import polars as pl

from streams.events import values
from streams.events.batch import DOCUMENT, ID, KEY, TIME, Batch
from streams.events.keys import canonical
from streams.steps.merge.samples import DATE, ENTITY, MESSAGE, NAME, VALUE

SERIAL = "serial"
"""A number that the patches of one document share."""
MEMBERS = "members"


def combined(patches: pl.DataFrame) -> tuple[Batch, int]:
    """The documents, in which the later patch wins; and how many times a field was given a different value."""
    fields = patches.select(SERIAL, NAME, VALUE).explode(NAME, VALUE).drop_nulls(VALUE)
    place = pl.col(SERIAL) * 2**32 + pl.col(NAME).cast(pl.Enum(fields[NAME].unique())).to_physical()
    fields = fields.with_columns(place=place)
    final, overwrites = fields.filter(pl.col("place").is_last_distinct()), 0
    if final.height < fields.height:
        ordered = fields.sort("place", maintain_order=True).select("place", canonical(pl.col(VALUE)))
        changed = (pl.col("place").diff() == 0) & (pl.col(VALUE) != pl.col(VALUE).shift())
        overwrites = ordered.select(changed.sum()).item()
    members = final.select(SERIAL, pl.concat_str(NAME, VALUE, separator=":").alias(MEMBERS))
    documents = (
        patches.group_by(SERIAL, maintain_order=True)
        .agg(pl.col(KEY, TIME, ENTITY, DATE).first(), pl.col(MESSAGE).last(ignore_nulls=True))
        .join(members.group_by(SERIAL).agg(MEMBERS), on=SERIAL, how="left", maintain_order="left")
    )
    document = pl.concat_str(
        f'{{"{ENTITY}":' + pl.col(ENTITY),
        f',"{DATE}":"' + pl.col(DATE) + '"',
        f',"{MESSAGE}":' + pl.col(MESSAGE),
        "," + pl.col(MEMBERS).list.join(","),
        pl.lit("}"),
        ignore_nulls=True,
    )
    named = values.from_text(pl.col(KEY)).alias(KEY), pl.col(KEY).alias(ID)
    return documents.select(*named, TIME, document.alias(DOCUMENT)), overwrites
