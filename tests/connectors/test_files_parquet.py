"""Parquet as other programs write it, and as a sink that can be resumed."""

import gzip
import os
import random
import resource
import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.commands import read_lines, write_lines
from support.files import learn, records_in, refused, written
from support.records import made_up

from streamnb.connectors.files import parquet_folder_sink, part_merge
from streamnb.connectors.files.sink import open_sink
from streamnb.connectors.files.source import open_source
from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening, Settings


def part(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table = pa.table(columns)
    pq.write_table(table.append_column("label", pa.repeat("a", len(table))), path)
    return path


def drained(source):
    while not source.status().ended:
        yield from source.poll()


def test_a_folder_as_spark_writes_it():
    part("d/day=10/town=S%C3%A3o Paulo%2FSP/part-0.snappy.parquet", x=[3], late=["p"])
    part("d/day=2/town=__HIVE_DEFAULT_PARTITION__/000000_0", x=[1, 2])
    for hidden in ("_temporary/0/a.parquet", ".staging/a.parquet", "day=2/.a.crc", "_metadata"):
        part(f"d/{hidden}", x=[9])
    written("d/_SUCCESS", "")
    assert records_in("d") == [
        *({"x": x, "label": "a", "day": 2, "town": None, "late": None} for x in (1, 2)),
        {"x": 3, "label": "a", "day": 10, "town": "São Paulo/SP", "late": "p"},
    ]
    assert "would be read as a part of d" in refused("d", output="d/out.parquet")
    os.mkdir("d/_delta_log")
    assert "a table of Delta" in refused("d")


def test_each_part_is_learned_once():
    assert learn(part("d/k=1/a.parquet", x=[1, 2]))["learned"] == 2
    part("d/k=2/a.parquet", x=[1, 2])
    whole = Path(part("d/k=2/b.parquet", x=[3])).read_bytes()
    written("d/k=2/b.parquet", whole[:-9])
    assert learn("d")["learned"] == 2
    written("d/k=2/b.parquet", whole)
    shutil.copytree("d", "e")
    part("e/k=0/a.parquet", x=[4, 5, 6])
    assert [learn(path)["learned"] for path in ("e", "e", "e/k=0/a.parquet")] == [4, 0, 0]
    shutil.rmtree("e/k=2")
    assert learn("e")["learned"] == 0
    part("e/k=2/compacted.parquet", x=[1, 2, 3])
    assert "may hold its records" in refused("e")
    assert [learn("e", accept_reset=reset)["learned"] for reset in (True, False)] == [3, 0]


def test_later_parts_may_take_the_place_of_earlier_ones():
    for day in (1, 2, 3):
        shutil.rmtree("d", ignore_errors=True)
        part(f"d/{day}.parquet", t=[datetime(2024, 3, day)])
        assert learn("d", time="t")["learned"] == 1


@pytest.mark.parametrize("form", [datetime.isoformat, datetime.timestamp, datetime.date])
@pytest.mark.parametrize("memory", [2000, 1 << 20])
def test_parts_merge_by_time_and_resume_anywhere(form, memory, monkeypatch):
    for name, value in {"_MEMORY_BYTES": memory, "_RUN_ROWS": 50, "BATCH_ROWS": 30}.items():
        monkeypatch.setattr(part_merge, name, value)
    chance, rows = random.Random(1), []
    for n in range(8):
        hours = [chance.randrange(100) + 50 * n * (n > 5) for _ in range(chance.randrange(120))]
        hours = sorted(hours) if n % 2 else hours
        times = [form(datetime(2024, 3, 1) + timedelta(hours=hour)) for hour in hours]
        part(f"d/{n}.parquet", t=times, n=range(len(rows), len(rows) + len(times)))
        rows += times
    found, positions = [], {}
    while len(found) < len(rows):
        with closing(open_source("d", Opening(Settings(time="t"), positions=positions))) as source:
            for batch in drained(source):
                count = chance.randrange(2 * len(batch.places))
                found += [
                    (batch.places[i], batch.records[i]["n"]) for i in range(len(batch.places))
                ][:count]
                if count < len(batch.places):
                    positions = {source.name: source.position_at({"d": batch.places[count]})}
                    break
    assert found == list(enumerate(sorted(range(len(rows)), key=rows.__getitem__), 1))


def test_more_files_than_handles():
    names = [part(f"d/{n}.parquet", x=[n]) for n in range(90)]
    names += [written(f"{n}.csv", f"x,label\n{n},a\n") for n in range(90)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 80, limits[1]))
    try:
        assert [learn(*each, state=None)["learned"] for each in (names, ["d"])] == [180, 90]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


NANOS = pa.array([1_500_000_000_123_456_789], pa.timestamp("ns"))
ISO = "2017-07-14T02:40:00.123456"


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (NANOS, [ISO]),
        (pa.ListArray.from_arrays([0, 1], NANOS), [[ISO]]),
        (pa.MapArray.from_arrays([0, 1], pa.array([b"k"]), NANOS), [ISO]),
        (pa.StructArray.from_arrays([NANOS], ["k"]), [ISO]),
        (pa.array([1500], pa.time64("ns")), ["00:00:00.000001"]),
        (pa.array([2**62], pa.duration("s")), [2.0**62]),
        (pa.array([0], pa.timestamp("us", "Nowhere/Land")), ["1970-01-01T00:00:00+00:00"]),
        (pa.array([0, -(10**8)], pa.date32()), ["1970-01-01", "out of range: -100000000"]),
        (pa.array([2**62, None], pa.timestamp("ms")), [f"out of range: {2**62}", None]),
        (pa.array(["Zürich".encode(), b"\xff", b"\0", None]), ["Zürich", "/w==", "AA==", None]),
        (pa.array([b"p", b"q"]).dictionary_encode(), ["p", "q"]),
        (pa.array([b"\xff"]).view(pa.string()), ["/w=="]),
    ],
    ids=lambda each: str(getattr(each, "type", "")),
)
def test_odd_columns(array, values):
    records = records_in(part("in.parquet", v=array))
    assert [record.get("v", record.get("v.k")) for record in records] == values


def test_the_wide_integers_of_polars():
    signed, unsigned = [-2, 2**100], [1, 2**127 + 1]
    columns = {"i": pl.Series(signed, dtype=pl.Int128), "u": pl.Series(unsigned, dtype=pl.UInt128)}
    frame = pl.DataFrame(columns | {"label": "a", "d": timedelta(seconds=2)})
    frame.with_columns(s=pl.struct("i")).write_parquet("in.parquet")
    assert records_in("in.parquet") == [
        {"i": i, "u": u, "label": "a", "d": 2.0, "s.i": i}
        for i, u in zip(signed, unsigned, strict=True)
    ]


def test_int96_does_not_wrap():
    table = pa.table({"t": [datetime(9999, 12, 31)], "label": ["a"]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert records_in("in.parquet")[0]["t"] == "9999-12-31T00:00:00"


@pytest.mark.parametrize("nested", [False, True])
def test_two_columns_with_one_name(nested):
    twins = [pa.array([1]), pa.array([2])], ["v", "v"]
    arrays, names = ([pa.StructArray.from_arrays(*twins)], ["v"]) if nested else twins
    pq.write_table(pa.table([*arrays, pa.array(["a"])], [*names, "label"]), "in.parquet")
    assert "named 'v'" in refused("in.parquet")
    assert learn("in.parquet", ignore="v")["learned"] == 1


def example(n):
    """Its columns come late, and change their types."""
    late = {"rate": n / 2, "new": n % 2 == 0} if n >= 25 else {}
    time = datetime(2024, 3, 1, tzinfo=UTC) + timedelta(hours=n)
    return {"id": f"e{n}", "t": time, "x": n if n < 35 else n + 0.5} | late


@pytest.mark.parametrize("name", ["ex.parquet", "ex.csv", "ex.csv.gz", "ex.jsonl"])
@pytest.mark.parametrize("seed", range(3))
def test_examples_are_there_once_after_any_kills(name, seed, monkeypatch):
    monkeypatch.setattr(parquet_folder_sink, "_PART_BYTES", 500)
    chance, positions, stored = random.Random(seed), {}, 0
    while stored < 60:
        sink, count = (
            open_sink(name, Opening(Settings(state="s.db"), "examples", positions)),
            stored,
        )
        while count < 60 and chance.random() < 0.8:
            sink.write_records([example(n) for n in range(count, count + 5)], ["id", "never"])
            count, position = count + 5, sink.flush()
            if chance.random() < 0.6:
                positions, stored = {sink.name: position}, count
        if "parquet" not in name or stored == 60:  # closing would put a folder's log in order
            sink.close()
    expected = pd.DataFrame(map(example, range(60)))
    if "parquet" in name:
        frame = pd.read_parquet(name)
        assert pl.read_parquet(name).to_dicts() == pq.read_table(name).to_pylist()
        assert [record["rate"] for record in records_in(name, id="id")][24:26] == [None, 12.5]
        assert (frame["never"].dtype, os.listdir()) == (float, [name])
        assert 1 < len(os.listdir(name)) < 8
    else:
        frame = pd.read_csv(name) if "csv" in name else pd.DataFrame(read_lines(name))
        frame["t"] = pd.to_datetime(frame["t"])
    assert frame[list(expected)].fillna(-1).to_dict("list") == expected.fillna(-1).to_dict("list")


def test_one_parquet_file_of_examples_gains_columns():
    with closing(open_sink("ex.parquet", Opening(Settings(), "examples"))) as sink:
        for n in (0, 40):
            sink.write_records([example(n)])
            sink.finish()
    table = pq.read_table("ex.parquet")
    assert table.to_pylist() == [example(0) | {"rate": None, "new": None}, example(40)]
    assert table.schema.types == [
        pa.string(),
        pa.timestamp("us", "UTC"),
        *[pa.float64()] * 2,
        pa.bool_(),
    ]


def test_many_runs_leave_one_part_of_predictions():
    os.mkdir("a")
    for folder, count in [("a", 0), ("a", 10), ("a", 20), ("b", 30)]:
        if folder == "b":
            shutil.copytree("a", "b")
        source = write_lines(f"{folder}/in.jsonl", made_up(30)[:count])
        learn(source, state=f"{folder}/s.db", output=f"{folder}/out.parquet")
        assert list(pd.read_parquet(f"{folder}/out.parquet")["model_version"]) == [*range(count)]
        assert len(os.listdir(f"{folder}/out.parquet")) == 1
    learn(source, state="other.db", output="other.parquet")
    assert "move it away" in refused(source, state="b/s.db", output="other.parquet")
    assert len(pd.read_parquet("other.parquet")) == 30


@pytest.mark.parametrize("role", ["table", "activity"])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("in.csv", "Customers\n\nwho;tier\nann;gold\nbob;none\n"),
        ("in.csv.gz", gzip.compress(b"who,tier\nann,gold\nbob,none\n")),
        (
            "in.parquet",
            pd.DataFrame({"who": ["ann", "bob"], "tier": ["gold", "none"]}).to_parquet(),
        ),
    ],
    ids=["csv", "gz", "parquet"],
)
def test_context_needs_no_label_or_id(role, name, data):
    opening = Opening(Settings(columns=("x", "label")), role)
    with closing(open_source(written(name, data), opening)) as source:
        records = [record for batch in drained(source) for record in batch.records]
    assert records == [{"who": "ann", "tier": "gold"}, {"who": "bob", "tier": "none"}]
    with pytest.raises(RunError, match="has no header"):
        open_source(written("bare.csv", "17850,2.5\n17851,3.5\n"), opening)


def test_a_tables_key_is_found_and_spelled_as_the_records_is():
    opening = Opening(Settings(), "table", key="customer_id")
    with closing(
        open_source(written("in.csv", "Customer ID,2024\n17850.0,p\n"), opening)
    ) as source:
        assert list(source.poll()[0].records) == [{"customer_id": "17850", "2024": "p"}]
