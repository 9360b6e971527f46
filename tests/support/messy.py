"""Records as awkward as real ones, and many ways to write each of them down."""

import csv
import io
import json

NUMBERS = [0, -0.0, 1, 7, -3, 0.1, 1e-7, 2.5e17, 1234.5, 2**53 + 1, -(2**63), 10**25, 0.1 + 0.2]
TEXTS = ["", " ", "NA", "?", "none", "-", "007", "1.0", "+1", " 4 ", "1e3", "inf", "0x10", "1_0"]
TEXTS += ["True", "FALSE", "é", "日本", "😀", 'a "b"', "a\\b", "two\nlines", "\t", "x" * 300, "$5"]
TEXTS += ['a long text, with its quote far in: "']
ODD = [None, True, False, [], ["p", "q"], {}, float("nan"), {"b": 1, "c": {"x": "p"}, "n": 2.5}]
ODD += [{"b": {"b": 1}}, {"": {"": 2}}, {"c.x": 1, "c": {"x": 2}}, {"b": {}}]
NAMES = [
    "x",
    "n",
    "colour",
    "note",
    "label",
    "id",
    "t",
    "w",
    "who",
    "é",
    'q"',
    "",
    "a",
    "a.b",
    "op",
]


def messy(chance, count, oddness=0.3, values=NUMBERS + TEXTS + ODD):
    """Mostly sound records, in which some fields are odd, absent, added or out of order."""
    records = []
    for index in range(count):
        label = chance.choice(["a", "a", "b", 1])
        record = {
            "id": chance.choice([f"e{index}", index, f"e{chance.randrange(index + 1)}"]),
            "t": chance.choice([1.7e9 + 60 * index, _iso(index)]),
            "who": chance.randrange(5),
            "x": round(chance.gauss(label == "a", 1), chance.randrange(18)),
            "n": chance.randrange(-5, 1000),
            "colour": chance.choice(["red", "green", str(label) + "ish"]),
            "w": chance.choice([1, 1, 0.5, 2]),
            "label": label,
        }
        while chance.random() < oddness:
            name = chance.choice(NAMES)
            record.pop(name, None)
            if chance.random() < 0.8:
                record[name] = chance.choice(values)
        records.append(record)
    return records


def _iso(minutes):
    """The same time as 1.7e9 + 60 * minutes."""
    hours, minute = divmod(13 + minutes, 60)
    day, hour = divmod(22 + hours, 24)
    return f"2023-11-{14 + day}T{hour:02}:{minute:02}:20Z"


def as_json(chance, record):
    separators = chance.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    return json.dumps(record, separators=separators, ensure_ascii=chance.random() < 0.3).encode()


def as_csv(chance, rows, separator=","):
    text = io.StringIO()
    for row in rows:
        quoting = chance.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
        ending = chance.choice(["\n", "\r\n"])
        csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerow(row)
    return text.getvalue().encode()


_SPLINTERS = [bytes([byte]) for byte in b'"\\{}[],;:.-+eE019 \t\r\n\0\x1f\x7f\x80\xc3\xff']
_SPLINTERS += [b"\\u", b"\\ud800", b"\xef\xbb\xbf", b"\xc2\xa0", b"null", b"true", b"1e999", b'""']


def damaged(chance, data):
    """With a few bytes put in, changed, repeated or cut off."""
    for _ in range(chance.randrange(4)):
        at, size = chance.randrange(len(data) + 1), chance.randrange(12)
        head, tail, splinter = data[:at], data[at:], chance.choice(_SPLINTERS)
        data = head + chance.choice(
            [splinter + tail, splinter + tail[1:], tail[size:], tail[:size] + tail, b"", splinter]
        )
    return data
