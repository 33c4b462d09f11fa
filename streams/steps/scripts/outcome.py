"""What a script gives for a batch, and the limits that it runs under."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import msgspec
import polars as pl

TIME_LIMIT_SECONDS = 1
MEMORY_LIMIT_BYTES = 128 << 20
STATE_LIMIT_BYTES = 4 << 20

OUT_OF_TIME = f"the script ran for more than {TIME_LIMIT_SECONDS} s"
OUT_OF_MEMORY = f"the script used more than {MEMORY_LIMIT_BYTES >> 20} MB of memory"
TOO_LARGE = f"the script's state or result is larger than {STATE_LIMIT_BYTES >> 20} MB"


class Failure(NamedTuple):
    """An input that a script could not take, by its position in the batch."""

    row: int
    reason: str


class Outcome(NamedTuple):
    """A value for each state or row that was given (None where there is none), and the failures in row order."""

    values: list[bytes | None]
    failures: list[Failure]

    def decoded(self) -> list[Any]:
        """The JSON values as Python values."""
        return msgspec.json.decode(b"[%b]" % b",".join(value or b"null" for value in self.values), type=list)


class Fold(Protocol):
    """Folds events into one stored state for each group."""

    def fold(self, states: Sequence[bytes | None], groups: pl.Series, events: pl.Series) -> Outcome:
        """Apply each JSON event, in order, to `states[groups[row]]`. A failed event leaves its state as it was."""

    def results(self, states: Sequence[bytes]) -> Outcome:
        """Turn each stored state into its result, as JSON."""
