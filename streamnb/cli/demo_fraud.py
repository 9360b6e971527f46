"""`streamnb demo fraud`: what history and context add, on synthetic payments with late labels."""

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
from .demo_payments import Town
from .demo_source import Paced
from .running import run_engine

logger = logging.getLogger("streamnb")

_FLAGS = (
    "--id id --time time --label-time label_time --entity customer --entity terminal "
    "--table customer=payments-customers.csv --activity login=payments-logins.csv "
    "--distinct terminal:customer --positive fraud --model auto"
)
_SETTINGS = {
    "id": "id",
    "time": "time",
    "label_time": "label_time",
    "entity": ["customer", "terminal"],
    "distinct": "terminal:customer",
    "positive": "fraud",
    "model": "auto",
}
_REVIEW = {"decide": "review=1%", "stake": "amount", "explain": 3}
_FEATURES = "entity", "table", "activity", "distinct"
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


def _save_context(town: Town, path: str) -> dict[str, dict[str, str]]:
    """Beside the payments. Gives the settings that name the files."""
    stem, dot, ending = path.rpartition(".")
    _save(town.customers(), customers := f"{stem}-customers{dot}{ending}")
    _save(town.logins(), logins := f"{stem}-logins{dot}{ending}")
    return {"table": {"customer": customers}, "activity": {"login": logins}}


def write(path: str) -> int:
    town = Town()
    _save(town.payments(), path)
    logger.info("wrote %s synthetic payments to %s", f"{len(town.made):,}", path)
    if path != "-":
        files = _save_context(town, path)
        logger.info(
            "wrote their customers to %s, and logins to %s",
            *(files["table"]["customer"], files["activity"]["login"]),
        )
    return 0


def play(given: dict[str, Any], report: str | None) -> int:
    town = Town()
    logger.info(
        "%s synthetic card payments: the customers, terminals and frauds are all made up. "
        "A payment's label comes two to six days after it.",
        f"{len(town.made):,}",
    )
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "payments.jsonl"))
        settings = gather(_SETTINGS | _save_context(town, path))
        if given.get("listen"):
            logger.info("It plays for ten seconds. Then review the flagged payments at /review.")
            source = Paced(town.payments(), 3000)
            return run_engine(given | settings | gather(_REVIEW), sources=[source])
        logger.info("Measuring the second month, with and without history and context.")
        _save(town.payments(), path)
        settings["sources"] = (path,)
        if report:
            backtest.check_report(report, settings, ())
        plain = {name: value for name, value in settings.items() if name not in _FEATURES}
        rivals = [("the raw columns alone", plain)]
        found = backtest.backtest(settings, Scope.parsed(_SECOND_HALF, None, "10/1d"), rivals)
    backtest.present(found | {"title": "Synthetic payments"}, report, as_json=False)
    logger.info("To do the same yourself, and then on your own events:")
    logger.info("  streamnb demo fraud --write payments.csv")
    logger.info("  streamnb backtest payments.csv %s --report report.html", _FLAGS)
    logger.info("To watch it learn in a browser, add --listen 8000.")
    return 0
