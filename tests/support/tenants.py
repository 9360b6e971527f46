"""Records of many tenants, and checks of what each key has learned."""

import random
from collections import Counter, defaultdict
from statistics import fmean

import pytest

from streamnb import Engine
from streamnb.runtime import per_key


def split(events, tenants=1000, permuted=0.0, seed=1):
    """The n-th tenant has 1/n of the first's records. That share of them renames its labels."""
    chance, labels = random.Random(seed), sorted({y for _, y in events})
    names = {}
    for tenant in chance.sample(range(tenants), round(permuted * tenants)):
        order = chance.sample(labels, len(labels))
        names[tenant] = dict(zip(order, order[1:] + order[:1], strict=True))
    owners = chance.choices(range(tenants), [1 / n for n in range(1, tenants + 1)], k=len(events))
    return [
        x | {"tenant": f"t{owner}", "label": names.get(owner, {}).get(y, y)}
        for owner, (x, y) in zip(owners, events, strict=True)
    ]


def accuracy(records, **settings):
    """In percent. A record without a prediction counts as wrong."""
    with Engine(**settings) as engine:
        made = engine.process_many(records)
    pairs = zip(made, records, strict=True)
    return 100 * sum(p["prediction"] == r["label"] for p, r in pairs) / len(records)


def mail(count, tenants=4, seed=0):
    """Made-up messages, a second apart. The tenant t2 calls spam what the others call ham."""
    chance, records = random.Random(seed), []
    for index in range(count):
        tenant, kind = chance.randrange(tenants), chance.randrange(2)
        records.append(
            {
                "id": index,
                "t": 1_700_000_000 + index,
                "tenant": f"t{tenant}",
                "size": round(chance.gauss(2 * kind, 1), 3),
                "colour": chance.choice(["red", "green", "blue"][kind:]),
                "text": " ".join(f"w{chance.randrange(8) + 3 * kind}" for _ in range(4)),
                "label": ["ham", "spam"][kind != (tenant == 2)],
            }
        )
    return records


def own(engine, key):
    pipeline = engine._session.pipeline
    return per_key.describe(pipeline.keys, pipeline.model, key)


def assert_keys_hold(state, records):
    """Each key of a state that learned `mail` has exactly its own records."""
    by_key = defaultdict(list)
    for record in records:
        by_key[record["tenant"]].append(record)
    with Engine(state=state, read_only=True) as engine:
        assert engine._session.pipeline.keys.count == len(by_key)
        for key, ours in by_key.items():
            facts = own(engine, key)
            assert facts["events_learned"] == len(ours)
            classes = {label: weight for label, weight in facts["classes"].items() if weight}
            assert classes == Counter(r["label"] for r in ours)
            size, colour = facts["features"]["size"], facts["features"]["colour"]
            for label in classes:
                c, these = facts["labels"].index(label), [r for r in ours if r["label"] == label]
                assert size["means"][c] == pytest.approx(fmean(r["size"] for r in these), abs=1e-9)
                counts = zip(colour["values"], colour["counts"], strict=True)
                assert {value: row[c] for value, row in counts if row[c]} == Counter(
                    r["colour"] for r in these
                )
