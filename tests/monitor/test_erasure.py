"""The monitor erases its own state."""

import streamnb
from streamnb.monitor.metrics import Metrics
from streamnb.state import storage
from streamnb.state.packing import pack, unpack


def test_metrics_keep_an_erased_class_under_another_name():
    metrics = Metrics(None)
    metrics.add([("Ann Lee", "ok", 0.2, 0.0, 1.0), ("ok", "Ann Lee", 0.4, 0.0, 1.0)])
    assert metrics.texts() == {"Ann Lee", "ann", "lee", "ok"}
    loss = metrics.overall()["log_loss"]
    metrics.erase({"Ann Lee"}, {"ok"})
    assert b"Ann" not in pack(metrics.export())
    assert (metrics.overall()["weight"], metrics.overall()["log_loss"]) == (2, loss)


def test_the_watch_drops_texts_from_its_fields_samples_and_alerts():
    sound = [{"name": f"n{i % 5}", "note": f"rare{i}", "ann": i % 7} for i in range(3000)]
    with streamnb.Engine() as engine:
        engine.process_many([*sound, *[{"name": "Ann Lee", "note": "kept"}] * 1000])
        watch = engine._session.pipeline.watch
        assert {"Ann Lee", "ann", "n1", "rare0"} <= watch.texts()
        watch.erase({"ann"}, {"kept"})
        assert not {"Ann Lee", "ann", "rare0"} & watch.texts()
        assert {"n1", "kept"} <= watch.texts()
        assert b"ann" not in pack(watch.export()).lower()
        assert list(unpack(pack(watch.export()))["fields"]) == ["name", "note"]
        engine.process_many(sound)
        assert watch.alerts()["latest"][-1]["state"] == "resolved"


def test_erasing_an_entity_takes_it_out_of_the_alert_that_it_was_stuck():
    users = [f"u{i % 97}" for i in range(2000)] + ["Ann Lee"] * 1000
    with streamnb.Engine(time="t", entity=["user"], state="s.db") as engine:
        engine.process_many(
            [{"t": 2e8 + i, "user": u, "label": i % 2} for i, u in enumerate(users)]
        )
        engine.erase("user", "Ann Lee")
    watch = storage.read("s.db")["run"]["watch"]
    assert watch["latest"][0]["message"].startswith("user: stuck at (erased) for ")
    assert b"Ann" not in pack(watch)
