"""Reads any number of files with a bounded number of descriptors, and tells if one may grow."""

import errno
import io
import os
import signal
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_held = threading.Semaphore(64)
_SETTLED_SECONDS = 3600  # a file that has lain untouched for so long is finished


class InputFile(io.RawIOBase):
    """A regular file. The first few stay open, and the others are opened again for each read."""

    _descriptor: int | None = None

    def __init__(self, path: str) -> None:
        self._path, self._offset = path, 0
        self._status = os.stat(path)
        descriptor = os.open(path, os.O_RDONLY)
        if _held.acquire(blocking=False):
            self._descriptor = descriptor
        else:
            os.close(descriptor)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        if self._descriptor is not None:
            yield self._descriptor
            return
        with open(self._path, "rb", buffering=0) as file:
            if not os.path.samestat(os.fstat(file.fileno()), self._status):
                raise OSError("it was replaced while it was being read: run again")
            yield file.fileno()

    @property
    def size(self) -> int:
        """As it was opened."""
        return self._status.st_size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = offset + (0, self._offset, self.size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        data = self.at(self._offset, size if size >= 0 else self.size)
        self._offset += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def at(self, offset: int, size: int) -> bytes:
        with self._opened() as descriptor:
            return os.pread(descriptor, size, offset)

    def checksum_before(self, end: int, size: int = 4096) -> int:
        """It tells the same file from another."""
        return zlib.crc32(self.at(max(0, end - size), min(end, size)))

    @property
    def is_gzipped(self) -> bool:
        return self.at(0, 2) == b"\x1f\x8b"

    @property
    def is_fresh(self) -> bool:
        with self._opened() as descriptor:
            return time.time() - os.fstat(descriptor).st_mtime < _SETTLED_SECONDS

    @property
    def has_writer(self) -> bool:
        """Whether it has grown since it was opened, or is known to be open for writing."""
        with self._opened() as descriptor:
            return os.fstat(descriptor).st_size != self.size or _refuses_lease(descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            _held.release()
        super().close()


def _refuses_lease(descriptor: int) -> bool:
    """Linux gives a file's owner a read lease exactly when nobody has it open for writing."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        # A writer that came during the lease would otherwise send SIGIO, which kills.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    return False
