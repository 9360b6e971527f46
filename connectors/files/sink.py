"""A file or standard output as a sink."""

import base64
import os
from collections.abc import Sequence
from typing import Any

import msgspec

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import BatchSink, DeadLetter, Opening, PredictionBatch, Record

from .errors import about
from .formats import format_of
from .output_file import OutputFile

encoder = msgspec.json.Encoder(enc_hook=str)


class FileSink(BatchSink):
    """JSON Lines."""

    is_parallel = True

    def __init__(self, path: str, opening: Opening) -> None:
        self.file = OutputFile(path, opening)
        self.name = self.file.name
        try:
            with about(self.file.path):
                self.begin()
        except BaseException:
            self.file.close()
            raise

    def begin(self) -> None:
        if self.file.regular:
            self.file.rewind(0, lambda _: False)

    def write_batch(self, predictions: PredictionBatch) -> None:
        self.file.write(predictions.lines())

    def write_records(self, records: list[Record], names: Sequence[str] = ()) -> None:
        self.file.write(encoder.encode_lines(records))

    def reject(self, letter: DeadLetter) -> None:
        fields = {"source": letter.source, "reason": letter.reason}
        for name, data in (("key", letter.key), ("value", letter.value)):
            if data is not None:
                try:
                    fields[name] = data.decode()
                except UnicodeDecodeError:
                    fields[f"{name}_base64"] = base64.b64encode(data).decode()
        self.write_records([fields])

    def flush(self) -> Any:
        return self.file.flush()

    def close(self) -> None:
        self.file.close()


def open_sink(address: str, opening: Opening) -> BatchSink:
    path = address.removeprefix("file://")
    if format_of(path) == "csv":
        from .csv_sink import CsvSink

        return CsvSink(path, opening)
    if format_of(path) != "parquet":
        return FileSink(path, opening)
    _check_parquet(path, opening)
    with about(path):  # their libraries would slow every other start
        from .parquet_folder_sink import ParquetFolderSink
        from .parquet_sink import ParquetFileSink

        resumes = opening.settings.state or opening.settings.publish
        return ParquetFolderSink(path, opening) if resumes else ParquetFileSink(path, opening)


def _check_parquet(path: str, opening: Opening) -> None:
    if opening.role not in ("output", "examples"):
        raise RunError(f"{path}: only --output can be Parquet, and --examples: use .jsonl or .csv")
    if path.lower().endswith(".gz"):
        raise RunError(f"{path}: Parquet is compressed already: leave out .gz")
    real = os.path.realpath(path)
    if f"sink:{real}" in opening.taken:
        raise RunError(f"{path} is already used by this run: write to another file")
    for source in opening.reading:
        if (real + os.sep).startswith(os.path.realpath(source.removeprefix("file://")) + os.sep):
            raise RunError(f"{path} would be read as a part of {source}: write it elsewhere")
