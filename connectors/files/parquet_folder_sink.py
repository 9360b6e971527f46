"""A folder of Parquet parts as a sink that can be resumed.

A part is named by the number of its first row, and all have one schema. At a checkpoint, new rows
go to a log beside the folder, as some readers refuse a folder that holds anything else. Now and
then they join the last part, which is replaced whole until it is full.
"""

import logging
import os
import re
import time
import uuid
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening

from .errors import about
from .output_file import beside, not_ours, replacing, sink_positions
from .parquet_file import faults
from .parquet_sink import ParquetSink, writer_for
from .pending_rows import PendingRows

logger = logging.getLogger("streamnb")

_PART = re.compile(r"part-([0-9]{15})\.parquet")
_PART_BYTES = 32 << 20  # in memory
_PENDING_SECONDS = 60.0
_KEY = b"streamnb"


class Note(msgspec.Struct):
    """In the metadata of each table."""

    output: str  # tells this output from any other, wherever its folder is
    kinds: dict[str, list[str]]
    full: bool = False


def _note(schema: Any) -> Note:
    return msgspec.json.decode((schema.metadata or {}).get(_KEY, b""), type=Note)


class ParquetFolderSink(ParquetSink):
    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        if os.path.isfile(path):
            raise RunError(
                f"{path} is a file, but Parquet that can be resumed is a folder: move it away"
            )
        if os.path.ismount(self.real):  # its log and drafts lie beside it
            raise RunError(f"{path} is a mount point: name a folder within it")
        Path(self.real).mkdir(exist_ok=True)
        self._role, self._log = opening.role, PendingRows(beside(self.real, "pending"), self.real)
        self._pending: list[Any] = []
        self._logged = 0  # of those tables
        self._schema: Any = None  # that every part is known to have
        self._due = time.monotonic() + _PENDING_SECONDS
        with faults(f"{path} cannot be resumed, so move it away"):
            self._resume(opening)

    def _parts(self) -> dict[int, str]:
        found = filter(None, map(_PART.fullmatch, sorted(os.listdir(self.real))))
        return {int(match[1]): os.path.join(self.real, match[0]) for match in found}

    def _resume(self, opening: Opening) -> None:
        parts, logged = self._parts(), list(self._log)
        own = opening.positions.get(self.name) or {}
        for name in os.listdir(self.real):
            if not (_PART.fullmatch(name) or name.startswith((".", "_"))):
                raise RunError(f"{self.path} holds {name}, which is not its own: move that away")
        notes = [_note(pq.read_schema(path)) for path in parts.values()]
        outputs = {note.output for note in notes or [_note(t.schema) for _, t in logged]}
        stored = [at for _, at in sink_positions(opening) if "output" in at]
        mine = [at for at in stored if {at["output"]} == outputs]
        if parts and not mine and any(at["lines"] for at in stored):
            raise not_ours(self.path, bool(own))
        at = max(mine, key=lambda each: each["lines"], default={} if parts else own)
        self._output, self._rows = at.get("output") or uuid.uuid4().hex, at.get("lines", 0)
        kept = {first: path for first, path in parts.items() if first < self._rows}
        end = max(kept) + pq.read_metadata(kept[max(kept)]).num_rows if kept else 0
        wanted, self.types.kinds = self.types.kinds, {}
        for note in notes[: len(kept)]:
            self.types.add(note.kinds)
        for first, table in logged:
            if _note(table.schema).output == self._output and end < self._rows > first:
                self.types.add(_note(table.schema).kinds)
                self._pending.append(table[max(0, end - first) : self._rows - first])
        self.types.add(wanted)
        if end + sum(map(len, self._pending)) < self._rows:
            if kept:
                raise not_ours(self.path, True)
            logger.warning("%s was moved or emptied: it goes on with new records", self.path)
        for first in sorted(parts.keys() - kept, reverse=True):
            os.unlink(parts[first])
        if end > self._rows:
            self._write_part(max(kept), [self._read(kept[max(kept)])[: self._rows - max(kept)]])
        self._store()

    def _read(self, path: str) -> Any:
        with pq.ParquetFile(path) as file:
            return file.read(use_threads=False)

    def _joined(self, tables: list[Any], full: bool = False) -> Any:
        schema = self.types.schema
        kinds = {name: sorted(each) for name, each in self.types.kinds.items()}
        table = pa.concat_tables([self.types.conformed(each, schema) for each in tables])
        note = Note(self._output, kinds, full or table.nbytes >= _PART_BYTES)
        return table.replace_schema_metadata({_KEY: msgspec.json.encode(note)})

    def _write_part(self, first: int, tables: list[Any], full: bool = False) -> None:
        path, draft = os.path.join(self.real, f"part-{first:015}.parquet"), beside(self.real, "new")
        table = self._joined(tables, full)
        with replacing(path, draft), writer_for(draft, table.schema) as writer:
            writer.write_table(table)

    def _store(self) -> None:
        """Move the pending rows into the folder."""
        parts, schema = self._parts(), self.types.schema
        if schema != self._schema:
            for first, path in parts.items():
                if (stored := pq.read_schema(path)) != schema:
                    self._write_part(first, [self._read(path)], _note(stored).full)
            self._schema = schema
        if self._pending:
            first, tables = self._rows - sum(map(len, self._pending)), self._pending
            last = max(parts, default=None)
            if last is not None and not _note(pq.read_schema(parts[last])).full:
                if last + len(earlier := self._read(parts[last])) == first:
                    first, tables = last, [earlier, *tables]
            self._write_part(first, tables)
        self._log.clear()
        self._pending, self._logged = [], 0
        self._due = time.monotonic() + _PENDING_SECONDS

    def put(self, table: Any) -> None:
        self._pending.append(table)
        self._rows += len(table)
        if sum(each.nbytes for each in self._pending) >= _PART_BYTES:
            self._store()

    def flush(self) -> Any:
        self.put_gathered()
        with about(self.path):
            if self._pending and (time.monotonic() >= self._due or len(self._pending) > 200):
                self._store()
            elif tables := self._pending[self._logged :]:
                self._log.append(self._rows - sum(map(len, tables)), self._joined(tables))
                self._logged = len(self._pending)
        return {"output": self._output, "lines": self._rows, "role": self._role}

    def finish(self) -> None:
        self.put_gathered()
        with about(self.path):
            self._store()
            if not self._parts():  # so that it can be read as a table of no rows
                self._write_part(self._rows, [self.types.schema.empty_table()])

    close = finish
