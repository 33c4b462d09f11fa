import random

import polars as pl
import pytest

from streams.events.batch import TIME
from streams.local.ordering import TimeOrder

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
