"""Made-up streams with times and late labels, and walls that stop a run in mid-stream."""

import random
from contextlib import nullcontext

import streamnb
from streamnb.api import Hooks
from streamnb.engine.wall import Wall

START = 1_700_000_000
WAYS = {
    "joined": {"id": "id", "label_wait": "400s"},
    "delayed": {"id": "id", "label_delay": "137s"},
    "dated": {"id": "id", "label_time": "known", "label_wait": "50s"},
    "default": {"id": "id", "label_wait": "200s", "default_label": "a"},
}


def stream(seed, size, way):
    """The events and the separate labels, each in time order. No two have the same time."""
    rng, events, labels, t = random.Random(seed), [], [], START
    for index in range(size):
        t += rng.choice([1, 1, 2, 30])
        who = rng.randrange(12)
        label = "b" if rng.random() < (0.7 if who < 3 + index // 200 else 0.2) else "a"
        event = {"id": index, "t": t, "who": f"u{who}", "x": round(rng.gauss(label == "b", 1), 3)}
        known = t + rng.randrange(600) + (index + 1) / (size + 2)
        if way in ("delayed", "dated"):
            event |= {"label": label} | ({"known": known} if way == "dated" else {})
        elif way == "joined" or label == "b":
            labels.append({"id": index, "t": known, "label": label})
        events.append(event)
    return events, sorted(labels, key=lambda label: label["t"])


def said(predictions):
    """By id, without the place, which differs from one way in to another."""
    return {
        int(each["id"]): (each["prediction"], each["probabilities"], each["model_version"])
        for each in predictions
        if each
    }


class Crash(Exception):
    pass


class Hasty(Wall):
    """Checkpoints come often, and after so many looks at it the run is stopped, or crashes."""

    def __init__(self, hooks, looks, crash):
        self.hooks, self.looks, self.crash, self.now = hooks, looks, crash, 0
        self.run, hooks.around = None, self.around

    def around(self, run):
        self.run = run
        return nullcontext()

    def monotonic(self):
        self.now += 0.002
        return self.now

    def time(self):
        if self.run and self.run.counts["records"]:  # a broker's first records take a while
            self.looks -= 1
        if self.looks == 0:
            if self.crash:
                raise Crash
            self.hooks.stopping.set()
        return super().time()


def with_restarts(rng, sources, **settings):
    """Run to the end, by way of stops and crashes. Gives how many there were."""
    for restarts in range(1000):
        hooks = Hooks()
        wall = hooks.wall = Hasty(hooks, rng.randint(4, 30 + 3 * restarts), rng.random() < 0.5)
        try:
            with streamnb.Engine(_hooks=hooks, **settings) as engine:
                engine.run(*sources)
        except Crash:
            continue
        if wall.looks > 0:
            return restarts
    raise AssertionError("it never came to the end")
