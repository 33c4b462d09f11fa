"""Merges updates into what is stored. Elasticsearch's own partial updates cannot carry an external version."""

from bisect import bisect_right
from collections.abc import Collection
from typing import NamedTuple

import msgspec
import polars as pl

from streams.events.batch import DOCUMENT, VERSION
from streams.sinks.elasticsearch.bulk import Stored
from streams.steps.merge.patches import apply_patches

ROWS = "rows"
LEFT_OUT = "the stored document is newer and lacks these fields: they were rejected, or it has a second writer"


class Update(NamedTuple):
    documents: pl.DataFrame
    """The groups that have something new, each with a whole `DOCUMENT`, its `VERSION`, and the `ROWS` that it adds."""
    overwrites: list[int]
    replayed: list[int]
    """Rows that are no newer than the stored document."""
    problems: dict[int, str]


def updated(groups: pl.DataFrame, stored: list[Stored], uncounted: Collection[str]) -> Update:
    documents: list[str | None] = []
    overwrites, replayed, problems = [], [], {}
    added = groups[ROWS].to_list()
    for rows, versions, texts, old in zip(
        added, groups[VERSION].to_list(), groups[DOCUMENT].to_list(), stored, strict=True
    ):
        if not old.found and len(texts) == 1:
            documents.append(texts[0])
            overwrites.append(0)
            continue
        fields, patches = old.source or {}, list(map(msgspec.json.decode, texts))
        seen = bisect_right(versions, old.version)
        problems.update({rows[at]: LEFT_OUT for at in range(seen) if not patches[at].keys() <= fields.keys()})
        replayed += rows[:seen]
        del rows[:seen]
        if rows:
            overwrites.append(apply_patches(fields, patches[seen:], uncounted))
        documents.append(msgspec.json.encode(fields).decode() if rows else None)
    whole = groups.with_columns(
        pl.Series(DOCUMENT, documents, pl.String),
        pl.col(VERSION).list.last(),
        pl.Series(ROWS, added, groups[ROWS].dtype),
    )
    return Update(whole.drop_nulls(DOCUMENT), overwrites, replayed, problems)
