"""The whole job on a stream. Run as a module, it loses its executors in the middle of batch 1,
and stops dead once batch 2 is learned and published, before Spark has committed it."""

import os
import signal
import sys
import threading
from pathlib import Path

from streamnb.connectors.spark import run

from .spark import cluster, drain, topic_rows

JOB = {"id": "id", "time": "time", "entity": ["payer", "payee"], "positive": "1", "model": "auto"}
JOB |= {"label_time": "known", "default_label": "0", "label_wait": "3h"}
JOB |= {"pass_": ["payer.count_7d", "payee.share_1d", "payee.limit"]}
JOB_ROWS = 300


def scored_stream(spark, folder, servers, topic, labels, publish):
    schema = "id long, time long, payer long, payee long, amount long"
    return run(
        topic_rows(spark, servers, topic, schema, JOB_ROWS),
        state=f"{folder}/state.db",
        publish=publish,
        labels=topic_rows(spark, servers, labels, "id long, label int, known long"),
        table={"payee": f"{folder}/limits.parquet"},
        **JOB,
    )


def main(folder, *places):
    def kill_executors(batches):
        """Once the batch is learned and published. With both gone, every step runs again."""
        for batch in batches:
            if not os.path.exists(mark := f"{folder}/executor-killed"):
                Path(mark).touch()
                for children in Path(f"/proc/{driver}/task").glob("*/children"):
                    for pid in children.read_text().split():
                        if "ExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_text():
                            os.kill(int(pid), signal.SIGKILL)
                os._exit(1)
            yield batch

    def take(dataframe, batch_id):
        if batch_id == 1:
            dataframe = dataframe.select("id").mapInArrow(kill_executors, "id string")
        assert len(dataframe.collect()) == JOB_ROWS
        if batch_id == 2:
            print("batch 2 is learned", file=sys.stderr, flush=True)
            threading.Event().wait(300)

    with cluster(f"{folder}/killed", processes=True) as spark:
        driver = spark.sparkContext._gateway.proc.pid
        drain(scored_stream(spark, folder, *places), take, f"{folder}/checkpoint")


if __name__ == "__main__":
    main(*sys.argv[1:])
