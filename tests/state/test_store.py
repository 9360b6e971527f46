"""The keyed store, against a dict."""

import random

import pytest
from support.data import FULL

from streamnb.state import stores
from streamnb.state.stores import Stores


@pytest.mark.parametrize("seed", range(6 if FULL else 2))
def test_it_behaves_as_a_dict_with_timers(seed):
    rng = random.Random(seed)
    budget, keys, span = (
        rng.choice([1 << 15, 1 << 18]),
        rng.choice([50, 3000]),
        rng.choice([30, 3000]),
    )
    database = stores.temporary()
    owner = Stores(database)
    store = owner.open("s", budget)
    model, now = {}, 0  # {key or a number: (time, turn, value)}
    for turn in range(25_000):
        key, roll = str(rng.randrange(keys)).encode(), rng.random()
        if roll < 0.6:
            value = rng.randbytes(rng.choice([0, 8, 8, 300, 900, 20_000 * (turn % 50 == 0)]))
            key = key if roll > 0.1 else b""
            old = model.get(key)
            time = old[0] if old and roll > 0.4 else now + rng.randrange(span)
            store.set(key, time, value)
            model[key or turn] = time, old[1] if old and old[0] == time else turn, value
        elif roll < 0.65:
            store.delete(key)
            model.pop(key, None)
        elif roll < 0.9:
            assert store.get(key) == (model[key][::2] if key in model else None)
        elif roll < 0.995:
            now += rng.randrange(4)
            due = sorted((entry, key) for key, entry in model.items() if entry[0] < now)
            assert store.expire(now) == [
                (key if isinstance(key, bytes) else b"", time, value)
                for (time, _, value), key in due
            ]
            for _, key in due:
                del model[key]
        elif roll < 0.9995:
            owner.save()
        else:
            owner = Stores(database, owner.save())
            store = owner.open("s", budget)
        assert store.size == len(model)


def pages(database):
    return database.execute("SELECT count(*) FROM pages_s").fetchone()[0]


def test_a_checkpoint_writes_what_changed_and_room_is_won_back():
    database = stores.temporary()
    owner = Stores(database)
    store = owner.open("s")
    for key in range(20_000):
        store.set(b"%d" % key, 1, bytes(200))
    before, whole = owner.save(), pages(database)
    store.set(b"7", 1, bytes(range(200)))
    assert len(stores.row_keys(owner.save(), before)) == 1
    for _ in range(12):
        for key in range(20_000):
            store.set(b"%d" % key, 1, bytes(200))
        owner.save()
    assert pages(database) < 4.5 * whole
