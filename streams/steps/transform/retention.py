"""`retention_policy`: when a document is deleted, and when its entity is forgotten.

A document goes once the clock is more than `max_age` past its time. Its entity goes once it has also had no event for
`max_age`. An event after that starts the entity afresh, whether or not the two happen to share a batch.
"""

import polars as pl
from pydantic import Field

from streams.events.batch import CLOCK, KEY
from streams.events.settings import Duration, Settings
from streams.events.times import read_times
from streams.steps.transform.recipe import Attempt, Recipe
from streams.steps.transform.values import Dates, FieldName

SINCE = "since"
"""The clock at the first of a row's events. `CLOCK` is that at the last."""
EXPIRY = "expiry"
"""The last clock at which the document stands; null if it has no time."""


class TimePolicy(Settings):
    field: FieldName
    """The document's field that holds its time. A document without one stays."""
    max_age: Duration = Field(ge=1000)
    """How far the stream's clock may get past that time."""


class RetentionSettings(Settings):
    time: TimePolicy
    """Deletes documents by age."""


class Retention:
    def __init__(self, policy: TimePolicy, recipe: Recipe, dates: Dates) -> None:
        self.max_age, self._field, self._recipe, self._zone = policy.max_age, policy.field, recipe, dates.zone
        self.paths = recipe.sources_of(policy.field)
        """Read only so that a misspelt field is flagged, since nothing would ever expire."""

    def with_expiry(self, rendered: pl.DataFrame) -> pl.DataFrame:
        field = self._recipe.field(rendered, self._field)
        times = read_times(field, zone=self._zone) if field.dtype == pl.String else field
        return rendered.with_columns((times + self.max_age).alias(EXPIRY))

    def last_lives(self, rows: pl.DataFrame, clock: int) -> pl.Series | None:
        """Which rows count, given that an entity may have been forgotten between two of them. None if all do."""
        if not rows.select(pl.col(SINCE).max().clip(upper_bound=clock) > pl.col(CLOCK).min() + self.max_age).item():
            return None
        silence_ends = pl.col(CLOCK).cum_max().shift().over(KEY) + self.max_age
        resumed = pl.col(SINCE).clip(upper_bound=clock)
        ordered = rows.with_row_index("arrival").sort(SINCE, maintain_order=True)
        ordered = ordered.with_columns(fresh=(resumed > silence_ends).fill_null(False))
        ordered = ordered.filter(pl.col.fresh.any().over(KEY))
        while True:
            ordered = ordered.with_columns(life=pl.col.fresh.cum_sum().over(KEY))
            earlier = ordered.filter(pl.col.life < pl.col.life.max().over(KEY)).sort("arrival")
            if earlier.is_empty():
                return None
            lives = self._recipe.results.combine(earlier, [KEY, "life"])
            ends = self.with_expiry(self._recipe.render(lives, Attempt(""))).select(KEY, pl.col.life + 1, EXPIRY)
            judged = ordered.join(ends, on=[KEY, "life"], how="left", maintain_order="left")
            fresh = judged.select(pl.col.fresh & (resumed > pl.col(EXPIRY)).fill_null(False)).to_series()
            if fresh.sum() == ordered["fresh"].sum():
                return pl.repeat(True, rows.height, eager=True).scatter(earlier["arrival"], False)
            # A silence that the document outlived was no end, so the lives on either side of it are one.
            ordered = ordered.with_columns(fresh)
