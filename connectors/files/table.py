"""Makes records of the CSV lines below a header: by the scanner, or else one at a time."""

import logging
from collections.abc import Iterator

from streamnb.engine.errors import RunError, shown
from streamnb.engine.protocols import Opening, Record, Unreadable
from streamnb.records._block import Block
from streamnb.records._csv_scanner import CsvScanner
from streamnb.records._events import Events
from streamnb.records.fields import selection
from streamnb.records.spelling import untyped

from .decimals import LASTING, Decimals
from .header import Header
from .rows import Cells, Rows

logger = logging.getLogger("streamnb")

_TEXT_KINDS = ("categorical", "multinomial", "bernoulli", "complement")


class Table:
    def __init__(self, path: str, header: Header, opening: Opening) -> None:
        settings, kinds = opening.settings, opening.features
        self._path, self._header, self._settings = path, header, settings
        self.rows = Rows(header.separator, len(header.names))
        self.decimals = Decimals(settings.decimal, header.separator)
        keys = [name for name in (settings.id, opening.key, *settings.key_fields) if name]
        self._spelled = [settings.label, *keys]
        wanted = selection(settings.select, settings.ignore, ())
        self._numeric = {
            name: column
            for column, name in enumerate(header.names)
            if name and name not in keys and kinds.get(name) not in (*_TEXT_KINDS, "ignore")
            if wanted(name) or settings.transform or name in settings.special_fields
        }
        doubtful = [settings.label, *settings.missing]
        self._scanner = CsvScanner(header.names, header.separator, self._spelled, doubtful)
        self._blanks: set[str] = set()
        self._block = Block(b"")
        self._columns: dict[str, list[str]] | None = None  # of that block, if they were needed
        self._verdicts: dict[str, str] = {}  # on their commas

    def read(
        self, block: Block, first: int, complete: bool
    ) -> tuple[Events, dict[int, int], int | None]:
        """The records, where those that the scanner left end, and how many lines were used.

        That number is None if the first row is endless.
        """
        if block is not self._block:
            self._block, self._columns = block, None
            self._verdicts = {n: v for n, v in self._verdicts.items() if v in LASTING}
        self._scanner.expect(self._numeric, self.decimals.mark, self.decimals.unsure)
        events, line = Events(), 0
        stops: dict[int, int] = {}
        while (line := self._scanner.scan(block, line, first, events)) < len(block):
            found = self.rows.at(block, line, complete)
            if found is None or found[1] is None:
                return events, stops, None if found and not line else line
            cells, stop = found[0], found[1]
            if self._learns_mark(cells):
                return self.read(block, first, complete)
            if any(cells):
                events.append(self._record(cells, first + line), first + line)
                stops[first + line] = stop
            line = stop
        return events, stops, line

    def _whole_rows(self) -> Iterator[list[str]]:
        line: int | None = 0
        while line is not None and line < len(self._block):
            cells, line = self.rows.at(self._block, line, complete=True) or ([], None)
            if isinstance(cells, list) and len(cells) > max(self._numeric.values()):
                yield cells

    def _column(self, name: str) -> list[str]:
        if self._columns is None:
            rows, blanks = list(self._whole_rows()), {"", *self._settings.missing}
            self._columns = {
                name: [row[column] for row in rows if row[column] not in blanks]
                for name, column in self._numeric.items()
            }
        return self._columns[name]

    def _learns_mark(self, cells: Cells) -> bool:
        if self.decimals.mark or self._columns is not None or isinstance(cells, Unreadable):
            return False
        if self.decimals.is_open_to(cells[c] for c in self._numeric.values() if c < len(cells)):
            self.decimals.study(cell for name in self._numeric for cell in self._column(name))
        return self.decimals.mark is not None

    def _record(self, cells: Cells, line: int) -> Record | Unreadable | None:
        names, label = self._header.names, self._settings.label.casefold()
        if isinstance(cells, Unreadable):
            return cells
        if len(cells) != len(names) and (
            any(cells[len(names) :]) or any(names[len(cells) :])  # empty extras do no harm
        ):
            return Unreadable(
                f"the row has {len(cells)} cells, but the header has {len(names)}: "
                f"quote any cell that holds {shown(self._header.separator)}"
            )
        record = dict(zip(names, cells, strict=False))
        record.pop("", None)
        if record.get(self._settings.label, "").casefold() == label:
            if all(cell.casefold() == name.casefold() for name, cell in record.items()):
                return None  # the header again, where files were joined
        for name in self._numeric:
            if not record[name].isalnum():
                record[name] = self._number(name, record[name], line)
        for name in self._spelled:
            if cell := record.get(name):
                record[name] = self._text_field(name, cell)
        return record

    def _number(self, name: str, cell: str, line: int) -> str:
        try:
            cell = self.decimals.plain(cell)
            if not self.decimals.is_unsettled(cell) or name == self._settings.label:
                return cell
            if name not in self._verdicts:
                self._verdicts[name] = self.decimals.judge(self._column(name))
            return self.decimals.settled(cell, self._verdicts[name])
        except ValueError as error:
            raise RunError(f"{self._path}:{line}: in column {shown(name)}, {error}") from None

    def _text_field(self, name: str, cell: str) -> str:
        """A cell has no type, so 1.0 and TRUE are spelled as the same JSON values would be."""
        if cell not in self._settings.missing:
            return untyped(cell)
        if cell not in self._blanks:
            self._blanks.add(cell)
            logger.warning("%r in %r is read as no value: --missing sets which are", cell, name)
        return ""
