"""`streamnb backtest`, against scikit-learn on the predictions that a run writes."""

import json
import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from confluent_kafka import OFFSET_INVALID
from river.naive_bayes import GaussianNB
from sklearn import metrics
from support.backtests import DAY, FLAGS, START, backtest, events, invoke
from support.commands import read_lines, run, write_lines

import streamnb
from streamnb.engine.errors import RunError

WINDOW = ["--score-from", "2024-01-08", "--score-until", "2024-01-19"]


@pytest.fixture
def records():
    write_lines("in.jsonl", made := events())
    return made


def scored(records, since=7, until=18, **settings):
    """Each record of the window, beside what an engine of its own predicted."""
    settings = {"id": "id", "time": "time", "label_delay": "2d", "positive": "1"} | settings
    with streamnb.Engine(**settings) as engine:
        said = engine.process_many(records)
    frame = pd.DataFrame(records).assign(
        score=[p["probabilities"].get("1", 0) for p in said],
        prediction=[p["prediction"] for p in said],
        given=[
            p["probabilities"].get(str(r["label"]), 0) for p, r in zip(said, records, strict=True)
        ],
    )
    return frame[frame.time.between(START + since * DAY, START + until * DAY, "left")]


def assert_equal_to_sklearn(found, frame, weights=None):
    assert (found["records"], found["positives"]) == (len(frame), frame.label.sum())
    options = {"sample_weight": weights}
    expected = {
        "roc_auc": metrics.roc_auc_score(frame.label, frame.score, **options),
        "average_precision": metrics.average_precision_score(frame.label, frame.score, **options),
        "accuracy": metrics.accuracy_score(frame.label.astype(str), frame.prediction, **options),
        "log_loss": np.average(-np.log(frame.given.clip(1e-6)), weights=weights),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_the_measures_are_scikit_learns(records):
    found = backtest("in.jsonl", *FLAGS, *WINDOW, "--entity", "shop", "--top", "5/1d")
    assert_equal_to_sklearn(found, frame := scored(records, entity=["shop"]))
    assert found["baseline"]["average_precision"] == pytest.approx(frame.label.mean())
    assert found["baseline"]["log_loss"] == pytest.approx(
        metrics.log_loss(frame.label, [frame.label.mean()] * len(frame))
    )
    days = frame.groupby(frame.time // DAY)
    assert len(found["periods"]) == 11
    for period, (_, day) in zip(found["periods"], days, strict=True):
        assert_equal_to_sklearn(period, day)
    highest = pd.concat(day.nlargest(5, "score") for _, day in days)
    assert found["top"]["precision"] == pytest.approx(highest.label.mean())
    assert found["top"]["recall"] == pytest.approx(highest.label.sum() / frame.label.sum())
    assert len(found["thresholds"]) > 5
    assert len(found["precision_recall"]) > 50
    for row in found["thresholds"] + found["precision_recall"] + found["volumes"]:
        flagged = frame[frame.score >= row["threshold"]]
        assert row.get("flagged", len(flagged)) == len(flagged)
        assert row["precision"] == pytest.approx(flagged.label.mean())
        assert row["recall"] == pytest.approx(flagged.label.sum() / frame.label.sum())
    lowest = frame[frame.score >= 0.9]
    assert found["calibration"][-1] == pytest.approx(
        {"records": len(lowest), "score": lowest.score.mean(), "share": lowest.label.mean()}
    )
    assert found["warnings"] == []


def test_the_threshold_for_any_volume_counts_the_records_that_have_no_label(records):
    half = [r | {"label": None if i % 2 else r["label"]} for i, r in enumerate(records)]
    write_lines("in.jsonl", half)
    found = backtest("in.jsonl", *FLAGS, *WINDOW, "--top=9/1d", "--threshold=0.42")
    scores = scored(half).score
    for wanted in (4, 9, 33, 80):
        row = min(found["volumes"], key=lambda row: abs(row["per_day"] - wanted))
        assert (scores >= row["threshold"]).sum() == pytest.approx(11 * wanted, rel=0.015)
    noted = {row["note"]: row["threshold"] for row in found["thresholds"] if row["note"]}
    assert noted == {"this run": 0.42, "--top": found["top"]["threshold"]}
    assert (scores >= noted["--top"]).sum() == 99
    assert found["labelled_share"] == 0.5


def test_records_whose_wait_outlasts_the_data_are_left_out_whatever_their_class(records):
    write_lines("in.jsonl", [r | {"label": r["label"] or None} for r in records])
    flags = *FLAGS, "--default-label=0", "--score-from=2024-01-12"
    found = backtest("in.jsonl", *flags, "--label-wait=3d")
    window = [r for r in records if r["time"] >= START + 11 * DAY]
    whole = [r["label"] for r in window if r["time"] + 3 * DAY <= records[-1]["time"]]
    assert (found["records"], found["positives"]) == (len(whole), sum(whole))
    assert (found["unfinished"], found["unlabelled"]) == (len(window) - len(whole), 0)
    assert f"{found['unfinished']} that are too near the end" in found["left_out"]
    found = backtest("in.jsonl", *flags, "--label-wait=10d")
    assert (found["records"], found["unfinished"]) == (len(window), 0)
    assert "lean toward the default label" in found["warnings"][-1]


def late_labels(records, delays):
    """Writes the records, and the labels that have come by their end."""
    last = records[-1]["time"]
    labels = [
        {"id": r["id"], "time": r["time"] + delays[r["label"]], "label": r["label"]}
        for r in records
    ]
    write_lines("labels.jsonl", [label for label in labels if label["time"] <= last])
    write_lines("in.jsonl", [r | {"label": None} for r in records])
    return "in.jsonl", "--labels=labels.jsonl", "--id=id", "--time=time", "--positive=1"


def test_the_last_days_do_not_lean_toward_the_class_that_is_reported_sooner(records):
    found = backtest(*late_labels(records, {0: 4 * DAY, 1: 3600}), "--score-from=2024-01-13")
    assert found["positives"] / found["records"] == pytest.approx(0.2, abs=0.04)
    assert found["labelled_share"] == pytest.approx(0.6, abs=0.03)
    assert {label: round(row["median"]) for label, row in found["delays"].items()} == {
        "0": 4 * DAY,
        "1": 3600,
    }


def test_labels_that_come_after_their_default_are_counted(records):
    flags = *late_labels(records, {0: 99 * DAY, 1: 3 * DAY}), "--default-label=0", "--label-wait=2d"
    assert backtest(*flags)["after_default"] == (late := len(read_lines("labels.jsonl")))
    text = invoke("backtest", *flags)
    assert f"{late} labels came after their default" in text


def test_each_decision_has_its_volume_precision_recall_and_stake(records):
    records = [record | {"value": 1 + i % 9} for i, record in enumerate(records)]
    write_lines("in.jsonl", records)
    flags = "--stake=value", "--decide=review=2", "--decide=block=5", "--decide=never=99"
    found = backtest("in.jsonl", *FLAGS, *WINDOW, *flags, "--output=out.jsonl")
    frame = pd.DataFrame(records).assign(decision=[p["decision"] for p in read_lines("out.jsonl")])
    frame = frame[frame.time.between(START + 7 * DAY, START + 18 * DAY, "left")]
    frauds, rows = frame[frame.label == 1], {row["name"]: row for row in found["decisions"]}
    for name in ("review", "block"):
        chosen, caught = frame[frame.decision == name], frauds[frauds.decision == name]
        assert rows[name] == pytest.approx(
            {
                "name": name,
                "records": len(chosen),
                "per_day": len(chosen) / 10.99,
                "precision": chosen.label.mean(),
                "least_precision": chosen.label.mean(),
                "recall": len(caught) / len(frauds),
                "stake_caught": caught.value.sum(),
                "stake_share": caught.value.sum() / frauds.value.sum(),
                "unknown": 0,
            }
        )
    assert (rows["never"]["records"], rows["never"]["precision"]) == (0, None)
    assert f"{rows['block']['stake_caught']:,.0f}" in invoke(
        "backtest", "in.jsonl", *FLAGS, *WINDOW, *flags
    )


def test_outcomes_that_a_decision_hides_are_counted_apart(records):
    write_lines("in.jsonl", [r | {"label": r["label"] or None} for r in records])
    flags = "--default-label=0", "--label-wait=2d", "--decide=block=0.7", "--no-outcome=block"
    found = backtest("in.jsonl", *FLAGS, *WINDOW, *flags, "--output=out.jsonl")
    window = list(zip(records, read_lines("out.jsonl"), strict=True))[700:1800]
    hidden = sum(said["decision"] == "block" and not record["label"] for record, said in window)
    assert found["decisions"][0]["unknown"] == found["unknown"] == hidden > 0
    blocked = [record["label"] for record, said in window if said["decision"] == "block"]
    assert found["decisions"][0]["least_precision"] == pytest.approx(np.mean(blocked))
    assert f"hides {hidden} outcomes" in found["warnings"][0]
    assert f"{hidden} that have an unknown outcome" in found["left_out"]
    assert found["unlabelled"] == 0


def test_a_table_is_named_by_its_field_and_not_by_its_address(records):
    write_lines("secret.jsonl", [{"shop": f"s{i}", "size": i} for i in range(9)])
    found = backtest("in.jsonl", *FLAGS, "--table=shop=secret.jsonl")
    assert found["settings"].get("--table") == "shop"
    assert "shop.size" in [feature["name"] for feature in found["features"]]
    assert "secret" not in json.dumps(found)


def test_weights_and_tied_scores(records):
    weighed = [record | {"w": 1 + i % 3} for i, record in enumerate(records)]
    for record in weighed:  # all of a day at once, so that its scores take two values
        record |= {"time": record["time"] // DAY * DAY, "amount": record["amount"] > 1}
    write_lines("in.jsonl", weighed)
    found = backtest("in.jsonl", *FLAGS, *WINDOW, "--weight=w", "--select=amount", "--top=3/1d")
    frame = scored(weighed, weight="w", select=["amount"])
    assert frame.score.nunique() <= 22
    assert_equal_to_sklearn(found, frame, frame.w)
    large = frame[frame.amount]
    assert found["top"]["precision"] == pytest.approx(large.groupby("time").label.mean().mean())


def test_late_corrected_and_missing_labels(records):
    labels = []
    for i, record in enumerate(records):
        late = {"id": record["id"], "time": record["time"] + DAY, "label": record["label"]}
        wrong = late | {"label": 1 - record["label"]}
        twice = [late, wrong | {"time": late["time"] + 5}]
        again = late | {"time": late["time"] + 2 * DAY}
        labels += {0: [], 1: [wrong, again], 2: [*twice, again]}.get(i % 10, [late])
    write_lines("in.jsonl", [{k: v for k, v in r.items() if k != "label"} for r in records])
    write_lines("labels.jsonl", sorted(labels, key=lambda label: label["time"]))
    found = backtest(
        *("in.jsonl", "--labels=labels.jsonl", "--id=id", "--time=time", "--positive=1"),
        *("--relabel", "--output=out.jsonl", "--score-from=2024-01-08"),
    )
    said = {p["id"]: p for p in read_lines("out.jsonl")}
    window = [(i, r) for i, r in enumerate(records) if r["time"] >= START + 7 * DAY]
    frame = pd.DataFrame(
        {"label": r["label"], "given": said[r["id"]]["probabilities"][str(r["label"])]}
        | said[r["id"]]
        for i, r in window
        if i % 10
    )
    assert_equal_to_sklearn(found, frame)
    assert found["unlabelled"] == len(window) - len(frame)
    assert found["warnings"] == []


def test_records_before_the_first_label_are_counted_apart(records):
    found = backtest("in.jsonl", *FLAGS)
    early = sum(r["time"] <= records[0]["time"] + 2 * DAY for r in records)
    assert (found["unscored"], found["records"]) == (early, len(records) - early)


def test_repeated_ids_are_counted_as_a_run_counts_them(records):
    plain = backtest("in.jsonl", *FLAGS)
    write_lines("in.jsonl", [r for i, r in enumerate(records) for _ in range(1 + (i % 10 == 0))])
    found = backtest("in.jsonl", *FLAGS)
    for name in ("records", "unscored", "unlabelled", "log_loss", "labelled_share"):
        assert found[name] == plain[name]
    assert "200 that repeat an id" in found["left_out"]
    with streamnb.Engine(id="id", time="time", label_delay="2d") as engine:
        assert found["repeated"] == engine.run("in.jsonl")["counts"]["repeated"] == 200


def test_a_river_classifier_and_its_rival_each_learn_alone(records):
    Path("same.toml").write_text("")
    flags = "--model=river.naive_bayes:GaussianNB", "--select=amount", "--against=same.toml"
    found = backtest("in.jsonl", *FLAGS, *WINDOW, *flags, "--report=r.html")
    assert_equal_to_sklearn(found, scored(records, model=GaussianNB(), select=["amount"]))
    assert found["against"][0]["log_loss"] == found["log_loss"]
    assert found["features"][0]["name"] == "amount"
    assert found["settings"]["--model"] == "GaussianNB"


def test_against_resamples_whole_days(records):
    Path("blind.toml").write_text('ignore = ["amount"]\nlabel_delay = "9d"')
    Path("same.toml").write_text('state = "s.db"\nsources = ["elsewhere.csv"]')
    found = backtest("in.jsonl", *FLAGS, *WINDOW, "--against=blind.toml", "--against=same.toml")
    blind, same = found["against"]
    theirs = scored(records, ignore=["amount"], label_delay="9d").dropna(subset="prediction")
    ours = scored(records).loc[theirs.index]
    assert len(theirs) < found["records"]
    assert_equal_to_sklearn(blind, theirs)
    days = [*ours.reset_index().groupby(ours.time.to_numpy() // DAY).indices.values()]
    y, a, b = ours.label.to_numpy(), ours.score.to_numpy(), theirs.score.to_numpy()

    def gap(rows):
        return np.subtract(*(metrics.roc_auc_score(y[rows], s[rows]) for s in (a, b)))

    draw = random.Random(1)
    gaps = [gap(np.concatenate(draw.choices(days, k=len(days)))) for _ in range(200)]
    result = blind["differences"]["roc_auc"]
    assert result["difference"] == pytest.approx(gap(slice(None)))
    assert result["interval"] == pytest.approx(np.quantile(gaps, [0.025, 0.975]), abs=0.015)
    assert blind["blocks"] == len(days)
    assert {row["verdict"] for row in blind["differences"].values()} == {"better"}
    assert blind["changes"] == {"--ignore": "amount", "--label-delay": "9d"}
    assert same["differences"]["roc_auc"]["interval"] == [0, 0]
    assert "same.toml changes no setting" in found["warnings"][0]


def test_a_gain_that_comes_from_one_day_is_not_called_better():
    made = events()
    for record in made:
        lucky = (record["time"] - START) // DAY in (0, 1, 2, 3, 10)
        record["hint"] = str(record["label"]) if lucky else None
    write_lines("in.jsonl", made)
    Path("other.toml").write_text('ignore = ["hint"]')
    (other,) = backtest("in.jsonl", *FLAGS, *WINDOW, "--against=other.toml")["against"]
    assert other["differences"]["log_loss"]["difference"] < -0.01
    assert {row["verdict"] for row in other["differences"].values()} == {"not clearly different"}


def test_an_empty_value_takes_a_setting_off(records):
    Path("off.toml").write_text('entity = []\ncalibrate = false\nmodel = "blend"')
    flags = "--entity=shop", "--calibrate", "--score-from=2024-01-18", "--against=off.toml"
    (other,) = backtest("in.jsonl", *FLAGS, *flags)["against"]
    assert other["changes"] == {"--entity": "off", "--calibrate": "off", "--model": "blend"}
    assert other["differences"]["roc_auc"]["interval"] is None  # three days


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, i: y * 50 + i % 7,
        lambda y, i: ["settled", "disputed"][y],
        lambda y, i: i % 11 if y else None,
        lambda y, i: 0 if y else (1 + i % 5) * (-1) ** i,
        lambda y, i: f"case {i} was closed as {['fine', 'stolen'][y]}",
    ],
    ids=["number", "category", "presence", "middle", "text"],
)
def test_it_warns_of_a_feature_that_gives_the_label_away(leak):
    made = events(600)
    extra = [{"leak": leak(r["label"], i), "unique": f"u{i}"} for i, r in enumerate(made)]
    write_lines("in.jsonl", map(dict.__or__, made, extra))
    text = ["--feature=leak=multinomial"] * ("case" in str(leak(0, 0)))
    (warning,) = backtest("in.jsonl", *FLAGS, *text)["warnings"]
    assert "'leak' alone predicts the label almost perfectly" in warning


@pytest.mark.parametrize("flags", [[], ["--per=shop", "--isolate"]])
def test_the_features_are_ranked(records, flags):
    write_lines("in.jsonl", [record | {"noise": i % 7} for i, record in enumerate(records)])
    first, *others = backtest("in.jsonl", *FLAGS, *flags)["features"]
    frame = pd.DataFrame(records)
    assert first["name"] == "amount"
    assert first["alone"] == pytest.approx(
        metrics.roc_auc_score(frame.label, frame.amount), abs=0.02
    )
    assert first["points"] > 10 * abs(others[0]["points"])


def test_a_texts_points_are_those_of_its_words():
    made = [r | {"a:b": f"a {'big' if r['amount'] > 1 else 'small'} one"} for r in events(600)]
    write_lines("in.jsonl", made)
    words, category = (
        backtest("in.jsonl", *FLAGS, "--select=a:b", f"--feature=a:b={kind}")["features"][0]
        for kind in ("multinomial", "categorical")
    )
    assert words["points"] == pytest.approx(category["points"], rel=0.05)
    assert words["points"] > 0.5


def test_it_warns_of_labels_used_at_once(records):
    (warning,) = backtest("in.jsonl", "--time=time", "--id=id")["warnings"]
    assert "100% of the labels were used at once" in warning
    assert not backtest("in.jsonl", "--time=time", "--id=id", "--label-delay=0s")["warnings"]
    assert not backtest("in.jsonl", "--select=amount")["warnings"]
    write_lines("in.jsonl", [r | {"time": "2024-01-01 10:00"} for r in records[:99]])
    assert "the field 'time' holds times" in backtest("in.jsonl")["warnings"][0]


def test_it_warns_where_only_the_positives_get_a_label(records):
    write_lines("in.jsonl", [r | {"label": r["label"] or None} for r in records[:600]])
    assert "give --default-label" in backtest("in.jsonl", *FLAGS)["warnings"][0]
    found = backtest("in.jsonl", *FLAGS, "--default-label=0", "--label-wait=2d")
    assert (found["warnings"], found["unlabelled"]) == ([], 0)


def test_many_classes_without_a_positive():
    write_lines(
        "in.jsonl", [{"x": i % 3 + i * 7 % 11 / 7, "label": "abc"[i % 3]} for i in range(301)]
    )
    found = backtest("in.jsonl")
    assert (found["records"], found["positives"], found["roc_auc"]) == (300, None, None)
    assert found["accuracy"] == pytest.approx(np.mean([row["recall"] for row in found["classes"]]))
    assert len(found["periods"]) == 10
    assert "They have 'b', 'a', 'c'" in backtest("in.jsonl", "--positive=z")["warnings"][0]


def test_a_live_runs_settings_work_and_nothing_of_that_runs_is_touched(records, kafka):
    topic, prefix = kafka.topic(), kafka.name()
    kafka.produce(topic, records)
    Path("live.toml").write_text(
        f'sources = ["{kafka.url(topic)}"]\nstate = "live.db"\nkeep = 3\nlisten = "127.0.0.1:0"\n'
        f'publish = "{kafka.url(prefix)}.model"\noutput = "{kafka.url(prefix)}.out"\n'
        f'dead_letter = "dead.jsonl"\ngroup = "{prefix}"'
    )
    for name in ("live.db", "dead.jsonl"):
        Path(name).write_text("the live run's")
    found = backtest("--config=live.toml", *FLAGS, *WINDOW)
    assert_equal_to_sklearn(found, scored(records))
    copied = "--state=live.db", "--output=dead.jsonl", "--listen=127.0.0.1:0"
    assert backtest("in.jsonl", *copied, *FLAGS, *WINDOW)["roc_auc"] == found["roc_auc"]
    assert sorted(os.listdir()) == ["dead.jsonl", "in.jsonl", "live.db", "live.toml"]
    assert Path("live.db").read_text() == Path("dead.jsonl").read_text() == "the live run's"
    assert not [name for name in kafka.topics() if name.startswith(prefix)]
    assert kafka.committed(prefix, topic) == [OFFSET_INVALID]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", "nothing to replay"),
        ("in.jsonl --score-from=2024-01-08", "--score-from needs times"),
        ("in.jsonl --score-from=soon", "--score-from: expected a time"),
        ("in.jsonl --score-from=2024-01-08 --score-until=2024-01-01", "must be earlier"),
        ("in.jsonl --time=time --score-from=2025-01-01", "the records are from 2024-01-01T"),
        ("in.jsonl --time=time --label-delay=99d", "before the first label could be used"),
        ("in.jsonl --label=fraud", "no record got a label from the field 'fraud'"),
        ("in.jsonl --time=time --top=5/1d", "--top needs --positive"),
        ("in.jsonl --top=0/1d", "such as 100/1d"),
        ("in.jsonl --top=5/0s", "such as 100/1d"),
        ("in.jsonl --report=in.jsonl", "already used by this run"),
        ("in.jsonl --state=s.db --report=s.db", "already used by this run"),
        ("in.jsonl --report=no/such.html", "expected a file in a folder"),
        ("in.jsonl --output=-", "--json uses standard output"),
        ("in.jsonl --against=label.toml", "label.toml has another --label"),
        ("in.jsonl --against=wrong.toml", "wrong.toml: .*alpha"),
        ("- --against=wrong.toml", "save that to a file first"),
    ],
)
def test_refusals(flags, reason):
    write_lines("in.jsonl", events(50))
    Path("label.toml").write_text('label = "shop"')
    Path("wrong.toml").write_text("alpha = -1")
    with pytest.raises(RunError, match=reason):
        backtest(*flags.split())


def test_the_summary_on_a_terminal():
    write_lines(
        "in.jsonl", [r | {"\x1b[2J[b]": r["amount"]} for r in events(400)] + [{"time": "x"}]
    )
    found = json.loads(invoke("backtest", "in.jsonl", *FLAGS, "--json", status=1))
    text = run("backtest", "in.jsonl", *FLAGS, status=1).stdout
    assert f"{found['average_precision']:.4f}" in text
    assert "1 that were rejected" in text
    assert "\\x1b[2J[b]" in text


def test_the_fraud_demo_is_synthetic_repeatable_and_shows_what_history_adds(caplog):
    for name in ("a.csv", "b.jsonl"):
        invoke("demo", "fraud", "--write", name)
    assert pd.read_csv("a.csv").to_dict("records") == read_lines("b.jsonl")
    lines = invoke("demo", "fraud", "--report", "demo.html").splitlines()
    ours, against = (line.split() for line in lines if "average precision" in line)
    assert float(ours[2]) > 2 * float(against[2])
    assert against[-1] == "better"
    assert "synthetic card payments" in caplog.text
    assert "Synthetic payments" in Path("demo.html").read_text()
