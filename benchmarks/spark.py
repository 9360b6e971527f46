"""The backfill on two executor processes, beside the single engine. `cards` is simulated.

Name the checks to run: quality, features, handover, skew, scale. Memory is the peak so far.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, suppress
from pathlib import Path

import pandas as pd
from pyspark.sql import functions
from support.data import shared
from support.entities import handbook_week, precision, raw
from support.logs import gain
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
    path, count = tempfile.mkdtemp(dir=Path.cwd()), rows.count()
    before, began = used()[0], time.monotonic()
    call(rows, **settings).write.mode("overwrite").parquet(path)
    after, memory = used()
    costs = {f"µs, {kind}": (after[kind] - before[kind]) * 1e6 / count for kind in after}
    costs["driver's share"] = (costs["µs, driver"] + costs["µs, driver JVM"]) / sum(costs.values())
    rows.sparkSession.catalog.clearCache()
    return path, {"records": f"{count:,}", "seconds": time.monotonic() - began} | costs | memory


def on_engine(source, sink, **settings):
    began, path = time.process_time(), f"{sink}-{time.time_ns()}.parquet"
    with Engine(**settings) as engine:
        count = engine.run(source, **{sink: path})["counts"]["records"]
    return path, {"µs, engine": (time.process_time() - began) * 1e6 / count}


def quality_of(log, path):
    """By the handbook's protocol on cards, and on the others the gain over their second half."""
    rows, found = raw(log), pd.read_parquet(path, columns=["id", "score"]).astype({"id": int})
    scores = rows["id"].map(found.set_index("id")["score"]).fillna(0)
    if log == "cards":
        return precision(handbook_week(rows.assign(score=scores)))
    return gain(log, scores)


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


def check_skew(spark):
    """Half of all records are one customer's."""
    rows = shuffled(spark, "cards").withColumn("customer", functions.expr("id % 2 * customer"))
    yield {"run": "cards, skewed"} | on_spark(run, rows, **LOGS["cards"])[1]


def check_scale(spark, most=10):
    """Each copy of cards has its own customers and terminals."""
    for times in (1, most):
        copies = functions.explode(functions.sequence(functions.lit(0), functions.lit(times - 1)))
        rows = shuffled(spark, "cards").withColumn("copy", copies)
        own = {name: rows[name] * times + rows["copy"] for name in ("id", "customer", "terminal")}
        rows = rows.withColumns(own).drop("copy")
        _, costs = on_spark(run, rows, state=f"{times}.db", **LOGS["cards"])
        yield {"run": f"{times} times cards"} | costs


def tables(checks=()):
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        cluster(folder, True, "-XX:+UseSerialGC") as session,
    ):
        session.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
        session.conf.unset("spark.sql.shuffle.partitions")
        on_spark(
            run, shuffled(session, "chargebacks").limit(30_000), **LOGS["chargebacks"]
        )  # warms up
        for check in checks or ("quality", "features", "handover", "skew", "scale"):
            yield from ([row] for row in globals()[f"check_{check}"](session))


if __name__ == "__main__":
    for rows in tables(sys.argv[1:]):
        print_table(rows)
