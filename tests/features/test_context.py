"""Tables, activity, distinct counts and roles, by docs/guides/context.md."""

import json
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
from support import context
from support.commands import read_lines, until, write_lines
from support.context import START
from support.data import full_only, shared
from support.entities import handbook_week, precision, raw
from support.files import learn, letters_of, refused, written
from support.manual import blocks

from streamnb import Engine, EventError

FIELDS = {"id": "id", "time": "time", "entity": "customer"}
FILES = {"table": "customer=table.jsonl", "activity": "login=logins.jsonl"}
ALL = FIELDS | FILES | {"distinct": "customer:card"}
OURS = ("customer.limit", "customer.tier", "customer.login_", "customer.distinct_")


def expected_for(records, table, logins):
    parts = (
        context.table_features(records, table, "customer"),
        context.activity_features(records, logins, "customer", "login", "failed"),
        context.distinct_features(records, "customer", "card"),
    )
    return [a | b | c for a, b, c in zip(*parts, strict=True)]


def assert_given(found, expected):
    ours = [{n: v for n, v in row.items() if n.startswith(OURS) and v is not None} for row in found]
    for row, right in zip(ours, expected, strict=True):
        assert row.pop("customer.tier", None) == right.pop("customer.tier", None)
        assert row == pytest.approx(right, rel=1e-5, abs=1e-9)


def used(engine, **record):
    return engine.predict(record, features=True)["features"]


@pytest.mark.parametrize("order", ["time", "key", "none"])
@pytest.mark.parametrize(("seed", "keys"), [(0, 1), (1, 6), (2, 60)])
def test_no_record_sees_its_future_in_any_order_of_rows_or_after_a_restart(seed, keys, order):
    records, table, logins = context.made_up(seed, 400, keys)
    for rows in table, logins:
        if order != "time":
            Random(seed).shuffle(rows)
        if order == "key":
            rows.sort(key=lambda row: (row["customer"], row["time"]))
    write_lines("table.jsonl", table)
    write_lines("logins.jsonl", logins)
    learn(write_lines("whole.jsonl", records), state=None, examples="whole-out.jsonl", **ALL)
    assert_given(read_lines("whole-out.jsonl"), expected_for(records, table, logins))
    for part in records[:250], records[250:]:
        learn(write_lines("in.jsonl", part, "a"), examples="out.jsonl", **ALL)
    assert_given(read_lines("out.jsonl"), expected_for(records, table, logins))


def test_python_may_feed_rows_long_before_their_time():
    records, table, logins = context.made_up(3)
    with Engine(**ALL | {"table": "customer", "activity": "login"}, pass_="*") as engine:
        engine.update_table("customer", table)
        engine.add_activity("login", pd.DataFrame(logins))
        assert_given(engine.process_many(records), expected_for(records, table, logins))
        with pytest.raises(ValueError, match="'refund' is not one of this engine's --activity"):
            engine.add_activity("refund", [])


def test_an_engine_reads_its_files_before_its_first_record():
    written("t.csv", "customer,tier\n7,gold\n")
    with Engine(table="customer=t.csv") as engine:
        assert used(engine, customer=7) == {"customer.tier": "gold"}


def test_a_table_that_is_exported_anew_is_read_again():
    for tier in "gold", "tin":
        written("t.csv", f"who,tier\n7,{tier}\n")
        with Engine(state="s.db", table="who=t.csv") as engine:
            assert used(engine, who=7) == {"who.tier": tier}


def test_a_list_where_a_value_is_counted_keeps_the_whole_batch_out():
    with Engine(distinct="who:card") as engine:
        with pytest.raises(EventError, match="row 1: field 'card'"):
            engine.process_many([{"who": 1, "card": card} for card in ("a", ["b"])])
        assert used(engine, who=1)["who.distinct_card_1h"] == 0


def test_a_row_without_a_time_holds_from_the_start_or_replaces_the_latest():
    written("t.csv", f"customer,time,tier\n7,{START + 9},gold\n7,,basic\n")
    with Engine(time="time", table="customer=t.csv") as engine:
        tiers = [used(engine, customer=7, time=START + s)["customer.tier"] for s in (-1e6, 8, 9)]
        assert tiers == ["basic", "basic", "gold"]
        engine.update_table("customer", {"customer": 7, "tier": "tin"})
        assert used(engine, customer=7, time=START + 10) == {"customer.tier": "tin"}
        engine.update_table("customer", {"customer": 7, "@deleted": True})
        assert used(engine, customer=7, time=START + 10) == {}


@pytest.mark.parametrize("key", ["17850", "17850.0", " 17850"])
def test_a_key_is_the_same_however_it_is_written(key):
    pd.DataFrame({"customer": [17850.0], "time": [START], "n": [2]}).to_parquet("a.parquet")
    written("t.csv", f"customer,tier\n{key},gold\n")
    with Engine(**FIELDS, table="customer=t.csv", activity="call=a.parquet") as engine:
        for value in 17850, 17850.0, "17850", "17850.0":
            found = used(engine, customer=value, time=START + 3600)
            assert (found["customer.tier"], found["customer.call_n_sum_1h"]) == ("gold", 1)


def test_a_column_may_be_an_entity_or_the_key_of_another_table():
    tables = ["customer", "customer.country"]
    with Engine(id="id", time="time", entity="customer.home", table=tables) as engine:
        engine.update_table("customer", [{"customer": c, "home": 5, "country": "fr"} for c in "ab"])
        engine.update_table("customer.country", {"customer.country": "fr", "risk": 0.5})
        engine.process({"id": 1, "time": START, "customer": "a"})
        engine.process({"id": 1, "time": START, "label": "bad"})
        found = used(engine, customer="b", time=START + 60)
    assert (found["customer.home.gap"], found["customer.home.run"]) == (60, 1)
    assert found["customer.country.risk"] == 0.5
    assert not {"customer", "customer.home", "customer.country"} & found.keys()


def test_todays_payer_was_yesterdays_payee():
    settings = {"time": "time", "state": "s.db", "distinct": "payee:payer", "memory": "1d"}
    with Engine(entity=["payer", "payee"], **settings) as engine:
        engine.process_many(
            [{"time": START, "payer": who, "payee": "mule", "amount": 10} for who in "abc"]
        )
    with Engine(entity="payer,payee", **settings) as engine:
        found = used(engine, time=START + 86400, payer="mule", payee="a", amount=30)
    assert (found["payer.new"], found["payer.as_payee.new"]) == (True, False)
    assert (found["payer.as_payee.count_1d"], found["payee.as_payer.count_1d"]) == (1.5, 0.5)
    assert found["payer.as_payee.amount_ratio_1d"] == pytest.approx(3)
    assert found["payer.as_payee.distinct_payer_1d"] == 1.5


def test_each_feature_has_a_sentence():
    records, table, logins = context.made_up(4)
    with Engine(**ALL | {"table": "customer", "activity": "login"}, explain=99) as engine:
        engine.update_table("customer", [*table, {"customer": "z", "tier": "g", "limit": 7}])
        late = {"customer": "z", "time": records[-1]["time"]}
        engine.add_activity("login", [*logins, *[late | {"failed": 1}] * 5])
        engine.process_many([*records, *(late | {"card": c, "label": "a"} for c in "abcab")])
        why = engine.predict(late | {"time": late["time"] + 1})["explanation"]
    assert why["reasons"].keys() == why["features"].keys()
    assert {
        "this customer's tier is g",
        "this customer's last login was 1 second ago",
        "about 5.0 login events are in this customer's 1-hour memory",
        "the login events in this customer's 1-day memory have a total failed of about 5.0",
        "this customer has had about 3.0 different values of card in its 1-day memory",
    } <= set(why["reasons"].values())


def test_a_state_gains_them_and_remembers_no_source():
    records, table, logins = context.made_up(5)
    learn(write_lines("a.jsonl", records[:100]), **FIELDS)
    write_lines("table.jsonl", table)
    learn("a.jsonl", table="customer=table.jsonl", distinct="customer:card")
    learn("a.jsonl", activity=f"login={write_lines('logins.jsonl', logins)}", table="card")
    learn(write_lines("b.jsonl", records[100:]), examples="out.jsonl")
    assert_given(read_lines("out.jsonl"), expected_for(records[100:], table, logins))
    with Engine(state="s.db") as engine:
        assert engine._session.settings.table == (("customer", ""), ("card", ""))


@pytest.mark.parametrize(
    ("given", "text", "message"),
    [
        ("table", "client,tier\n7,gold\n", "has no field 'customer', which --table is keyed by"),
        ("table", "customer,gap\n7,1\n", "'customer.gap', which is the name of another feature"),
        ("activity", f"client,time\n7,{START}\n", "has no field 'customer'"),
        ("activity", "customer,when\n7,1\n", "has no field 'time'"),
    ],
)
def test_a_file_that_cannot_serve_stops_the_run_and_loses_nothing(given, text, message):
    records = write_lines("in.jsonl", context.made_up(0, 20)[0])
    settings = FIELDS | {given: "customer=side.csv"}
    written("side.csv", text)
    assert message in refused(records, **settings)
    written("side.csv", f"customer,time\n7,{START}\n")
    assert learn(records, **settings)["scored"] == 20


def test_a_bad_row_is_a_dead_letter_and_costs_no_record():
    written("t.csv", "customer,age,zip\nc0,40,A1\nc1,forty,B2\n,3,C3\nc2,5,75001\n")
    records = write_lines("in.jsonl", context.made_up(0, 40, 3)[0])
    letters = letters_of(records, **FIELDS, table="customer=t.csv", examples="out.jsonl")
    assert [letter["source"] for letter in letters] == ["t.csv:3", "t.csv:4"]
    assert "--feature customer.age=categorical" in letters[0]["reason"]
    assert {row["customer.zip"] for row in read_lines("out.jsonl")} == {"A1", "75001", None}
    with Engine(state="s.db") as engine, pytest.raises(EventError, match=r"row 1: .*'customer'"):
        engine.update_table("customer", [{"customer": "c0"}, {"age": 1}])


def test_a_word_that_may_be_a_blank_decides_no_columns_kind():
    written("t.csv", "customer,age,plan\na,-,none\nb,40,gold\nc,None,none\n")
    with Engine(table="customer=t.csv") as engine:
        found = [list(used(engine, customer=customer).values()) for customer in "abc"]
        engine.process_many([{"customer": customer, "label": "x"} for customer in "abc"])
    assert found == [["none"], [40, "gold"], ["none"]]
    kinds = {row["feature"]: row["kind"] for row in engine.model.describe()}
    assert (kinds["customer.plan"], kinds["customer.age"]) == ("categorical", "gaussian")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activity": "login"}, "--activity needs --entity"),
        ({"distinct": "device"}, "expected ENTITY:FIELD"),
        ({"distinct": "device:label"}, "no other use"),
        ({"table": ["a=x.csv", "a=y.csv"]}, "each name once"),
        ({"table": ["a.b", "a"]}, "give it after --table a"),
        ({"table": "a", "per": "a.b"}, "not a table's"),
        ({"entity": "a,a"}, "the same kind of thing"),
    ],
)
def test_settings_that_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Engine(**settings)


def test_topics_with_tombstones_and_debeziums_changes(kafka):
    def change(op, seconds, **rows):
        return json.dumps({"op": op, "source": {"ts_ms": (START + seconds) * 1000}} | rows)

    table, logins = kafka.topic(), kafka.topic()
    changes = [
        ("a", change("r", 99, before=None, after={"customer": "a", "tier": "s"})),
        ("a", change("u", 10, before=None, after={"customer": "a", "tier": "g"})),
        ("a", change("d", 20, before={"customer": "a"}, after=None)),
        ("a", None),
        ("b", '{"tier": "s"}'),
        ("c", '{"tier": "g"}'),
        ("b", None),
    ]
    kafka.produce(table, [value for _, value in changes], key=lambda i: changes[i][0])
    kafka.produce(logins, [{"customer": "c", "time": START}])
    sides = {"table": {"customer": kafka.url(table)}, "activity": {"login": kafka.url(logins)}}
    with Engine(**FIELDS, **sides) as engine:

        def tier(customer, time):
            return used(engine, customer=customer, time=time).get("customer.tier")

        assert [tier("a", START + seconds) for seconds in (0, 10, 20)] == ["s", "g", None]
        assert [tier("b", START), tier("b", None), tier("c", None)] == ["s", None, "g"]
        assert used(engine, customer="c", time=START + 5)["customer.login_gap"] == 5


@pytest.mark.parametrize("flag", ["table", "activity"])
@pytest.mark.parametrize("fault", [None, "stale", "unmatched"])
def test_alerts_when_rows_stop_or_keys_stop_matching(flag, fault):
    with Engine(**FIELDS, **{flag: "customer"}, alerts="alerts.jsonl") as engine:
        feed = engine.update_table if flag == "table" else engine.add_activity
        for hour in range(45):
            time, is_broken = START + 3600 * hour, 20 <= hour < 35
            if not (is_broken and fault == "stale"):
                feed("customer", [{"customer": c, "time": time} for c in range(50)])
            prefix = "id-" if is_broken and fault == "unmatched" else ""
            engine.process_many(
                [{"customer": f"{prefix}{i % 50}", "time": time + i} for i in range(200)]
            )
    alerts = [(a["kind"], a["field"], a["state"]) for a in read_lines("alerts.jsonl")]
    assert alerts == [(fault, "customer", state) for state in ("firing", "resolved") if fault]


def test_examples_that_a_request_settles_are_stored_until_they_are_sent():
    with Engine(
        id="id", time="time", label_delay="1h", state="s.db", examples="out.jsonl"
    ) as engine:
        engine.process({"id": 1, "time": START, "x": 0.5, "label": "a"})
        later = engine._events([{"id": 2, "time": START + 7200, "x": 1}])
        engine._session.pipeline.take(later, "/predict", "await")
    assert not read_lines("out.jsonl")
    for _ in range(2):
        learn(written("empty.jsonl", ""), examples="out.jsonl")
        assert [(row["id"], row["x"]) for row in read_lines("out.jsonl")] == [("1", 0.5)]


def test_examples_wait_until_the_label_is_settled():
    records = [
        {"key": i, "t": START + i, "who": "a", "x": i / 2, "y": i % 2, "when": START + 50 + i}
        for i in range(100)
    ]
    settings = {"id": "key", "time": "t", "label": "y", "label_time": "when", "entity": "who"}
    for part, settled in (records[:60], 9), (records[60:], 49):
        learn(write_lines("in.jsonl", part, "a"), examples="out.parquet", **settings)
        found = pd.read_parquet("out.parquet")
        assert list(found["key"]) == list(map(str, range(settled)))
    assert Path("out.parquet").is_dir()
    assert list(found)[:6] == ["key", "t", "y", "label_time", "x", "who.new"]
    assert "who" not in found
    assert list(found["t"]) == list(pd.to_datetime(range(START, START + 49), unit="s", utc=True))
    assert set(found["label_time"] - found["t"]) == {pd.Timedelta(seconds=50)}
    assert (found["x"].dtype, found["who.new"].dtype) == (float, bool)
    assert list(found["who.gap"].isna()) == [True] + [False] * 48


def test_examples_go_to_a_csv_file_or_a_topic(kafka):
    source = written("in.csv", f"time,x,label\n{START},1.5,a\n{START + 1},,b\n")
    learn(source, state=None, time="time", examples="out.csv")
    learn(source, state=None, time="time", examples=kafka.url(topic := kafka.name()))
    times = {"time": "2023-11-14T22:13:20Z", "label_time": "2023-11-14T22:13:20Z"}
    assert pd.read_csv("out.csv").iloc[0].to_dict() == times | {"label": "a", "x": 1.5}
    assert until(lambda: kafka.read(topic))[0] == times | {"label": "a", "x": 1.5}


@full_only
def test_the_guides_lightgbm_reaches_its_precision():
    Path("cards.parquet").symlink_to(shared("events/cards.parquet"))
    assert precision_of_the_guide() >= 0.74


def test_the_guides_lightgbm_runs():
    cards = raw("cards")
    cards[(cards["terminal"] % 20 == 0) & (cards["time"] > "2018-07-01")].to_parquet(
        "cards.parquet"
    )
    assert precision_of_the_guide() > 0.2


def precision_of_the_guide():
    exec(blocks("docs/guides/context.md", "python")[0], names := {})
    week = handbook_week(pd.read_parquet("cards.parquet"))
    return precision(week.assign(score=names["scores"][week["id"].astype(str)].to_numpy()))


@full_only
def test_retail_equals_pandas_and_the_reference():
    def listed(frame):
        seconds = (frame["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        return frame.assign(time=seconds).to_dict("records")

    learn(
        str(shared("events/retail.parquet")),
        state=None,
        examples="out.parquet",
        table={"product": str(shared("events/retail-catalogue.parquet"))},
        activity={"credit": str(shared("events/retail-credits.parquet"))},
        distinct="customer:product",
        label_time="label_time",
        **FIELDS | {"entity": ["customer", "product"]},
    )
    found = pd.read_parquet("out.parquet").astype({"id": int}).set_index("id").sort_index()
    retail, credits = raw("retail"), listed(raw("retail-credits"))
    joined = pd.merge_asof(retail, raw("retail-catalogue"), on="time", by="product")
    np.testing.assert_array_equal(found["product.list_price"], joined["list_price"])
    for entity in "customer", "product":  # the reference is slow, so it takes a few of the values
        some = retail[retail[entity].str.endswith(("17", "42"))]
        rows = context.activity_features(listed(some), credits, entity, "credit", "amount")
        expected = pd.DataFrame(rows, index=some["id"])
        if entity == "customer":
            rows = context.distinct_features(listed(some), "customer", "product")
            expected = expected.join(pd.DataFrame(rows, index=some["id"]))
        assert len(expected) > 3000
        ours = found.loc[expected.index, list(expected)]
        np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-9)
