"""Which state a learner goes on from: its own, or the model topic's."""

import math
import shutil
import tarfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support.cluster import Cluster, local_broker, opening
from support.commands import until
from support.data import ROOT, full_only
from support.failover import contents, counts, lose
from support.records import assert_holds, made_up

from streamnb import Engine
from streamnb.connectors.kafka.snapshots import TopicSnapshots
from streamnb.engine.leadership import Fenced
from streamnb.errors import RunError
from streamnb.runtime import erasure
from streamnb.state import storage, stores
from streamnb.state.rollback import copies_of, roll_back

RECORDS = [record | {"id": n} for n, record in enumerate(made_up(40))]


@pytest.fixture
def models(kafka):
    return kafka.url(kafka.name())


def teach(records, state, **settings):
    with Engine(state=state, id="id", **settings) as engine:
        engine.process_many(records)


@contextmanager
def standing_by(*sources, **settings):
    """An engine that runs on a thread, which must not fail."""
    ended = []
    with Engine(standby=True, **settings) as engine:
        thread = threading.Thread(target=lambda: ended.append(engine.run(*sources)))
        thread.start()
        try:
            yield engine
        finally:
            engine.stop()
            thread.join()
    assert ended


def leads(engine):
    return engine._session._role.leads


def test_a_later_learner_fences_an_earlier_one_and_its_output_with_it(kafka, models, client):
    out = kafka.topic()
    settings = {"publish": models, "exactly_once": True, "kafka_client": client[1]}
    settings["output"] = kafka.url(out)
    teach(RECORDS[:10], "a.db", **settings)
    earlier = Engine(state="a.db", **settings)
    teach(RECORDS[10:20], "b.db", **settings)
    with pytest.raises(Fenced, match="Another learner may have taken over"), earlier:
        earlier.process_many(RECORDS[30:])
    teach(RECORDS[20:30], "a.db", **settings)  # it catches up first
    assert_holds("a.db", RECORDS[:30])
    assert [int(prediction["id"]) for prediction in kafka.read(out)] == list(range(30))


def test_a_stale_state_catches_up_unless_it_was_rolled_back(models):
    settings = {"publish": models, "exactly_once": True}
    with Engine(state="a.db", id="id", keep=1, **settings) as engine:
        engine.process_many(RECORDS[:10])
        until(lambda: copies_of("a.db"))
    teach(RECORDS[10:20], "b.db", **settings)
    teach(RECORDS[35:], "a.db")  # so its pages are not those of the topic
    teach(RECORDS[20:30], "a.db", publish=models)  # even without the flag
    assert_holds("a.db", RECORDS[:30])
    teach([], "c.db", **settings)
    assert contents("c.db")["waiting"] == contents("a.db")["waiting"]
    shutil.copy(copies_of("a.db")[0].path, "c.db.2020-01-01T00")
    roll_back("c.db", math.inf)
    teach(RECORDS[30:], "c.db", **settings)
    teach([], "d.db", **settings)
    assert_holds("d.db", RECORDS[:10] + RECORDS[30:])


def test_the_state_of_another_model_is_never_overwritten(kafka, models):
    teach(RECORDS[:10], "other.db")
    teach(RECORDS[10:], "s.db", publish=models, exactly_once=True)
    before = Path("other.db").read_bytes()
    engine = Engine(state="other.db", publish=models, standby=True)
    with pytest.raises(RunError, match="another learner has published"), engine:
        engine.run(kafka.url(kafka.topic()))
    assert Path("other.db").read_bytes() == before


def test_a_follower_erases_too_and_one_without_a_file_takes_over(kafka, models):
    events, settings = kafka.topic(), {"id": "id", "publish": models}
    kafka.produce(events, [{"id": n, "note": f"secret-{n}-note"} for n in range(10)])
    source = kafka.url(events)
    with standing_by(source, **settings) as leader:
        until(lambda: leads(leader))
        with standing_by(source, state="b.db", **settings):
            until(lambda: counts("b.db")["scored"] == 10)

            def stored():
                return b"".join(path.read_bytes() for path in Path().glob("b.db*"))

            assert b"secret-3-note" in stored()
            term = leader._session._term
            parts = term._checkpoints, term.pipeline, term._runner.timeline
            leader._session.change(lambda _: erasure.erase(*parts, "id", "3"))
            until(lambda: b"secret-3-note" not in stored())
            assert b"secret-4-note" in stored()
    kafka.produce(events, [{"id": n, "label": "a"} for n in range(10)])
    with standing_by(source, kafka_client="kafka-python", **settings) as last:
        until(lambda: leads(last) and last.predict({})["model_version"] == 9)


def test_a_standby_leaves_a_released_topic_to_the_learner_with_its_waiting_records(kafka, caplog):
    with tarfile.open(ROOT / "tests/engine/formats/2.tar.xz") as archive:
        Path("old.db").write_bytes(archive.extractfile("publisher.db").read())
        Path("model.db").write_bytes(archive.extractfile("published.db").read())
    topic, source = kafka.name(), kafka.url(kafka.topic())
    place = TopicSnapshots(kafka.url(topic), opening(["", "confluent"], "publish"))
    with closing(place), closing(storage.reader("model.db")) as database:
        parts = storage.parts_in(database, "model.db", False)
        place.publish_rows(stores.Stores(database).rows(stores.row_keys(parts["run"]["stores"])))
        place.publish(parts)
    waiting = storage.read("old.db")["run"]["waiting"]["features"]
    with standing_by(source, state="new.db", publish=kafka.url(topic)) as new:
        until(lambda: "lacks the records that wait" in caplog.text)
        assert new.predict({})["model_version"] > 0
        with standing_by(source, state="old.db", publish=kafka.url(topic)) as old:
            until(lambda: leads(old) and counts("new.db"))
        until(lambda: leads(new))
        assert new._session.pipeline.waiting["features"] == waiting > 0


@full_only
def test_a_compacted_topic_shrinks_to_the_live_state_and_restores_with_either_client():
    with local_broker(properties={"log.cleaner.backoff.ms": "200"}) as broker:
        kafka = Cluster(broker.address)
        config = {"segment.ms": "100", "delete.retention.ms": "1", "min.cleanable.dirty.ratio": "0"}
        topic = kafka.topic(config=config | {"cleanup.policy": "compact"})
        settings = {"publish": kafka.url(topic), "exactly_once": True}
        timed = {"id": "id", "time": "t", "label_wait": "1000s"}
        for life in range(4):  # each leaves the emptied markers of its transactions
            with Engine(state="s.db", **settings, **timed) as engine:
                for first in range(10_000 * life, 10_000 * (life + 1), 1000):
                    ids = range(first, first + 1000)
                    engine.process_many([{"id": n, "t": n, "note": f"<{n}>" * 40} for n in ids])
                    engine._session._checkpoints.take()
                    time.sleep(0.15)
        until(lambda: sum(len(m.value() or b"") for m in kafka.messages(topic)) < 2_000_000)
        assert not any(b"<30000>" in (m.value() or b"") for m in kafka.messages(topic))
        for name in ("kafka-python", "confluent"):
            lose("new.db")
            teach([], "new.db", kafka_client=name, **settings)
            assert contents("new.db")["waiting"] == contents("s.db")["waiting"]
