"""`streamnb demo fraud`: what history adds, on synthetic payments whose labels come days late."""

import csv
import logging
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec

from ..config.options import gather
from ..errors import RunError, SettingError
from . import backtest
from .backtest_settings import Scope
from .demo_payments import payments
from .demo_source import Paced
from .running import run_engine

logger = logging.getLogger("streamnb")

_FLAGS = (
    "--id id --time time --label-time label_time --entity customer --entity terminal "
    "--positive fraud --model auto"
)
_SETTINGS = {
    "id": "id",
    "time": "time",
    "label_time": "label_time",
    "entity": ["customer", "terminal"],
    "positive": "fraud",
    "model": "auto",
}
_SECOND_HALF = "2025-03-31"


def _save(records: list[dict[str, Any]], path: str) -> None:
    if path != "-" and not path.endswith((".csv", ".jsonl")):
        raise SettingError(f"--write {path}: expected a name that ends in .csv or .jsonl, or -")
    try:
        with nullcontext(sys.stdout) if path == "-" else open(path, "w", newline="") as file:
            if path.endswith(".csv"):
                writer = csv.DictWriter(file, records[0], lineterminator="\n")
                writer.writeheader()
                writer.writerows(records)
            else:
                file.write(msgspec.json.Encoder().encode_lines(records).decode())
    except OSError as error:
        raise RunError(f"{path}: {error.strerror}") from None


def write(path: str) -> int:
    _save(records := payments(), path)
    logger.info("wrote %s synthetic payments to %s", f"{len(records):,}", path)
    return 0


def play(given: dict[str, Any], report: str | None) -> int:
    records, settings = payments(), gather(_SETTINGS)
    logger.info(
        "%s synthetic card payments: the customers, terminals and frauds are all made up. "
        "A payment's label comes two to six days after it.",
        f"{len(records):,}",
    )
    if given.get("listen"):
        return run_engine(given | settings | {"explain": 3}, sources=[Paced(records, 500)])
    logger.info("Measuring the second month, with and without the history of each entity.")
    with tempfile.TemporaryDirectory() as folder:
        _save(records, path := str(Path(folder, "payments.jsonl")))
        settings["sources"] = (path,)
        if report:
            backtest.check_report(report, settings, ())
        plain = {name: value for name, value in settings.items() if name != "entity"}
        scope = Scope.parsed(_SECOND_HALF, None, "10/1d")
        found = backtest.backtest(settings, scope, [("the raw columns alone", plain)])
    backtest.present(found | {"title": "Synthetic payments"}, report, as_json=False)
    logger.info("To do the same yourself, and then on your own events:")
    logger.info("  streamnb demo fraud --write payments.csv")
    logger.info("  streamnb backtest payments.csv %s --report report.html", _FLAGS)
    logger.info("To watch it learn in a browser, add --listen 8000.")
    return 0
