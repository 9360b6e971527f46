"""What tables, activity and distinct counts cost, and what they add on retail and the demo."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import average_precision_score, log_loss
from support.data import shared
from support.entities import raw, scored

import streamnb
from streamnb.cli.demo_payments import Town

from .timing import cpu_seconds, race

_COUNTS = "change_count", "change_limit_sum", "distinct_terminal"
_LOADING = """
import sys, streamnb
with streamnb.Engine(table={"key": sys.argv[1]}, state=sys.argv[2]) as engine:
    assert engine.predict({"key": 7}, features=True)["features"]["key.age"] >= 0
print(open("/proc/self/status").read())
"""


def costs(folder, count):
    """The µs that each adds to a record of cards (simulated), with and without learning from it."""
    cards, random = raw("cards")[:count], np.random.default_rng(0)
    changes = cards.sample(len(cards) // 20, random_state=0).sort_index()[["time", "customer"]]
    changes = changes.assign(limit=random.integers(9000, size=len(changes)))
    cards.to_parquet(source := str(Path(folder, "cards.parquet")))
    changes.to_parquet(side := str(Path(folder, "side.parquet")))
    ways = {
        "none": {},
        "--table": {"table": {"customer": side}},
        "--activity": {"activity": {"change": side}},
        "--distinct": {"distinct": "customer:terminal"},
    }
    spans = "1h", "1d", "7d", "30d", "365d"
    made = ["limit", "change_gap"]
    made += [f"{what}_{s}" for what in _COUNTS for s in spans]
    unlearned = {f"customer.{name}": "ignore" for name in made}

    def ours(**settings):
        def work():
            with streamnb.Engine(time="time", select="amount", entity="customer", **settings) as e:
                e.run(source)

        return lambda: cpu_seconds(work) * 1e6 / len(cards)

    def polars():
        left, right = pl.read_parquet(source), pl.read_parquet(side)
        left.join_asof(right, on="time", by="customer", check_sortedness=False)

    making = race({name: ours(**way, features=unlearned) for name, way in ways.items()})
    learning = race({name: ours(**way) for name, way in ways.items()})
    batch = min(cpu_seconds(polars) for _ in range(3)) * 1e6 / len(cards)
    return [
        {
            "µs a record": name,
            "to make its features": making[name] - making["none"],
            "and to learn them": learning[name] - learning["none"],
        }
        for name in list(ways)[1:]
    ] + [{"µs a record": "Polars' join_asof, in a batch", "to make its features": batch}]


def memory(folder, rows):
    keys = np.arange(rows)
    table = pl.DataFrame({"key": keys, "age": keys % 90, "limit": keys % 977 * 10.5})
    table.with_columns(tier=pl.format("tier-{}", pl.col("age") % 4)).write_parquet(
        path := Path(folder, "large.parquet")
    )
    command = [sys.executable, "-c", _LOADING, path, state := Path(folder, "large.db")]
    status = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    peak = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6
    return {"table rows": rows, "peak MB": peak, "state file, MB": state.stat().st_size / 1e6}


def _each_and_all(ways):
    return (
        {"history alone": {}}
        | ways
        | {"all three": {k: v for w in ways.values() for k, v in w.items()}}
    )


def retail(count):
    """Over the second half of the records."""
    ways = {
        "--table": {"table": {"product": str(shared("events/retail-catalogue.parquet"))}},
        "--activity": {"activity": {"credit": str(shared("events/retail-credits.parquet"))}},
        "--distinct": {"distinct": "customer:product"},
    }
    base = {"label_time": "label_time", "label_wait": "31d", "model": "auto"}
    base["entity"] = ["customer", "product", "invoice"]
    for name, settings in _each_and_all(ways).items():
        late = (found := scored(raw("retail")[:count], **base, **settings))[len(found) // 2 :]
        yield {
            "retail": name,
            "log loss, times 1,000": 1e3
            * log_loss(late["label"], late["score"].clip(1e-6, 1 - 1e-6)),
            "average precision": average_precision_score(late["label"], late["score"]),
        }


def demo(folder):
    """The average precision of each kind of fraud against honest payments, in the second month."""
    town = Town()
    payments = pd.DataFrame(town.payments()).assign(label=[int(bool(p.fraud)) for p in town.made])
    kinds = pd.Series([payment.fraud or "" for payment in town.made])
    pd.DataFrame(town.customers()).to_csv(customers := Path(folder, "c.csv"), index=False)
    pd.DataFrame(town.logins()).to_csv(logins := Path(folder, "l.csv"), index=False)
    ways = {
        "--table": {"table": {"customer": customers}},
        "--activity": {"activity": {"login": logins}},
        "--distinct": {"distinct": "terminal:customer"},
    }
    base = {"label_time": "label_time", "entity": ["customer", "terminal"], "model": "auto"}
    for name, settings in _each_and_all(ways).items():
        found = (
            scored(payments, **base, **settings).assign(kind=kinds).query("time >= '2025-03-31'")
        )
        groups = {k: found[found["kind"].isin([k, ""])] for k in sorted(set(kinds) - {""})}
        yield {"the demo (simulated)": name} | {
            kind: average_precision_score(group["label"], group["score"])
            for kind, group in (groups | {"all": found}).items()
        }


def tables(count=None, rows=10_000_000):
    with tempfile.TemporaryDirectory() as folder:
        yield costs(folder, count)
        yield [memory(folder, rows)]
        yield list(retail(count))
        yield list(demo(folder))
