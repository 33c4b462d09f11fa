"""How many events to give a user's script between two checkpoints, since each may take a second."""

from dataclasses import dataclass

FIRST_ROWS, GROWTH = 8, 8
TARGET = 2000  # milliseconds


@dataclass
class Stride:
    """It starts short, so a worker that lost its partitions to a slow script commits something on its next try."""

    rows: int = FIRST_ROWS

    def note(self, rows: int, elapsed: int) -> None:
        """So many rows have taken so many milliseconds."""
        if elapsed > TARGET or rows >= self.rows:
            self.rows = max(1, min(GROWTH * rows, rows * TARGET // max(elapsed, 1)))
