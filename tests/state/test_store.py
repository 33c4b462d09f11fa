import tempfile
from pathlib import Path

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.state.disk import Disk
from streams.state.segments import Segments
from streams.state.store import LARGEST_VALUE, Store

KEYS = [b"a", b"ab", b"b", b"b\xff", b"c"]
VALUES = [None, b"", b"x", b"y" * (LARGEST_VALUE + 1), b"z" * (3 * LARGEST_VALUE)]
ACTIONS = st.sampled_from(["save", "crash"]) | st.tuples(st.sampled_from(KEYS), st.integers(0, len(VALUES) - 1))


@settings(max_examples=40)
@given(st.lists(ACTIONS, max_size=15))
def test_a_store_acts_as_a_dict_that_a_crash_takes_back_to_its_last_save(actions):
    with tempfile.TemporaryDirectory() as folder:
        disk = Disk(Path(folder))
        store, saved, expected = Store(disk, "table", 1), {}, {}
        for action in actions:
            if action == "save":
                store.save()
                saved = dict(expected)
            elif action == "crash":
                store, expected = Store(disk, "table", 1), dict(saved)
            else:
                store.put(action[0], VALUES[action[1]])
                expected[action[0]] = VALUES[action[1]]
            assert max(map(len, filter(None, store.changes.values())), default=0) <= LARGEST_VALUE
            assert store.get_many(KEYS) == list(map(expected.get, KEYS))
            assert list(store.scan(b"a", b"c")) == sorted(
                (k, v) for k, v in expected.items() if v is not None and k < b"c"
            )
        store.delete_many(KEYS)
        store.save()
        assert not list(store.scan(b"\x00", b"\xff")), "no piece of a large value is left behind"
        disk.close()


def test_segments_fall_due_in_time_order_after_a_restart_before_1970_too(tmp_path):
    disk = Disk(tmp_path)
    store = Store(disk, "table", 0)
    for time, number in [(5, 1), (-5, 2), (5, 3)]:
        Segments(store, b"w").append(time, pl.DataFrame({"n": [number]}))
    store.save()
    segments = Segments(Store(disk, "table", 0), b"w")
    assert segments.times() == [-5, 5]
    assert [frame.item() for frame in segments.take(5)] == [1, 3]
    assert segments.times() == [-5]
