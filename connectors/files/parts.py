"""Finds the parts in a folder as Spark and Hive write it, with their partition columns."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from streamnb.engine.errors import RunError

from .errors import about
from .formats import format_of
from .handles import InputFile
from .parquet_file import checksum_of

logger = logging.getLogger("streamnb")

_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_UNFINISHED = (".tmp", ".inprogress", "._COPYING_")
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


@dataclass
class Part:
    path: str
    folder: str  # within the source
    partition: dict[str, Any]
    checksum: int
    used: int = 0  # of its rows, in the order of their times


def _in_number_order(entry: os.DirEntry[str]) -> list[Any]:
    pieces = re.split("([0-9]+)", entry.name)
    return [[int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], entry.name]


def _files(folder: str, seen: set[str]) -> Iterator[str]:
    seen.add(os.path.realpath(folder))
    for entry in sorted(os.scandir(folder), key=_in_number_order):
        table = "Iceberg" if entry.name.endswith(".metadata.json") else _TABLE_LOGS.get(entry.name)
        if table:
            raise RunError(
                f"{folder} belongs to a table of {table}, whose files also hold deleted rows: "
                "export it as plain Parquet"
            )
        hidden = entry.name.startswith(".") or (entry.name[0] == "_" and "=" not in entry.name)
        if hidden or entry.name.endswith(_UNFINISHED):
            continue
        if not entry.is_dir():
            yield entry.path
        elif os.path.realpath(entry.path) not in seen:
            yield from _files(entry.path, seen)


def _partition(folder: str) -> dict[str, Any]:
    pairs = (name.split("=", 1) for name in folder.split(os.sep) if "=" in name[1:])
    return {unquote(key): None if text in (_NULL, "") else unquote(text) for key, text in pairs}


def parts_in(root: str, resumes: bool) -> list[Part]:
    """In the order of their names. If the run `resumes`, one that is being written is left."""
    parts, others = [], []
    for path in _files(root, set()):
        with about(path), InputFile(path) as file:
            if not file.size:
                continue
            if file.at(0, 4) != b"PAR1" and format_of(path) != "parquet":
                others.append(path)
            elif resumes and file.at(max(4, file.size - 4), 4) != b"PAR1" and file.is_fresh:
                logger.warning("%s is unfinished, and is left for the next run", path)
            else:
                folder = os.path.relpath(os.path.dirname(path), root)
                parts.append(Part(path, folder, _partition(folder), checksum_of(file)))
    if data := [path for path in others if format_of(path) or not parts]:
        raise RunError(
            f"{root} is read as a folder of Parquet parts, but {data[0]} is not Parquet: "
            f"name the files, as in {os.path.join(root, '*')}"
        )
    if others:
        logger.warning("%s is not Parquet, and is left out", others[0])
    _type_partitions(parts)
    return parts


def _type_partitions(parts: list[Part]) -> None:
    """A column that holds nothing but integers is one of integers, as it is to Spark."""
    pairs = {pair for part in parts for pair in part.partition.items()}
    texts = {name for name, text in pairs if text and not _INTEGER.fullmatch(text)}
    for part in parts:
        part.partition |= {n: int(t) for n, t in part.partition.items() if t and n not in texts}
