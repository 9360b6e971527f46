"""Files as people save them give the clean file's model, or a message that names the cause."""

import gzip
import re
from decimal import Decimal

import pandas as pd
import pytest
from support.commands import read_lines, refusal, run, write_lines
from support.files import learn, letters_of, records_in, refused, written
from support.records import assert_holds, model_of

from streamnb.engine.errors import RunError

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
ROWS = CSV.partition("\n")[2]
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
    "thousands": CSV.replace("1234.5", '"1,234.50"'),
    "european thousands": EUROPEAN.replace("1234,5", "1.234,50"),
    "text after a quote": CSV.replace('"St. Gall, East"', '"St. Gall," East'),
    "header again": CSV.replace("1234.5", "size,town,sold,label\n1234.5"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_csv(form):
    learn(written("in.csv", FORMS[form]))
    assert_holds("s.db", CLEAN)


@pytest.mark.parametrize(
    ("data", "settings", "flag"),
    [
        (CSV.encode("cp1252"), {"encoding": "cp1252"}, "--encoding"),
        (CSV.encode("utf-16"), {"encoding": "utf-16"}, "--encoding"),
        (CSV.replace("1234.5", "1 234.5"), {"decimal": "point"}, "--decimal"),
        (re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CSV), {"decimal": "comma"}, "--decimal"),
        (ROWS, {"columns": "size,town,sold,label"}, "has no header: line 1 looks like data"),
        (
            "\ufeff" + ROWS.replace("true", "TRUE"),
            {"columns": ["size", "town", "sold", "label"]},
            "--columns a,b,label",
        ),
    ],
    ids=["cp1252", "utf-16", "spaced thousands", "quoted commas", "no header", "marked"],
)
def test_forms_that_need_a_flag(data, settings, flag):
    try:
        said = letters_of(written("in.csv", data), state=None)[0]["reason"]
    except RunError as error:
        said = str(error)
    assert flag in said
    for _ in range(2):
        learn("in.csv", **settings)
    assert_holds("s.db", CLEAN)


def test_columns_must_fit_and_leave_a_label_file_its_header():
    written("in.csv", "7;0,5\n8;2,5\n")
    assert "has 2 columns, but --columns names 4" in refused("in.csv", columns="id,x,y,label")
    assert "--columns lacks 'label'" in refused("in.csv", columns="a,b")
    learn("in.csv", id="id", columns="id,x", labels=written("l.csv", "label,id\na,8\n"))
    assert_holds("s.db", [{"x": 2.5, "label": "a"}])


@pytest.mark.parametrize(
    ("rows", "hint"),
    [
        (",kg,\np,1,a\nq,2,b\n", "in.csv:2 looks like a row of units"),
        ("p,1,a\nq,2,b\nTotal,3,\n", "in.csv:4 looks like a row of totals"),
        ("p,1,\nq,2,b\nsummer,3,\n", None),
    ],
)
def test_a_row_of_units_or_totals_is_pointed_out(rows, hint, caplog):
    learn(written("in.csv", "name,x,label\n" + rows))
    assert hint in caplog.text if hint else "looks like" not in caplog.text


def test_a_dash_among_numbers_is_no_value(caplog):
    learn(written("in.csv", CSV.replace("\n,", "\n-,")), state="t.db", missing="-")
    assert "Say so" not in caplog.text
    learn("in.csv")
    assert "Say so with --missing" in caplog.text
    for state in ("s.db", "t.db"):
        assert_holds(state, CLEAN)


@pytest.mark.parametrize(
    ("data", "numbers"),
    [
        ("x;label\n1.234;a\n", {"comma": [1234], "point": [1.234]}),
        ('x,label\n"1,234",a\n', {"comma": [1.234], "point": [1234]}),
        (
            "x\tlabel\n1,234\ta\n7\ta\n2,500\ta\n",
            {"comma": [1.234, 7, 2.5], "point": [1234, 7, 2500]},
        ),
    ],
)
def test_a_number_that_reads_two_ways_is_never_guessed(data, numbers):
    message = refused(written("in.csv", data))
    assert re.match("in.csv:2: in column 'x', '1.234' .*two ways: give --decimal", message)
    for mark, values in numbers.items():
        learn("in.csv", decimal=mark, state=mark)
        assert_holds(mark, [{"x": x, "label": "a"} for x in values])


def test_the_other_numbers_say_what_a_comma_is_and_words_keep_theirs():
    written("in.csv", 'x,t,skip,label\n"1,234",p,"1,5",a\n0.5,"2,500","2,5",a\n3,q,"3,5",a\n')
    learn("in.csv", ignore="skip")
    rows = {1234: "p", 0.5: "2,500", 3: "q"}
    assert_holds("s.db", [{"x": x, "t": t, "label": "a"} for x, t in rows.items()])


def test_one_odd_comma_costs_only_its_row():
    (letter,) = letters_of(written("in.csv", 'x,label\n1,a\n"1,234",a\n2,a\n'))
    assert (letter["source"], "--decimal" in letter["reason"]) == ("in.csv:3", True)


def test_every_format_gives_the_same_model():
    records = [record | {"label": int(record["label"])} for record in CLEAN]
    frame = pd.DataFrame(records, index=[7, 3, 9, 1])
    frame["size"] = [None if r["size"] is None else Decimal(str(r["size"])) for r in CLEAN]
    frame.to_parquet("in.parquet")
    written("in.csv.gz", gzip.compress(CSV.encode()))
    for name in ("in.parquet", "in.csv.gz", write_lines("in.jsonl", records)):
        for _ in range(2):
            learn(name, state=f"{name}.db")
        assert_holds(f"{name}.db", CLEAN)
    run("run", "-", "--format", "csv", "--state", "s.db", stdin=CSV)
    assert_holds("s.db", CLEAN)
    frame[:2].to_parquet("in.parquet")
    assert "replaced" in refused("in.parquet", state="in.parquet.db")


def test_an_entity_is_the_same_however_it_is_spelled():
    settings = {"state": None, "entity": "who", "time": "t"}
    records = [
        {"who": who, "t": t, "label": t % 2} for t, who in enumerate([1, 1.0, 2, 1, 2.0, 1.0])
    ]
    lines = "".join("{who},{t},{label}\n".format(**record) for record in records)
    learn(written("in.csv", "Who,t,label\n" + lines), output="csv.jsonl", **settings)
    learn(write_lines("in.jsonl", records), output="json.jsonl", **settings)
    found = [[p["probabilities"] for p in read_lines(f"{n}.jsonl")] for n in ("csv", "json")]
    assert found[0] == found[1]


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_a_transform_may_make_the_label_and_the_time(name):
    frame = pd.DataFrame({"x": [1, 2], "status": ["ok", "bad"]})
    frame.to_parquet(name) if name == "in.parquet" else frame.to_csv(name, index=False)
    learn(name, time="t", transform=lambda r: {"x": r["x"], "t": r["x"], "label": r["status"]})
    with pytest.warns(UserWarning, match="transform"):
        assert_holds("s.db", [{"x": 1, "label": "ok"}, {"x": 2, "label": "bad"}])


def test_a_transform_gets_long_integers_and_their_digits_as_they_were():
    record = {"n": 2**60 + 1, "text": str(2**60 + 1), "less": -(2**53), "huge": 10**30}
    assert records_in(write_lines("in.jsonl", [record, record | {"huge": 1}]))[0] == record
    assert records_in("in.jsonl")[1] == record | {"huge": 1}


def test_a_bad_row_costs_only_itself():
    written("in.csv", 't,label\n"two\nlines",a\n"stray,a\nok,a\nx,y,a\nshort\n"q",a\n')
    assert [(letter["source"], letter["value"]) for letter in letters_of("in.csv")] == [
        *[("in.csv:4", '"stray,a'), ("in.csv:6", "x,y,a"), ("in.csv:7", "short")]
    ]
    assert_holds("s.db", [{"t": t, "label": "a"} for t in ("two\nlines", "ok", "q")])


def test_quotes_in_a_tsv_file_are_read_as_spreadsheets_read_them():
    cells = {
        '"Hi" she said': "Hi she said",
        '"never closed': '"never closed',
        "in between": "in between",
        'a 12"': 'a 12"',
        '"two\nlines"': "two\nlines",
        '"a\ttab and ""quotes"""': 'a\ttab and "quotes"',
        '"open to the end': '"open to the end',
    }
    written("in.tsv", "label\tt\n" + "".join(f"ham\t{cell}\n" for cell in cells))
    assert [record["t"] for record in records_in("in.tsv")] == list(cells.values())


def test_quoted_cells_across_many_reads():
    records = [{"t": f"line {i % 7}\r\n" * 20 + "end", "label": "a"} for i in range(3000)]
    pd.DataFrame(records).to_csv("in.csv", index=False, lineterminator="\r\n")
    learn("in.csv", output="out.jsonl")
    assert_holds("s.db", records)
    assert read_lines("out.jsonl")[-1]["source"] == f"in.csv:{2 + 21 * 2999}"


@pytest.mark.parametrize(
    ("line", "megabytes"),
    [("x" * 99, 2), ("x" * 97 + ",b", 2), ('""' + "x" * 9997, 40)],
    ids=["text", "rows", "endless"],
)
def test_a_quoted_cell_over_the_limit_is_one_rejection(line, megabytes):
    count = (megabytes << 20) // len(line)
    cell = f"{line}\n" * count
    (letter,) = letters_of(written("in.csv", f't,label\np,a\n"{cell}",a\nq,a\n'))
    assert (letter["source"], "over the limit" in letter["reason"]) == ("in.csv:3", True)
    assert letter["value"] == f'"{cell}",a'[: 16 << 20]
    assert learn("in.csv")["records"] == 0
    assert_holds("s.db", [{"t": "p", "label": "a"}, {"t": "q", "label": "a"}])


def test_a_stray_quote_in_a_large_file_costs_one_row():
    written("in.csv", 't,label\n"stray,a\n' + f"{'x' * 9999},a\n" * 4000)
    counts = learn("in.csv", state=None, ignore="t")
    assert (counts["rejected"], counts["learned"]) == (1, 4000)


def test_an_endless_line_is_refused_in_bounded_memory():
    letters = letters_of(written("in.jsonl", b"x" * 40_000_000 + b'\n{"label": "a"}\n'))
    assert [len(letter["value"]) for letter in letters] == [16 << 20]
    assert_holds("s.db", [{"label": "a"}])


def test_a_scorer_finds_the_header_by_the_models_features():
    model = model_of(CLEAN)
    model.save("m.db")
    written("in.csv", "Export\nSIZE;Town\n1,5;Zürich\n")
    learn("in.csv", state="m.db", read_only=True, output="out.jsonl")
    (prediction,) = read_lines("out.jsonl")
    assert prediction["probabilities"] == model.predict_proba_one({"size": 1.5, "town": "Zürich"})


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("in.csv", b"", "is empty"),
        ("in.csv", b"x,x,label\n", "two columns named 'x'"),
        ("in.csv", b"x,y\n1,a\n", "no column 'label' in its header ('x, y')"),
        ("in.csv", b"sunny,hot,no\nrainy,hot,yes\n", "has no header"),
        ("in.csv.gz", CSV.encode(), "Not a gzipped file"),
        ("in.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:30], "cut short"),
        ("in.json", b'[\n  {"label": 1}\n]', "indented JSON"),
        ("in.parquet", b"nothing", "not a Parquet file"),
        ("in.xlsx", b"PK", "expected CSV"),
    ],
    ids=range(9),
)
def test_an_unusable_file_gets_one_line(name, data, message):
    assert message in refused(written(name, data))


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "-"])
def test_a_doubtful_first_cell_does_not_decide_the_kind(cell, caplog):
    learn(written("in.csv", f"x,label\n{cell},a\n1,a\n2,b\n"))
    assert f"so '{cell}' in it is read as no value. Say so with --missing" in caplog.text
    assert_holds("s.db", [{"label": "a"}, {"x": 1, "label": "a"}, {"x": 2, "label": "b"}])


def test_doubtful_words_before_another_word_are_categories():
    words = ["none", "none", "bank", "store"]
    learn(written("in.csv", "x,label\n" + "".join(f"{word},a\n" for word in words)))
    assert_holds("s.db", [{"x": word, "label": "a"} for word in words])


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("columns", ["t label", "label t", "n t label", "n t u label"])
@pytest.mark.parametrize(("closer", "column"), [(6, "t"), (9, "t"), (505, "t"), (505, "label")])
def test_two_stray_quotes_cost_one_row(separator, columns, closer, column):
    rows = [{"n": str(n), "t": f"w{n}", "u": f"u{n}", "label": "ab"[n % 2]} for n in range(600)]
    rows[5]["t"], rows[closer][column] = '"w', '12"'
    rows = [{name: row[name] for name in columns.split()} for row in rows]
    lines = [columns.split(), *(row.values() for row in rows)]
    written("in.csv", "".join(separator.join(line) + "\n" for line in lines))
    assert records_in("in.csv", dead_letter="dead.jsonl") == rows[:5] + rows[6:]
    assert [letter["source"] for letter in read_lines("dead.jsonl")] == ["in.csv:7"]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("columns", ["t label", "label t", "n t label", "label n t"])
def test_a_real_cell_may_have_lines_that_split_as_rows_do(separator, columns):
    cells = ["Flat 2, High St\nLeeds", "Sir\nYours, Ann", "p, q\nr, s, t\nu, v", "p\nq, r, s"]
    cells += [f"w{n}" for n in range(20)]
    cells = [cell.replace(", ", separator) for cell in cells]
    rows = [{"n": str(n), "t": t, "label": "ab"[n % 2]} for n, t in enumerate(cells)]
    frame = pd.DataFrame(rows)[columns.split()]
    frame.to_csv("in.csv", sep=separator, index=False)
    assert records_in("in.csv") == frame.to_dict("records")


@pytest.mark.parametrize("name", ["in.txt", "in.data", "export", "in.csv.1"])
def test_an_unknown_extension_is_read_by_its_content(name):
    forms = [
        CSV,
        FORMS["title"],
        gzip.compress(EUROPEAN.encode()),
        pd.DataFrame(CLEAN).to_parquet(),
    ]
    for number, data in enumerate(forms):
        learn(written(name, data), state=f"{number}.db")
        assert_holds(f"{number}.db", CLEAN)


def test_csv_where_json_is_expected_gets_one_line():
    assert "give --format csv" in refusal("run", "-", stdin=CSV)
    assert "name it .csv" in refused(written("in.json", CSV))
