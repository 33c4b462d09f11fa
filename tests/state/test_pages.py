import random

from streams.state.disk import Disk
from streams.state.pages import Pages
from streams.state.store import Store


def test_pages_hold_what_a_dict_does_through_dense_and_sparse_writes(tmp_path):
    chance, store, model = random.Random(1), Store(disk := Disk(tmp_path), "t", 0), {}
    keys = [b"e\x07" + bytes([chance.randrange(24)]) + chance.randbytes(14) for _ in range(300)]
    for _ in range(60):
        pages, some = Pages(store), chance.sample(keys, chance.choice([1, 5, 40, 300]))
        assert pages.get_many(some) == list(map(model.get, some))
        written = {key: chance.randbytes(chance.choice([0, 20, 20, 20, 900, 2000])) or None for key in some}
        pages.put_many(written)
        model = {key: value for key, value in (model | written).items() if value}
        low = chance.choice([b"e", *some])
        assert list(pages.scan(low)) == sorted(entry for entry in model.items() if entry[0] >= low)
        store.save()
    pages.get_many(keys)
    pages.put_many(dict.fromkeys(keys, b"small"))
    assert len(list(store.scan(b"e"))) == 3
    store.save()
    pages.get_many(keys[:1])
    pages.put_many({keys[0]: b"alone"})
    assert store.changes == {keys[0]: b"alone"}
    pages.get_many(keys)
    pages.put_many(dict.fromkeys(keys))
    assert list(store.scan(b"e")) == []
    disk.close()
