"""Spark on loopback, with two executor processes in a full run, and a job that can be killed.

Run as a module, it is that job: it stops dead between its own commit of batch 1 and Spark's.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession, functions

from streamnb import NaiveBayes
from streamnb.connectors.spark import ModelSink

from .commands import until
from .data import FULL, unavailable

POM = Path(__file__).with_name("spark-pom.xml")
SCHEMA = "x double, colour string, label string"
BATCH_ROWS = 1000
_LEAN_JVM = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"


def kafka_jars():
    """The jars that `--packages` would fetch. Maven copies them into a cache the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"
    # Not every Maven mirror has all of 4.1.0's jars, and the next patch's fit it.
    version = {"4.1.0": "4.1.1"}.get(pyspark.__version__, pyspark.__version__)
    folder = cache / f"spark-{version}-{hashlib.sha256(POM.read_bytes()).hexdigest():.8}"
    for tool in ["java"] if folder.is_dir() else ["java", "mvn"]:
        if not shutil.which(tool):
            unavailable(f"{tool} is not installed: Spark's tests need Java 17 and Maven")
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        draft = tempfile.mkdtemp(dir=cache)
        command = ["mvn", "-q", "-B", "-f", POM, f"-Dspark.version={version}"]
        command += ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        result = subprocess.run(
            [*command, f"-DoutputDirectory={draft}"], capture_output=True, text=True, check=False
        )
        if result.returncode:
            shutil.rmtree(draft)
            unavailable(f"Maven could not fetch Spark's Kafka jars: {result.stdout[-2000:]}")
        try:
            os.rename(draft, folder)
        except OSError:  # another process got there first
            shutil.rmtree(draft)
    patterns = ("*kafka*.jar", "commons-pool2-*.jar")  # Spark has the others
    return [str(jar) for pattern in patterns for jar in folder.glob(pattern)]


@contextmanager
def cluster(folder, processes=FULL, java_options=_LEAN_JVM):
    """Everything that Spark writes goes into `folder`."""
    home = Path(folder) / "spark"  # workers write under SPARK_HOME
    home.mkdir(parents=True)
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    class_path = os.pathsep.join(kafka_jars())
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(home / "local"),
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": class_path,
        "spark.driver.extraJavaOptions": _LEAN_JVM,
        "spark.executor.extraClassPath": class_path,
        "spark.executor.extraJavaOptions": java_options,
        "spark.sql.execution.arrow.maxRecordsPerBatch": "200",  # several to a partition
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with mock.patch.dict(os.environ, environment):
        master = "local-cluster[2,1,1024]" if processes else "local[2]"
        session = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    gateway = session.sparkContext._gateway
    try:
        tracker = session.sparkContext._jsc.sc().statusTracker()
        wanted = 3 if processes else 1  # the driver counts as one
        until(lambda: len(tracker.getExecutorInfos()) == wanted, 240)
        yield session
    finally:
        session.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()  # which ends the JVM
        gateway.proc.wait()
        pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None


def topic_rows(spark, servers, topic, schema=SCHEMA, batch_rows=BATCH_ROWS):
    options = {"kafka.bootstrap.servers": servers, "subscribe": topic}
    options |= {"startingOffsets": "earliest", "maxOffsetsPerTrigger": batch_rows}
    messages = spark.readStream.format("kafka").options(**options).load()
    record = functions.from_json(messages.value.cast("string"), schema)
    return messages.select(record.alias("record")).select("record.*")


def drain(rows, sink, checkpoint):
    """Run a query over everything that its source holds now."""
    writer = rows.writeStream.foreachBatch(sink).option("checkpointLocation", str(checkpoint))
    query = writer.trigger(availableNow=True).start()
    assert query.awaitTermination(240)


def main(folder, servers, topic, publish):
    def learn_then_hang(dataframe, batch_id):
        if batch_id == 1:
            sink._publisher.publish = hang
        sink(dataframe, batch_id)

    def hang(final):
        print("batch 1 is committed", file=sys.stderr, flush=True)
        threading.Event().wait(300)

    sink = ModelSink(f"{folder}/state.db", NaiveBayes(), publish=publish)
    with cluster(f"{folder}/killed") as spark:
        drain(topic_rows(spark, servers, topic), learn_then_hang, f"{folder}/checkpoint")


if __name__ == "__main__":
    main(*sys.argv[1:])
