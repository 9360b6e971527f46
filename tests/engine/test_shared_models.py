"""--per on models that are more than counts, and what an isolated key costs."""

import math
import random
from pathlib import Path

import pytest
from support.tenants import accuracy, assert_keys_hold, mail

from streamnb import Engine

WORDS = {"features": {"text": "multinomial"}}
MODELS = {
    "auto with entities": WORDS | {"model": "auto", "entity": "user", "time": "t"},
    "calibrate": WORDS | {"calibrate": True},
    "tan": WORDS | {"dependence": "tan"},
    "covariance": WORDS | {"dependence": "covariance"},
    "blend": WORDS | {"model": "blend"},
    "bernoulli": {"features": {"text": "bernoulli"}},
    "complement": {"features": {"text": "complement"}},
}
every_model = pytest.mark.parametrize("settings", MODELS.values(), ids=MODELS)


def records_of(count, settings, **more):
    """Without the fields that would only be noise."""
    records = [r | {"user": f"u{r['id'] % 7}", "id": None} for r in mail(count, **more)]
    return records if "time" in settings else [r | {"t": None} for r in records]


@every_model
def test_a_key_that_differs_gains_and_one_that_means_nothing_loses_little(settings):
    records, chance = records_of(900, settings), random.Random(0)
    assert accuracy(records, per="tenant", **settings) > (
        accuracy(records, ignore="tenant", **settings) + 10
    )
    alike = [r | {"tenant": chance.randrange(30)} for r in records if r["tenant"] != "t2"]
    assert accuracy(alike, per="tenant", **settings) > (
        accuracy(alike, ignore="tenant", **settings) - 1.5
    )


@every_model
def test_a_restart_changes_nothing_and_explanations_add_up(settings):
    records, made = records_of(200, settings), []
    with Engine(per="tenant", explain=99, **settings) as engine:
        expected = engine.process_many(records)
    for part in (records[:120], records[120:]):
        with Engine(state="s.db", per="tenant", explain=99, **settings) as engine:
            made += engine.process_many(part)
    assert made == expected
    for each in made[20:]:
        why, p = each["explanation"], each["probabilities"]
        odds = math.log(p[why["prediction"]] / p[why["versus"]])
        assert why["prior"] + sum(why["features"].values()) == pytest.approx(odds, abs=1e-4)


@every_model
def test_erasing_a_key_takes_its_words_and_values_from_any_model(settings):
    records = records_of(300, settings)
    secret = {"tenant": "zebra", "text": "zebraword w1", "colour": "zebrahue"}
    records = [r | secret if n % 9 == 0 else r for n, r in enumerate(records)]
    with Engine(state="s.db", per="tenant", **settings) as engine:
        engine.process_many(records)
        assert engine.erase("tenant", "zebra")["removed"]["events"] == 34
        made = [engine.predict(r) | {"label": r["label"]} for r in records[1::9]]
    assert sum(each["prediction"] == each["label"] for each in made) > 0.75 * len(made)
    assert b"zebra" not in Path("s.db").read_bytes()


def test_keys_hold_their_own_counts_beside_a_calibrated_model():
    with Engine(state="s.db", per="tenant", calibrate=True, **WORDS) as engine:
        engine.process_many(mail(200))
    assert_keys_hold("s.db", mail(200))


@pytest.mark.parametrize("settings", [{"dependence": "aode"}, {"model": "auto", "trees": True}])
def test_a_small_isolated_key_is_small(settings):
    """Tables for every pair of these features' values would take 3 MB a key."""
    records = [
        {"tenant": n % 10, "label": n % 3} | {f"f{i}": f"v{n * i % 40}" for i in range(20)}
        for n in range(20)
    ]
    with Engine(state="s.db", per="tenant", isolate=True, **settings) as engine:
        engine.process_many(records)
        if "dependence" in settings:
            assert engine._session.pipeline.keys.bytes < 10 * 200_000
    assert Path("s.db").stat().st_size < 100_000 + 10 * 40_000
