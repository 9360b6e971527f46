"""The formats of files, and which one a file is in."""

import codecs
import os
import pkgutil
from collections.abc import Callable
from contextlib import closing
from typing import Any, Protocol

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening

from .lines import Lines


class Batches(Protocol):
    """What a source is made of."""

    @property
    def ended(self) -> bool: ...

    @property
    def starved(self) -> bool: ...

    def read(self) -> Batch | None: ...

    def close(self) -> None: ...


class Reader(Batches, Protocol):
    """One file format. To add one, write a reader and name it in FORMATS."""

    def position(self, place: int | None = None) -> dict[str, Any]:
        """Past all that has been read, or before the record at a place in the last batch.

        It has `lines`, and a `head` that differs between most files.
        """

    def seek(self, position: dict[str, Any]) -> bool:
        """Go on to a stored position. False if this is not the file that it was taken in."""


# The module and class of each. Only the one in use is imported.
FORMATS = {
    "jsonl": "jsonl:JsonLines",
    "csv": "delimited:Delimited",
    "parquet": "parquet:Parquet",
    "arff": "weka:Arff",
}
_EXTENSIONS = {"ndjson": "jsonl", "json": "jsonl", "tsv": "csv", "tab": "csv", "pq": "parquet"}


def format_of(path: str) -> str | None:
    """By its extension."""
    extension = os.path.splitext(path.lower().rstrip("/").removesuffix(".gz"))[1][1:]
    return extension if extension in FORMATS else _EXTENSIONS.get(extension)


def _evident_format(path: str, encoding: str | None) -> str:
    """By its first lines. A pipe cannot be read twice."""
    if path == "-" or not os.path.isfile(path):
        return "jsonl"
    with closing(Lines(path, encoding)) as lines:
        while not (block := lines.peek()).data.strip() and not lines.exhausted:
            pass
    data = block.data.removeprefix(codecs.BOM_UTF8)
    if data.startswith(b"PAR1\x15"):
        return "parquet"
    starts = [line.lstrip()[:9].lower() for line in data.splitlines() if line.strip()]
    if not starts or any(start.startswith(b"{") for start in starts):
        return "jsonl"
    return "arff" if b"@relation" in starts else "csv"


def reader_for(path: str, opening: Opening) -> Reader:
    if path.lower().endswith((".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst")):
        raise RunError(f"{path}: expected CSV or JSON Lines, plain or gzipped, or Parquet")
    settings = opening.settings
    name = FORMATS[format_of(path) or settings.format or _evident_format(path, settings.encoding)]
    reader: Callable[[str, Opening], Reader] = pkgutil.resolve_name(f"{__package__}.{name}")
    return reader(path, opening)
