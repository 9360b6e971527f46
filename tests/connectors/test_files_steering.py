"""A file can go back to any record of its last batch, and an idle pipe holds nobody back."""

import gzip
import os
from contextlib import closing

import pandas as pd
import pytest
from support.commands import learned, write_lines
from support.files import written

from streamnb.config.settings import Settings
from streamnb.connectors.files.source import open_source
from streamnb.engine.protocols import Opening

COUNT = 9000
CSV = "n,t,label\r\n" + "".join(f'{n},"two\nlines{"." * 20}",a\r\n\r\n' for n in range(COUNT))
ARFF = "@relation r\n@attribute n numeric\n@attribute label {a}\n@data\n"
FILES = {
    "in.jsonl": "".join(f'{{"n": {n}, "label": "a"}}\n\n' for n in range(COUNT)),
    "in.csv": CSV,
    "in.csv.gz": gzip.compress(CSV.encode()),
    "in.arff": ARFF + "".join(f"{n},a\n% {'.' * 20}\n" for n in range(COUNT)),
    "in.parquet": pd.DataFrame({"n": range(COUNT), "label": "a"}).to_parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_position_lies_inside_the_last_batch(name):
    with closing(open_source(written(name, FILES[name]), Opening(Settings()))) as source:
        source.poll()
        (batch,) = source.poll()
        rows = [0, 5, len(batch.places) - 1]
        positions = [source.position_at({name: batch.places[row]}) for row in rows]
    for row, position in zip(rows, positions, strict=True):
        opening = Opening(Settings(), positions={source.name: position})
        with closing(open_source(name, opening)) as resumed:
            while not (again := resumed.poll()[0]).places:
                pass
        assert (again.places[0], again.records[0]) == (batch.places[row], batch.records[row])


def test_an_idle_pipe_holds_no_file_back(start):
    os.mkfifo("live.jsonl")
    with open("live.jsonl", "r+b", buffering=0) as pipe:
        pipe.write(b'{"t": 1, "label": "a"}\n')
        write_lines("in.jsonl", [{"t": t, "label": "b"} for t in range(2, 100)])
        process = start("run", "live.jsonl", "in.jsonl", "--time", "t", "--state", "s.db")
        process.until(lambda: learned("s.db") == 99)
        pipe.write(b'{"t": 100, "label": "a"}\n')
        process.until(lambda: learned("s.db") == 100)
    assert process.wait() == 0
