"""Records that go from bytes straight to cells give just what `Engine.process` gives."""

import random

import pytest
from support.commands import read_lines
from support.data import FULL
from support.files import learn, written
from support.messy import NAMES, NUMBERS, TEXTS, as_csv, as_json, messy

import streamnb
from streamnb.records.spelling import untyped
from streamnb.state import storage
from streamnb.state.packing import pack

SETTINGS = {
    "plain": {"ignore": ["id", "t"]},
    "joined": {"id": "id", "time": "t", "weight": "w", "label_wait": "1h", "default_label": "b"},
    "history": {"id": "id", "time": "t", "entity": "who", "label_delay": "10m", "positive": "a"},
    "blend": {"time": "t", "ignore": "id", "model": "blend", "pass_": ["n", "note"], "explain": 2},
}


def outcome(name):
    """Each place is left as a number, to be compared by its order."""
    parts = storage.read(f"{name}.db")
    run = {key: parts["run"][key] for key in ("time", "metrics")}
    run["waiting"] = (parts["run"].get("labels") or {}).get("sizes")
    run["counts"] = {key: n for key, n in parts["run"]["counts"].items() if key != "posted"}
    run["time"] = run["time"]["timed"] and run["time"]  # or it is the wall's
    results = read_lines(f"{name}.out.jsonl"), read_lines(f"{name}.dead.jsonl")
    places = {r["source"] for result in results for r in result}
    ranks = {p: i for i, p in enumerate(sorted(places, key=lambda p: int(p.rpartition(":")[2])))}
    predictions = [p | {"source": ranks[p["source"]]} for p in results[0]]
    letters = [
        (ranks[letter["source"]], letter["reason"].rpartition(": ")[2]) for letter in results[1]
    ]
    return (
        predictions,
        letters,
        pack(parts["model"]),
        {key: pack(part) for key, part in run.items()},
    )


def places_for(name):
    return {
        "state": f"{name}.db",
        "output": f"{name}.out.jsonl",
        "dead_letter": f"{name}.dead.jsonl",
    }


def assert_same(source, records, settings):
    learn(source, **places_for("columns"), **settings)
    with streamnb.Engine(**places_for("process"), **settings) as engine:
        for record in records:
            engine.process(record)
    found, expected = outcome("columns"), outcome("process")
    assert len(expected[0]) > len(records) / 2
    assert expected[1]
    for part, expected_part in zip(found, expected, strict=True):
        assert part == expected_part


@pytest.mark.parametrize("seed", range(20 if FULL else 1))
@pytest.mark.parametrize("settings", SETTINGS)
def test_json_lines(settings, seed):
    chance = random.Random(f"{settings} {seed}")
    records = messy(chance, 1, oddness=0) + messy(chance, 1500)
    written("in.jsonl", b"\n".join(as_json(chance, record) for record in records))
    assert_same("in.jsonl", records, SETTINGS[settings])


@pytest.mark.parametrize("seed", range(20 if FULL else 1))
@pytest.mark.parametrize("settings", SETTINGS)
def test_csv(settings, seed):
    chance, names = random.Random(f"{settings} {seed}"), list(filter(None, NAMES))
    records = messy(chance, 1, oddness=0) + messy(chance, 1500, values=NUMBERS + TEXTS)
    rows = [[str(record.get(name, "")) for name in names] for record in records]
    written("in.csv", as_csv(chance, [names, *rows]))
    # A cell has no type and no outer spaces, and may be a marker of no value.
    keys = ["label", *filter(None, map(SETTINGS[settings].get, ["id", "entity"]))]
    records = [dict(zip(names, map(str.strip, row), strict=True)) for row in rows]
    for record in records:
        record |= {k: "" if record[k] in ("NA", "?") else untyped(record[k]) for k in keys}
    assert_same("in.csv", records, SETTINGS[settings])
