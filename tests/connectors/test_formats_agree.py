"""The same records mean the same, whichever way they come."""

import csv
import random
from datetime import UTC, datetime

import pandas as pd
import pytest
from support.commands import read_lines, write_lines
from support.data import FULL
from support.files import learn, refused, written
from support.records import assert_holds, statistics

import streamnb

COLUMNS = {
    "real": [0.5, -2.25, 1e-3, 7.0],
    "whole": [0, 1, 12, -3],
    "flag": [True, False],
    "word": ["red", "Zürich", "a, b", 'say "hi"'],
    "doubtful word": ["none", "none", "-", "bank"],
    "numeral": ["1.5", "007", "+4", "1e3", "-", "NA", "1,234.50"],
    "seldom": [None, None, None, 2.5],
}
KINDS = dict.fromkeys(COLUMNS, "gaussian") | dict.fromkeys(
    ["flag", "word", "doubtful word"], "categorical"
)
LABELS = [
    ([0, 1], {"0", "1"}),
    ([0.0, 1.0, 2.5], {"0", "1", "2.5"}),
    ([True, False], {"true", "false"}),
    (["1", "1.0", "+1", "-1", "true", "True"], {"1", "+1", "-1", "true"}),
]


def as_csv(name, records):
    with open(name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return name


def as_parquet(name, records):
    pd.DataFrame(records).to_parquet(name)
    return name


def learn_each_way(records, kafka=None, **settings):
    """Gives the states."""
    sources = [write_lines("in.jsonl", records), as_csv("in.csv", records)]
    sources = {name: name for name in [*sources, as_parquet("in.parquet", records)]}
    if kafka:
        kafka.produce(topic := kafka.topic(), records)
        sources["topic"] = kafka.url(topic)
    for name, source in sources.items():
        assert not learn(source, state=f"{name}.db", until_end=True, **settings)["rejected"]
    for name, given in {"frame": pd.DataFrame(records), "list": records}.items():
        with streamnb.Engine(state=f"{name}.db", **settings) as engine:
            engine.process_many(given)
    return [f"{name}.db" for name in [*sources, "frame", "list"]]


@pytest.mark.parametrize("seed", range(40 if FULL else len(LABELS)))
def test_kinds_and_classes_depend_on_neither_format_nor_order(seed, kafka, monkeypatch, tmp_path):
    chance, (labels, classes) = random.Random(seed), LABELS[seed % len(LABELS)]
    records = [
        {name: chance.choice([*values, None]) for name, values in COLUMNS.items()}
        | {"label": chance.choice([*labels, None])}
        for _ in range(120)
    ]
    models = []
    for order in range(2):
        (tmp_path / str(order)).mkdir()
        monkeypatch.chdir(tmp_path / str(order))
        chance.shuffle(records)
        # In one order, every doubtful word comes before the values that decide.
        records.sort(key=lambda r: order and (r["numeral"] != "-", r["doubtful word"] == "bank"))
        models += map(streamnb.load, learn_each_way(records, kafka if order else None))
    counts, moments = statistics(models[0])
    for model in models:
        assert (model._kinds(), set(model._describe()["classes"])) == (KINDS, classes)
        assert statistics(model) == (counts, pytest.approx(moments))


def test_labels_that_look_alike_get_a_warning_in_every_format(caplog):
    states = learn_each_way([{"x": 1, "label": label} for label in LABELS[-1][0]])
    assert caplog.text.count("the labels '1' and '+1' look alike") == len(states)


def test_the_label_na_keeps_each_formats_meaning_until_missing_names_it(caplog):
    records = [{"x": 1, "label": "NA"}, {"x": 2, "label": "EU"}]
    learn(write_lines("in.jsonl", records), state="json.db")
    assert "the label 'NA' is a class: name it with --missing" in caplog.text
    assert_holds("json.db", records)
    learn(as_csv("in.csv", records), state="csv.db")
    assert "'NA' in 'label' is read as no value: --missing" in caplog.text
    assert_holds("csv.db", records[1:])


@pytest.mark.parametrize(("missing", "first"), [("NA", 1), ("?", 0), ("", 0)])
def test_missing_makes_the_formats_agree(missing, first):
    records = [{"x": 1, "label": "NA"}, {"x": 2, "label": "EU"}]
    for state in learn_each_way(records, missing=missing):
        assert_holds(state, records[first:])


def test_thousands_with_one_reading_are_read():
    numbers = {"1,234.50": 1234.5, "1.234,50": 1234.5, "-1,234,567": -1234567, "12": 12}
    for state in learn_each_way([{"x": text, "label": "a"} for text in numbers]):
        assert_holds(state, [{"x": x, "label": "a"} for x in numbers.values()])


def test_history_reads_them_too():
    found = []
    for spell in (float, "{:,.2f}".format):
        with streamnb.Engine(entity="who", time="t", explain=99) as engine:
            records = [
                {"who": 1, "t": t, "x": spell(900 + 99 * t), "label": t % 2} for t in range(9)
            ]
            found.append(engine.process_many(records))
    assert found[0] == found[1]


def test_free_text_is_pointed_out_with_its_flag(caplog):
    chance = random.Random(0)
    words = [f"word{i}" for i in range(50)]
    records = [{"text": " ".join(chance.sample(words, 8)), "label": i % 2} for i in range(300)]
    states = learn_each_way(records)
    assert caplog.text.count("--feature text=multinomial") == len(states)


@pytest.mark.parametrize(
    ("text", "form"),
    [
        *[(text, None) for text in ("2024/03/31 14:05", "31.03.2024 14:05", "3/31/2024 2:05 PM")],
        *[
            (text, None)
            for text in ("31/03/2024 14:05:00", "2024-03-31 16:05+02:00", "1711893900000")
        ],
        *[(text, None) for text in ("Sun, 31 Mar 2024 14:05:00 GMT", "March 31, 2024 2:05 pm")],
        ("31 Mar 24, 14h05", "%d %b %y, %Hh%M"),
        ("202403311405", "%Y%m%d%H%M"),
    ],
)
def test_a_time_with_one_reading_is_read(text, form):
    settings = {"time": "t"} | ({"time_format": form} if form else {})
    for state in learn_each_way([{"t": text, "x": 1, "label": "a"}], **settings):
        with streamnb.Engine(state=state) as engine:
            assert (
                engine._session.pipeline.clock.now
                == datetime(2024, 3, 31, 14, 5, tzinfo=UTC).timestamp()
            )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2024 14:05", "day or month first? Give --time-format, as in '%d/%m/%Y %H:%M'"),
        ("31 Mar 24", "--time-format"),
    ],
)
def test_any_other_time_gets_one_message(text, message):
    records = [{"t": text, "label": "a"}] * 50
    for source in (write_lines("in.jsonl", records), as_csv("in.csv", records)):
        said = refused(source, time="t", state=None)
        assert (said.startswith(f"{source}:"), message in said) == (True, True)


def test_an_impossible_first_time_costs_only_its_record():
    times = ["0000-00-00 00:00:00", "soon", "2024-03-31", "31 Mar 24"]
    counts = learn(as_csv("in.csv", [{"t": t, "label": "a"} for t in times]), time="t")
    assert (counts["rejected"], counts["learned"]) == (3, 1)


@pytest.mark.parametrize(
    ("time", "hint"),
    [
        (45382.5, "day number"),
        (1711893900, None),
        (7, None),
    ],
)
def test_a_number_that_may_be_a_date_gets_a_warning(time, hint, caplog):
    learn(as_csv("in.csv", [{"t": time, "label": "a"}]), time="t")
    assert hint in caplog.text if hint else "1970" not in caplog.text


ARFF = """% A comment
@RELATION weather
@attribute 'wind speed' NUMERIC
@attribute grade {1, 2, 'very high'}
@attribute count integer
@attribute note string
@attribute Label {yes,no}

@DATA
1.5,1,3,'a, b',yes
% another
?,'very high',2.5,?,no,
{0 4, 1 2, 3 plain}
9,3,1,bad,no
"""


def test_arff_is_read_with_its_declared_kinds():
    for _ in range(2):
        learn(written("in.arff", ARFF), dead_letter="dead.jsonl")
    rows = [
        {"wind speed": 1.5, "grade": "1", "count": 3, "note": "a, b", "label": "yes"},
        {"grade": "very high", "count": 2.5, "label": "no"},
        {"wind speed": 4, "grade": "2", "count": 0, "note": "plain", "label": "yes"},
    ]
    assert_holds("s.db", rows)
    (letter,) = read_lines("dead.jsonl")
    assert (letter["source"], "not among those" in letter["reason"]) == ("in.arff:14", True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Label", "class", "name the label with --label. The last attribute is 'class'"),
        ("note string", "note relational", "in.arff:6 is '@attribute note relational'"),
        ("count integer", "note integer", "two attributes named 'note'"),
    ],
)
def test_a_bad_arff_header_gets_one_line(old, new, message):
    assert message in refused(written("in.arff", ARFF.replace(old, new)))
