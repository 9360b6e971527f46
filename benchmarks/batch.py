"""The job of `history` beside Polars with refitted LightGBM, and Vowpal Wabbit on our features."""

import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import polars as pl
from support.data import shared
from support.entities import CARDS, raw

from .history import FLAGS, average_precision, ours, rows_of
from .peers import refitted
from .timing import STREAMNB, usage

WEEK = timedelta(days=7)


def lightgbm(cards):
    began = time.process_time(), time.monotonic()
    log = pl.read_parquet(shared("events/cards.parquet"))
    log = log.with_columns(label_time=pl.col("time") + WEEK)
    scores = refitted.scores(log, CARDS["entity"], log["label_time"])
    cpu, wall = time.process_time() - began[0], time.monotonic() - began[1]
    return cpu * 1e6 / len(cards), wall * 1e6 / len(cards), average_precision(cards, scores)


def wabbit_lines(examples):
    """Each record comes bare to be scored, and with its label a week later.

    It is linear, so it gets the features on a logarithmic scale.
    """
    names = examples.drop("id", "time", "label", "label_time", "customer", "terminal", strict=False)
    values = [pl.col(name).cast(pl.Float64) for name in names.columns]
    scaled = [(value.sign() * value.abs().log1p()).round(4).cast(pl.String) for value in values]
    cells = [pl.lit(f"{index}:") + value for index, value in enumerate(scaled)]
    examples = examples.sort(pl.col("id").cast(pl.Int64)).select(
        "time", "label", line=pl.concat_str(pl.lit("|"), *cells, separator=" ", ignore_nulls=True)
    )
    asked = examples.select("time", "line", taught=False)
    sign = pl.when(pl.col("label") == "1").then(pl.lit("1 ")).otherwise(pl.lit("-1 "))
    taught = examples.select(pl.col("time") + WEEK, line=sign + pl.col("line"), taught=True)
    taught = taught.filter(pl.col("time") < examples["time"].max())
    return pl.concat([asked, taught]).sort("time", maintain_order=True)


def wabbit(cards):
    """Making its features, and writing them as text, is not counted."""
    with tempfile.TemporaryDirectory() as folder:
        source = shared("events/cards.parquet")
        usage(*STREAMNB, "run", source, *FLAGS, "--examples", "x.parquet", cwd=folder)
        lines = wabbit_lines(pl.read_parquet(Path(folder, "x.parquet")))
        lines.select("line").write_csv(Path(folder, "x.vw"), include_header=False)
        flags = ["--quiet", "--loss_function", "logistic", "--link", "logistic"]
        used = usage(
            sys.executable, "-m", "vowpalwabbit", *flags, "-d", "x.vw", "-p", "p", cwd=folder
        )
        said = pl.read_csv(Path(folder, "p"), has_header=False, schema={"score": pl.Float64})
    quality = average_precision(cards, said["score"].filter(~lines["taught"]).to_numpy())
    return used.cpu_seconds * 1e6 / len(cards), used.seconds * 1e6 / len(cards), quality


def tables():
    """The peers take minutes, so each is timed once."""
    cards = raw("cards")
    found = {"streamnb": ours(cards, "--model", "auto")()}
    yield rows_of(found | {"Vowpal Wabbit": wabbit(cards), "LightGBM": lightgbm(cards)})
