"""What `streamnb inspect` says of entities and ids."""

import json

import pytest

import streamnb
from streamnb.cli import entities, inspection
from streamnb.engine.errors import SettingError

HOUR = 3600


@pytest.fixture
def state():
    with streamnb.Engine(
        state="s.db", time="t", entity=["card", "card+shop"], memory="1h", transform=dict
    ) as engine:
        for t, card, amount, label in [
            (0, 7, 10, "ok"),
            (HOUR, 7, 40, "bad"),
            (2 * HOUR, 8, 1, "ok"),
        ]:
            engine.process({"t": t, "card": card, "shop": "a=b", "amount": amount, "label": label})
    return "s.db"


def test_an_entitys_history_is_as_of_the_clock(state, capfd):
    entities.show(state, ["card=7", "shop=a=b"], True)
    card, pair = json.loads(capfd.readouterr().out)
    assert (card["entity"], pair["values"]) == ("card", ["7", "a=b"])
    assert card["last_seen"] == "1970-01-01T01:00:00Z"
    assert card["run"] == {"label": "bad", "length": 1, "began": card["last_seen"]}
    (memory,) = card["memories"]
    assert memory["records"] == pytest.approx(0.25 + 0.5)
    assert memory["classes"] == pytest.approx({"ok": 0.25, "bad": 0.5})
    assert memory["means"] == pytest.approx({"amount": (0.25 * 10 + 0.5 * 40) / 0.75})
    entities.show(state, ["card=7"], False)
    entities.show(state, ["card=9"], False)
    text = " ".join(capfd.readouterr().out.split())
    assert "mean amount 30 card 9: no history" in text


@pytest.mark.parametrize(
    ("given", "message"),
    [("card", "expected FIELD=VALUE"), ("crad=7", "not an entity's field"), ("shop=a", "for card")],
)
def test_what_names_no_entity_is_refused(state, given, message):
    with pytest.raises(SettingError, match=message):
        entities.show(state, [given], False)


@pytest.mark.parametrize("settings", [{}, {"half_life": 200}, {"weight": "w"}])
def test_only_a_column_of_new_values_is_called_an_id(settings, capfd):
    records = [
        {"ref": f"r{i}", "town": f"t{i % 90}", "w": 0.01, "label": i % 2} for i in range(400)
    ]
    with streamnb.Engine(state="s.db", **settings) as engine:
        engine.process_many(records)
    inspection.show("s.db", False)
    (advice,) = [line for line in capfd.readouterr().out.splitlines() if "looks like" in line]
    assert advice.startswith("ref: ")
