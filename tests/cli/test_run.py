import base64
import csv
import gzip
import json
import os
import pty
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from support.commands import COMMAND, inspect, parsed, read_lines, refusal, run, write_lines
from support.records import assert_holds, features, made_up

import streamnb

RECORDS = made_up(300)


def test_each_record_is_scored_and_then_learned():
    result = run("run", write_lines("in.jsonl", RECORDS), "--output", "-")
    model, expected = streamnb.NaiveBayes(), []
    for index, record in enumerate(RECORDS):
        x = features(record)
        expected.append(
            {
                "id": None,
                "prediction": model.predict_one(x),
                "probabilities": model.predict_proba_one(x),
                "model_version": index,
                "source": f"in.jsonl:{index + 1}",
            }
        )
        model.learn_one(x, record["label"])
    assert parsed(result.stdout) == expected
    assert "inferred as gaussian: x\ninferred as categorical: colour\n" in result.stderr
    assert "300 learned, 300 scored" in result.stderr
    general = run("run", "in.jsonl", "--output", "-", "--ignore", "absent")
    assert general.stdout == result.stdout


def test_several_sources_and_standard_input():
    Path("a.jsonl.gz").write_bytes(gzip.compress(write_lines(Path("a"), RECORDS[:99]).read_bytes()))
    write_lines("b.jsonl", RECORDS[99:200])
    piped = "\n".join(map(json.dumps, RECORDS[200:]))
    result = run("run", "a.jsonl.gz", "b.jsonl", "-", "--state", "s.db", stdin=piped)
    assert result.stdout == ""
    assert_holds("s.db", RECORDS)


def test_a_pipe_is_answered_line_by_line(start):
    process = start("run", "-", "--output", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    for version in range(3):
        process.popen.stdin.write(b'{"x": 1, "label": "a"}\n')
        process.popen.stdin.flush()
        assert json.loads(process.popen.stdout.readline())["model_version"] == version
    process.stop()


def test_labels_and_ids_become_text_and_objects_flatten():
    records = [
        {"key": 1.0, "out": {"y": 1}, "a": {"b": "3.5", "c": {"d": True}}},
        {"key": "007", "out": {"y": 1.0}, "a": {"b": 4}},
        {"key": 2**70 + 1, "out": {"y": "1"}, "a": {"b": 5}},
        {"key": 4, "out": {"y": "01"}, "a": {"b": float("nan"), "c": {"d": False}}},
    ]
    flags = ["--id", "key", "--label", "out.y", "--state", "s.db", "--output", "-"]
    result = run("run", write_lines("in.jsonl", records), *flags)
    assert [p["id"] for p in parsed(result.stdout)] == ["1", "007", str(2**70 + 1), "4"]
    facts = inspect("s.db")
    assert facts["classes"] == {"1": 3, "01": 1}
    kinds = {name: feature["kind"] for name, feature in facts["features"].items()}
    assert kinds == {"a.b": "gaussian", "a.c.d": "categorical"}


POISON = {
    b"{not json": "not JSON",
    b'{"x": "\xff"}': "not UTF-8",
    b'{"colour": "\\ud800", "label": "a"}': "not valid Unicode",
    b"[1, 2]": "an array",
    b'{"a":' * 10_000 + b"1" + b"}" * 10_000: "nested over the limit of 32",
    b'{"a":' + b"[" * 40 + b"]" * 40 + b"}": "nested over the limit of 32",
    b'{"t": "' + b"x" * (1 << 20) + b'"}': "over the limit of 1,048,576 bytes",
    b'{"new": 1, "x": "tall", "label": "z"}': "'x' is 'tall', not a number",
    b'{"x": Infinity, "label": "a"}': "not a finite number",
    b'{"x": 1e999, "label": "a"}': "not a finite number",
    b'{"x": ' + b"9" * 5000 + b"}": "digits",
    b'{"x": 1, "label": ["a"]}': "field 'label'",
    b'{"a.b": 1, "a": {"b": 2}}': "two fields flatten",
    b'{"price": "$1,200", "label": "a"}': "--feature price=categorical",
}


def test_bad_records_go_to_the_dead_letter_sink_as_they_came():
    good = [json.dumps(record).encode() for record in RECORDS]
    Path("in.jsonl").write_bytes(b"\n".join([*good[:10], *POISON, *good[10:]]))
    run("run", "in.jsonl", "--dead-letter", "dead.jsonl", "--state", "s.db")
    assert_holds("s.db", RECORDS)
    letters = read_lines("dead.jsonl")
    for line, letter, (value, reason) in zip(range(11, 99), letters, POISON.items(), strict=False):
        assert letter["source"] == f"in.jsonl:{line}"
        assert reason in letter["reason"]
        assert (
            letter.get("value", "").encode() or base64.b64decode(letter["value_base64"])
        ) == value
    assert len(letters) == len(POISON)


def test_without_that_sink_they_are_reported_and_the_status_is_one():
    Path("in.jsonl").write_text('{"x": 1, "label": "a"}\n\noops\n{"x": "\\u001b[2J"}\n')
    result = run("run", "in.jsonl", status=1)
    assert "warning: in.jsonl:3: not JSON" in result.stderr
    assert "warning: in.jsonl:4: feature 'x' is '\\x1b[2J'" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("in.csv --label y", "in.csv has no column 'y'"),
        ("in.csv --id key", "in.csv has no column 'key'"),
        ("in.csv --output in.csv", "already used by this run"),
        ("in.csv ./in.csv", "given twice"),
        ("in.csv --output absent/out.jsonl", "No such file"),
        ("in.csv --state absent/s.db", "No such file"),
        ("ftp://host/in.csv", "ftp:// has no connector"),
        ("kafka://127.0.0.1:9092", "expected kafka://host:port/topic"),
        ("in.csv --feature x=normal", "expected categorical, gaussian"),
        ("in.csv --feature x", "expected NAME=KIND"),
        ("in.csv --alpha -1", "alpha is -1.0"),
        ("in.csv --threshold 0.5", "needs --positive"),
        ("in.csv --positive a --threshold 2", "expected 0 to 1"),
        ("in.csv --labels in.csv", "--labels needs --id"),
        ("in.csv --label-wait 5", "expected a duration"),
        ("in.csv --half-life 1h", "name a field with --time"),
        ("in.csv --id x --relabel --half-life 9", "--relabel takes no --half-life in events"),
        ("in.csv --encoding klingon", "--encoding"),
        ("in.csv --listen nowhere", "expected HOST:PORT"),
        ("in.csv --config in.csv", "not valid TOML"),
        ("", "nothing to learn from"),
    ],
)
def test_mistakes_get_one_line(arguments, message):
    Path("in.csv").write_text("x,label\n1,a\n")
    assert message in refusal("run", *arguments.split())
    assert Path("in.csv").read_text() == "x,label\n1,a\n"


def test_likely_mistakes_get_a_warning():
    records = [{"n": "unknown"}, *[{"n": i, "N": "?"} for i in range(5)], {"N": 1}]
    log = run("run", write_lines("in.jsonl", [r | {"label": 1} for r in records])).stderr
    assert "'n' is categorical because its first value was 'unknown'" in log
    assert "'?' in 'N' is read as no value" in log
    assert "'n' and 'N' differ only in letter case" in log
    assert "no record has the field 'y'" in run("run", "in.jsonl", "--label", "y").stderr


def test_every_parameter_is_a_flag_and_a_setting():
    records = [
        {"t": {"hi": 2}, "n": 3, "v": 1, "no": [1], "at": "2024-01-01T00:00:00Z", "label": "a"},
        {"t": "bye now", "n": 9, "v": 2, "at": 1704070800000, "label": "b"},
    ]
    write_lines("in.jsonl", records)
    flags = (
        "--feature t=bernoulli --feature n=5,7.5 --feature no=ignore --numeric histogram --alpha 2 "
        "--m 3 --var-prior 0.5 --priors a=0.25,b=0.75 --half-life 1h --time at"
    )
    run("run", "in.jsonl", "--state", "flags.db", *flags.split())
    Path("run.toml").write_text(
        'sources = ["in.jsonl"]\nstate = "${FOLDER}/file.db"\nnumeric = "histogram"\nalpha = 9\n'
        'm = 3\nvar-prior = 0.5\npriors = {a = 0.25, b = 0.75}\nhalf_life = "60m"\ntime = "at"\n'
        '[features]\nt = "bernoulli"\nn = [5, 7.5]\nno = "ignore"\n'
    )
    run("run", "--config", "run.toml", "--alpha", 2, env=os.environ | {"FOLDER": "."})
    expected = streamnb.NaiveBayes(
        features={"t": "bernoulli", "n": [5, 7.5], "no": "ignore"},
        numeric="histogram",
        alpha=2,
        m=3,
        var_prior=0.5,
        priors={"a": 0.25, "b": 0.75},
        half_life=timedelta(hours=1),
    )
    for state in ("flags.db", "file.db"):
        assert streamnb.load(state)._get_params() == expected._get_params()
        assert inspect(state)["classes"] == pytest.approx({"a": 0.5, "b": 1})
    Path("run.toml").write_text("aplha = 1")
    assert "did you mean alpha?" in refusal("run", "--config", "run.toml")


def test_select_and_ignore():
    write_lines("in.jsonl", [{"a": {"b": 1, "c": 2}, "d1": 3, "d2": 4, "e": 5, "label": "x"}])
    choice = ["--select", "a", "--select", "d*", "--ignore", "a.c"]
    run("run", "in.jsonl", "--state", "s.db", *choice)
    assert sorted(inspect("s.db")["features"]) == ["a.b", "d1", "d2"]


def test_weights_thresholds_and_reasons():
    records = [{"c": "p", "w": 8, "label": "ok"}, {"c": "p", "w": "2", "label": "bad"}]
    write_lines("in.jsonl", [*records, {"c": "p", "w": 0, "label": "new"}, {"c": "p", "d": 1}])
    flags = ["--weight", "w", "--positive", "bad", "--explain", 1, "--output", "-"]
    low = parsed(run("run", "in.jsonl", *flags, "--threshold", 0.15).stdout)[-1]
    high = parsed(run("run", "in.jsonl", *flags, "--threshold", 0.25).stdout)[-1]
    assert low["probabilities"] == pytest.approx({"ok": 0.8, "bad": 0.2})
    assert (low["prediction"], high["prediction"], low["model_version"]) == ("bad", "ok", 2)
    assert low["explanation"]["features"] == {"c": 0}


def test_a_csv_sink_keeps_text_from_being_a_formula():
    write_lines("in.jsonl", [{"id": i, "x": 1, "label": "=1+1"} for i in ("-5", "@SUM(A1)")])
    run("run", "in.jsonl", "--id", "id", "--output", "out.csv")
    with open("out.csv", newline="") as file:
        rows = [(row["id"], row["prediction"]) for row in csv.DictReader(file)]
    assert rows == [("-5", ""), ("'@SUM(A1)", "'=1+1")]


def test_a_terminal_shows_progress():
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([*COMMAND, "demo"], stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while b"overall:" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen)
    assert process.returncode == 0
    assert "events/s · accuracy" in shown.decode()
    assert "after  2310 records:  89% right" in shown.decode()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "streamnb", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " click" in imports
    assert " numpy" not in imports
    assert " river" not in imports


def test_a_plain_run_starts_without_scipys_functions():
    source = write_lines("in.jsonl", [{"x": 1, "label": "a"}])
    command = [sys.executable, "-X", "importtime", "-m", "streamnb", "run", source]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " numpy" in imports
    assert " scipy.special" not in imports


@pytest.mark.parametrize("dependence", ["tan", "v=u"])
def test_inspect_lists_the_arcs(dependence):
    records = [{"u": i % 3, "v": "pqr"[i % 3], "label": i % 2} for i in range(100)]
    flags = ["--dependence", dependence, "--calibrate", "--state", "s.db"]
    run("run", write_lines("in.jsonl", records), *flags)
    assert inspect("s.db")["arcs"] == {"v": "u"}
    assert "depends on" in run("inspect", "s.db").stdout
    assert "a blend takes no --dependence" in refusal(
        "run", "in.jsonl", *flags[:2], "--model", "blend"
    )


@pytest.mark.parametrize("twin", ["CAFÉ", " café ", "café.", "cafe\u0301"])
def test_labels_that_look_alike_are_pointed_out(twin):
    write_lines("in.jsonl", [{"x": 1, "label": label} for label in ("café", "tea", twin)])
    assert f"and {twin!a} look alike" in run("run", "in.jsonl", "--state", "s.db").stderr
    assert list(inspect("s.db")["classes"]) == ["café", "tea", twin]


@pytest.mark.parametrize("flag", ["id", "time", "weight", "entity", "per", "pass", "feature"])
def test_a_misspelt_field_is_pointed_out(flag):
    write_lines("in.jsonl", [{"x": 1, "count": 7, "label": "a"}])
    kind, timed = "=gaussian" * (flag == "feature"), ["--time", "x"] * (flag == "entity")
    said = f"--{flag} names 'cuont', but no record has had that field"
    assert said in run("run", "in.jsonl", f"--{flag}", f"cuont{kind}", *timed).stderr
    assert "no record" not in run("run", "in.jsonl", f"--{flag}", f"count{kind}", *timed).stderr
