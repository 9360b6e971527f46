"""Who may ask, how much, and what never comes out."""

import os
import select
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.commands import refusal
from support.records import made_up

from streamnb.records.limits import MAX_RECORD_BYTES
from streamnb.runtime.inbox import MAX_QUEUED_RECORDS
from streamnb.serve.bodies import MAX_ARRIVING_BYTES, MAX_BODY_BYTES
from streamnb.serve.records import MAX_RECORDS

TOKEN = "token-secret-7d1f"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
JSON = {"Content-Type": "application/json"}
POSTS = ["/predict", "/explain", "/learn"]
GUARDED = [*POSTS, "/model", "/metrics", "/openapi.json", "/", "/review"]
RECORD = {"x": 1, "label": "a"}


def ask(process, route, headers=None):
    if route in POSTS:
        return process.http.post(route, json=RECORD, headers=headers)
    return process.http.get(route, headers=headers)


def refused(response):
    return response.status_code, response.json()["field"]


def version(process, headers=None):
    return ask(process, "/predict", headers).json()["model_version"]


def test_a_port_alone_is_loopback_and_another_address_needs_a_token(start):
    assert start("run", "--listen", "0").says(r"listening on http://(.*):")[1] == "127.0.0.1"
    line = refusal("run", "--listen", "0.0.0.0:0", env=os.environ | {"STREAMNB_TOKEN": " "})
    assert "set STREAMNB_TOKEN" in line
    assert "--no-auth" in line


def test_no_auth_opts_out(start):
    process = start("run", "--listen", "0.0.0.0:0", "--no-auth").ready()
    for route in GUARDED:
        assert ask(process, route, {"Host": "models.example"}).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1"])
def test_a_token_guards_all_but_the_health_routes(start, host):
    environment = os.environ | {"STREAMNB_TOKEN": TOKEN}
    process = start("run", "--listen", f"{host}:0", env=environment).ready()
    wrong = ["Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", b"Bearer \xe9"]
    for route in GUARDED:
        for headers in [None, *({"Authorization": value} for value in wrong)]:
            response = ask(process, route, headers)
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert version(process, BEARER) == 0
    assert [ask(process, route, BEARER).status_code for route in GUARDED] == [200] * len(GUARDED)
    assert ask(process, "/healthz").status_code == ask(process, "/readyz").status_code == 200
    assert ask(process, "/").text == ask(process, "/", BEARER).text  # so the page holds no data


def test_a_loopback_server_answers_only_to_its_own_names(server):
    before = version(server)
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000"):
        assert ask(server, "/model", {"Host": host}).status_code == 200
    for host in ("page.example", "localhost.page.example", "127.0.0.1.page.example:80", ""):
        for route in GUARDED:
            assert refused(ask(server, route, {"Host": host})) == (403, "Host")
    assert version(server) == before


def test_what_a_web_page_may_send_unasked_teaches_nothing(server):
    before = version(server)
    kinds = ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"]
    for headers in [{}, *({"Content-Type": kind} for kind in kinds)]:
        for route in POSTS:
            response = server.http.post(route, content='{"x": 1, "label": "a"}', headers=headers)
            assert refused(response) == (415, "Content-Type")
    assert version(server) == before
    origin = {"Origin": "http://page.example", "Access-Control-Request-Method": "POST"}
    for response in (server.http.options("/learn", headers=origin), ask(server, "/model", origin)):
        assert not any(name.startswith("access-control") for name in response.headers)
    spelled = {"Content-Type": "Application/JSON; charset=utf-8"}
    assert server.http.post("/predict", content="{}", headers=spelled).status_code == 200


BAD_BODIES = {
    "empty": (b"", 400, "body"),
    "cut": (b'{"x": ', 400, "body"),
    "not UTF-8": (b'{"colour": "\xff"}', 400, "body"),
    "half a pair": (b'{"colour": "\\ud800"}', 400, "body"),
    "endless nesting": (b"[" * 100_000, 400, "body"),
    "deep": (b'{"a":' * 40 + b"1" + b"}" * 40, 422, "body"),
    "not an object": (b'"x"', 422, "body"),
    "infinite": (b'{"x": 1e999}', 422, "x"),
    "huge": (b'{"x": 1' + b"0" * 400 + b"}", 422, "x"),
    "a word": (b'{"x": "tall"}', 422, "x"),
    "a list": (b'{"colour": ["p"]}', 422, "colour"),
    "a large record": (b'{"colour": "' + b"p" * MAX_RECORD_BYTES + b'"}', 413, "body"),
    "a long list": (b"[" + b"{}," * MAX_RECORDS + b"{}]", 413, "body"),
    "a large body": (b" " * MAX_BODY_BYTES + b"{}", 413, "body"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_bad_input_gets_a_4xx_that_names_the_field(server, case):
    body, *expected = BAD_BODIES[case]
    for route in POSTS:
        assert refused(server.http.post(route, content=body, headers=JSON)) == tuple(expected)


def test_a_body_of_undeclared_length_is_bounded_too(server):
    chunks = (b" " * (MAX_BODY_BYTES // 8) for _ in range(9))
    assert refused(server.http.post("/learn", content=chunks, headers=JSON)) == (413, "body")


def test_stalled_uploads_are_bounded_and_shut_out_no_small_request(server):
    def large():
        return server.http.post("/predict", content=b" " * 100_000 + b"{}", headers=JSON)

    head = "POST /learn HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    head += f"Content-Length: {MAX_BODY_BYTES}\r\n\r\n"
    with ExitStack() as stack:
        address = "127.0.0.1", urlsplit(server.url).port
        too_many = range(MAX_ARRIVING_BYTES // MAX_BODY_BYTES + 1)
        uploads = [stack.enter_context(socket.create_connection(address)) for _ in too_many]
        for upload in uploads:
            upload.sendall(head.encode() + b" " * (MAX_BODY_BYTES - 1))
        answered = server.until(lambda: select.select(uploads, [], [], 0)[0])
        assert answered[0].recv(12) == b"HTTP/1.1 503"
        assert ask(server, "/predict").status_code == 200
    server.until(lambda: large().status_code == 200)


def test_a_full_queue_gives_503_until_the_learner_catches_up(rigged):
    process = rigged("--id", "id").ready()
    Path("hold-learner").touch()
    process.until(Path("hold-learner.reached").exists)
    waiting = [{"id": i, "x": 1} for i in range(MAX_RECORDS)]
    fitting = MAX_QUEUED_RECORDS // MAX_RECORDS
    with ThreadPoolExecutor(fitting + 1) as pool:
        sent = [pool.submit(process.http.post, "/learn", json=waiting) for _ in range(fitting + 1)]
        response = next(as_completed(sent)).result()
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert process.http.post("/learn", json=RECORD).status_code == 503
        for route in ("/predict", "/explain"):  # these need no queue, even with an id
            assert process.http.post(route, json=RECORD | {"id": "over"}).status_code == 200
        assert version(process) == 0
        Path("hold-learner").unlink()
    assert sorted(request.result().status_code for request in sent) == [200] * fitting + [503]
    process.until(lambda: ask(process, "/learn").status_code == 200)
    assert version(process) == 1


def test_no_secret_reaches_a_log_a_route_or_the_state(serve, kafka, server):
    topic, password, guess = kafka.topic(), "registry-secret-31b8", "guess-secret-0a2c"
    kafka.produce(topic, [*made_up(20), b"not JSON"])
    # JSON needs no registry, so any URL does. tests/connectors/test_security.py covers SASL.
    arguments = [kafka.url(topic), "--state", "s.db", "--schema-registry", server.url]
    arguments += ["-X", f"schema.registry.basic.auth.user.info=ada:{password}"]
    process = serve("run", *arguments, env=os.environ | {"STREAMNB_TOKEN": TOKEN})
    process.until(lambda: ask(process, "/model", BEARER).json()["rejections"])
    seen = [ask(process, route, BEARER).raise_for_status().text for route in GUARDED]
    seen.append(ask(process, "/model", {"Authorization": f"Bearer {guess}"}).text)
    seen.append(ask(process, f"/nowhere?token={TOKEN}", BEARER).text)
    process.stop()
    state = "".join(path.read_text("latin-1") for path in Path().glob("s.db*"))
    assert topic in state  # so text can be found in it
    seen += [process.log, state]
    for secret in (TOKEN, password, guess):
        assert not any(secret in text for text in seen)
