"""A Schema Registry that is missing, down or secured, and a whole run that uses one."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.certificates import KEY_PASSWORD, as_python_3_13, make_certificates
from support.commands import inspect, refusal, run, until
from support.payloads import Message, Reader, as_avro, avro_record
from support.registry import StandInRegistry

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Unreadable

SCHEMA = avro_record("Event", x="int", label=["null", "string"])
BODY = b"\0\0\0\0\1\2\0"  # in the first schema registered
RECORD = {"x": 1, "label": None}
JUNK = [b"\0", b"\0" * 9, b"\0\xff\xfe\xfd\xfc\xfb", b"\0junk of words", b"\0\0\0\0\x63\1\2"]


def serving(**options):
    registry = StandInRegistry(**options)
    registry.register("events-value", {"schema": json.dumps(SCHEMA)})
    return registry


@pytest.fixture
def registry():
    with serving() as registry:
        yield registry


@pytest.mark.parametrize("with_registry", [False, True])
def test_junk_is_unreadable_even_as_the_first_record_after_a_start(registry, with_registry):
    url = registry.url if with_registry else None
    for junk in JUNK:
        assert isinstance(Reader(schema_registry=url).one(junk), Unreadable)
    *junk, last = Reader(schema_registry=url).all(*JUNK * 200, {"x": 1})
    assert set(map(type, junk)) == {Unreadable}
    assert last == {"x": 1}


def test_an_avro_topic_without_the_url_stops_the_run():
    with pytest.raises(RunError, match=r"events: .*--schema-registry URL"):
        Reader().all(BODY, BODY, None, BODY)
    with pytest.raises(RunError, match="--schema-registry URL"):
        Reader(id="@key").all(*[Message(b"{}", BODY)] * 3)


def test_a_topic_that_turns_to_avro_stops_it_too():
    reader = Reader()
    reader.one({"x": 1})
    for _ in range(99):
        assert "--schema-registry URL" in reader.one(BODY).reason
    with pytest.raises(RunError, match="--schema-registry URL"):
        reader.one(BODY)


def test_the_url_without_the_extra_names_the_extra(registry, monkeypatch):
    monkeypatch.delitem(sys.modules, "streamnb.connectors.payloads.registry", raising=False)
    monkeypatch.setitem(sys.modules, "confluent_kafka.schema_registry", None)
    with pytest.raises(RunError, match="`schemas` extra"):
        Reader(schema_registry=registry.url)
    assert Reader().one(b'\0\0\0\0\1{"x": 1}') == {"x": 1}


def test_an_unknown_id_is_unreadable_until_it_is_registered(registry):
    reader, second = Reader(schema_registry=registry.url), b"\0\0\0\0\2\2\0"
    *unknown, known = reader.all(*[second] * 50, BODY)
    assert all("does not have schema 2" in record.reason for record in unknown)
    assert known == RECORD
    assert len(registry.requests) < 10
    registry.register("other", {"schema": json.dumps(SCHEMA)})
    assert until(lambda: reader.one(second) == RECORD)


@pytest.mark.parametrize("status", [None, 429, 503])
def test_an_outage_is_waited_out(registry, caplog, status):
    reader = Reader(schema_registry=registry.url)
    registry.failure = status
    if not status:
        registry.stop()
    with ThreadPoolExecutor() as pool:
        try:
            future = pool.submit(reader.one, BODY)
            until(lambda: "is unreachable" in caplog.text or future.done())
            registry.failure = None
            if not status:
                registry.start()
            assert future.result(60) == RECORD
        finally:
            reader.opening.stopping.set()
    assert caplog.text.count("is unreachable") == 1


def test_stopping_ends_the_wait_and_known_schemas_need_none(registry):
    reader = Reader(schema_registry=registry.url)
    reader.one(BODY)
    registry.failure = 503
    reader.opening.stopping.set()
    assert reader.one(BODY) == RECORD
    with pytest.raises(RunError, match="stopped while waiting"):
        reader.one(b"\0\0\0\0\2\2\0")


def test_a_wrong_path_is_not_a_bad_record(registry):
    with pytest.raises(RunError, match="HTTP 404: check the URL"):
        Reader(schema_registry=f"{registry.url}/wrong").one(BODY)


def test_basic_authentication_over_mutual_tls(tmp_path, monkeypatch):
    as_python_3_13(monkeypatch)
    given = {"basic.auth.user.info": "ada:s3cret", "ssl.ca.location": "ca.pem"}
    given |= {"ssl.certificate.location": "client.pem", "ssl.key.location": "client.key"}
    given |= {"ssl.key.password": KEY_PASSWORD}
    with serving(login="ada:s3cret", certificates=make_certificates(tmp_path)) as registry:

        def read(changes):
            properties = {f"schema.registry.{k}": v for k, v in (given | changes).items()}
            reader = Reader(properties, schema_registry=registry.url)
            reader.opening.stopping.set()  # so that a wrong wait fails the test
            return reader.one(BODY)

        assert read({}) == RECORD
        for changes, message in [
            ({"basic.auth.user.info": "ada:not-s3cret"}, "refused the credentials"),
            ({"basic.auth.user.info": "s3cret"}, "must be in the form"),
            ({"ssl.ca.location": "other-ca.pem"}, "certificate verify failed"),
            ({"ssl.ca.location": "absent.pem"}, "files or key password"),
            ({"ssl.key.password": "not-s3cret"}, "files or key password"),
            ({"proxy": "wrong://ada:s3cret@127.0.0.1"}, "check the proxy"),
        ]:
            with pytest.raises(RunError, match=message) as caught:
                read(changes)
            assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "name", "message"),
    [
        ("http://ada:s3cret@127.0.0.1", None, "takes no credentials"),
        ("127.0.0.1:8081", None, "expected http://"),
        ("http://127.0.0.1", "basic.auth.userinfo", "did you mean schema.registry.basic.auth.user"),
        ("http://127.0.0.1", "ssl.key.password", "not an https:// URL"),
        ("http://127.0.0.1", "timeout", "expected seconds"),
        (None, "basic.auth.user.info", "--schema-registry URL is not"),
    ],
)
def test_wrong_settings_are_refused_at_the_start(url, name, message):
    with pytest.raises(RunError, match=re.escape(message)) as caught:
        Reader({f"schema.registry.{name}": "s3cret"} if name else {}, schema_registry=url)
    assert "s3cret" not in str(caught.value)


def test_a_run_learns_avro_by_key_and_dead_letters_the_rest(kafka, client, registry):
    topic, output, letters = kafka.topic(), kafka.name(), kafka.name()
    values = [
        as_avro(registry, SCHEMA, {"x": i, "label": "ab"[i % 2]}, in_header=i > 2) for i in range(6)
    ]
    keys = [
        as_avro(registry, avro_record("Key", id="string"), {"id": f"00{i}"}, field="key").value
        for i in range(7)
    ]
    values.insert(0, Message(JUNK[-1]))
    kafka.produce(
        topic,
        [message.value for message in values],
        key=keys.__getitem__,
        headers=lambda i: list(values[i].headers),
    )
    command = ["run", kafka.url(topic), "--id", "@key", "--until-end", "--state", "s.db", *client]
    command += ["--output", kafka.url(output), "--dead-letter", kafka.url(letters)]
    registry.login = "ada:s3cret"
    assert "--schema-registry URL" in refusal(*command)
    login = ["-X", "schema.registry.basic.auth.user.info=ada:s3cret"]
    assert "s3cret" not in run(*command, "--schema-registry", registry.url, *login).stderr
    assert inspect("s.db")["classes"] == {"a": 3, "b": 3}
    predictions = kafka.messages(output)
    assert [m.key() for m in predictions] == [b"00%d" % i for i in range(1, 7)]
    assert not any(m.headers() for m in predictions)
    assert [(m.key(), m.value()) for m in kafka.messages(letters)] == [(keys[0], JUNK[-1])]
