"""Sources that are slow, unreachable, or of the released protocol, and calls in between."""

import random
import threading
from concurrent.futures import Future

import pytest
from support import timed
from support.commands import read_lines, until
from support.timed import START, WAYS, said

import streamnb
from streamnb.api import Hooks
from streamnb.engine.protocols import Batch, Status
from streamnb.records._events import Events
from streamnb.runtime import checkpoint, registry, runner
from streamnb.runtime.inbox import LearnRequest


class Listed:
    """Has only the released methods. `given` is how many records are there to read."""

    def __init__(self, name, records, opening, step=100):
        self.name, self.records, self.step, self.opening = name, records, step, opening
        self.next, self.given, self.behind = opening.positions.get(name, 0), len(records), True

    def poll(self):
        places = range(self.next, min(self.next + self.step, self.given))
        self.next += len(places)
        batch = Batch(self.name, places, [self.records[i] for i in places], lambda i: (None, b""))
        return [batch] if places else []

    def status(self):
        ended = self.next == len(self.records)
        return Status(ended, [self.name] if self.behind and not ended else [])

    def position(self):
        return self.next

    def committed(self):
        pass

    def close(self):
        pass


@pytest.mark.parametrize("step", [1, 64, 5000])
def test_the_law_holds_for_a_source_of_the_released_protocol(step, monkeypatch):
    events, labels = timed.stream(5, 700, "joined")
    lists, settings = {"list://events": events, "list://labels": labels}, WAYS["joined"]
    with streamnb.Engine(time="t", **settings) as engine:
        expected = said(map(engine.process, sorted(events + labels, key=lambda r: r["t"])))
    monkeypatch.setattr(registry, "open_source", lambda at, told: Listed(at, lists[at], told, step))
    monkeypatch.setattr(runner, "_TURN_RECORDS", 10)
    monkeypatch.setattr(checkpoint, "CHECKPOINT_SECONDS", 0.05)
    wiring = {"labels": "list://labels", "state": "s.db", "output": "out.jsonl", "time": "t"}
    assert timed.with_restarts(random.Random(step), ["list://events"], **settings | wiring)
    assert len(read_lines("out.jsonl")) == 700
    assert said(read_lines("out.jsonl")) == expected


@pytest.fixture
def stalled(monkeypatch):
    """A run whose labels lag: one event waits 10 s for a label that has not been read yet."""
    events = [{"id": 0, "t": START, "x": 1}, {"id": 1, "t": START + 500, "x": 2}]
    labels = [{"id": 9, "t": START + 1, "label": "b"}, {"id": 0, "t": START + 5, "label": "real"}]
    lists, sources, running = {"list://events": events, "list://labels": labels}, {}, Future()

    def opened(address, opening):
        sources[address] = Listed(address, lists[address], opening)
        sources[address].given -= address == "list://labels"
        return sources[address]

    def around(run):
        running.set_result(run)
        return threading.Lock()

    monkeypatch.setattr(registry, "open_source", opened)
    settings = {"id": "id", "time": "t", "label_wait": "10s", "default_label": "none"}
    with streamnb.Engine(_hooks=Hooks(around=around), state="s.db", **settings) as engine:
        wiring = {"labels": "list://labels"}
        thread = threading.Thread(target=engine.run, args=["list://events"], kwargs=wiring)
        thread.start()
        try:
            run = running.result(60)
            until(lambda: run.counts["records"] == 2)
            yield run, sources["list://labels"]
            sources["list://labels"].given = 2
            thread.join(60)
            assert engine.predict({"x": 1})["prediction"] == "real"
            assert run.counts["repeated"] == 0
        finally:
            engine.stop()
            thread.join()


def test_a_call_during_a_catch_up_is_scored_and_expires_nothing(stalled):
    run, _ = stalled
    lesson = LearnRequest(Events([{"id": 7, "t": START + 400, "x": 3}]))
    run.inbox.put(lesson, 0)
    assert len(lesson.done.result(60)["predictions"]) == 1
    assert (run.counts["scored"], run.counts["defaulted"]) == (2, 0)


def test_an_outage_holds_back_timers_and_never_scoring(stalled):
    run, labels = stalled
    labels.opening.outages.add(labels.name)
    until(lambda: run.counts["scored"] == 2)
    assert (run.counts["defaulted"], run.pipeline.waiting["features"]) == (0, 2)
