import random

import polars as pl
import pytest

from streams.events.batch import TIME
from streams.local import ordering
from streams.local.ordering import OutOfOrder, TimeOrder, sorted_in_passing

chance = random.Random(3)
TIMES = {
    "in order": list(range(3000)),
    "backwards": list(range(3000, 0, -1)),
    "all equal": [5] * 3000,
    "shuffled, with ties": [chance.randrange(200) for _ in range(3000)],
}


@pytest.mark.parametrize("run_bytes", [20_000, 10**9])
@pytest.mark.parametrize("case", TIMES)
def test_rows_come_back_by_time_with_ties_as_they_were_added(case, run_bytes):
    rows = [(time, f"row number {at}") for at, time in enumerate(TIMES[case])]
    with TimeOrder(run_bytes) as order:
        for batch in pl.DataFrame(rows, [TIME, "text"], orient="row").iter_slices(170):
            order.add(batch)
        assert pl.concat(order.batches()).rows() == sorted(rows, key=lambda row: row[0])


def in_passing(times, monkeypatch):
    monkeypatch.setattr(ordering, "HELD_BYTES", 20_000)
    rows = [(time, f"row number {at}") for at, time in enumerate(times)]
    batches = pl.DataFrame(rows, [TIME, "text"], orient="row").iter_slices(170)
    return pl.concat(sorted_in_passing(batches)).rows(), sorted(rows, key=lambda row: row[0])


@pytest.mark.parametrize("times", [TIMES["in order"], TIMES["all equal"], [n // 4 - n % 3 for n in range(3000)]])
def test_rows_that_are_nearly_in_order_are_sorted_in_passing(times, monkeypatch):
    given, expected = in_passing(times, monkeypatch)
    assert given == expected


@pytest.mark.parametrize("times", [TIMES["backwards"], [*range(3000), 0]])
def test_a_row_far_out_of_place_is_never_handed_on(times, monkeypatch):
    with pytest.raises(OutOfOrder):
        in_passing(times, monkeypatch)
