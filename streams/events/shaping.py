"""What any source, step or sink may do to the events that enter it."""

from collections.abc import Collection

from streams.events.batch import Batch
from streams.events.paths import Path
from streams.events.report import Report
from streams.events.settings import Settings


class Shaping(Settings):
    def reads(self, wanted: Collection[Path]) -> set[Path]:
        """The fields that must be read for `shape` to give the wanted ones."""
        return set(wanted)

    def shape(self, batch: Batch, wanted: Collection[Path], report: Report) -> Batch:
        """Gives the events that pass, with a column for each wanted field as it stands after shaping."""
        return batch
