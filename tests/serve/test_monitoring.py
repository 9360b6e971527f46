"""What an operator sees: readiness, the exit, metrics and logs."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.commands import parsed, run, write_lines
from support.data import ROOT
from support.records import made_up

from streamnb.model.limits import MAX_VALUES
from streamnb.state.rollback import roll_back


def samples(process):
    families = text_string_to_metric_families(process.http.get("/metrics").text)
    return {
        (sample.name.removeprefix("streamnb_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def assert_alive_but_not_ready(process, reason):
    response = process.http.get("/readyz")
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert reason in response.json()["error"]
    assert process.http.get("/healthz").json() == {"status": "ok"}
    assert process.http.get("/metrics").status_code == 200


def test_readyz_fails_while_the_state_loads_and_while_a_source_is_down(rigged):
    Path("hold-loading").touch()
    process = rigged("--state", "s.db")
    assert_alive_but_not_ready(process, "loading")
    for route in ("/predict", "/explain", "/learn"):
        assert process.http.post(route, json={}).status_code == 503
    Path("hold-loading").unlink()
    assert process.ready().http.get("/readyz").json() == {"status": "ready"}

    Path("outage").touch()  # tests/connectors/test_outages.py stops a real broker
    process.until(lambda: samples(process)["source_down",])
    assert_alive_but_not_ready(process, "unreachable")
    assert process.http.post("/predict", json={}).status_code == 200
    Path("outage").unlink()
    assert samples(process.ready())["source_down",] == 0


def test_a_scorer_is_ready_once_a_model_is_published(start, kafka):
    models = kafka.url(kafka.topic(config={"cleanup.policy": "compact"}))
    scorer = start("predict", models, "--listen", "127.0.0.1:0")
    scorer.says("waiting for a model")
    assert_alive_but_not_ready(scorer, "no model has been published")
    run("run", write_lines("in.jsonl", made_up(30)), "--publish", models)
    assert scorer.ready().http.post("/predict", json={}).json()["model_version"] == 30


def test_the_process_exits_if_the_learner_dies(rigged):
    process = rigged("--log-format", "json").ready()
    Path("hold-learner").touch()
    process.until(Path("hold-learner.reached").exists)
    with ThreadPoolExecutor() as pool:
        lesson = pool.submit(process.http.post, "/learn", json={"x": 1, "label": "a"})
        Path("die").touch()
        Path("hold-learner").unlink()
    assert process.popen.wait(60) == 1
    assert "ZeroDivisionError: rigged" in parsed(process.log)[-1]["trace"]
    error = lesson.exception()  # the request may have come after the server closed
    assert isinstance(error, httpx.TransportError) if error else lesson.result().status_code == 503


def test_metrics_count_what_happened(serve):
    events = [r | {"id": i, "t": 0} for i, r in enumerate(made_up(50))]
    events += [
        {"id": 0, "label": events[0]["label"], "t": 0},
        {"id": "bad", "x": "tall", "t": 0},
        {"id": "expires", "x": 1, "t": 0},
        {"id": "waits", "x": 1, "t": 100},
    ]
    options = ["--id", "id", "--time", "t", "--label-wait", "10s"]
    process = serve("run", write_lines("in.jsonl", events), *options)
    process.says("the input has ended")
    process.http.post("/predict", json=[{}, {}])
    process.http.get("/no-such-route")
    found, overview = samples(process), process.http.get("/model").json()
    expected = {
        ("events_total", "scored"): 52,
        ("events_total", "learned"): 50,
        ("events_total", "repeated"): 1,
        ("events_total", "rejected"): 1,
        ("waiting", "features"): 1,
        ("expired_total", "features"): 1,
        ("expired_total", "learned"): 50,
        ("model_version",): 50,
        ("request_seconds_count", "/predict"): 1,
        ("request_seconds_count", "/learn"): 0,
    }
    assert {key: found[key] for key in expected} == expected
    assert found["checkpoint_age_seconds",] >= 0
    for name in ("accuracy", "baseline", "log_loss"):
        for window, report in overview["metrics"].items():
            assert found[name, window] == pytest.approx(report[name])
    assert not any("/no-such-route" in key for key in found)
    assert overview["answered"] == 2
    assert [rejection["source"] for rejection in overview["rejections"]] == ["in.jsonl:52"]

    documented = (ROOT / "docs/guides/serving.md").read_text()
    for line in process.http.get("/metrics").text.splitlines():
        if line.startswith("# TYPE streamnb_") and "_created" not in line:
            assert f"`{line.split()[2]}`" in documented


def test_a_features_name_stays_text_in_a_metric_label(serve):
    name = 'a"} 1\nstreamnb_forged{b="\\ é'
    records = ({name: f"v{i}", "label": "a"} for i in range(MAX_VALUES + 5))
    process = serve("run", write_lines("in.jsonl", records))
    process.says("the input has ended")
    found = samples(process)
    assert found["overflows_total", name] == 5
    assert not any(key[0] == "forged" for key in found)


def test_logs_are_quiet_and_can_be_json(serve):
    source = write_lines("in.jsonl", [*made_up(20), {"x": "two\nlines", "label": "a"}])
    process = serve("run", source, "--log-format", "json", "--dead-letter", "dead.jsonl")
    process.says("the input has ended")
    before = process.log
    for body in ({"x": 1, "label": "a"}, {"x": "tall"}, 7):
        for route in ("/predict", "/learn", "/nowhere"):
            process.http.post(route, json=body)
    assert process.log == before
    process.stop()
    lines = parsed(process.log)
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    warnings = [line["message"] for line in lines if line["level"] == "warning"]
    assert warnings[0].startswith("in.jsonl:21")
    assert [line["counts"]["learned"] for line in lines if "counts" in line] == [21]


def test_quality_and_alerts_are_metrics(serve):
    records = [r | {"t": 600 * i} for i, r in enumerate(made_up(4000))]
    records[3000:] = [r | {"x": 100 * r["x"]} for r in records[3000:]]
    flags = ["--time", "t", "--label-delay", "1h", "--positive", "c", "--flag-rate", "0.1"]
    process = serve("run", write_lines("in.jsonl", records), *flags)
    process.says("the input has ended")
    found, overview = samples(process), process.http.get("/model").json()
    for window, report in overview["metrics"].items():
        for name in ("precision", "recall"):
            assert found[name, "c", window] == pytest.approx(report[name]["c"])
        for name in ("roc_auc", "pr_auc"):
            assert found[name, window] == pytest.approx(report[name])
    predicted = 4000 - 7  # those up to the first label, an hour in, have no prediction
    assert found["flagged_share",] == pytest.approx(found["events_total", "flagged"] / predicted)
    assert found["threshold",] == overview["threshold"]
    assert found["label_delay_seconds",] == pytest.approx(3600)
    assert found["alert", "x", "shift"] == found["alerts_total", "shift"] == 1
    assert found["alerts_total", "missing"] == 0


def test_counters_go_back_neither_in_a_crash_nor_in_a_rollback(rigged, serve):
    def learned(process):
        return samples(process)["events_total", "learned"]

    process = rigged("--state", "s.db", "--keep", "9").ready()
    for _ in range(2):
        process.http.post("/learn", json=made_up(10)).raise_for_status()
    process.until(lambda: list(Path().glob("s.db.2*")))
    Path("hold-commit").touch()
    with ThreadPoolExecutor() as pool:
        pool.submit(process.http.post, "/learn", json=made_up(10))
        process.until(lambda: samples(process)["model_version",] == 30)
        assert learned(process) == 20
        process.kill()
    for later in sorted(Path().glob("s.db.2*"))[1:]:  # if an hour has just begun
        later.unlink()
    roll_back("s.db", math.inf)
    process = serve("run", "--state", "s.db")
    assert (learned(process), samples(process)["model_version",]) == (20, 10)
    process.http.post("/learn", json=made_up(5)).raise_for_status()
    assert learned(process) == 25
