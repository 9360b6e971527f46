"""Alerts: that a fault is named soon, once and in its units, and that sound data raises none."""

import csv
import json
import math
import random
import re
from pathlib import Path

import pytest
from support.breaks import alerts_of, changed, number_of, renamed, shuffled, trials
from support.commands import inspect, read_lines, run, write_lines
from support.data import FULL, full_only, shared

import streamnb
from streamnb.records.times import written
from streamnb.state import storage

START, HOUR, DAY = 1_700_006_400, 3600, 86400  # a midnight


def payments(count, seed=0):
    chance = random.Random(seed)
    labels = ["fraud" if chance.random() < 0.2 else "ok" for _ in range(count)]
    return [
        {
            "amount": round(chance.lognormvariate(3.8 + 1.5 * (label == "fraud"), 0.4), 2),
            "country": chance.choice(["fr", "de", "it", "es"]),
            "label": label,
        }
        for label in labels
    ]


SOUND, LATER = payments(6000), payments(6000, 1)


def cents(records):
    return changed(records, "amount", lambda amount: 100 * amount)


def unlabelled(records):
    return [{k: v for k, v in record.items() if k != "label"} for record in records]


def timed(records, seconds=60):
    return [record | {"t": START + i * seconds} for i, record in enumerate(records)]


def told(alerts):
    return [(alert["state"], alert["kind"], alert["field"]) for alert in alerts]


@pytest.mark.parametrize("name", ["adult", "bank", "letter"])
def test_a_broken_field_is_named_within_1000_records(name):
    records = shuffled(name)
    found = list(trials(records, len(records) // 2) if FULL else trials(records, 4000, step=5))
    missed = [(field, way) for field, way, delay, _ in found if delay is None]
    assert len(missed) <= 0.05 * len(found), missed
    for field, _, _, alerts in found:
        assert {alert["field"] for alert in alerts} <= {field, f"{field}_v2"}


@pytest.mark.parametrize("name", ["adult", "bank", "letter", "weather", "elec2"])
def test_a_sound_stream_raises_none(name):
    assert alerts_of(shuffled(name)[: None if FULL else 10_000]) == []


@full_only
def test_cards_with_history_raises_at_most_three():
    settings = {"id": "id", "time": "time", "label_delay": "7d", "positive": "1", "model": "auto"}
    with streamnb.Engine(entity=["customer", "terminal"], alerts="a.jsonl", **settings) as engine:
        engine.run(shared("events/cards.parquet"))
    assert sum(alert["state"] == "firing" for alert in read_lines("a.jsonl")) <= 3


def flipped(records):
    return changed(records, "label", {"ok": "fraud", "fraud": "ok"}.get)


def relabelled_at_random(records):
    return [a | {"label": b["label"]} for a, b in zip(records, SOUND, strict=False)]


@pytest.mark.parametrize(
    ("fault", "kind", "field", "message"),
    [
        (cents, "shift", "amount", r"amount: median [45],\d\d\d, was [45]\d"),
        (lambda r: changed(r, "country", str.upper), "shift", "country", "capitals, such as '"),
        (lambda r: changed(r, "country", lambda _: "fr"), "shift", "country", "stuck at 'fr'"),
        (lambda r: changed(r, "amount", lambda _: None), "missing", "amount", "100% of records"),
        (lambda r: changed(r, "amount", "{} EUR".format), "rejections", "amount", " EUR'"),
        (lambda r: [x | {"shop": "a"} for x in r], "new_field", "shop", "shop: new, in 100%"),
        (unlabelled, "labels", "label", "label: none for"),
        (flipped, "labels", "label", r"'fraud' in [78]\d% of records, was [12]\d%"),
        (relabelled_at_random, "quality", None, r"log loss: [\d.]+, was 0\.\d+"),
    ],
)
def test_one_cause_gives_one_alert_which_resolves(fault, kind, field, message):
    records = [*SOUND, *fault(LATER[:1000]), *LATER[1000:3000]]
    histogram = {"numeric": "histogram"} if fault is cents else {}  # a Gaussian stays affected
    alerts = alerts_of(records, dead_letter="dead.jsonl", **histogram)
    assert told(alerts) == [("firing", kind, field), ("resolved", kind, field)]
    assert list(alerts[0]) == ["time", "source", "kind", "field", "state", "message"]
    assert re.search(message, alerts[0]["message"]), alerts[0]["message"]
    assert 6000 < number_of(alerts[0]) <= 7000 < number_of(alerts[1])


def test_outliers_that_a_gaussian_has_learned_keep_their_alert_firing():
    records = timed([*SOUND, *cents(LATER[:1000]), *LATER], 300)
    for start in range(0, len(records), 3333):
        alerts = alerts_of(records[start : start + 3333], time="t", state="s.db")
    assert told(alerts) == [("firing", "shift", "amount")] * 2
    (firing,) = inspect("s.db")["alerts"]["firing"]
    for words in ("still affected", "rollback` and --skip-labels", "--feature amount=histogram"):
        assert words in firing["message"]
    span = "..".join(re.search(r"from about (\S+) to (\S+Z)", firing["message"]).groups())
    repaired = alerts_of(records, "repaired.jsonl", time="t", skip_labels=[span])
    assert [alert["state"] for alert in repaired if alert["kind"] == "shift"] == [
        "firing",
        "resolved",
    ]


def test_outliers_whose_labels_come_late_are_told_when_they_are_learned():
    alerts = alerts_of(
        timed([*SOUND, *cents(LATER[:1000]), *LATER], 300), time="t", label_delay="10d"
    )
    assert [alert["state"] for alert in alerts] == ["firing", "resolved", "firing"]
    assert "still affected" in alerts[2]["message"]


def visits(records):
    chance = random.Random(0)
    return [
        record | {"id": f"e{i}", "user": f"u{chance.randrange(500)}"}
        for i, record in enumerate(timed(records))
    ]


@pytest.mark.parametrize(
    ("field", "value", "share", "message"),
    [
        ("user", "undefined", 1, "user: stuck at 'undefined' for "),
        ("user", 0, 0.6, "user: the value, such as '0', repeats in "),
        ("id", "none", 1, "id: stuck at 'none' for "),
        ("t", START + 6000 * 60, 1, "t: stuck at '2023-11-19T04:00:00Z' for "),
    ],
)
def test_an_entity_an_id_or_the_time_that_sticks(field, value, share, message):
    records, chance = visits([*SOUND, *LATER[:3000]]), random.Random(1)
    for record in records[6000:7000]:
        record |= {field: value} if chance.random() < share else {}
    alerts = alerts_of(records, id="id", time="t", entity=["user"])
    assert told(alerts) == [("firing", "shift", field), ("resolved", "shift", field)]
    assert alerts[0]["message"].startswith(message)
    assert 6000 < number_of(alerts[0]) <= 7000


@pytest.mark.parametrize("first", [4_111_111_111_111_111, 2**63, 1e15, 1e300])
def test_long_numbers_as_entities_are_told_apart(first):
    """Such as card numbers. Only the last of these stick."""
    step = 1 if isinstance(first, int) else first / 1000
    records = list(timed(payments(4000)))
    for index, record in enumerate(records):
        record["card"] = first + step * (index % 97) * (index < 3000)
    (alert,) = alerts_of(records, time="t", entity="card")
    assert alert["message"].startswith("card: stuck at ")
    assert number_of(alert) > 3000


def test_an_id_that_is_stuck_from_the_start():
    alerts = alerts_of([record | {"id": 0} for record in SOUND[:2000]], id="id")
    assert told(alerts) == [("firing", "shift", "id")]


def test_dates_as_times_and_entities_in_runs_are_not_stuck():
    chance, records = random.Random(0), []
    for day in range(12):
        for _ in range(chance.randrange(20, 50)):
            order = {"t": START + day * DAY, "user": chance.randrange(999)}
            records += [order | LATER[len(records) % 6000]] * chance.randrange(1, 50)
    assert alerts_of(records, time="t", entity=["user"], select=["nothing"]) == []


def test_fields_that_break_together_give_one_alert_and_a_later_fault_its_own():
    def wide(records):
        return [r | {"fee": r["amount"] / 9, "tax": r["amount"] / 5} for r in unlabelled(records)]

    broken = wide(cents(LATER[:3000]))
    broken[1500:] = changed(broken[1500:], "country", str.upper)
    first, second, *ends = alerts_of([*wide(SOUND), *broken, *wide(LATER[:2000])])
    others = sorted({"amount", "fee", "tax"} - {first["field"]})
    assert first["message"].endswith(f". Also changed: '{others[0]}', '{others[1]}'")
    assert told([second]) == [("firing", "shift", "country")]
    assert sorted(told(ends)) == sorted(("resolved", "shift", a["field"]) for a in (first, second))


def test_a_resolved_alert_has_the_time_at_which_it_resolved():
    records = timed([*SOUND, *cents(LATER[:1000]), *LATER[1000:3000]], 300)
    _, resolved = alerts_of(unlabelled(records), time="t")
    assert resolved["time"] == written(records[number_of(resolved) - 1]["t"])
    assert number_of(resolved) > 7000


@pytest.mark.parametrize(("rate", "positive"), [(0.5, None), (0.5, "1"), (0.1, "1")])
def test_labels_that_are_noise_raise_none(rate, positive):
    for seed in range(30 if FULL else 4):
        chance = random.Random(f"noise {seed}")
        records = [r | {"label": int(chance.random() < rate)} for r in [*SOUND, *LATER]]
        assert alerts_of(records, positive=positive) == []


def test_clumps_of_records_raise_none_and_hide_no_fault():
    chance, records = random.Random(0), []
    while len(records) < 20_000:
        order = {"country": chance.choices(["uk", "fr", "de", "au"], [12, 3, 2, 1])[0]}
        records += [order] * int(chance.expovariate(1 / 25))
    alerts = alerts_of(
        timed([*records, *changed(records[:1000], "country", str.upper)], 300), time="t"
    )
    assert told(alerts) == [("firing", "shift", "country")]
    assert number_of(alerts[0]) > len(records)


def test_a_season_of_a_slow_stream_becomes_usual():
    alerts = alerts_of(unlabelled(timed([*SOUND, *cents(LATER) * 2], HOUR)), time="t")
    assert [alert["state"] for alert in alerts] == ["firing", "resolved"]
    assert "now taken as usual" in alerts[1]["message"]


def test_a_renamed_field_is_told_under_both_names():
    alerts = alerts_of([*SOUND, *renamed(LATER[:1000], "amount")])
    assert told(alerts) == [("firing", "missing", "amount"), ("firing", "new_field", "amount_v2")]


def test_the_features_that_history_derives_raise_none_of_their_own():
    records = timed([*SOUND, *cents(LATER[:2000])], 300)
    records = [record | {"customer": i % 97} for i, record in enumerate(records)]
    alerts = alerts_of(records, time="t", entity=["customer"], label_delay="1d", positive="fraud")
    assert told(alerts) == [("firing", "shift", "amount")]
    assert alerts[0]["time"].startswith("2023-12-0")


def test_scores_that_move_while_each_field_stays_as_it_was():
    """Only the way in which two fields go together changes."""
    chance = random.Random(0)

    def record(alike):
        a = chance.random() < 0.5
        b = a if chance.random() < alike else not a
        return {"a": a, "b": b, "label": "yes" if a and b else "no"}

    records = [record(0.8) for _ in range(6000)] + unlabelled(record(0) for _ in range(1000))
    assert ("firing", "predictions", None) in told(alerts_of(records, positive="yes"))


def test_daily_and_weekly_rhythms_are_not_faults():
    chance, records = random.Random(0), []
    for t in range(0, 22 * DAY, 30):
        weekend, night = t // DAY % 7 >= 5, t % DAY < 6 * HOUR
        size = 1 + 0.5 * math.sin(2 * math.pi * t / DAY) + 2 * weekend
        channel = "web" if chance.random() < (0.95 if night else 0.3) else "shop"
        records.append({"t": START + t, "amount": size * chance.expovariate(1), "channel": channel})
    alerts = alerts_of([*records[:-1000], *cents(records[-1000:])], time="t")
    assert told(alerts) == [("firing", "shift", "amount")]
    assert number_of(alerts[0]) > len(records) - 1000


def test_sampling_misses_no_field_that_comes_in_turns():
    records = [r | {f"sensor{i % 4}": r["amount"]} for i, r in enumerate([*SOUND, *LATER[:1000]])]
    records[6000:] = changed(records[6000:], "sensor3", lambda value: 100 * value)
    assert told(alerts_of(records)) == [("firing", "shift", "sensor3")]


def test_a_change_that_lasts_becomes_usual():
    alerts = alerts_of(unlabelled([*SOUND, *cents(LATER) * 9, *LATER[:1000]]))
    assert [alert["state"] for alert in alerts] == ["firing", "resolved", "firing"]
    assert "now taken as usual" in alerts[1]["message"]


def test_restarts_and_batch_sizes_change_no_alert():
    records = timed([*SOUND, *cents(LATER[:1000]), *LATER[1000:3000]], 300)
    expected = alerts_of(records, time="t")
    assert len(expected) == 2
    for start in range(0, len(records), 777):
        found = alerts_of(records[start : start + 777], "parts.jsonl", time="t", state="s.db")
    assert found == expected


def test_they_reach_the_log_a_table_and_inspect():
    source = write_lines("in.jsonl", [*SOUND, *cents(LATER[:1000])])
    log = run("run", source, "--state", "s.db", "--alerts", "alerts.csv").stderr
    (row,) = csv.DictReader(Path("alerts.csv").read_text().splitlines())
    assert f"alert at {row['source']}: {row['message']}" in log
    assert row["source"].startswith("in.jsonl:6")
    (firing,) = inspect("s.db")["alerts"]["firing"]
    assert firing.items() >= row.items()
    assert f"ALERT since {row['time']}, at {row['source']}: amount" in run("inspect", "s.db").stdout


def test_a_scorer_knows_from_the_learner_what_is_usual():
    alerts_of(SOUND, state="s.db")
    assert alerts_of(unlabelled(LATER), state="s.db", read_only=True) == []
    alerts = alerts_of(unlabelled(cents(LATER[:1000])), state="s.db", read_only=True)
    assert told(alerts) == [("firing", "shift", "amount")]


def test_a_field_that_is_dropped_resolves():
    alerts_of([*SOUND, *cents(LATER[:1000])], state="s.db")
    alerts = alerts_of(LATER[:1000], state="s.db", ignore=["amount"])
    assert told(alerts) == [("firing", "shift", "amount"), ("resolved", "shift", "amount")]


def test_they_reach_a_topic(kafka):
    topic = kafka.name()
    with streamnb.Engine(alerts=kafka.url(topic)) as engine:
        engine.process_many([*SOUND, *cents(LATER[:1000])])
    (message,) = kafka.messages(topic)
    assert (message.key(), json.loads(message.value())["state"]) == (b"shift:amount", "firing")


def test_what_is_watched_stays_bounded():
    def stored_bytes(first):
        records = [{f"word{i}": 1, "note": f"n{i}" * 99} for i in range(first, first + 10_000)]
        alerts_of(records, state="s.db")
        return len(storage.pack(storage.read("s.db")["run"]["watch"]))

    early = stored_bytes(0)
    assert stored_bytes(10_000) < 1.2 * early < 2_000_000
