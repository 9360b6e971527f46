"""openapi.json tells the truth, and no generated request gets a 5xx."""

import json
from importlib.resources import files
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)
from support.commands import write_lines
from support.records import made_up

import streamnb
from streamnb.records.decoding import Decoder
from streamnb.serve.app import build_app
from streamnb.serve.service import Service

DOCUMENT = json.loads(files("streamnb.serve").joinpath("openapi.json").read_text())
DOCUMENT["info"]["version"] = streamnb.__version__
SCHEMA = schemathesis.openapi.from_dict(DOCUMENT)
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
POSTS = ["/predict", "/explain", "/learn"]
WITHOUT_A_QUERY = {"/history": 422, "/example": 404, "/flagged": 404}
QUICK = settings(max_examples=settings().max_examples // 3, suppress_health_check=list(HealthCheck))

# The schema allows any object, so its own examples would seldom meet a label or a known feature.
scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=5)
scalars |= st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from(["a", "1e999", "NA"])
names = st.sampled_from(["x", "colour", "note", "id", "op", "after", "schema", "payload", ""])
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(names, scalars, max_size=2)
records = st.builds(
    dict.__or__,
    st.dictionaries(names, values, max_size=3),
    st.fixed_dictionaries({}, optional={"label": scalars}),
)


def check(process, route, **body):
    case = SCHEMA[route]["POST" if body else "GET"].Case(**body)
    return case.call_and_validate(base_url=process.url, checks=CHECKS)


def test_it_is_served_and_lists_exactly_the_routes(server):
    SCHEMA.validate()
    assert server.http.get("/openapi.json").json() == DOCUMENT
    routes = build_app(Service(Decoder), None, None)._app.routes
    served = {route.path: {m.lower() for m in route.methods - {"HEAD"}} for route in routes}
    assert {path: set(methods) for path, methods in DOCUMENT["paths"].items()} == served


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
@pytest.mark.parametrize("route", POSTS)
def test_requests_made_from_the_schema(server, route, mode):
    @settings(QUICK, max_examples=QUICK.max_examples // 2)  # these are slow to make
    @given(SCHEMA[route]["POST"].as_strategy(generation_mode=mode))
    def holds(case):
        case.call_and_validate(base_url=server.url, checks=CHECKS)

    holds()


@pytest.mark.parametrize(
    "options",
    [
        "--id id --alpha 0 --var-prior 0 --explain 2 --positive a --threshold 0.3",
        "--model blend --feature note=bernoulli",
        "--dependence tan --half-life 1h --feature note=complement --feature x=96,98",
    ],
)
def test_odd_records_leave_every_answer_true_to_the_schema(serve, options):
    process = serve("run", *options.split())

    def check_all(body):
        for route in POSTS:
            check(process, route, body=body, media_type="application/json")
        check(process, "/model")

    check_all({"colour": "p", "label": "a"})  # before the first event
    check_all(made_up(100))
    QUICK(given(records | st.lists(records, max_size=3))(check_all))()
    for route in [path for path, methods in DOCUMENT["paths"].items() if "get" in methods]:
        assert check(process, route).status_code == WITHOUT_A_QUERY.get(route, 200)
    process.stop()


def test_history_and_alerts_match_the_schema(serve):
    records = [r | {"shop": i % 3, "t": 600 * i} for i, r in enumerate(made_up(3000))]
    records += [{"shop": 1, "t": 600 * 3000}] * 600
    flags = ["--time=t", "--entity=shop", "--positive=a", "--flag-rate=0.1", "--pass=shop"]
    process = serve("run", write_lines("in.jsonl", records), *flags)
    process.says("the input has ended")
    assert check(process, "/model").json()["alerts"]["firing"]
    assert check(process, "/explain", body={"shop": 1}, media_type="application/json").json()
    for value, memories in [("1", 5), ("9", 0)]:
        case = SCHEMA["/history"]["GET"].Case(query={"shop": value})
        (history,) = case.call_and_validate(base_url=process.url, checks=CHECKS).json()
        assert len(history["memories"]) == memories


def test_refusals_match_the_schema(serve, monkeypatch):
    monkeypatch.setenv("STREAMNB_TOKEN", "secret")
    process = serve("run", write_lines("in.jsonl", made_up(5)))
    assert check(process, "/model").status_code == check(process, "/").status_code == 401
    assert check(process, "/learn", body={}, media_type="application/json").status_code == 401


def test_decisions_and_challengers_match_the_schema(serve):
    Path("wide.toml").write_text("alpha = 50\n")
    flags = "--id=id --positive=a --decide=review=0.3 --challenger=wide.toml --entity=shop"
    process = serve("run", *flags.split())

    def post(route, body):
        return check(process, route, body=body, media_type="application/json")

    post("/learn", [r | {"shop": 1} for r in made_up(300)])
    asked = [r | {"id": i, "shop": 1} for i, r in enumerate(made_up(20))]
    assert post("/predict", asked).json()[0]["challengers"].keys() == {"wide"}
    assert {a["decision"] for a in post("/explain", asked).json()} == {"review", None}
    assert check(process, "/model").json()["challengers"]["wide"]["interval"]
    record = {"id": check(process, "/flagged").json()["records"][0]["id"]}
    for route, body in [
        ("/mark", record | {"label": "a"}),
        ("/undo", record),
        ("/promote", {"name": "wide"}),
        ("/retire", {"name": "previous"}),
    ]:
        for odd in (None, "", [], {}):
            assert post(route, body | {list(body)[-1]: odd}).status_code == 422
        assert [post(route, body).status_code for _ in range(2)] == [200, 422]
    process.stop()


def test_keys_match_the_schema(serve):
    process, json_body = serve("run", "--per", "colour"), {"media_type": "application/json"}
    check(process, "/learn", body=made_up(300), **json_body)
    assert check(process, "/model").json()["keys"]["worst"]
    asked = {"field": "colour", "value": "p"}
    for status in (200, 404):
        case = SCHEMA["/model"]["GET"].Case(query={"key": "p"})
        assert case.call_and_validate(base_url=process.url, checks=CHECKS).status_code == status
        assert check(process, "/erase", body=asked, **json_body).status_code == 200
