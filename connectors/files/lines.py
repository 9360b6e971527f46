"""Reads a stream in blocks of whole lines, and keeps a position that can be verified later."""

import codecs
import gzip
import os
import select
import stat
import sys
import zlib
from collections import deque
from typing import Any, NamedTuple

from streamnb.records._block import Block
from streamnb.records.limits import MAX_RECORD_BYTES

from .handles import InputFile

CHUNK_BYTES = 1 << 17
# So much of a longer record is kept for its dead letter, and the rest is passed over.
KEPT_BYTES = 16 * MAX_RECORD_BYTES
# Beside the latest batch, the engine may hold so many records that it has not used.
_HELD_RECORDS = 65


class _Mark(NamedTuple):
    block: Block
    lines: int
    checksum: int
    records: int


def _summed(block: Block, lines: int, checksum: int) -> int:
    """Line ends are left out, as the last line may get its own later."""
    return zlib.crc32(block.bare_span(lines), checksum)


def is_ended(line: bytes) -> bool:
    return line.endswith((b"\n", b"\r"))


class Lines:
    """`peek` at the lines that are ready, then `advance` over those that have been used."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self.file = InputFile(path) if path != "-" and os.path.isfile(path) else None
        self._raw: Any = self.file or (sys.stdin.buffer if path == "-" else open(path, "rb"))  # noqa: SIM115
        compressed = path.lower().endswith(".gz") or bool(self.file and self.file.is_gzipped)
        self._file: Any = gzip.GzipFile(fileobj=self._raw) if compressed else self._raw
        self._decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
        regular = bool(self.file) or stat.S_ISREG(os.fstat(self._raw.fileno()).st_mode)
        self._may_block = not (regular or compressed)
        self._read = getattr(self._file, "read" if regular else "read1")
        self._ready = Block(b"")
        self._partial = bytearray()
        self._wanting = True  # nothing was made of what `peek` last showed
        self.exhausted = False  # `peek` has shown everything
        self.starved = False  # a pipe had nothing to give
        self.count = 0  # of the lines used
        self._checksum = 0
        self._marks = deque([_Mark(self._ready, 0, 0, 0)])  # before the latest calls of `advance`
        self.recent: deque[bytes] = deque(maxlen=2)  # what `advance` last passed over
        # What was made of the last line used, if it has no line end: "record" or "nothing".
        self.unended: str | None = None

    def peek(self, waiting: bool = False) -> Block:
        """Read a little more: as much again as is ready, if that was not enough for a record."""
        had = len(self._ready.data)
        wanted = max(1, had) if self._wanting else CHUNK_BYTES // 2 - had
        self._wanting, self.starved, pieces = True, False, []
        while wanted > 0 and not self.exhausted:
            self.starved = self._may_block and not select.select([self._raw], [], [], waiting)[0]
            if self.starved:
                break
            pieces.append(self._whole_lines())
            wanted -= max(1, len(pieces[-1])) if had else wanted
        if any(pieces):
            self._ready = Block(b"".join([self._ready.data, *pieces]))
        return self._ready

    def _whole_lines(self) -> bytes:
        chunk = self._read(CHUNK_BYTES)
        self.exhausted = not chunk
        if self._decoder:
            halved = self.exhausted and self._decoder.getstate()[0]
            # Half a character makes the last line unreadable, as it does in UTF-8.
            chunk = b"\xff" if halved else self._decoder.decode(chunk, self.exhausted).encode()
        last = chunk.rfind(b"\n")
        # A carriage return at the very end may be half of a line end.
        end = max(last, chunk.rfind(b"\r", last + 1, -1)) + 1
        whole = b""
        if self.exhausted:
            end = len(chunk)
        if end or self.exhausted or (chunk and self._partial.endswith(b"\r")):
            whole = b"".join([self._partial, memoryview(chunk)[:end]])
            if len(whole) > KEPT_BYTES:
                first, *others = whole.splitlines(keepends=True)
                whole = b"".join([first[:KEPT_BYTES], b"\n" * (len(first) > KEPT_BYTES), *others])
            self._partial.clear()
        self._partial += chunk[end:]
        del self._partial[KEPT_BYTES:-1]
        return whole

    def advance(self, count: int, continuing: bool = False, records: int | None = None) -> None:
        """`continuing` says that no record begins in these lines."""
        block, self._wanting = self._ready, False
        if not continuing:
            self._mark(
                _Mark(block, self.count, self._checksum, count if records is None else records)
            )
        self._ready = Block(block.span(count, len(block)))
        self.count += count
        if self.file and count:
            self._checksum = _summed(block, count, self._checksum)
            self.unended = None if is_ended(block[count - 1]) else "nothing"
            self.recent.append(block.span(0, count))

    def _mark(self, mark: _Mark) -> None:
        marks = self._marks
        if not marks[-1].records:
            marks.pop()
        marks.append(mark)
        while sum(each.records for each in list(marks)[1:-1]) >= _HELD_RECORDS:
            marks.popleft()

    def head(self) -> int | None:
        """A checksum of the next line, if that is whole."""
        while not (self._ready or self.exhausted):
            self.peek()
        self._wanting, line = False, self._ready[0] if self._ready else b""
        return zlib.crc32(line.rstrip(b"\r\n")) if is_ended(line) else None

    @property
    def ended(self) -> bool:
        return self.exhausted and not self._ready

    def position(self, line: int | None = None) -> dict[str, Any]:
        """Past all that has been used, or before one of the lines that were used lately."""
        if line is None:
            unended = {"unended": self.unended} if self.unended else {}
            return {"lines": self.count, "checksum": self._checksum} | unended
        block, count, checksum, _ = next(m for m in reversed(self._marks) if m.lines < line)
        return {"lines": line - 1, "checksum": _summed(block, line - 1 - count, checksum)}

    def seek(self, position: dict[str, Any]) -> bool:
        """Pass over what an earlier run used. False if the file no longer starts with that."""
        while self.count < position["lines"] and not self.ended:
            self.advance(min(len(self.peek()), position["lines"] - self.count))
        if self.count != position["lines"]:
            return False
        if self._checksum == position["checksum"]:
            self.unended = self.unended and position.get("unended", "record")
            return True
        return "unended" in position and self._has_grown(position)

    def _has_grown(self, position: dict[str, Any]) -> bool:
        """Whether the position was taken within the last line. Unless used, that comes again."""
        block, count, _, _ = self._marks[-1]
        line, before = block[self.count - count - 1], self.position(self.count)["checksum"]
        checksum = before
        for at in range(min(len(line), MAX_RECORD_BYTES)):
            checksum = zlib.crc32(line[at : at + 1], checksum)
            if checksum == position["checksum"]:
                break
        else:
            return False
        self.unended = self.unended and position["unended"]
        if position["unended"] == "nothing":
            self._ready = Block(line + self._ready.data)
            self.count, self._checksum, self.unended = self.count - 1, before, None
        return True

    def close(self) -> None:
        if self._raw is not sys.stdin.buffer:
            self._raw.close()
