"""µs of the process's CPU for each record, from topic to topic on a local broker."""

import subprocess
import sys
import tempfile

from support.cluster import Cluster, local_broker

from . import records
from .timing import RESULTS, STREAMNB, peer, race, usage

PARTITIONS = 3
FEW = 300  # a run over so few records measures the start-up, which is taken off
LONG, SHORT = 1_000_000, 50_000


def quix_python():
    """It needs an older confluent-kafka than streamnb does, so it has an environment of its own."""
    python = RESULTS / "quix" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "quixstreams", "river"], check=True)
    return python


class Track:
    def __init__(self, cluster, streams):
        """`streams` are by their length."""
        self.cluster, self.sources = cluster, {}
        for count, lines in streams.items():
            self.sources[count] = cluster.topic(PARTITIONS)
            cluster.produce(self.sources[count], lines)

    def _cpu_seconds(self, command, count):
        target = self.cluster.topic(PARTITIONS)
        with tempfile.TemporaryDirectory() as folder:
            used = usage(*command(self.sources[count], target, count), cwd=folder)
        assert sum(self.cluster.ends(target).values()) == count
        self.cluster.delete(target)
        return used.cpu_seconds

    def _contender(self, command, count):
        def measure():
            seconds = self._cpu_seconds(command, count) - self._cpu_seconds(command, FEW)
            return 1e6 * seconds / (count - FEW)

        return measure

    def ours(self, client, count, *flags):
        def command(source, target, _):
            ends = [self.cluster.url(source), "--output", self.cluster.url(target), "--until-end"]
            return [
                *STREAMNB,
                "run",
                *ends,
                "--state",
                "state.db",
                "--kafka-client",
                client,
                *flags,
            ]

        return self._contender(command, count)

    def theirs(self, script, count, *extra):
        return self._contender(lambda *job: [*script, self.cluster.address, *job, *extra], count)


def tables():
    quix = peer("quix_loop", quix_python())
    with local_broker() as broker:
        track = Track(Cluster(broker.address), {n: records.encoded(n) for n in (FEW, SHORT, LONG)})
        costs = race(
            {
                "confluent": track.ours("confluent", LONG),
                "confluent-kafka, json and River": track.theirs(
                    peer("confluent_loop"), SHORT, "river"
                ),
                "confluent-kafka, only copying": track.theirs(peer("confluent_loop"), LONG, "copy"),
                "confluent-kafka and msgspec, no model": track.theirs(
                    peer("confluent_loop"), LONG, "recode"
                ),
                "Quix Streams with River": track.theirs(quix, SHORT),
                "kafka-python": track.ours("kafka-python", SHORT),
                "kafka-python, only copying": track.theirs(peer("python_loop"), SHORT),
            }
        )
    rows = []
    for name, cost in costs.items():
        if name in ("confluent", "kafka-python"):
            client = name
        else:
            row = {"client": client, "streamnb": costs[client], "peer": name, "its CPU": cost}
            rows.append(row | {"times": cost / costs[client]})
    yield rows
