import gzip
import os
import pickle
import resource
import shutil
import signal
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from support.commands import inspect, learned, parsed, read_lines, refusal, run, write_lines
from support.records import assert_holds, features, made_up, model_of

import streamnb
from streamnb import NaiveBayes, StateError

RECORDS = made_up(200)
KEEP = ["--state", "s.db", "--output", "out.jsonl"]


def test_a_file_that_has_grown_continues():
    write_lines("in.jsonl", RECORDS[:120])
    run("run", "in.jsonl", *KEEP)
    assert "0 records" in run("run", Path("in.jsonl").absolute(), *KEEP).stderr
    write_lines("in.jsonl", RECORDS[120:], "a")
    run("run", "in.jsonl", *KEEP)
    assert_holds("s.db", RECORDS)
    unbroken = run("run", "in.jsonl", "--output", "-", "--state", "other.db")
    assert Path("out.jsonl").read_text() == unbroken.stdout
    assert inspect("s.db")["metrics"]["recent"] == inspect("other.db")["metrics"]["recent"]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("in.jsonl", '{"x": 1, "label": "a"}\n{"x": 2, "la', 'bel": "b"}\n'),
        ("in.jsonl", '{"x": 1, "label": "a"}', '\n{"x": 2, "label": "b"}'),
        ("in.csv", "x,label\r\n1,a\r\n2", ",b\r\n"),
        ("in.csv.gz", "x,label\n1,a\n", "2,b\n"),
    ],
)
def test_a_file_caught_in_mid_write(name, before, after):
    for text in (before, after):
        with (gzip.open if name.endswith("gz") else open)(name, "ab") as file:
            file.write(text.encode())
        run("run", name, "--state", "s.db")
    assert_holds("s.db", [{"x": 1, "label": "a"}, {"x": 2, "label": "b"}])


def test_a_replaced_file_is_noticed_and_a_moved_one_is_followed():
    run("run", write_lines("in.jsonl", RECORDS[:100]), "--state", "s.db")
    os.rename("in.jsonl", "moved.jsonl")
    run("run", "moved.jsonl", "--state", "s.db")
    write_lines("moved.jsonl", RECORDS[100:])
    assert "it was replaced" in refusal("run", "moved.jsonl", "--state", "s.db")
    run("run", "moved.jsonl", "--state", "s.db", "--accept-reset")
    assert_holds("s.db", RECORDS)


def test_an_output_file_may_be_rotated_but_not_edited():
    run("run", write_lines("in.jsonl", RECORDS[:100]), *KEEP)
    write_lines("in.jsonl", RECORDS[100:], "a")
    Path("out.jsonl").write_text("my notes\n")
    assert "has changed since the last checkpoint" in refusal("run", "in.jsonl", *KEEP)
    os.rename("out.jsonl", "notes")
    run("run", "in.jsonl", *KEEP)
    assert [p["model_version"] for p in read_lines("out.jsonl")] == list(range(100, 200))


def test_a_live_state_can_be_read_but_not_shared(start):
    learner = start("run", write_lines("in.jsonl", RECORDS), *KEEP, "--listen", "127.0.0.1:0")
    learner.until(lambda: learned("s.db") == 200)
    assert "in use by another learner" in refusal("run", "in.jsonl", *KEEP)
    with pytest.raises(StateError, match="learner"):
        NaiveBayes().save("s.db")
    assert inspect("s.db")["events_learned"] == 200
    assert "200 events learned" in run("inspect", "s.db").stdout
    scored = parsed(run("predict", "s.db", "in.jsonl", "--output", "-").stdout)
    model = model_of(RECORDS)
    assert [p["probabilities"] for p in scored] == [
        model.predict_proba_one(features(record)) for record in RECORDS
    ]
    learner.stop(signal.SIGINT)
    assert len(read_lines("out.jsonl")) == 200
    assert sorted(path.name for path in Path().glob("s.db*")) == ["s.db", "s.db.lock"]


def altered(statement):
    with closing(sqlite3.connect("s.db")) as database, database:
        database.execute(statement)


DAMAGE = {
    "cut": (lambda: os.truncate("s.db", 6000), "damaged"),
    "empty": (lambda: os.truncate("s.db", 0), "not a streamnb"),
    "text": (lambda: Path("s.db").write_text("hello" * 99), "not a streamnb"),
    "foreign": (lambda: altered("PRAGMA application_id = 1"), "not a streamnb"),
    "edited": (lambda: altered("UPDATE parts SET body = body || 'x'"), "checksum"),
    "partial": (lambda: altered("DELETE FROM parts WHERE name = 'run'"), "damaged"),
    "newer": (lambda: altered("PRAGMA user_version = 99"), "upgrade streamnb"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_file_is_refused_and_left_alone(kind):
    run("run", write_lines("in.jsonl", RECORDS), *KEEP)
    damage, message = DAMAGE[kind]
    damage()
    before = Path("s.db").read_bytes(), Path("out.jsonl").read_bytes()
    assert message in refusal("run", "in.jsonl", *KEEP)
    assert message in refusal("inspect", "s.db")
    with pytest.raises(StateError, match=message):
        streamnb.load("s.db")
    assert (Path("s.db").read_bytes(), Path("out.jsonl").read_bytes()) == before


def test_no_flipped_bit_gives_another_model():
    model = model_of(RECORDS)
    model.save("m.db")
    data, refused = Path("m.db").read_bytes(), 0
    for place in [place for place, byte in enumerate(data) if byte or place < 120]:
        Path("bad.db").write_bytes(data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1 :])
        try:
            assert pickle.dumps(streamnb.load("bad.db")._export()["features"][0]["moments"]) == (
                pickle.dumps(model._export()["features"][0]["moments"])
            )
        except StateError:
            refused += 1
    assert refused > 300


def test_settings_on_resuming():
    run(
        "run",
        write_lines("in.jsonl", RECORDS),
        "--state",
        "s.db",
        "--m",
        2,
        "--feature",
        "k=ignore",
    )
    before = Path("s.db").read_bytes()
    for flags, message in {
        "--feature x=categorical": "has 'x' as gaussian, not categorical",
        "--feature colour=ignore": "--ignore drops a field",
        "--half-life 10": "was learned with --half-life None",
        "--numeric histogram": "was learned with --numeric gaussian",
        "--label colour": "was learned with --label label",
        "--model blend": "holds the model nb",
        "--priors a=1": "lacks the class",
    }.items():
        assert message in refusal("run", "in.jsonl", "--state", "s.db", *flags.split())
    assert Path("s.db").read_bytes() == before
    flags = "--alpha 3 --var-prior 0 --priors uniform --feature x=gaussian"
    run("run", "in.jsonl", "--state", "s.db", *flags.split())
    run("run", "in.jsonl", "--state", "s.db")
    model, expected = (
        streamnb.load("s.db"),
        model_of(RECORDS, alpha=3, var_prior=0, priors="uniform"),
    )
    query = features(RECORDS[0])
    assert model.predict_proba_one(query) == expected.predict_proba_one(query)
    assert model.features == {"k": "ignore", "x": "gaussian"}


def test_saving_keeps_labels_names_and_parameters_as_they_were():
    labels = [1, "1", 2.5, False, (1, "a"), np.int16(7), np.str_("s"), 2**80, date(2024, 1, 1)]
    model = NaiveBayes(features={("a", 1): [0, 1]}, half_life=timedelta(hours=2))
    for index, label in enumerate(labels):
        model.learn_one({0: index, ("a", 1): index, "é": "x"}, label, t=index)
    model.save("m.db")
    loaded, query = streamnb.load(Path("m.db")), {0: 3, ("a", 1): 0.5, "é": "x"}
    assert loaded._get_params() == model._get_params()
    assert repr(loaded.predict_proba_one(query)) == repr(model.predict_proba_one(query))
    model.learn_one({}, frozenset(), t=9)
    with pytest.raises(StateError, match="cannot store frozenset"):
        model.save("m.db")
    assert [path.name for path in Path().iterdir()] == ["m.db"]
    assert streamnb.load("m.db").classes == tuple(labels)


def test_a_saved_model_can_start_a_run():
    model = NaiveBayes()
    model.learn_many(np.array([[1.0], [2.0]]), [0, 1])
    model.save("s.db")
    run("run", write_lines("in.jsonl", [{"0": 3, "label": 1}]), "--state", "s.db")
    assert_holds("s.db", [{"0": x, "label": y} for x, y in [(1, "0"), (2, "1"), (3, "1")]])


def test_hourly_copies_are_pruned_and_can_be_rolled_back_to():
    for hour in ("2020-01-01T01", "2020-01-01T02", "notes"):
        Path(f"s.db.{hour}").touch()
    run("run", write_lines("in.jsonl", RECORDS[:100]), *KEEP, "--keep", 2)
    older, copy = sorted(Path().glob("s.db.2*"))
    assert older.name == "s.db.2020-01-01T02"
    assert Path("s.db.notes").exists()
    run("run", write_lines("in.jsonl", RECORDS[100:], "a"), *KEEP)
    shutil.copy(copy, "s.db")
    assert learned("s.db") <= 100
    run("run", "in.jsonl", *KEEP)
    assert_holds("s.db", RECORDS)
    assert len(read_lines("out.jsonl")) == 200


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--output out.jsonl", "out.jsonl: File too large"),
        ("--id id", "check the disk's free space"),
    ],
)
def test_a_full_disk_stops_the_run_and_the_last_checkpoint_stays_good(flags, message):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    records = [record | {"id": index} for index, record in enumerate(made_up(20_000))]
    arguments = ["run", "in.jsonl", "--state", "s.db", "--ignore", "id", *flags.split()]
    write_lines("in.jsonl", records[:100])
    run(*arguments)
    write_lines("in.jsonl", records[100:], "a")
    assert message in run(*arguments, status=2, preexec_fn=small_disk).stderr
    assert_holds("s.db", records[: learned("s.db")])
    run(*arguments)
    assert_holds("s.db", records)


def test_a_device_with_no_space():
    write_lines("in.jsonl", RECORDS)
    result = run("run", "in.jsonl", "--state", "s.db", "--output", "/dev/full", status=2)
    assert "No space left on device" in result.stderr
    assert learned("s.db") == 0
