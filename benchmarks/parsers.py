"""µs of CPU only to parse a record, on one thread: the limit for a run from a file."""

import csv
import gzip

import msgspec
import pyarrow.csv
import pyarrow.json
import simdjson
from support.data import shared, stream

from streamnb.connectors.files.lines import CHUNK_BYTES
from streamnb.records._block import Block
from streamnb.records._csv_scanner import CsvScanner
from streamnb.records._events import Events
from streamnb.records._json_scanner import JsonScanner

from .timing import cpu_seconds, race

STREAMS = ["elec2", "bank", "sms"]


def blocks(lines):
    """Of the size that a run reads."""
    count = CHUNK_BYTES * len(lines) // sum(map(len, lines))
    return [b"".join(lines[i : i + count]) for i in range(0, len(lines), count)]


def json_parsers(pieces):
    scanner, decoder, parser = JsonScanner(), msgspec.json.Decoder(), simdjson.Parser()
    whole, options = b"".join(pieces), pyarrow.json.ReadOptions(use_threads=False)
    # Its Python binding takes one document, and would be slowed by a call for each line.
    arrays = [b"[%b]" % piece.rstrip().replace(b"\n", b",") for piece in pieces]
    return {
        "streamnb": lambda: [len(scanner.lines(Block(piece), 1)[0]) for piece in pieces],
        "PyArrow": lambda: pyarrow.json.read_json(pyarrow.BufferReader(whole), options),
        "msgspec": lambda: [len(decoder.decode_lines(piece)) for piece in pieces],
        "simdjson, to its tape": lambda: [len(parser.parse(array)) for array in arrays],
    }


def csv_parsers(names, pieces):
    scanner, whole = CsvScanner(names, ",", ["label"], []), b"".join(pieces)
    options = pyarrow.csv.ReadOptions(use_threads=False, column_names=names)

    def scan():
        for block in map(Block, pieces):
            events, line = Events(), 0
            while (line := scanner.scan(block, line, 1, events)) < len(block):
                events.append(
                    dict(zip(names, next(csv.reader([block[line].decode()])), strict=False))
                )
                line += 1

    return {
        "streamnb": scan,
        "PyArrow": lambda: pyarrow.csv.read_csv(pyarrow.BufferReader(whole), options),
    }


def costs(parsers, count):
    timed = {name: lambda p=parse: cpu_seconds(p) * 1e6 / count for name, parse in parsers.items()}
    return race(timed, rounds=7)


def tables():
    rows = []
    for name in STREAMS:
        records = [x | {"label": y} for x, y in stream(name)]
        lines = [msgspec.json.encode(record) + b"\n" for record in records]
        rows.append({"bytes": f"{name}, JSON"} | costs(json_parsers(blocks(lines)), len(lines)))
        header, *lines = gzip.decompress(shared(f"streams/{name}.csv.gz").read_bytes()).splitlines(
            True
        )
        parsers = csv_parsers(header.decode().strip().split(","), blocks(lines))
        rows.append({"bytes": f"{name}, CSV"} | costs(parsers, len(lines)))
    yield rows
