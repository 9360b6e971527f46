"""A young entity is stored as what it has seen, and an old one as its sums."""

import random

import pytest
from support.timed import START

import streamnb
from streamnb.runtime import entities

DAY = 86400


def stored(engine):
    return engine._session.pipeline.features.operators["history"].store.get(b"\0a")[1]


def test_an_entity_seen_twice_takes_a_fifth_of_a_row():
    sizes = []
    with streamnb.Engine(time="t", entity="who") as engine:
        for turn in range(6):
            engine.process({"t": START + 999 * turn, "who": "a", "x": 0.1 + turn, "label": "ok"})
            sizes.append(len(stored(engine)))
    assert sizes[:2] == [31, 63]
    assert sizes[-1] == 8 * (8 + 7 * 5)


@pytest.mark.parametrize("seed", range(8))
def test_the_sums_are_exact_before_and_after_it_outgrows_its_journal(seed):
    rng, t, seen = random.Random(seed), START + 0.25, []
    with streamnb.Engine(time="t", entity="who", memory="1d,30d") as engine:
        for _ in range(7):
            t += rng.choice([0, 1, 1 / 3, 3 * DAY + 0.1])
            numbers = {n: rng.choice([2, 2.5, rng.uniform(2, 3)]) for n in rng.sample("uvwxyz", 4)}
            label = rng.choice(["p", "q", "r", None])
            engine.process({"t": t, "who": "a", "label": label} | numbers)
            seen.append((t, numbers, label))
            found = entities.recall(engine._session.pipeline, "who", ["a"])
            weights = [2 ** ((then - t) / DAY) for then, _, _ in seen]
            assert found["records"][0] == pytest.approx(sum(weights), rel=1e-12)
            for name, means in found["means"].items():
                had = [
                    (w, x[name]) for w, (_, x, _) in zip(weights, seen, strict=True) if name in x
                ]
                mean = sum(w * value for w, value in had) / sum(w for w, _ in had)
                assert means[0] == pytest.approx(mean, rel=1e-12)
            for name, counts in found["classes"].items():
                count = sum(w for w, (_, _, y) in zip(weights, seen, strict=True) if y == name)
                assert counts[0] == pytest.approx(count, abs=1e-12)
        assert len(stored(engine)) % 8 == 0
