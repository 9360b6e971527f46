"""On damaged bytes, the scanners agree with the libraries that they stand in front of."""

import math
import os
import random
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
from support.data import ROOT, full_only
from support.messy import NUMBERS, ODD, TEXTS, as_csv, as_json, damaged, messy

from streamnb import Engine, EventError
from streamnb.config.settings import Settings
from streamnb.connectors.files.header import Header
from streamnb.connectors.files.table import Table
from streamnb.connectors.payloads import JsonDecoder
from streamnb.connectors.payloads.dialects import PLACEHOLDERS
from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening
from streamnb.records._block import Block
from streamnb.records._events import Events
from streamnb.records.times import Times

ROUNDS = int(os.environ.get("STREAMNB_TEST_EXAMPLES", "120"))


def spelled(records):
    """So that 1 differs from 1.0, and 0.0 from -0.0."""
    return list(map(repr, Events(records)))


def test_json():
    decoder, taken = JsonDecoder(Opening(Settings(ignore=("a.c",)))), 0
    odd = [*NUMBERS, *TEXTS, *ODD, *ODD, *PLACEHOLDERS, {"$numberLong": "7"}, {"op": {"$oid": "f"}}]
    odd += [{text: 1} for text in PLACEHOLDERS] + [
        reduce(lambda v, _: {"d": v}, range(n), 1) for n in (8, 9, 40)
    ]
    odd.sort(key=repr)
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        values = [
            damaged(chance, as_json(chance, record)) for record in messy(chance, 40, 0.5, odd)
        ]
        events, left = decoder.scanner.values(values)
        rows = sorted(set(range(len(values))) - set(left))
        assert spelled(events[r] for r in rows) == spelled(decoder.decode(values[r]) for r in rows)
        taken += len(rows)
        if seed % 2:  # or few blocks would be UTF-8
            values = [value.decode(errors="ignore").encode() for value in values]
        block = Block(b"\n".join(values))
        lines = [
            line
            for line in block.data.splitlines(True)
            if line.removeprefix(b"\xef\xbb\xbf").strip()
        ]
        assert spelled(decoder.lines(block, 1)) == spelled(map(decoder.decode, lines))
    assert taken > 8 * ROUNDS


def test_numbers_are_the_nearest_doubles():
    chance, scanner = random.Random(0), JsonDecoder(Opening(Settings())).scanner
    texts = []
    for _ in range(100 * ROUNDS):
        whole, part = (str(chance.randrange(10 ** chance.randrange(1, 22))) for _ in "ab")
        power = chance.choice(["", "", "", f"e{chance.randrange(-40, 40)}"])
        texts.append(
            f"{chance.choice(['', '-'])}{whole}.{'0' * chance.choice([0, 0, 3, 20])}{part}{power}"
        )
    events, left = scanner.values([b'{"x":%b}' % text.encode() for text in texts])
    assert not left
    assert [repr(record["x"]) for record in events] == [repr(float(text)) for text in texts]


class Idle:
    """A scanner that leaves every row to Python."""

    def expect(self, *numbers):
        pass

    def scan(self, block, line, first, events):
        return line


@pytest.mark.parametrize(("separator", "decimal"), [(",", None), ("\t", "point"), (";", "comma")])
def test_csv(separator, decimal):
    names, opening = (
        ["id", "x", "", "n", "colour", "label"],
        Opening(Settings(id="id", decimal=decimal)),
    )
    values = [*NUMBERS, *TEXTS, "1,5", "1.234", "1,234.50", "1 234", "Label", "\xa0p"]

    def read(block, scanning):
        table = Table("in.csv", Header(0, separator, names), opening)
        table._scanner = table._scanner if scanning else Idle()
        try:
            events, _, used = table.read(block, 1, complete=True)
        except RunError as error:
            return str(error)
        return spelled(events), list(events.places), used

    for seed in range(ROUNDS):
        chance = random.Random(seed)
        rows = [[r.get(name, "") for name in names] for r in messy(chance, 20, 0.5, values)]
        data = b"".join(damaged(chance, as_csv(chance, [row], separator)) for row in rows)
        block = Block(data.decode(errors="ignore").encode() if seed % 8 else data)
        assert read(block, True) == read(block, False), seed


def test_a_long_label_stays_text_when_it_loses_its_point():
    table = Table("in.csv", Header(0, ",", ["x", "label"]), Opening(Settings(decimal="point")))
    events, _, _ = table.read(Block(b"1,%d.0\n" % 10**20), 1, complete=True)
    assert list(events) == [{"x": "1", "label": str(10**20)}]


def test_iso_times():
    chance, expected = random.Random(0), {}
    for _ in range(10 * ROUNDS):
        fields = map(chance.randrange, (2021 - 1790, 14, 33, 25, 61, 61))
        text = "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}".format(1790 + next(fields), *fields)
        text += chance.choice(["", ".5", ".1234567"]) + chance.choice(["", "Z", "+05:30", "-23:59"])
        text = damaged(chance, text.encode()).decode(errors="ignore")
        if len(text) >= 19:
            try:
                expected[text] = Times().seconds("t", text)
            except EventError:
                expected[text] = -math.inf
    with Engine(time="t") as engine:
        for text, seconds in sorted(expected.items(), key=lambda item: item[1]):
            if seconds == -math.inf:
                with pytest.raises(EventError, match="field 't'"):
                    engine.process({"t": text})
            elif seconds < 1.7e9:
                engine.process({"t": text})
                assert engine._session.pipeline.clock.now == seconds, text


@full_only
@pytest.mark.skipif(sys.platform != "linux", reason="it preloads GCC's sanitiser")
def test_under_the_address_sanitiser(tmp_path):
    """The tests above, for longer, on a copy in which the records' modules are built again."""
    shutil.copy(ROOT / "setup.py", tmp_path)
    shutil.copytree(ROOT / "streamnb", "streamnb")
    shutil.copytree(ROOT / "connectors", "streamnb/connectors")
    for source in Path("streamnb").rglob("*.pyx"):
        if source.parent.name != "records":
            source.unlink()
    flags = "-fsanitize=address -D_GLIBCXX_ASSERTIONS"
    building = {"STREAMNB_BUILD": "quick", "CPPFLAGS": flags, "LDFLAGS": flags}
    command = [sys.executable, "setup.py", "-q", "build_ext", "--inplace", "--force"]
    subprocess.run(command, env=os.environ | building, check=True)
    for module in Path("streamnb/records").glob("*.so"):
        assert b"__asan_report" in module.read_bytes()
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",  # the interpreter frees little at its exit
        "PYTHONMALLOC": "malloc",  # so that each value has its own guards
        "PYTHONPATH": str(tmp_path),
        "STREAMNB_TEST_EXAMPLES": str(20 * ROUNDS),
    }
    program = (
        "import sys, pytest, streamnb.records._events as module\n"
        f"assert module.__file__.startswith({str(tmp_path)!r})\n"
        f"sys.exit(pytest.main([{__file__!r}, '-qs', '-k', 'not sanitiser']))"
    )
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
