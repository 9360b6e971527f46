"""--threads changes where the output is written, and nothing else. See test_deferred.py too."""

import gzip
import os
import random
import threading
from contextlib import closing
from pathlib import Path

import pytest
from support import timed
from support.commands import read_lines, write_lines
from support.data import full_only

import streamnb
from streamnb.config.settings import Settings
from streamnb.connectors.files.sink import FileSink
from streamnb.connectors.files.source import open_source
from streamnb.engine import _predictions
from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening
from streamnb.runtime import checkpoint, writer
from streamnb.state import storage
from streamnb.state.packing import pack

JOB = {"id": "id", "time": "t", "label_delay": "137s", "entity": "who", "positive": "b"}


@pytest.fixture
def records():
    found, _ = timed.stream(0, 30_000, "delayed")
    found[5000] |= {"id": 'a "quoted" one', "more": "é"}
    found[7000] |= {"x": "bad"}
    return found


@pytest.fixture
def writers(monkeypatch):
    """The thread of each write, as the output gets it."""
    names, write = [], FileSink.write_batch

    def noted(sink, predictions):
        names.append(threading.current_thread().name)
        write(sink, predictions)

    monkeypatch.setattr(FileSink, "write_batch", noted)
    return names


@pytest.mark.parametrize(
    "more", [{}, pytest.param({"explain": 1, "pass_": ["who", "time"]}, marks=full_only)]
)
def test_any_number_gives_the_same_bytes(more, records, writers, monkeypatch):
    monkeypatch.setattr(checkpoint, "CHECKPOINT_SECONDS", 3600)  # each would end a batch early
    source, found = write_lines("in.jsonl", records), []
    for threads in (1, 2):
        writers.clear()
        sinks = {"output": f"{threads}.jsonl.gz", "dead_letter": f"{threads}.dead"}
        with streamnb.Engine(state=f"{threads}.db", threads=threads, **JOB, **more) as engine:
            engine.run(source, **sinks)
        lines = gzip.decompress(Path(sinks["output"]).read_bytes())
        model = pack(storage.read(f"{threads}.db")["model"])
        found.append((lines, Path(sinks["dead_letter"]).read_bytes(), model))
        assert (set(writers) == {"MainThread"}) == (threads == 1)
    assert found[0] == found[1]
    assert found[0][0].count(b"\n") == len(records) - 1


def test_stops_and_crashes_leave_the_same_output(records, monkeypatch):
    monkeypatch.setattr(writer, "_BATCH_RECORDS", 100)
    source = write_lines("in.jsonl", records)
    with streamnb.Engine(threads=1, dead_letter="dead", **JOB) as engine:
        engine.run(source, output="unbroken.jsonl")
    stored = {"state": "s.db", "output": "out.jsonl", "dead_letter": "dead.jsonl"}
    assert timed.with_restarts(random.Random(1), [source], threads=2, **stored, **JOB) > 0
    assert Path("out.jsonl").read_bytes() == Path("unbroken.jsonl").read_bytes()


def test_a_lone_record_is_written_at_once(records, writers):
    with streamnb.Engine(threads=2, output="out.jsonl", **JOB) as engine:
        engine.run(write_lines("in.jsonl", records[:1]))
        engine.process(records[1])
        assert len(read_lines("out.jsonl")) == 2
    assert writers == ["MainThread"] * 2


def test_a_write_that_fails_ends_the_run_and_loses_nothing(records, monkeypatch):
    source, write, calls = write_lines("in.jsonl", records[:7000]), FileSink.write_batch, []
    monkeypatch.setattr(writer, "_BATCH_RECORDS", 100)

    def failing(sink, predictions):
        calls.append(len(predictions))
        if len(calls) == 2:
            raise RunError("the disk is full")
        write(sink, predictions)

    stored = {"state": "s.db", "output": "out.jsonl", "threads": 2}
    monkeypatch.setattr(FileSink, "write_batch", failing)
    with pytest.raises(RunError, match="disk is full"), streamnb.Engine(**stored, **JOB) as engine:
        engine.run(source)
    assert len(calls) == 2
    with streamnb.Engine(**stored, **JOB) as engine:
        engine.run(source)
    assert [int(line["source"][9:]) for line in read_lines("out.jsonl")] == [*range(1, 7001)]


def test_what_was_scored_before_a_fault_is_written(records):
    source = write_lines("in.jsonl", records[2000:4000] + records[:2000])
    for threads in (1, 2):
        with pytest.raises(RunError, match="not in time order"), streamnb.Engine(**JOB) as engine:
            engine.run(source, output=f"{threads}.jsonl", threads=threads)
    assert len(read_lines("1.jsonl")) > 1000
    assert Path("1.jsonl").read_bytes() == Path("2.jsonl").read_bytes()


def test_a_file_goes_on_from_a_record_of_an_earlier_batch(records):
    """The engine holds those after a jump in time, until it has seen what follows them."""
    source = write_lines("in.jsonl", records)
    with closing(open_source(source, Opening(Settings()))) as first:
        (earlier,), _ = first.poll(), first.poll()
        position = first.position_at({source: earlier.places[-10]})
    with closing(
        open_source(source, Opening(Settings(), positions={first.name: position}))
    ) as again:
        assert again.poll()[0].places[0] == earlier.places[-10]


def test_make_test_threads_runs_the_sanitised_modules():
    is_asked = os.environ.get("STREAMNB_BUILD") == "threads"
    assert ("/build/threads/" in _predictions.__file__) == is_asked
