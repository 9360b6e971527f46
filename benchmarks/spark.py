"""The backfill on two executor processes, beside the single engine. `cards` is simulated.

Name the checks to run: features, quality, handover, scale. CPU is that of all of Spark's processes.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import functions
from sklearn.metrics import average_precision_score, log_loss
from support.data import shared
from support.spark import cluster
from support.spark_stand_in import differences

from streamnb import Engine
from streamnb.connectors.spark import features, run

from .timing import print_table

_BASE = {"id": "id", "time": "time", "positive": "1", "model": "auto"}
LOGS = {
    "cards": _BASE | {"label_delay": "7d", "entity": ["customer", "terminal"]},
    "retail": _BASE | {"label_time": "label_time", "entity": ["customer", "product", "invoice"]},
    "chargebacks": _BASE | {"label_time": "label_time", "entity": ["customer", "terminal"]},
}


def path_of(log):
    return str(shared(f"events/{log}.parquet"))


def shuffled(spark, log):
    path = f"shuffled-{log}"
    if not Path(path).exists():
        Path(path).mkdir()
        rows = pd.read_parquet(path_of(log)).sample(frac=1, random_state=0)
        for part in range(4):
            rows[part::4].to_parquet(f"{path}/{part}.parquet", index=False)
    return spark.read.parquet(str(Path(path).resolve()))


def descendants(pid):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            for child in (thread / "children").read_text().split():
                yield Path("/proc", child)
                yield from descendants(child)


def used():
    """CPU seconds by the kind of process, and the most memory that one of each kind has held."""
    seconds, memory = Counter(driver=time.process_time()), Counter()
    for process in descendants(os.getpid()):
        with suppress(FileNotFoundError, ProcessLookupError, IndexError):
            command = (process / "cmdline").read_text()
            kind = "workers" if "pyspark.daemon" in command else "executor JVMs"
            kind = "driver JVM" if "SparkSubmit" in command else kind
            ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:15]
            seconds[kind] += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            peak = (process / "status").read_text().split("VmHWM:")[1].split()[0]
            memory[kind] = max(memory[kind], int(peak) // 1024)
    return seconds, {f"MB, {kind}": memory[kind] for kind in ("workers", "executor JVMs")}


def on_spark(call, rows, **settings):
    """Gives the path of the result, and what it cost."""
    before, path, count = used()[0], tempfile.mkdtemp(dir=Path.cwd()), rows.count()
    call(rows, **settings).write.mode("overwrite").parquet(path)
    after, memory = used()
    costs = {f"µs, {kind}": (after[kind] - before[kind]) * 1e6 / count for kind in after}
    return path, {"records": f"{count:,}"} | costs | memory


def on_engine(source, sink, **settings):
    began, path = time.process_time(), f"{sink}-{time.time_ns()}.parquet"
    with Engine(**settings) as engine:
        count = engine.run(source, **{sink: path})["counts"]["records"]
    return path, {"µs, engine": (time.process_time() - began) * 1e6 / count}


def scored(log, path):
    scores = pd.read_parquet(path, columns=["id", "score"]).astype({"id": int}).fillna(0)
    return pd.read_parquet(path_of(log)).merge(scores, on="id")


def quality_of(log, path):
    """By the handbook's protocol on cards, and on the others the gain over their second half."""
    rows = scored(log, path)
    if log != "cards":
        late = rows[len(rows) // 2 :]
        best = pd.read_csv(shared("log_baselines.csv"), index_col="log").loc[log]
        loss = log_loss(late["label"], late["score"].clip(1e-6, 1 - 1e-6))
        return (best["guessing_log_loss"] - loss) / (best["guessing_log_loss"] - best["log_loss"])
    known = pd.read_parquet(path_of(log)).query("label == 1 and time >= '2018-07-25T00:00Z'")
    since = rows["customer"].map(known.groupby("customer")["time"].min().dt.floor("D"))
    is_compromised = rows["time"] >= since + np.timedelta64(8, "D")
    week = rows[(rows["time"] >= "2018-08-08T00:00Z") & ~is_compromised]
    assert (len(week), week["label"].sum()) == (58_264, 385)
    return average_precision_score(week["label"], week["score"])


def check_features(spark):
    for log in ("retail", "cards"):
        ours, costs = on_spark(features, shuffled(spark, log), **LOGS[log])
        theirs, cost = on_engine(path_of(log), "examples", **LOGS[log])
        found = differences(pd.read_parquet(ours), pd.read_parquet(theirs))
        yield {"features": log, "values that differ": found} | costs | cost


def check_quality(spark):
    for log in ("cards", "chargebacks", "retail"):
        ours, costs = on_spark(run, shuffled(spark, log), state=f"{log}.db", **LOGS[log])
        theirs, cost = on_engine(path_of(log), "output", state=f"own-{log}.db", **LOGS[log])
        qualities = {"Spark": quality_of(log, ours), "engine": quality_of(log, theirs)}
        yield {"run": log} | qualities | costs | cost


def check_handover(spark):
    past = shuffled(spark, "cards").where("time < '2018-08-01 00:00:00Z'")
    run(past, state="handed.db", **LOGS["cards"])
    rest = pd.read_parquet(path_of("cards")).query("time >= '2018-08-01T00:00Z'")
    rest.to_parquet("rest.parquet", index=False)
    path, _ = on_engine("rest.parquet", "output", state="handed.db")
    yield {"average precision, handed over on August 1": quality_of("cards", path)}


def check_scale(spark, times=10):
    """Each copy of cards has its own customers and terminals."""
    copies = functions.explode(functions.sequence(functions.lit(0), functions.lit(times - 1)))
    rows = shuffled(spark, "cards").withColumn("copy", copies)
    own = {name: rows[name] * times + rows["copy"] for name in ("id", "customer", "terminal")}
    _, costs = on_spark(run, rows.withColumns(own).drop("copy"), state="many.db", **LOGS["cards"])
    yield {"run": f"{times} times cards"} | costs


def tables(checks=("features", "quality", "handover", "scale")):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), cluster(folder, True) as session:
        session.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
        session.conf.unset("spark.sql.shuffle.partitions")
        for check in checks:
            yield from ([row] for row in globals()[f"check_{check}"](session))


if __name__ == "__main__":
    for rows in tables(sys.argv[1:]):
        print_table(rows)
