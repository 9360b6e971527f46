"""A simulated stream for the tests that lose machines, and all that a state holds."""

import math
import random
from collections import Counter
from contextlib import closing
from pathlib import Path

from streamnb.state import storage
from streamnb.state.packing import pack
from streamnb.state.stores import Stores

START, WAIT = 1_700_000_000, 600


class Payments:
    """One a second, by known customers. Some get the label `bad` within minutes, and the rest the
    default. Every hundredth is followed by a record that cannot be read."""

    def __init__(self, kafka, unreadable=True):
        self.kafka, self.count, self.bad, self._unreadable = kafka, 0, 0, unreadable
        self.events, self.labels, self.table = kafka.topic(2), kafka.topic(), kafka.topic()
        self._chance, self._due = random.Random(0), []
        kafka.produce(self.table, [{"who": f"u{n}", "t": START, "age": 20 + n} for n in range(40)])
        self.arguments = ["run", kafka.url(self.events), "--labels", kafka.url(self.labels)]
        self.arguments += ["--id", "id", "--time", "t", "--entity", "who", "--model", "nb"]
        self.arguments += ["--label-wait", f"{WAIT}s", "--default-label", "good"]
        self.arguments += ["--table", f"who={kafka.url(self.table)}"]

    @property
    def now(self):
        return START + self.count

    def add(self, count, labelled=True):
        chance, events = self._chance, []
        for index in range(self.count, self.count + count):
            who = chance.randrange(40)
            is_bad = labelled and chance.random() < (0.5 if who < 5 else 0.05)
            x = round(chance.gauss(is_bad, 1), 3)
            events.append({"id": index, "t": START + index, "who": f"u{who}", "x": x})
            events += [b"unreadable %d" % index] * (self._unreadable and index % 100 == 99)
            if is_bad:
                known = START + index + chance.uniform(1, WAIT / 2)
                self._due.append({"id": index, "t": known, "label": "bad"})
        self.count += count
        labels = sorted((x for x in self._due if x["t"] < self.now), key=lambda x: x["t"])
        self._due = [label for label in self._due if label["t"] >= self.now]
        self.bad += len(labels)
        self.kafka.produce(self.table, [{"who": "u7", "t": self.now - count // 2, "age": count}])
        self.kafka.produce(self.labels, labels)
        self.kafka.produce(self.events, events)

    def assert_each_once(self, output, dead_letters):
        """As a read_committed consumer sees them."""
        ids = Counter(p["id"] for p in self.kafka.read(output) if p["source"][0] != "/")
        assert ids == Counter(map(str, range(self.count)))
        letters = Counter(message.value() for message in self.kafka.messages(dead_letters))
        assert letters == Counter(b"unreadable %d" % n for n in range(99, self.count, 100))


def counts(state):
    """As a live learner has committed them."""
    run = storage.read(state).get("run", {}) if Path(state).exists() else {}
    return Counter(run.get("counts"))


def contents(state):
    """The model, the counts, and the live entries of each store."""
    with closing(storage.reader(state)) as database:
        parts = storage.parts_in(database, state, True)
        stores = Stores(database, parts["run"]["stores"])
        found = {name: stores.open(name).expire(math.inf) for name in stores.saved["logs"]}
    return found | {"model": pack(parts["model"]), "counts": parts["run"]["counts"]}


def lose(state):
    for path in Path().glob(f"{state}*"):
        path.unlink()
