"""/predict, /explain and /learn."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from support.commands import learned, until, write_lines
from support.records import assert_holds, features, made_up, model_of

import streamnb

RECORDS = made_up(100)


def post(process, route, body):
    response = process.http.post(route, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def version(process):
    return post(process, "/predict", {})["model_version"]


def test_a_server_without_a_source_learns_and_answers_as_the_library_does(serve):
    process = serve("run")
    untrained = {"id": None, "prediction": None, "probabilities": {}, "model_version": 0}
    assert post(process, "/predict", {"x": 1}) == untrained | {"source": "/predict"}
    receipt = post(process, "/learn", RECORDS)
    assert (receipt["learned"], receipt["model_version"]) == (100, 100)
    assert [p["model_version"] for p in receipt["predictions"]] == list(range(100))

    model, asked = model_of(RECORDS), made_up(5, seed=1)
    predictions, explanations = post(process, "/predict", asked), post(process, "/explain", asked)
    for record, prediction, explained in zip(asked, predictions, explanations, strict=True):
        x = features(record)
        assert prediction["probabilities"] == pytest.approx(model.predict_proba_one(x))
        assert explained["features"] == pytest.approx(model.explain_one(x)["features"])
        odds = [explained["probabilities"][explained[side]] for side in ("prediction", "versus")]
        points = explained["prior"] + sum(explained["features"].values())
        assert points == pytest.approx(math.log(odds[0] / odds[1]))
        assert post(process, "/predict", record) == prediction
        assert post(process, "/explain", record) == explained
        assert prediction["model_version"] == explained["model_version"] == 100
    assert version(process) == 100  # though those records had labels


def test_records_come_in_the_shapes_that_a_topic_carries(server):
    row = features(RECORDS[0])
    created, deleted = ({"op": op, "before": None, "after": row} for op in "cd")
    plain = post(server, "/predict", row)
    wrapped = [{"schema": None, "payload": row}, created, deleted]
    assert post(server, "/predict", wrapped) == [plain, plain, None]
    assert post(server, "/predict", []) == []


def test_a_scored_id_waits_for_its_label_by_learn_or_by_topic(serve, kafka):
    topic = kafka.topic()
    process = serve("run", "--labels", kafka.url(topic), "--id", "id", "--state", "s.db")
    for number, route in enumerate(["/predict", "/explain", "/predict"]):
        assert post(process, route, features(RECORDS[number]) | {"id": number})["id"] == str(number)
    process.until(lambda: process.http.get("/model").json()["waiting"].get("features") == 3)
    assert version(process) == 0
    assert post(process, "/learn", {"id": "0", "label": RECORDS[0]["label"]})["learned"] == 1
    kafka.produce(topic, [{"id": 1, "label": RECORDS[1]["label"]}])
    process.until(lambda: version(process) == 2)
    lag = f'streamnb_lag_records{{partition="0",topic="{topic}"}} 0.0'
    process.until(lambda: lag in process.http.get("/metrics").text)
    process.stop()
    assert_holds("s.db", RECORDS[:2])


def test_a_label_that_comes_first_waits_for_predict(server):
    before = version(server)
    assert post(server, "/learn", {"id": "early", "label": "a"})["learned"] == 0
    assert post(server, "/predict", {"id": "early", "x": 97})["model_version"] == before
    server.until(lambda: version(server) == before + 1)


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"x": "tall", "label": "a"}, "x"),
        ({"x": 1, "label": ["a"]}, "label"),
        ({"x": 1, "label": "a", "id": {"n": 1}}, "id"),
        ({"fresh": "word", "label": "a"}, "fresh"),  # bad only after the list's first record
        (7, "body"),
    ],
)
def test_a_list_is_taken_whole_or_not_at_all(server, bad, field):
    post(server, "/learn", [])  # answered once the learner has finished with earlier requests
    before = server.http.get("/model").json()
    good = [{"fresh": 1.5, "label": "new", "id": "whole"}, {"x": 1, "id": "waits"}]
    response = server.http.post("/learn", json=[*good, bad])
    assert response.status_code == 422
    assert (response.json()["field"], response.json()["index"]) == (field, 2)
    after = server.http.get("/model").json()
    *earlier, listed = after["rejections"]
    assert listed["source"] == "/learn[2]"
    assert after["latest_learns"]["refused"] >= 1
    noted = {"latest_learns": after["latest_learns"], "rejections": [*earlier, listed]}
    assert after == before | noted | {"refused": before["refused"] + 1}


def test_a_retry_is_not_learned_twice(server):
    records = [record | {"id": f"retry{i}"} for i, record in enumerate(RECORDS[:3])]
    first = post(server, "/learn", records[:2])
    second = post(server, "/learn", [*records, records[2]])
    assert (first["learned"], second["learned"], second["repeated"]) == (2, 1, 3)
    assert version(server) == first["model_version"] + 1


def test_learn_answers_only_after_the_commit(rigged):
    process = rigged("--state", "s.db").ready()
    post(process, "/learn", RECORDS[0])
    Path("hold-commit").touch()
    with ThreadPoolExecutor() as pool:
        lesson = pool.submit(post, process, "/learn", RECORDS[1])
        process.until(Path("hold-commit.reached").exists)
        assert version(process) == 2  # predictions go on meanwhile
        assert (lesson.done(), learned("s.db")) == (False, 1)
        Path("hold-commit").unlink()
        assert lesson.result()["learned"] == 1
    assert learned("s.db") == 2


def test_every_acknowledged_learn_survives_kill_9(serve):
    numbers, sent, acknowledged = itertools.count(), [], []

    def teach(url):
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
            while True:
                n = next(numbers)
                pair = [r | {"id": f"{n}.{i}"} for i, r in enumerate(made_up(2, seed=n))]
                sent.extend(pair)
                try:
                    http.post("/learn", json=pair).raise_for_status()
                except httpx.TransportError:
                    return
                acknowledged.extend(pair)

    process = serve("run", "--id", "id", "--state", "s.db")
    for enough in (60, 200, 400):
        with ThreadPoolExecutor() as pool:
            teachers = [pool.submit(teach, process.url) for _ in range(4)]
            try:
                until(lambda: len(acknowledged) >= enough)  # noqa: B023
            finally:
                process.kill()
        for teacher in teachers:
            teacher.result()
        process = serve("run", "--state", "s.db")
        assert version(process) % 2 == 0  # no pair was split
        receipt = post(process, "/learn", acknowledged)
        assert (receipt["learned"], receipt["repeated"]) == (0, len(acknowledged))
    post(process, "/learn", sent)  # as clients retry what got no answer
    process.kill()
    assert_holds("s.db", sent)


def test_a_scorer_serves_a_model_saved_from_python_and_refuses_to_learn(serve):
    model = streamnb.NaiveBayes(numeric="multinomial")
    model.learn_one({"free": 2, 7: "p"}, True)
    model.learn_one({"lunch": 1, 7: "q"}, False)
    model.save("m.db")
    process = serve("predict", "m.db")
    explained = post(process, "/explain", {"free": 1, "7": "p"})
    expected = model.predict_proba_one({"free": 1, 7: "p"})
    assert list(explained["probabilities"].values()) == pytest.approx(list(expected.values()))
    overview = process.http.get("/model").json()
    assert overview["read_only"]
    assert set(overview["features"]) == {"7", "(word counts)"}
    assert process.http.post("/learn", json=RECORDS[0]).status_code == 403


def test_model_ranks_features_by_their_bits_and_stays_bounded(serve):
    process = serve("run")
    sides = itertools.product("ab", "pq", (-1, 1))
    rows = [
        {"noise": noise, "copy": y, "far": ord(y) * 1000 + jitter, "label": y}
        for y, noise, jitter in sides
    ]
    post(process, "/learn", rows)
    described = process.http.get("/model").json()["features"]
    bits = {name: feature["information"] for name, feature in described.items()}
    assert bits == pytest.approx({"copy": 1, "far": 1, "noise": 0})
    assert list(bits)[-1] == "noise"
    post(process, "/learn", {f"f{i}": i for i in range(600)} | {"label": "a"})
    process.until(lambda: process.http.get("/model").json()["feature_count"] == 603)
    overview = process.http.get("/model").json()
    assert (len(overview["features"]), overview["features_omitted"]) == (500, 103)


def test_the_reply_counts_a_corrected_label(serve):
    process = serve("run", "--id", "id", "--relabel")
    post(process, "/learn", {"id": 1, "x": "1,234.50", "label": "a"})
    receipt = post(process, "/learn", {"id": 1, "label": "b"})
    assert [receipt[name] for name in ("learned", "repeated", "relabelled")] == [0, 0, 1]


def test_records_wait_for_the_tables_and_can_show_their_features(rigged):
    write_lines("shops.jsonl", [{"shop": "s", "town": "Leeds"}])
    Path("hold-learner").touch()
    process = rigged("--table", "shop=shops.jsonl")
    process.until(Path("hold-learner.reached").exists)
    record = {"shop": "s", "x": 1}
    for response in (process.http.get("/readyz"), process.http.post("/predict", json=record)):
        assert (response.status_code, response.json()["error"]) == (
            503,
            "the tables are still loading",
        )
    Path("hold-learner").unlink()
    used = post(process.ready(), "/predict?features=true", record)["features"]
    assert (used["x"], used["shop.town"]) == (1, "Leeds")
    assert "features" not in post(process, "/predict", record)
    assert process.http.post("/predict?features=yes", json=record).json()["field"] == "features"
