"""Spark, on two threads, or under `make test-full` on two executor processes."""

import math
import os
import random
import re
import shutil
import signal
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyspark.errors import StreamingQueryException
from support.commands import inspect, learned, parsed, run, until, write_lines
from support.data import ROOT, full_only
from support.records import assert_holds, features, made_up, model_of, statistics
from support.spark import BATCH_ROWS, SCHEMA, cluster, drain, topic_rows
from support.spark_job import JOB, JOB_ROWS, scored_stream
from support.spark_stand_in import differences, payments, shuffled, without, written
from support.tenants import mail

import streamnb
from streamnb import Blend, Engine, EventError, NaiveBayes, StateError
from streamnb.connectors.spark import ModelSink, job, learn, learn_per_key, predict


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster")) as session:
        yield session


def frame(spark, records):
    """In order, in several partitions."""
    return spark.createDataFrame(pa.Table.from_pylist(records))


def assert_same(model, expected):
    assert model._events == expected._events
    assert model._kinds() == expected._kinds()
    for ours, theirs in zip(statistics(model), statistics(expected), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-9)


def varied(count):
    """Every kind that merges exactly, with gaps, weights, times and a class that comes late."""
    chance, start = random.Random(1), datetime(2024, 1, 1, tzinfo=UTC)
    for index in range(count):
        label = chance.randrange(2 if index < count * 0.9 else 3)
        words = [chance.choice("abcdefgh"[label:]) * 2 for _ in range(chance.randrange(1, 6))]
        yield {
            "far": 1e4 + chance.gauss(label, 1),
            "whole": chance.choice([None, label, 5, 7]),
            "cut": chance.gauss(label, 1),
            "flag": chance.random() < 0.3 * label,
            "odd.`name": chance.choice([None, "NA", "p", str(label)]),
            "text": " ".join(words),
            "words": words,
            "against": " ".join(words),
            "w": chance.choice([0.5, 1.0, 2.0]),
            "t": start + timedelta(seconds=chance.randrange(3600)),
            "label": label,
        }


KINDS = {"cut": [0, 1], "text": "multinomial", "words": "bernoulli", "against": "complement"}


@pytest.mark.parametrize("half_life", [None, 500, timedelta(minutes=20)])
def test_the_model_equals_a_single_pass(spark, half_life):
    records = list(varied(3000))
    blank = NaiveBayes(features=KINDS, half_life=half_life)
    expected = blank.clone()
    rows = frame(spark, records)
    assert rows.rdd.getNumPartitions() > 1
    model = learn(rows, blank, weight="w", time="t")
    for x in records:
        expected.learn_one(x, x.pop("label"), x.pop("w"), x.pop("t"))
    assert_same(model, expected)
    for x in records[::50]:
        assert model.predict_proba_one(x) == pytest.approx(expected.predict_proba_one(x), abs=1e-9)
    assert blank.classes == ()


@full_only
def test_two_executor_processes_share_the_rows(spark):
    rows = spark.range(0, 800, 1, 8).selectExpr(
        "id % 2 as label",
        "reflect('java.lang.System', 'getProperty', 'sun.java.command') as executor",
    )
    model = learn(rows, NaiveBayes())
    assert len(model._describe()["features"]["executor"]["keys"]) == 2
    assert model._describe()["classes"] == {0: 400, 1: 400}


def test_a_trained_model_goes_on_with_its_kinds(spark, caplog):
    first = [{"shop.zip": "10", "label": "a"}, {"shop.zip": "20", "label": "b"}]
    rest = [(10, "a"), (30, "b"), (20, None), (20, "")]
    rows = frame(spark, [{"shop": {"zip": zip_}, "class": y} for zip_, y in rest])
    model = learn(rows.repartition(6), model_of(first), "class")  # some partitions are empty
    assert_same(model, model_of(first + [{"shop.zip": z, "label": y} for z, y in rest[:2]]))
    assert "2 rows have no label" in caplog.text


def test_a_bad_row_raises_on_the_driver(spark):
    records = [*made_up(500), {"x": math.inf, "colour": "p", "label": "a"}]
    with pytest.raises(EventError, match=r"^feature 'x' is inf"):
        learn(frame(spark, records), NaiveBayes())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Blend(), "a Blend cannot be merged"),
        (NaiveBayes(dependence="tan"), "cannot be merged"),
        (NaiveBayes(calibrate=True), "cannot be merged"),
        (NaiveBayes(half_life=timedelta(hours=1)), "time="),
    ],
)
def test_a_model_that_cannot_work_is_refused_up_front(model, message):
    with pytest.raises(ValueError, match=message):
        learn(None, model)
    with pytest.raises(ValueError, match=message):
        ModelSink("state.db", model)
    assert os.listdir() == []


def test_the_backfill_in_the_docs_gives_the_engines_features_and_a_state(spark):
    rows = pa.Table.from_pylist([row | {"time": at(row["time"])} for row in payments(600)])
    rows = rows.rename_columns({"payer": "customer", "payee": "terminal"})
    frauds = rows.filter(pc.field("label") == 1).sort_by("known")
    reported = pa.array(map(at, frauds["known"].to_pylist()))
    tables = {
        "payments": rows.drop_columns(["label", "known"]),
        "chargebacks": frauds.select(["id", "label"]).append_column("reported", reported),
        "customers": pa.table({"customer": range(20), "tier": ["gold", "plain"] * 10}),
    }
    code = examples_in_the_docs()[0]
    for name, table in tables.items():
        pq.write_table(table, f"{name}.parquet")
        pq.write_table(shuffled(table), path := os.path.abspath(f"shuffled-{name}.parquet"))
        code = code.replace(f'"{name}.parquet"', repr(path))
    for name in ("scored", "examples"):
        code = code.replace(f'"{name}"', repr(os.path.abspath(name)))
    exec(code, names := {"spark": spark})
    settings = names["settings"] | {"labels": None, "table": {"customer": "customers.parquet"}}
    with Engine(**settings) as engine:
        engine.run("payments.parquet", labels="chargebacks.parquet", examples="own.parquet")
    assert differences(pd.read_parquet("examples"), pd.read_parquet("own.parquet")) == {}
    assert sorted(pd.read_parquet("scored")["id"].astype(int)) == list(range(600))
    assert inspect("fraud.db")["counts"]["scored"] == 600
    with pytest.raises(ValueError, match="another input is a stream"):
        job.run(
            names["payments"], id="id", time="time", labels=spark.readStream.format("rate").load()
        )


@full_only
def test_a_stream_whose_executor_and_driver_are_killed_ends_exactly(spark, kafka, start, tmp_path):
    rows, topic, models = payments(4 * JOB_ROWS), kafka.topic(), kafka.url(kafka.name())
    frauds = [{"id": r["id"], "label": 1, "known": r["known"]} for r in rows if r["label"]]
    frauds = sorted((r for r in frauds if r["known"] <= rows[-1]["time"]), key=lambda r: r["known"])
    limits = [{"payee": n, "limit": n % 4} for n in range(20)]
    written(records=without(rows, "label", "known"), labels=frauds, limits=limits)
    kafka.produce(topic, without(rows, "label", "known"))
    kafka.produce(labels := kafka.topic(2), frauds)
    places = tmp_path, kafka.address, topic, labels, models
    doomed = start(
        *places,
        command=[sys.executable, "-m", "support.spark_job"],
        cwd=ROOT / "tests",
        start_new_session=True,
    )
    try:
        until(lambda: "batch 2 is learned" in doomed.log or doomed.popen.poll() is not None, 300)
        doomed.says("batch 2 is learned")
    finally:
        os.killpg(doomed.popen.pid, signal.SIGKILL)  # the driver, its JVM and the executors
    doomed.popen.wait()
    assert "Lost executor" in doomed.log
    assert inspect("state.db")["counts"]["scored"] == 3 * JOB_ROWS
    assert not (tmp_path / "checkpoint/commits/2").exists()

    scorer = start("predict", models, "--listen", "127.0.0.1:0").ready()
    scored, batches = scored_stream(spark, *places), []
    drain(scored, lambda df, _: batches.append(df.toPandas()), tmp_path / "checkpoint")
    with Engine(state="own.db", table={"payee": "limits.parquet"}, **JOB) as engine:
        engine.run("records.parquet", labels="labels.parquet", output="own.parquet")
        asked = without(rows[-1:], "id", "label", "known")[0]
        expected, version = engine.predict(asked, True), engine.model._events
    ours, theirs = pd.concat(batches), pd.read_parquet("own.parquet")
    columns = ["id", "score", "model_version", *JOB["pass_"]]
    assert len(ours) == 2 * JOB_ROWS  # of batches 2 and 3
    assert differences(ours[columns], theirs[columns][2 * JOB_ROWS :]) == {}
    assert inspect("state.db")["counts"] == inspect("own.db")["counts"]
    with Engine(state="state.db") as engine:
        found = engine.predict(asked, True)
    assert found["features"] == pytest.approx(expected["features"], 1e-5)
    scorer.until(lambda: scorer.http.get("/model").json()["model_version"] == version)
    answer = scorer.http.post("/predict", json=asked).json()
    assert answer["score"] == pytest.approx(expected["score"], 1e-5)


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def examples_in_the_docs():
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/spark.md").read_text(), re.S)


def test_columns_that_cannot_work_are_refused(spark):
    model = model_of(made_up(10))
    for call, columns, message in [
        (learn, ["1 x", "1 y"], "no column 'label'"),
        (learn, ["1 label"], "no column to learn 'label' from"),
        (learn, ["array(1) x", "1 label"], "column 'x' is array<int>"),
        (learn, ["named_struct('b', 1) a", "1 `a.b`", "1 label"], "flatten to the name 'a.b'"),
        (predict, ["1 y"], "none of the model's features"),
        (predict, ["1 x", "1 prediction"], "a column 'prediction' already"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(spark.range(1).selectExpr(*columns), model)
    with pytest.raises(ValueError, match="has learned nothing"):
        predict(spark.range(1), NaiveBayes())
    with pytest.raises(ValueError, match="is a stream"):
        learn(spark.readStream.format("rate").load(), model)
    with ModelSink("state.db", model) as sink, pytest.raises(ValueError, match="foreachBatch"):
        sink(spark.range(1), 0)


@pytest.mark.parametrize(("make", "spell"), [(NaiveBayes, ord), (Blend, str)])
def test_predict_gives_the_models_own_posteriors(spark, make, spell):
    records, model = made_up(500), make()
    for record in records:
        model.learn_one(features(record), spell(record["label"]))
    records += [{"x": None, "colour": "new", "label": None}]
    scored = predict(frame(spark, records), model)
    assert scored.columns == ["x", "colour", "label", "prediction", "probabilities"]
    for record, row in zip(records, scored.collect(), strict=True):
        x = features(record)
        assert (row.x, row.label) == (record["x"], record["label"])
        assert row.prediction == model.predict_one(x)
        assert row.probabilities == pytest.approx(model.predict_proba_one(x), abs=1e-12)


@full_only
def test_a_killed_stream_learns_each_record_once_and_scorers_follow(spark, kafka, start, tmp_path):
    records, topic, models = made_up(4 * BATCH_ROWS), kafka.topic(2), kafka.url(kafka.name())
    kafka.produce(topic, records[: 3 * BATCH_ROWS])
    job = start(
        *(tmp_path, kafka.address, topic, models),
        command=[sys.executable, "-m", "support.spark"],
        cwd=ROOT / "tests",
        start_new_session=True,
    )
    try:
        until(lambda: learned("state.db") or job.popen.poll() is not None, 300)
        job.says("batch 1 is committed")
    finally:
        os.killpg(job.popen.pid, signal.SIGKILL)  # the driver, its JVM and the executors
    job.popen.wait()
    assert learned("state.db") == 2 * BATCH_ROWS
    assert not (tmp_path / "checkpoint/commits/1").exists()
    scorer = start("predict", models, "--listen", "127.0.0.1:0").ready()

    def version():
        return scorer.http.get("/model").json()["model_version"]

    assert version() == BATCH_ROWS
    rows, batches = topic_rows(spark, kafka.address, topic), []
    with ModelSink("state.db", NaiveBayes(), publish=models) as sink:
        drain(rows, lambda df, n: (batches.append(n), sink(df, n)), tmp_path / "checkpoint")
    assert batches == [1, 2]
    assert_holds("state.db", records[: 3 * BATCH_ROWS])

    # With its volume lost too, it carries on from the model topic.
    kafka.produce(topic, records[3 * BATCH_ROWS :])
    ModelSink("other.db", NaiveBayes(), publish=models).close()
    with ModelSink("other.db", NaiveBayes(), publish=models) as sink:
        drain(rows, sink, tmp_path / "checkpoint")
    assert_holds("other.db", records)
    scorer.until(lambda: version() == len(records))
    x = features(records[0])
    answer = scorer.http.post("/predict", json=x).json()
    assert answer["probabilities"] == pytest.approx(model_of(records).predict_proba_one(x), 1e-9)


class Folder:
    """A streaming source to which each `add` gives one more batch."""

    def __init__(self, spark, path, schema=SCHEMA):
        self.path = path
        path.mkdir()
        self.rows = spark.readStream.schema(schema).json(str(path))

    def add(self, records):
        write_lines(self.path / f"{len(os.listdir(self.path))}.jsonl", records)


def test_a_checkpoint_that_does_not_fit_the_state_is_never_passed_over(spark, tmp_path):
    records, source = made_up(30), Folder(spark, tmp_path / "in")
    source.add(records[:10])
    with ModelSink("state.db", NaiveBayes()) as sink:
        drain(source.rows, sink, tmp_path / "first")
        with pytest.raises(StreamingQueryException, match="another Spark checkpoint folder"):
            drain(source.rows, sink, tmp_path / "second")  # its batch id is 0 as well
        shutil.copytree("first", "copy")
        shutil.rmtree("copy/commits")
        source.add(records[10:20])
        drain(source.rows, sink, tmp_path / "first")
        with pytest.raises(StreamingQueryException, match="has gone back to 0"):
            drain(source.rows, sink, tmp_path / "copy")
    assert_holds("state.db", records[:20])

    source.add(records[20:])
    lost = pytest.raises(StreamingQueryException, match="lacks batches 0 to 1")
    with ModelSink("new.db", NaiveBayes()) as sink, lost:
        drain(source.rows, sink, tmp_path / "first")

    with ModelSink("state.db", NaiveBayes(), accept_reset=True) as sink:
        drain(source.rows, sink, tmp_path / "second")
    assert_holds("state.db", records[:20] + records[:10] + records[10:])


def test_a_stateful_query_replays_and_bad_rows_are_counted(spark, tmp_path, caplog):
    good = [{"x": float(n), "colour": "NA", "label": n % 2} for n in range(6)]
    bad = [{"x": math.inf, "colour": "p", "label": 1}, {"x": 9.0, "colour": "p"}]
    source = Folder(spark, tmp_path / "in", "x double, colour string, label int")
    source.add(good + bad + good)
    rows, first = source.rows.dropDuplicates(), [{"x": 2.5, "colour": "p", "label": 1}]
    for _ in range(2):
        shutil.rmtree("checkpoint/commits", ignore_errors=True)
        with ModelSink("state.db", model_of(first), publish="model.db", keep=1) as sink:
            drain(rows, sink, tmp_path / "checkpoint")
    texts = [record | {"label": str(record["label"])} for record in first + good]
    assert_holds("state.db", texts)
    assert inspect("state.db")["counts"] == {
        "records": 8,
        "learned": 6,
        "skipped": 1,
        "rejected": 1,
    }
    assert "1 rows were rejected. The first: feature 'x' is inf" in caplog.text
    assert len(list(tmp_path.glob("state.db.20*"))) == 1
    (answer,) = parsed(
        run("predict", "model.db", "-", "--output", "-", stdin='{"colour": "NA"}').stdout
    )
    expected = model_of(texts).predict_proba_one({"colour": "NA"})
    assert answer["probabilities"] == pytest.approx(expected)


@pytest.mark.parametrize("make", [Blend, pytest.param(NaiveBayes, marks=full_only)])
def test_isolated_keys_equal_the_engines_across_a_restart_and_a_replay(spark, tmp_path, make):
    records = [r | {"id": 2**62 + r["id"] if r["id"] % 2 else None} for r in mail(120)]
    records[5]["label"], records[6]["tenant"], records[7]["size"] = None, None, math.inf
    schema = "id long, t long, tenant string, size double, colour string, text string, label string"
    source, found = Folder(spark, tmp_path / "in", schema), {}
    settings = {"per": "tenant", "time": "t", "ignore": ["id", "text"]}
    scored = learn_per_key(source.rows, make(), **settings)

    def collect(dataframe, batch):
        found[batch] = dataframe.collect()

    source.add(records[59::-1])
    drain(scored, collect, tmp_path / "checkpoint")
    source.add(records[60:])
    drain(scored, collect, tmp_path / "checkpoint")
    for mark in (tmp_path / "checkpoint/commits").glob("*1*"):  # as if it had died in batch 1
        mark.unlink()
    del found[1]
    drain(scored, collect, tmp_path / "checkpoint")

    rows = sorted(found[0] + found[1], key=lambda row: row.t)
    assert [{name: row[name] for name in records[0]} for row in rows] == records
    assert [i for i, row in enumerate(rows) if row.error] == [6, 7]
    assert "column 'tenant'" in rows[6].error
    assert "'size'" in rows[7].error
    del rows[6:8], records[6:8]
    with Engine(model=make(), isolate=True, **settings) as engine:
        for row, expected in zip(rows, engine.process_many(records), strict=True):
            for name in ("prediction", "probabilities", "model_version"):
                assert row[name] == expected[name]


def test_keys_that_cannot_work_are_refused(spark):
    rows = spark.readStream.format("rate").load().selectExpr("value k", "1 label", "'x' s")
    for dataframe, settings, message in [
        (spark.range(1), {"per": "id"}, "not a stream"),
        (rows, {"per": "tenant"}, "no column 'tenant'"),
        (rows, {"per": "label"}, "different column"),
        (rows, {"per": "k", "time": "s"}, "expected timestamps"),
        (rows.withColumnRenamed("s", "error"), {"per": "k"}, "a column 'error' already"),
    ]:
        with pytest.raises(ValueError, match=message):
            learn_per_key(dataframe, NaiveBayes(), **settings)


def test_a_sink_checks_its_state_and_holds_its_lock():
    write_lines("in.jsonl", made_up(20))
    run("run", "in.jsonl", "--state", "state.db")
    with pytest.raises(ValueError, match="with the label 'label', not 'y'"):
        ModelSink("state.db", NaiveBayes(), "y")
    with pytest.raises(ValueError, match=r"differs from the one in state\.db: half_life"):
        ModelSink("state.db", NaiveBayes(half_life=10))
    with ModelSink("state.db", NaiveBayes()), pytest.raises(StateError, match="in use"):
        ModelSink("state.db", NaiveBayes())
    assert streamnb.load("state.db")._events == 20


def test_word_counts_are_learned_and_a_stream_is_scored_in_one_call(spark, tmp_path):
    records = [{"aa": n % 3, "bb": n % 5, "label": "ab"[n % 3 == 0]} for n in range(60)]
    model = learn(frame(spark, records), NaiveBayes(numeric="multinomial"))
    expected = model_of(records, numeric="multinomial")
    source, rows = Folder(spark, tmp_path / "in", "aa int, bb int, label string"), []
    source.add(records)
    drain(predict(source.rows, model), lambda df, _: rows.extend(df.collect()), tmp_path / "done")
    for record, row in zip(records, rows, strict=True):
        assert row.probabilities == pytest.approx(
            expected.predict_proba_one(features(record)), 1e-9
        )
    plan = predict(frame(spark, records), model)._jdf.queryExecution().executedPlan().toString()
    assert plan.count("score(") == 1


def test_other_types_and_empty_columns_read_as_in_python(spark):
    schema = "d decimal(6, 2), day date, s struct<n: int>, gone double, void void, label boolean"
    rows = [(Decimal(n) / 4, date(2024, 1, 1 + n % 2), (n,) if n % 3 else None) for n in range(9)]
    table = spark.createDataFrame([(*row, None, None, row[0] > 1) for row in rows], schema)
    records = [{"d": d, "day": day, "s.n": s and s[0], "label": d > 1} for d, day, s in rows]
    model, expected = learn(table, NaiveBayes()), model_of(records)
    assert_same(model, expected)
    for record, row in zip(records, predict(table, model).collect(), strict=True):
        assert row.probabilities == pytest.approx(expected.predict_proba_one(features(record)))
    assert_same(learn(table.limit(0), model), expected)


@full_only
def test_the_examples_in_the_docs_run(spark, kafka, tmp_path):
    records = [{"price": r["x"], "country": r["colour"], "label": r["label"]} for r in made_up(50)]
    orders = frame(spark, [record | {"order_id": n} for n, record in enumerate(records)])
    orders.withColumnRenamed("label", "outcome").write.parquet(str(tmp_path / "orders.parquet"))
    topic = kafka.topic()
    events = [r | {"id": n, "time": at(1.7e9 + n).isoformat()} for n, r in enumerate(records)]
    kafka.produce(topic, events)
    code = "".join(examples_in_the_docs()[1:])
    for shown, here in {
        "127.0.0.1:9092": kafka.address,
        "/models": f"/{kafka.name()}",
        "/counts": f"/{kafka.name()}",
        '"live"': repr(str(tmp_path / "live")),
        '"job"': repr(str(tmp_path / "job")),
        '"events"': repr(topic),
        '"orders.parquet"': repr(str(tmp_path / "orders.parquet")),
        '"checkpoint"': repr(str(tmp_path / "checkpoint")),
        '"tenants"': repr(str(tmp_path / "tenants")),
        '"scored"': repr(str(tmp_path / "scored")),
        ".start()": ".trigger(availableNow=True).start()",
    }.items():
        assert shown in code
        code = code.replace(shown, here)
    exec(code, {"spark": spark})
    assert spark.read.parquet(str(tmp_path / "scored")).count() == len(records)
    assert spark.read.parquet(str(tmp_path / "live")).count() == learned("live.db") == len(records)
    for state in ("model.db", "state.db"):
        assert_holds(state, records)
        run("run", write_lines("more.jsonl", records[:5]), "--state", state)  # it takes over
        assert_holds(state, records + records[:5])
