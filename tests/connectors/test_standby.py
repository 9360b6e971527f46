"""Several learners run one command, and one of them leads."""

import itertools
import random
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import httpx
import pytest
from support.cluster import Cluster, local_broker
from support.data import full_only
from support.failover import WAIT, Payments, counts, lose
from support.records import statistics

from streamnb.model.loading import revive
from streamnb.state import storage


class Pair:
    """Two learners with --exactly-once, their stream, and a client that sends them anything."""

    def __init__(self, kafka, start, client):
        self.stream, self._start = Payments(kafka), start
        self.out, self.dead = kafka.topic(2), kafka.topic()
        self.arguments = [*self.stream.arguments, "--standby", "--exactly-once", "--listen", "0"]
        self.arguments += ["--publish", kafka.url(kafka.name()), "--kafka-client", client]
        self.arguments += ["--output", kafka.url(self.out), "--dead-letter", kafka.url(self.dead)]
        self.arguments += ["--feature", "ticket=categorical"]
        self.acknowledged, self._tickets = [], itertools.count()
        self.stream.add(300)
        self.leader = self.started("a.db", "leader")
        self.follower = self.started("b.db", "follower")

    def started(self, state, role):
        process = self._start(*self.arguments, "--state", state)
        process.state = state
        process.until(lambda: self.role(process) == role)
        return process

    def role(self, process):
        with suppress(httpx.TransportError):
            return process.http.get("/readyz").json().get("role")

    def teach(self, process):
        """Gives the status. It has no id, so nothing would keep it from being learned twice."""
        ticket = f"t{next(self._tickets)}"
        record = {"t": self.stream.now, "who": "u1", "ticket": ticket, "label": "good"}
        with suppress(httpx.TransportError):
            status = process.http.post("/learn", json=record).status_code
            self.acknowledged += [ticket] * (status == 200)
            return status

    @contextmanager
    def traffic(self, asked, taught=None):
        """/predict on one must never fail, and /learn goes to any."""
        done, statuses, url = threading.Event(), [], asked.url

        def ask():
            fresh = {"Connection": "close"}  # a busy machine may outlast a kept-alive one
            with httpx.Client(base_url=url, headers=fresh, timeout=60, trust_env=False) as http:
                while not done.wait(0.05):
                    statuses.append(None)
                    statuses[-1] = http.post("/predict", json={"who": "u1", "x": 1}).status_code

        def teach():
            while taught and not done.wait(0.02) and self.teach(taught):
                pass

        threads = [threading.Thread(target=work) for work in (ask, teach)]
        for thread in threads:
            thread.start()
        try:
            yield
            time.sleep(0.1)
        finally:
            done.set()
            for thread in threads:
                thread.join()
        assert set(statuses) == {200}, asked.log

    def await_takeover(self):
        """Gives the seconds until the follower has learned something."""
        began = time.monotonic()
        self.follower.until(lambda: self.teach(self.follower) == 200 or time.sleep(0.2))
        self.leader, self.follower = self.follower, self.leader
        return time.monotonic() - began

    def kill_leader(self, chance):
        with self.traffic(self.follower, self.leader):
            self.stream.add(200)
            time.sleep(chance.uniform(0, 1))
            self.leader.kill()
            seconds = self.await_takeover()
        if chance.random() < 0.5:
            lose(self.follower.state)
        self.follower = self.started(self.follower.state, "follower")
        return seconds

    def pause_leader(self):
        with self.traffic(self.follower):
            self.stream.add(200)
            self.leader.popen.send_signal(signal.SIGSTOP)
            self.stream.add(200)
            self.await_takeover()
            self.follower.popen.send_signal(signal.SIGCONT)
            assert self.teach(self.follower) == 503
            self.follower.says("stepping down")
        name = self.leader.http.get("/readyz").json()["name"]
        with self.traffic(self.follower):
            self.follower.until(lambda: self.follower.http.get("/readyz").json()["leader"] == name)
        assert (self.role(self.leader), self.role(self.follower)) == ("leader", "follower")
        assert self.follower.log.count("leading, as") == 1
        assert "stepping down" not in self.leader.log

    def finish(self):
        """Each record is in the model once, and in the output once. Both states hold the same."""
        stream = self.stream
        for _ in range(2):  # until every wait has ended
            stream.add(WAIT, labelled=False)
        for process in (self.leader, self.follower):
            process.until(lambda: counts(process.state)["rejected"] == stream.count // 100)  # noqa: B023
        self.follower.stop()
        self.leader.stop()
        stream.assert_each_once(self.out, self.dead)
        for state in ("a.db", "b.db"):
            found = Counter()
            for key, count in statistics(revive(storage.read(state)["model"]))[0].items():
                if key[0] == "ticket" and len(key) == 3:
                    found[key[2]] += count
            assert all(found[ticket] == 1 for ticket in self.acknowledged)
            assert max(found.values()) == 1


def test_a_follower_refuses_what_it_cannot_keep_and_takes_over(kafka, start):
    pair = Pair(kafka, start, "confluent")
    leader, follower = (p.http.get("/readyz").json() for p in (pair.leader, pair.follower))
    assert leader["name"] == leader["leader"] == follower["leader"] != follower["name"]
    assert "streamnb_leader 0.0" in pair.follower.http.get("/metrics").text
    assert "streamnb_leader 1.0" in pair.leader.http.get("/metrics").text
    for route, body in [("/predict", {"id": "x", "x": 1}), ("/erase", {"field": "id", "value": 1})]:
        answer = pair.follower.http.post(route, json=body)
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
        assert leader["name"] in answer.json()["error"]
    pair.kill_leader(random.Random(0))
    with pair.traffic(pair.follower, pair.leader):  # as in an upgrade
        pair.leader.stop()
        pair.await_takeover()
    pair.follower = pair.started(pair.follower.state, "follower")
    pair.finish()


@pytest.mark.parametrize("name", ["kafka-python", pytest.param("confluent", marks=full_only)])
def test_a_paused_leader_steps_down_and_nothing_is_doubled(kafka, start, name):
    pair = Pair(kafka, start, name)
    pair.pause_leader()
    pair.finish()


@full_only
@pytest.mark.parametrize("name", ["kafka-python", "confluent"])
def test_twenty_five_killed_leaders(kafka, start, name):
    pair, chance = Pair(kafka, start, name), random.Random(name)
    seconds = sorted(pair.kill_leader(chance) for _ in range(25))
    print(f"takeovers: median {seconds[12]:.1f} s, longest {seconds[-1]:.1f} s")
    pair.finish()
    print(f"{len(pair.acknowledged)} acknowledged")


@full_only
@pytest.mark.parametrize("name", ["kafka-python", "confluent"])
def test_a_broker_restart_doubles_nothing(start, name):
    with local_broker() as broker:
        kafka = Cluster(broker.address)
        pair, alone = Pair(kafka, start, name), Payments(kafka)
        out, dead = kafka.topic(2), kafka.topic()
        single = start(
            *(*alone.arguments, "--exactly-once", "--publish", kafka.url(kafka.name())),
            *("--output", kafka.url(out), "--dead-letter", kafka.url(dead)),
            *("--state", "single.db", "--kafka-client", name),
        )
        alone.add(300)
        single.until(lambda: counts("single.db")["scored"])
        for number in (signal.SIGKILL, signal.SIGTERM):
            with pair.traffic(pair.follower), pair.traffic(pair.leader):
                pair.stream.add(300)
                alone.add(300)
                time.sleep(0.3)  # they are in mid-transaction
                broker.stop(number)
                broker.start()
                pair.leader.until(lambda: 200 in map(pair.teach, (pair.leader, pair.follower)))
            if pair.role(pair.follower) == "leader":
                pair.leader, pair.follower = pair.follower, pair.leader
        pair.finish()
        single.until(lambda: counts("single.db")["scored"] == alone.count)
        single.stop()
        alone.assert_each_once(out, dead)
