"""ARFF, as Weka, MOA and OpenML write it, through liac-arff."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import arff

from streamnb.engine.errors import RunError, shown
from streamnb.engine.protocols import Batch, Opening, Record, Unreadable
from streamnb.records._events import Events
from streamnb.records.decoding import TOO_LARGE
from streamnb.records.limits import MAX_RECORD_BYTES

from .header import UNLABELLED, check_columns, names_of
from .lines import is_ended
from .text import TextReader

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(\w+))", re.I)
_VALUE = re.compile(rf"\s*+(?:({_QUOTED})|([^,]+))")
# The library would round an integer, which Weka does not, and has no dates.
_TYPES = dict.fromkeys(["numeric", "real", "integer"], "real") | dict.fromkeys(
    ["string", "date"], "string"
)
_FAULTS = {
    arff.BadNominalValue: "a value is not among those that its attribute lists",
    arff.BadNumericalValue: "a numeric attribute has something else",
}


class Arff(TextReader):
    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        attributes = dict(self._attributes())
        names = self._names = names_of(path, [*attributes], opening)
        label = self.settings.label
        if not (
            label in names
            or opening.role in UNLABELLED
            or self.settings.id
            or self.settings.transform
        ):
            raise RunError(
                f"{path} has no attribute {shown(label)}: name the label with --label. "
                f"The last attribute is {shown(names[-1])}"
            )
        check_columns(path, names, opening)
        types = list(attributes.values())
        self._kinds = {n: "categorical" for n, t in zip(names, types, strict=True) if t[0] == "{"}
        self._header = [
            "@relation r",
            *(f"@attribute a{i} {t}" for i, t in enumerate(types)),
            "@data",
        ]
        self._line = ""
        try:
            self._rows = self._decoding()
        except arff.ArffException:
            raise RunError(f"{path} has a nominal attribute whose values cannot be read") from None
        self.begin()

    def _attributes(self) -> Iterator[tuple[str, str]]:
        """Each one's name, and its type as the library can read it."""
        seen: set[str] = set()
        while not self.lines.ended:
            block = self.lines.peek(waiting=True)
            for index in range(len(block)):
                place = f"{self.path}:{self.lines.count + index + 1}"
                line = block[index].decode("utf-8-sig", "surrogateescape").strip()
                if line.lower().startswith("@data") and seen:
                    self.lines.advance(index + 1)
                    return
                if line and not line.lower().startswith(("%", "@relation")):
                    name, kind = _attribute(place, line)
                    if name in seen:
                        raise RunError(
                            f"{place} has two attributes named {shown(name)}: rename one"
                        )
                    seen.add(name)
                    yield name, kind
            self.lines.advance(len(block))
        raise RunError(f"{self.path} has no @data line: expected ARFF")

    def _decoding(self) -> Iterator[list[Any]]:
        """Gives the values of `_line` each time. It ends at its first error."""
        lines = chain(self._header, iter(lambda: self._line, None))
        return arff.load(lines, return_type=arff.DENSE_GEN)["data"]  # type: ignore[no-any-return]

    def _record(self, data: bytes) -> Record | Unreadable:
        if len(data) > MAX_RECORD_BYTES:
            return TOO_LARGE
        try:
            self._line = data.decode()
        except UnicodeDecodeError as error:
            return Unreadable(f"not UTF-8 at byte {error.start + 1}: give the file's --encoding")
        # MOA ends each row with a comma. The library would wait for ever on a blank line.
        self._line = self._line.removesuffix(",").strip() or ","
        try:
            return dict(zip(self._names, next(self._rows), strict=True))
        except (arff.ArffException, ValueError, KeyError, IndexError, csv.Error) as error:
            self._rows = self._decoding()
            fault = _FAULTS.get(type(error), f"it is not {len(self._names)} values")
            return Unreadable(f"the row does not fit the @attribute lines: {fault}")

    def read(self) -> Batch | None:
        block, first = self.lines.peek(), self.lines.count + 1
        events, used = Events(), len(block)
        events.kinds = self._kinds
        for index in range(used):
            data = block[index].strip()
            if data and not data.decode(errors="replace").lstrip().startswith("%"):
                record = self._record(data)
                line, number = block[index], first + index
                if self.leaves_unreadable(record, line, number) or (
                    not is_ended(line) and self.leaves(number, False)
                ):
                    used = index
                else:
                    events.append(record, first + index)
        if not used:
            return None
        self.advance(used, events, first + used - 1 in events.places[-1:])
        places = events.places
        return Batch(
            self.path, places, events, lambda i: (None, block[places[i] - first].rstrip(b"\r\n"))
        )


def _attribute(place: str, line: str) -> tuple[str, str]:
    match = _ATTRIBUTE.match(line)
    if not match or not (match[2] or (match[3] or "").lower() in _TYPES):
        raise RunError(
            f"{place} is {shown(line)}: expected @attribute with a name and then numeric, "
            "string, date or {its values}, or else @data"
        )
    name = re.sub(r"\\(.)", r"\1", match[1][1:-1]) if match[1][0] in "'\"" else match[1]
    if not match[2]:
        return name, _TYPES[match[3].lower()]
    values = (
        quoted or arff.encode_string(bare.strip()) for quoted, bare in _VALUE.findall(match[2])
    )
    return name, "{" + ",".join(values) + "}"
