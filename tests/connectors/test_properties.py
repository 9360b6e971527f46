"""Kafka addresses and properties, as far as they are checked before connecting."""

import re
from pathlib import Path

import pytest

from streamnb.config.settings import Settings
from streamnb.connectors.kafka.address import Address
from streamnb.connectors.kafka.properties import PROPERTIES, checked
from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening

LOGIN = {"sasl.mechanism": "PLAIN", "sasl.username": "ada", "sasl.password": "s3cret"}
TLS = {"security.protocol": "SSL"}


def test_values_take_their_canonical_case_and_type():
    given = LOGIN | {"security.protocol": "sasl_ssl", "queue.buffering.max.ms": "20"}
    given |= {"sasl.mechanism": "scram-sha-256", "schema.registry.timeout": 3}
    assert checked(given) == LOGIN | {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-256",
        "linger.ms": 20,
    }


def test_a_certificates_file_may_hold_its_key():
    Path("both.pem").touch()
    assert checked(TLS | {"ssl.certificate.location": "both.pem"})["ssl.key.location"] == "both.pem"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"security.protocol": "TLS"}, "expected one of PLAINTEXT, SSL"),
        ({"security.protocol": "SASL-SSL"}, "expected one of"),
        ({"security.protocol": ""}, "expected one of"),
        ({"security.protocl": "SSL"}, "did you mean security.protocol?"),
        ({"SECURITY_PROTOCOL": "SSL"}, "did you mean security.protocol?"),
        ({"sasl.passwrod": "s3cret"}, "did you mean sasl.password?"),
        ({"sasl.password: s3cret": "="}, "unknown Kafka property 'sasl.password'"),
        (LOGIN, "security.protocol is PLAINTEXT"),
        (LOGIN | TLS, "set a protocol with SASL"),
        (LOGIN | {"security.protocol": "SASL_PLAINTEXT", "ssl.cipher.suites": "x"}, "with SSL"),
        (LOGIN | {"security.protocol": "SASL_SSL", "sasl.password": ""}, "password is missing"),
        (TLS | {"ssl.key.password": "s3cret"}, "ssl.certificate.location is missing"),
        (TLS | {"ssl.ca.location": "absent.pem"}, "absent.pem is not one"),
        (TLS | {"ssl.key.location": "-----BEGIN PRIVATE KEY-----\ns3cret"}, "the path of"),
        ({"sasl.jaas.config": 'Module required password="s3cret";'}, "set sasl.username"),
        ({"ssl.truststore.password": "s3cret"}, "set ssl.ca.location"),
        ({"basic.auth.user.info": "ada:s3cret"}, "schema.registry.basic.auth.user.info"),
        ({"acks": "1"}, "guarantee rests on it"),
        ({"linger.ms": "-1"}, "expected a whole number"),
        ({"linger.ms": 900_001}, "from 0 to 900,000"),
        ({"heartbeat.interval.ms": 10_000}, "session.timeout.ms is 10,000"),
        ({"max.poll.interval.ms": 5000}, "session.timeout.ms is 10,000"),
        ({"reconnect.backoff.max.ms": 50}, "reconnect.backoff.ms is 100"),
    ],
)
def test_a_mistake_is_refused_with_its_fix_and_without_the_secret(given, message):
    with pytest.raises(RunError, match=re.escape(message)) as caught:
        checked(given)
    assert "s3cret" not in str(caught.value)


def address(text, tables=None):
    return Address(text, Opening(Settings(kafka=tables or {})))


@pytest.mark.parametrize(
    "text",
    [
        *("kafka://host", "kafka:///t", "kafka://host:99999/t", "kafka://host/a/b"),
        *("kafka://ada:s3cret@host/t", "kafka://host/t?sasl.password=s3cret"),
    ],
)
def test_a_bad_address_is_refused(text):
    with pytest.raises(RunError, match="address") as caught:
        address(text)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("servers", ["a:9092", "A", "c:1,b:9093"])
def test_a_clusters_table_is_found_by_any_of_its_servers(servers):
    tables = {"": {"client.id": "all", "linger.ms": 1}, "a:9092, B:9093": {"client.id": "own"}}
    found = address(f"kafka://{servers}/t", tables | {"d:9092": LOGIN}).properties()
    assert found == {"client.id": "own", "linger.ms": 1}


def test_a_misspelt_table_does_not_leave_a_cluster_in_plaintext():
    with pytest.raises(RunError, match="none for this one"):
        address("kafka://broker:9093/t", {"": {}, "borker:9093": TLS}).properties()


def test_the_docs_list_every_property():
    page = (Path(__file__).parents[2] / "docs" / "guides" / "kafka.md").read_text()
    assert [name for name in PROPERTIES if f"`{name}`" not in page] == []
