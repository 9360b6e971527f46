"""Files as people save them give the clean file's model, or a message that names the cause."""

import gzip
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from support.commands import inspect, parsed, read_lines, refusal, run, write_lines
from support.records import assert_holds, model_of

CLEAN = [
    {"size": None, "town": "Zürich", "sold": True, "label": "1"},
    {"size": 1.5, "town": None, "sold": False, "label": "1"},
    {"size": -0.25, "town": "St. Gall, East", "sold": True, "label": "0"},
    {"size": 1234.5, "town": "Zürich", "sold": False, "label": "0"},
]
CSV = (
    "size,town,sold,label\n,Zürich,true,1\n1.5,,false,1\n"
    '-0.25,"St. Gall, East",true,0\n1234.5,Zürich,false,0\n'
)
EUROPEAN = (
    "size;town;sold;label\n;Zürich;true;1\n1,5;;false;1\n"
    "-0,25;St. Gall, East;true;0\n1234,5;Zürich;false;0\n"
)
FORMS = {
    "clean": CSV,
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "no last line end": CSV.strip(),
    "blank rows": "\n" + CSV.replace("\n", "\n\n,,,\n  \n"),
    "title": "Sales, by town\nlabel\n\n" + CSV,
    "separator hint": "sep=;\n" + EUROPEAN,
    "semicolons": EUROPEAN,
    "tabs": EUROPEAN.replace(";", "\t").replace(",5", ".5").replace(",25", ".25"),
    "spaces": CSV.replace(",", " , ").replace("Gall , ", "Gall,"),
    "markers": CSV.replace("\n,", "\nNA,").replace(",,", ",?,"),
    "letter case": CSV.replace("label", "Label"),
    "spreadsheet values": CSV.replace("true,1", "TRUE,1.0").replace("false", "False"),
    "number spellings": CSV.replace("1.5", "+15E-1").replace("-0.25", "-.250"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CSV.splitlines())),
    "header again": CSV.replace("1234.5", "size,town,sold,label\n1234.5"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_csv(form):
    Path("in.csv").write_text(FORMS[form], newline="")
    run("run", "in.csv", "--state", "s.db")
    assert_holds("s.db", CLEAN)


@pytest.mark.parametrize(
    ("data", "flags", "message"),
    [
        (CSV.encode("cp1252"), "--encoding cp1252", "--encoding"),
        (CSV.encode("utf-16"), "--encoding utf-16", "--encoding"),
        (CSV.replace("1234.5", '"1,234.5"').encode(), "--decimal point", "--decimal"),
        (EUROPEAN.replace("1234,5", "1.234,5").encode(), "--decimal comma", "--decimal"),
    ],
    ids=["cp1252", "utf-16", "thousands", "european thousands"],
)
def test_forms_that_need_a_flag(data, flags, message):
    Path("in.csv").write_bytes(data)
    assert message in run("run", "in.csv", status=2 if b"\0" in data else 1).stderr
    run("run", "in.csv", "--state", "s.db", *flags.split())
    assert_holds("s.db", CLEAN)


def test_a_dash_among_numbers_is_no_value():
    Path("in.csv").write_text(CSV.replace("\n,", "\n-,"), newline="")
    assert "Say so with --missing" in run("run", "in.csv", "--state", "s.db").stderr
    assert "Say so" not in run("run", "in.csv", "--state", "t.db", "--missing", "-").stderr
    for state in ("s.db", "t.db"):
        assert_holds(state, CLEAN)


def test_a_number_that_reads_two_ways_is_never_guessed():
    Path("in.csv").write_text("x;label\n1.234;a\n")
    assert "in.csv:2: in column 'x', '1.234' can be read in two ways" in refusal("run", "in.csv")
    for mark, x in {"comma": 1234, "point": 1.234}.items():
        run("run", "in.csv", "--decimal", mark, "--state", mark)
        assert_holds(mark, [{"x": x, "label": "a"}])


def test_every_format_gives_the_same_model():
    records = [record | {"label": int(record["label"])} for record in CLEAN]
    frame = pd.DataFrame(records, index=[7, 3, 9, 1])
    frame["size"] = [None if r["size"] is None else Decimal(str(r["size"])) for r in CLEAN]
    frame.to_parquet("in.parquet")
    Path("in.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    for name in ("in.parquet", "in.csv.gz", write_lines("in.jsonl", records)):
        for _ in range(2):
            run("run", name, "--state", f"{name}.db")
        assert_holds(f"{name}.db", CLEAN)
    run("run", "-", "--format", "csv", "--state", "s.db", stdin=CSV)
    assert_holds("s.db", CLEAN)
    frame[:2].to_parquet("in.parquet")
    assert "replaced" in refusal("run", "in.parquet", "--state", "in.parquet.db")


def test_a_bad_row_costs_only_itself():
    Path("in.csv").write_text('t,label\n"two\nlines",a\n"stray,a\nok,a\nx,y,a\nshort\n"q",a\n')
    run("run", "in.csv", "--state", "s.db", "--dead-letter", "dead.jsonl")
    assert_holds("s.db", [{"t": t, "label": "a"} for t in ("two\nlines", "ok", "q")])
    assert [(letter["source"], letter["value"]) for letter in read_lines("dead.jsonl")] == [
        *[("in.csv:4", '"stray,a'), ("in.csv:6", "x,y,a"), ("in.csv:7", "short")]
    ]


def test_quoted_cells_across_many_reads():
    records = [{"t": f"line {i % 7}\r\n" * 20 + "end", "label": "a"} for i in range(3000)]
    pd.DataFrame(records).to_csv("in.csv", index=False, lineterminator="\r\n")
    result = run("run", "in.csv", "--state", "s.db", "--output", "-")
    assert_holds("s.db", records)
    assert parsed(result.stdout)[-1]["source"] == f"in.csv:{2 + 21 * 2999}"


def test_an_endless_line_is_refused_in_bounded_memory():
    Path("in.jsonl").write_bytes(b"x" * 40_000_000 + b'\n{"label": "a"}\n')
    run("run", "in.jsonl", "--state", "s.db", "--dead-letter", "dead.jsonl")
    assert inspect("s.db")["events_learned"] == 1
    assert [len(letter["value"]) for letter in read_lines("dead.jsonl")] == [16 << 20]


def test_a_scorer_finds_the_header_by_the_models_features():
    model = model_of(CLEAN)
    model.save("m.db")
    Path("in.csv").write_text("Export\nSIZE;Town\n1,5;Zürich\n")
    (prediction,) = parsed(run("predict", "m.db", "in.csv", "--output", "-").stdout)
    assert prediction["probabilities"] == model.predict_proba_one({"size": 1.5, "town": "Zürich"})


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("in.csv", b"", "is empty"),
        ("in.csv", b"x,x,label\n", "two columns named 'x'"),
        ("in.csv.gz", CSV.encode(), "Not a gzipped file"),
        ("in.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:30], "cut short"),
        ("in.json", b'[\n  {"label": 1}\n]', "indented JSON"),
        ("in.parquet", b"nothing", "not a Parquet file"),
        ("in.xlsx", b"PK", "expected CSV"),
    ],
    ids=range(7),
)
def test_an_unusable_file_gets_one_line(name, data, message):
    Path(name).write_bytes(data)
    assert message in refusal("run", name)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "-"])
def test_a_doubtful_first_cell_does_not_decide_the_kind(cell):
    Path("in.csv").write_text(f"x,label\n{cell},a\n1,a\n2,b\n")
    result = run("run", "in.csv", "--state", "s.db")
    assert f"so '{cell}' in it is read as no value. Say so with --missing" in result.stderr
    assert_holds("s.db", [{"label": "a"}, {"x": 1, "label": "a"}, {"x": 2, "label": "b"}])
