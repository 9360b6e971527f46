"""A slip of the hand destroys nothing, and a run that is cut short ends quietly."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import COMMAND, read_lines, refusal, write_lines
from support.files import learn
from support.records import assert_holds, made_up, model_of

import streamnb

RECORDS = made_up(20)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def files():
    model_of(RECORDS).save("m.db")
    write_lines("in.jsonl", RECORDS)
    write_lines("labels.jsonl", [{"id": 1, "label": "a"}])
    Path("run.toml").write_text("alpha = 1")
    os.mkdir("folder")
    os.symlink("m.db", "link.db")
    os.symlink("..", "folder/up")
    os.symlink("new.jsonl", "dangling.jsonl")
    os.link("in.jsonl", "hard.jsonl")
    return contents()


@pytest.mark.parametrize(
    "settings",
    [
        *[{"output": path} for path in ("m.db", "./m.db", "link.db", "folder/up/m.db", "m.db-wal")],
        *[{"output": path} for path in ("folder/../in.jsonl", "hard.jsonl", "file://in.jsonl")],
        {"dead_letter": "link.db"},
        {"output": "new.jsonl", "dead_letter": "dangling.jsonl"},
        {"output": "m.db", "read_only": True},
        {"dead_letter": "hard.jsonl", "read_only": True},
        {"state": "new.db", "output": "folder/../new.db"},
        {"state": "in.jsonl"},
        {"publish": "link.db"},
        {"publish": "hard.jsonl"},
        {"id": "id", "labels": "labels.jsonl", "output": "./labels.jsonl"},
        {"config": "run.toml", "output": "run.toml"},
    ],
    ids=str,
)
def test_a_file_is_never_written_over_by_any_path(files, settings):
    settings = {"state": "m.db"} | settings
    with pytest.raises(ValueError, match="already used by this run"):
        streamnb.Engine(sources="in.jsonl", **settings)
    assert contents() == files


def test_nor_by_a_later_run_of_one_engine(files):
    with streamnb.Engine(output="out.jsonl") as engine:
        engine.run("in.jsonl")
        before = contents()
        with pytest.raises(ValueError, match="is this engine's output"):
            engine.run("labels.jsonl", output="other.jsonl", dead_letter="./out.jsonl")
        assert contents() == before
        engine.run("labels.jsonl", output="./out.jsonl")
    assert len(read_lines("out.jsonl")) == len(RECORDS) + 1


def test_nor_through_a_command_or_its_standard_input(files):
    assert "m.db is already used" in refusal("predict", "m.db", "in.jsonl", "--output", "m.db")
    with open("in.jsonl") as file:
        command = [*COMMAND, "run", "-", "--output", "in.jsonl"]
        assert subprocess.run(command, stdin=file, capture_output=True).returncode == 2
    assert contents() == files


def rigged(fault, *arguments):
    program = f"{fault}\nfrom streamnb.cli.main import main; main()"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )


def test_ctrl_c_while_the_libraries_load_is_silent():
    fault = (
        "import os, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(lambda event, what: event == 'import' and what[0] == 'click'"
        " and os.kill(os.getpid(), signal.SIGINT))"
    )
    result = rigged(fault, "run", "in.jsonl")
    assert (result.returncode, result.stderr) == (-signal.SIGINT, "")


def test_no_memory_for_a_checkpoint_is_one_line_and_loses_nothing():
    learn(write_lines("in.jsonl", RECORDS[:10]))
    fault = "from streamnb.state import storage; storage.pack = lambda value: bytes(1 << 60)"
    result = rigged(fault, "run", write_lines("in.jsonl", RECORDS), "--state", "s.db")
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "out of memory" in result.stderr.splitlines()[-1]
    learn("in.jsonl")
    assert_holds("s.db", RECORDS)


def test_a_reader_that_leaves_ends_the_run_as_it_ends_other_commands(start):
    source = write_lines("in.jsonl", made_up(5000))
    process = start("run", source, "--output", "-", stdout=subprocess.PIPE)
    assert process.popen.stdout.readline()
    process.popen.stdout.close()
    assert process.wait() == 128 + signal.SIGPIPE
    assert not [line for line in process.log.splitlines() if "error" in line or "pipe" in line]


def test_a_backup_of_a_live_state_opens_without_a_write_and_can_be_saved_over():
    os.mkdir("backups")
    with streamnb.Engine(state="s.db") as engine:
        engine.run(write_lines("in.jsonl", RECORDS))
        with (
            closing(sqlite3.connect("s.db")) as live,
            closing(sqlite3.connect("backups/b.db")) as to,
        ):
            live.backup(to)  # what `sqlite3 s.db .backup` does
    touched = os.stat("backups").st_mtime_ns
    assert_holds("backups/b.db", RECORDS)
    learn("in.jsonl", state="backups/b.db", read_only=True, output="out.jsonl")
    assert (os.listdir("backups"), os.stat("backups").st_mtime_ns) == (["b.db"], touched)
    model_of(RECORDS[:5]).save("backups/b.db")
    assert_holds("backups/b.db", RECORDS[:5])
