"""A file is known by its content, and one that is being written gives no half of a record."""

import gzip
import os
import shutil
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import read_lines, write_lines
from support.files import learn, letters_of, refused, written
from support.records import assert_holds, made_up

from streamnb.connectors.files.source import open_source
from streamnb.engine.protocols import Opening, Settings

RECORDS = made_up(600)
ROWS = "n,amount,label\n1,20,good\n2,900,fraud\n3,15,good\n"


def learned(*sources, **settings):
    return learn(*sources, **settings)["learned"]


def read(path, positions, reading=()):
    """The records that a source gives, and its name and position after them."""
    opening = Opening(Settings(state="s.db"), positions=positions, reading=reading)
    with closing(open_source(path, opening)) as source:
        records = []
        while not source.status().ended:
            records += [record for batch in source.poll() for record in batch.records]
        return records, {source.name: source.position()}


def test_daily_files_whose_folder_is_moved():
    os.mkdir("a")
    days = [write_lines(f"a/{n}.jsonl", RECORDS[20 * n : 20 * n + 20])[2:] for n in range(30)]
    assert learned(*(f"a/{day}" for day in days[:29])) == 580
    os.rename("a", "b")
    assert learned(*(f"b/{day}" for day in days)) == 20
    assert_holds("s.db", RECORDS)


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.csv.gz"])
def test_a_job_that_is_copied_there_and_back(output):
    def job(folder, count):
        source = write_lines(f"{folder}/in.jsonl", RECORDS[:count])
        learn(source, state=f"{folder}/s.db", output=f"{folder}/{output}")
        data = Path(folder, output).read_bytes()
        lines = (gzip.decompress(data) if output.endswith("gz") else data).splitlines()
        assert len(lines) == count + ("csv" in output)
        assert_holds(f"{folder}/s.db", RECORDS[:count])

    os.mkdir("a")
    job("a", 3)
    shutil.copytree("a", "b")
    with open(f"b/{output}", "ab") as file:
        file.write(b"what no checkpoint has counted")
    job("b", 3)
    job("b", 100)
    shutil.copytree("b", "a", dirs_exist_ok=True)
    job("a", 101)


def test_output_that_the_state_cannot_vouch_for_is_never_cut():
    learn(write_lines("in.jsonl", RECORDS[:10]), output="a.jsonl")
    shutil.copy("a.jsonl", "b.jsonl")
    learn(write_lines("in.jsonl", RECORDS[:30]), output="b.jsonl")
    for count in (5, 20):  # as copies that were taken before the state was
        kept = b"".join(Path("b.jsonl").read_bytes().splitlines(keepends=True)[:count])
        assert "move it away" in refused("in.jsonl", output=written("c.jsonl", kept))
        assert Path("c.jsonl").read_bytes() == kept


def test_an_output_file_that_is_rotated_and_put_back():
    learn(write_lines("in.jsonl", RECORDS[:10]), output="out.jsonl")
    os.rename("out.jsonl", "aside")
    learn("in.jsonl", output="out.jsonl")
    os.rename("aside", "out.jsonl")
    learn(write_lines("in.jsonl", RECORDS[:12]), output="out.jsonl")
    assert len(read_lines("out.jsonl")) == 12


@pytest.mark.parametrize("manner", ["rename", "gzip", "copytruncate"])
@pytest.mark.parametrize("name", ["e.jsonl", "e.csv"])
def test_a_rotated_log(name, manner):
    ending, count = ".gz" * (manner == "gzip"), 0

    def log(more):
        nonlocal count
        with open(name, "a") as file:
            file.write("x,label\n" * ("csv" in name and more and not file.tell()))
            for count in range(count + 1, count + more + 1):  # noqa: B020
                file.write(f"{count},a\n" if "csv" in name else f'{{"x":{count},"label":"a"}}\n')

    def rotate():
        for n in (2, 1):
            if os.path.exists(f"{name}.{n}{ending}"):
                os.rename(f"{name}.{n}{ending}", f"{name}.{n + 1}{ending}")
        data = Path(name).read_bytes()
        written(f"{name}.1{ending}", gzip.compress(data) if ending else data)
        os.truncate(name, 0) if manner == "copytruncate" else os.unlink(name)

    log(20)
    learn(name)
    for rotations, more in [(1, 3), (1, 0), (0, 15), (2, 20), (1, 20), (0, 0)]:
        for _ in range(rotations):
            log(5)
            rotate()
        log(more)
        learn(*sorted(map(str, Path().glob(f"{name}*")), reverse=True))
        assert_holds("s.db", [{"x": x + 1, "label": "a"} for x in range(count)])


def test_a_rotated_file_that_is_named_only_later():
    learn(write_lines("e.jsonl", RECORDS[:20]))
    write_lines("e.jsonl.1", RECORDS[:30])
    assert "name the old file too" in refused(write_lines("e.jsonl", RECORDS[30:50]))
    assert learned("e.jsonl", accept_reset=True) == 20
    assert learned("e.jsonl") == 0
    assert learned("e.jsonl.1", "e.jsonl") == 10


def test_an_edited_file_is_not_taken_for_a_rotation():
    learn(write_lines("e.jsonl.1", RECORDS[:20]), write_lines("e.jsonl", RECORDS[20:40]))
    os.rename("e.jsonl.1", "e.jsonl.2")
    write_lines("e.jsonl", RECORDS[20:30] + RECORDS[31:41])
    assert "it was replaced" in refused("e.jsonl.2", "e.jsonl")


def test_files_that_begin_alike_are_each_read_whole():
    learn(write_lines("a.jsonl", RECORDS[:50]), write_lines("one.jsonl", RECORDS[:1]))
    assert learned(write_lines("b.jsonl", RECORDS[:49] + RECORDS[60:70])) == 59
    assert learned(write_lines("copy.jsonl", RECORDS[:55])) == 5


@pytest.mark.parametrize("moved", [False, True])
def test_a_position_within_what_two_files_share_belongs_to_one(moved):
    os.mkdir("d")
    paths = [write_lines(f"d/{n}.jsonl", RECORDS[:100] + RECORDS[n : n + 5]) for n in (200, 300)]
    positions = {}
    for path, place in zip(paths, (51, 1), strict=True):
        with closing(open_source(path, Opening(Settings()))) as source:
            source.poll()
            positions[source.name] = source.position_at({path: place})
    if moved:
        os.rename("d", "e")
        paths = [f"e{path[1:]}" for path in paths]
    assert [len(read(path, positions, paths)[0]) for path in paths] == [55, 105]


def test_a_copy_of_the_records_can_give_their_labels():
    records = [{"id": n, "x": n, "label": "a"} for n in range(20)]
    positions = read(write_lines("in.jsonl", records), {})[1]
    opening = Opening(Settings(id="id"), "labels", positions)
    with closing(open_source(write_lines("labels.jsonl", records), opening)) as source:
        assert len(source.poll()[0].records) == 20


@pytest.mark.parametrize(
    ("name", "tail"), [("in.csv", ""), ("in.csv", "4,950,fra"), ("old.csv", "")]
)
def test_a_position_of_format_2(name, tail):
    lines = (ROWS + tail).splitlines()
    stored = {"lines": len(lines), "checksum": zlib.crc32("".join(lines).encode()), "decimal": None}
    written("in.csv", ROWS + "4,950,fraud\n5,7,good\n")
    records, _ = read("in.csv", {f"file:{os.path.realpath(name)}": stored})
    assert [record["n"] for record in records] == (["5"] if tail else ["4", "5"])


@pytest.mark.parametrize(
    ("before", "row"),
    [
        (ROWS, "4,950,fraud\n"),
        ('n,label,note\n1,a,"p"\n2,a,"q"\n3,a,"r"\n', '4,b,"one, two\nthree\n\nfour"\r\n'),
        ("n,label,t\n" + "".join(f"{n},a,2024-03-1{n}\n" for n in range(3)), "4,b,2024-04-25\n"),
        ("n,label,x\n" + "".join(f"{n},a,{n}.25\n" for n in range(20)), "4,b,950.75\n"),
        ('{"x": 1, "label": "a"}\n', '{"x": "Zürich", "label": "b"}\n'),
        ("", '{"x": 1, "label": "b"}\n'),
    ],
    ids=["label", "quoted", "time", "amount", "json", "first"],
)
def test_a_row_that_is_cut_at_any_byte(before, row):
    whole = (before + row).encode()
    name = "in.jsonl" if "{" in row else "in.csv"
    expected, _ = read(written(name, whole), {})
    for size in range(len(before), len(whole)):
        first, position = read(written(name, whole[:size]), {})
        again, position = read(name, position)
        rest, _ = read(written(name, whole), position)
        assert first + again + rest == expected, whole[:size]


@pytest.mark.parametrize("row", ["4,950,fraud", "4,950,other", '4,950,"fra"'])
def test_a_finished_file_needs_no_last_line_end(row):
    assert learned(written("in.csv", ROWS + row)) == 4
    assert learned(written("in.csv", f"{ROWS}{row}\n5,1,good\n")) == 1


def test_an_old_file_is_finished_whatever_it_ends_in():
    assert learned(written("in.csv", ROWS + "4,950,fra")) == 3
    os.utime("in.csv", (0, 0))
    assert learned("in.csv") == 1
    os.utime(written("bad.csv", ROWS + "5,6"), (0, 0))
    assert [letter["value"] for letter in letters_of("bad.csv", state="t.db")] == ["5,6"]
    assert learned(written("bad.csv", ROWS + "5,6,good\n"), state="t.db") == 1


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems do not tell")
def test_a_row_is_left_while_its_writer_has_the_file_open():
    with open("in.csv", "wb", buffering=0) as file:
        file.write(b"label,x\na,1\nb,95")
        assert learned("in.csv") == 1
        file.write(b"0")
    learn("in.csv")
    assert_holds("s.db", [{"x": 1, "label": "a"}, {"x": 950, "label": "b"}])


def test_a_row_that_was_wrongly_taken_for_whole_costs_no_other(caplog):
    assert learned(written("in.csv", "label,x\na,1\nb,95")) == 2
    assert learn(written("in.csv", "label,x\na,1\nb,950\na,3\n"))["records"] == 1
    assert "in.csv:3 has grown since it was read" in caplog.text


def test_the_classes_of_earlier_files_show_a_cut_label():
    learn(written("1.csv", ROWS))
    assert learned(written("2.csv", "n,amount,label\n4,950,fra")) == 0
    assert learned(written("2.csv", "n,amount,label\n4,950,fraud")) == 1


def test_half_a_character_in_another_encoding():
    whole = (ROWS + "4,950,fraud\n").encode("utf-16")
    counts = [learned(written("in.csv", whole[:size]), encoding="utf-16") for size in (-5, None)]
    assert counts == [3, 1]
