"""Backtests within the test's own process, and a small stream for them."""

import json
import logging
import random
from unittest import mock

from click.testing import CliRunner

from streamnb.cli.commands import app

DAY, START = 86400, 1704067200  # the first of January, 2024
FLAGS = ["--id=id", "--time=time", "--label-delay=2d", "--positive=1"]


def events(count=2000):
    """Twenty days, in which a large amount tends to mean the label 1."""
    draw = random.Random(0)
    return [
        {
            "id": f"e{i}",
            "time": START + i * 20 * DAY // count,
            "shop": f"s{draw.randrange(9)}",
            "amount": draw.gauss(2 * label, 1),
            "label": label,
        }
        for i, label in enumerate(draw.choices([0, 1], [4, 1], k=count))
    ]


def invoke(*arguments, status=0):
    """Gives standard output. The messages go to pytest's log."""
    logging.getLogger("streamnb").setLevel(logging.INFO)
    with mock.patch("streamnb.cli.logs.configure"):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def backtest(*arguments):
    return json.loads(invoke("backtest", *arguments, "--json"))
