"""Reads a stream as whole lines, and keeps a position that can be verified later."""

import gzip
import io
import os
import select
import stat
import sys
import zlib
from typing import Any

from streamnb.records.limits import MAX_RECORD_BYTES

_CHUNK_BYTES = 1 << 15
# So much of a longer line is kept for its dead letter, and the rest is passed over.
_KEPT_LINE_BYTES = 16 * MAX_RECORD_BYTES


class Lines:
    """`peek` at the lines that are ready, then `advance` over those that have been used."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self._raw = sys.stdin.buffer if path == "-" else open(path, "rb")  # noqa: SIM115
        compressed = path.lower().endswith(".gz")
        self._file: Any = gzip.GzipFile(fileobj=self._raw) if compressed else self._raw
        self._text = io.TextIOWrapper(self._file, encoding, newline="") if encoding else None
        regular = stat.S_ISREG(os.fstat(self._raw.fileno()).st_mode)
        self.resumable = regular and path != "-"
        self._may_block = not (regular or compressed or encoding)
        self._ready: list[bytes] = []
        self._partial = bytearray()
        self.exhausted = False  # `peek` has shown everything
        self.starved = False  # a pipe had nothing to give
        self.count = 0  # of the lines used
        # Of their text. Line ends are left out, as the last line may get its own later.
        self._checksum = 0

    def peek(self) -> list[bytes]:
        """Read a little more. Each line has its line end, except perhaps the last of all."""
        self.starved = self._may_block and not select.select([self._raw], [], [], 0)[0]
        if self.exhausted or self.starved:
            return self._ready
        if self._text:
            chunk = self._text.read(_CHUNK_BYTES).encode()
        else:
            chunk = self._file.read1(_CHUNK_BYTES)
        self.exhausted = not chunk
        # A carriage return at the very end may be half of a line end.
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
        if end or self.exhausted or self._partial.endswith(b"\r"):
            lines = (bytes(self._partial) + chunk[:end]).splitlines(keepends=True)
            if lines and len(lines[0]) > _KEPT_LINE_BYTES:
                lines[0] = lines[0][:_KEPT_LINE_BYTES] + b"\n"
            self._ready += lines
            self._partial.clear()
        self._partial += chunk[end:]
        del self._partial[_KEPT_LINE_BYTES:-1]
        return self._ready

    def advance(self, count: int) -> None:
        used, self._ready = self._ready[:count], self._ready[count:]
        self.count += count
        if self.resumable:
            text = b"".join(used).replace(b"\n", b"")
            self._checksum = zlib.crc32(text.replace(b"\r", b""), self._checksum)

    @property
    def ended(self) -> bool:
        return self.exhausted and not self._ready

    def position(self) -> dict[str, int]:
        return {"lines": self.count, "checksum": self._checksum}

    def seek(self, position: dict[str, int]) -> bool:
        """Pass over what an earlier run used. False if the file no longer starts with that."""
        while self.count < position["lines"] and not self.ended:
            self.advance(min(len(self.peek()), position["lines"] - self.count))
        return (self.count, self._checksum) == (position["lines"], position["checksum"])

    def close(self) -> None:
        if self._raw is not sys.stdin.buffer:
            self._raw.close()
