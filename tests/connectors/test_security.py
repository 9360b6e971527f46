"""SASL, TLS, settings files, codecs and keys, on one real broker with a listener for each case."""

import json
import os
from pathlib import Path

import pytest
from broker import free_port
from confluent_kafka import admin
from support.certificates import KEY_PASSWORD, as_python_3_13, make_certificates
from support.cluster import Cluster, local_broker
from support.commands import inspect, learned, parsed, refusal, run

from streamnb import Engine
from streamnb.connectors.kafka.properties import PROPERTIES

PASSWORD = "right-secret-91c4"
WRONG = "wrong-secret-55e0"
RECORDS = [{"id": f"r{i}", "x": i % 7, "label": "ab"[i % 2]} for i in range(40)]
LISTENERS = {"SASL": "SASL_PLAINTEXT", "TLS": "SSL", "BOTH": "SASL_SSL", "MUTUAL": "SSL"}
CODECS = ["gzip", "snappy", "lz4", "zstd"]
_MODULES = "org.apache.kafka.common.security"


class Secured(Cluster):
    """Fed and read through the plaintext listener. `events` holds RECORDS."""

    def __init__(self, address, ports, folder):
        super().__init__(address)
        self.ports, self.folder = ports, folder
        self.events = self.topic(partitions=2)
        self.produce(self.events, RECORDS)

    def at(self, listener, topic=None, host="127.0.0.1"):
        return f"kafka://{host}:{self.ports[listener]}/{topic or self.events}"

    def flags(self, properties):
        """Certificates and keys are given by their bare names."""
        return [
            f"-X{name}={self.folder / value if name.endswith('.location') else value}"
            for name, value in properties.items()
        ]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = make_certificates(tmp_path_factory.mktemp("certificates"))
    store = folder / "store.pem"
    store.write_text((folder / "server.key").read_text() + (folder / "server.pem").read_text())
    ports = {name: free_port() for name in LISTENERS}
    protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"} | LISTENERS
    properties = {
        "listener.security.protocol.map": ",".join(f"{k}:{v}" for k, v in protocols.items()),
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS;User:ada",
    }
    scram = f"{_MODULES}.scram.ScramLoginModule required;"
    plain = (
        f'{_MODULES}.plain.PlainLoginModule required user_ada="{PASSWORD}" user_bo="{PASSWORD}";'
    )
    for listener in ("sasl", "both"):
        for name, module in {
            "plain": plain,
            "scram-sha-256": scram,
            "scram-sha-512": scram,
        }.items():
            properties[f"listener.name.{listener}.{name}.sasl.jaas.config"] = module
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=ada,password={PASSWORD}]" for n in (256, 512)]
    with local_broker(listeners=ports, properties=properties, format_arguments=users) as broker:
        yield Secured(broker.address, ports, folder)


def sasl(mechanism, protocol="SASL_PLAINTEXT", password=PASSWORD):
    login = {"sasl.mechanism": mechanism, "sasl.username": "ada", "sasl.password": password}
    return login | {"security.protocol": protocol}


TLS = {"security.protocol": "SSL", "ssl.ca.location": "ca.pem"}
MUTUAL = TLS | {
    "ssl.certificate.location": "client.pem",
    "ssl.key.location": "client.key",
    "ssl.key.password": KEY_PASSWORD,
}
STRANGER = TLS | {"ssl.certificate.location": "stranger.pem", "ssl.key.location": "stranger.key"}


def assert_no_secret(text):
    for secret in (PASSWORD, WRONG, KEY_PASSWORD):
        assert secret not in text


ACCEPTED = {
    "plain": ("SASL", sasl("PLAIN")),
    "scram-256": ("SASL", sasl("SCRAM-SHA-256")),
    # The listener speaks only TLS, so this passes only if lower case is not taken for plaintext.
    "scram-512-over-tls-in-lower-case": ("BOTH", TLS | sasl("scram-sha-512", "sasl_ssl")),
    "tls": ("TLS", TLS),
    "mutual-tls": ("MUTUAL", MUTUAL),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_reads_and_writes_through_a_secured_listener(secured, client, case):
    listener, properties = ACCEPTED[case]
    output = secured.name()
    ends = [secured.at(listener), "--output", secured.at(listener, output)]
    result = run("run", *ends, "--id", "id", "--until-end", *client, *secured.flags(properties))
    assert sorted(p["id"] for p in secured.read(output)) == sorted(r["id"] for r in RECORDS)
    assert_no_secret(result.stderr)


def test_a_private_authority_needs_no_key_usage_on_python_3_13(secured, client, monkeypatch):
    as_python_3_13(monkeypatch)
    tls = TLS | {"ssl.ca.location": str(secured.folder / "ca.pem")}
    with Engine(kafka=tls, kafka_client=client[1]) as engine:
        assert engine.run(secured.at("TLS"), until_end=True)["counts"]["learned"] == len(RECORDS)


@pytest.fixture(scope="module")
def restricted(secured):
    """The flags of a user who may use the group `mine`, and no other."""
    rules = [
        admin.AclBinding("GROUP", name, "LITERAL", user, "*", "ALL", "ALLOW")
        for name, user in (("*", "User:ada"), ("mine", "User:bo"))
    ]
    for done in secured.admin.create_acls(rules).values():
        done.result()
    return secured.flags(sasl("PLAIN") | {"sasl.username": "bo"})


def test_only_the_group_that_the_user_names_is_needed(secured, client, restricted, start):
    flags, models = [*restricted, *client], secured.at("SASL", secured.name())
    topic = secured.topic()
    events = secured.at("SASL", topic)
    learner = start("run", events, "--state", "s.db", "--publish", models, *flags)
    secured.produce(topic, RECORDS)
    learner.says("lag tools will not see the group 'streamnb-learner'")
    secured.produce(topic, RECORDS)
    learner.until(lambda: learned("s.db") == 2 * len(RECORDS))
    learner.stop()
    scoring = ["predict", models, events, "--until-end", "--output=-", *flags]
    assert len(parsed(run(*scoring, "--group", "mine").stdout)) == 2 * len(RECORDS)
    assert "authoriz" in refusal(*scoring, "--group", "theirs").lower()


def test_a_model_topic_that_expires_and_may_not_be_changed_is_refused(secured, client, restricted):
    topic = secured.topic()
    rules = [
        admin.AclBinding("TOPIC", topic, "LITERAL", "User:bo", "*", operation, "ALLOW")
        for operation in ("READ", "WRITE", "DESCRIBE_CONFIGS")
    ]
    for done in secured.admin.create_acls(rules).values():
        done.result()
    ends = [secured.at("SASL"), "--publish", secured.at("SASL", topic), "--until-end"]
    assert "set it to compact" in run("run", *ends, *restricted, *client, status=2).stderr
    assert secured.ends(topic) == {0: 0}


REFUSED = {
    "wrong-plain-password": ("SASL", sasl("PLAIN", password=WRONG), "authentication"),
    "wrong-scram-password": (
        "BOTH",
        TLS | sasl("SCRAM-SHA-512", "SASL_SSL", WRONG),
        "authentication",
    ),
    "wrong-ca": ("TLS", TLS | {"ssl.ca.location": "other-ca.pem"}, "certificate verify failed"),
    "wrong-key-password": ("MUTUAL", MUTUAL | {"ssl.key.password": WRONG}, "ssl."),
    "untrusted-client": ("MUTUAL", STRANGER, "security properties"),
}


def test_a_refused_connection_is_one_line_without_secrets(secured, client, start):
    """Each case mostly waits for its client to give up, so they run side by side."""
    cases = [(secured.at(listener), *rest) for listener, *rest in REFUSED.values()]
    cases.append((secured.url(secured.events), TLS, "security properties"))
    cases.append((secured.at("TLS", host="localhost"), TLS, "certificate verify failed"))
    processes = [
        start("run", address, "--until-end", *client, *secured.flags(properties))
        for address, properties, _ in cases
    ]
    for process, (address, _, cause) in zip(processes, cases, strict=True):
        assert process.wait() == 2, process.log
        (line,) = process.log.splitlines()
        assert address in line
        assert cause in line.lower()
        assert_no_secret(line)


def test_the_check_of_the_brokers_name_can_be_turned_off(secured, client):
    flags = secured.flags(TLS | {"ssl.endpoint.identification.algorithm": "none"})
    address = secured.at("TLS", host="localhost")
    result = run("run", address, "--until-end", "--output=-", *client, *flags)
    assert len(parsed(result.stdout)) == len(RECORDS)


def test_both_clients_take_every_tuning_property(secured, client):
    tuning = {name: "100000" for name in PROPERTIES if name.endswith((".bytes", ".size"))}
    tuning |= {name: "20000" for name in PROPERTIES if name.endswith(".ms")}
    tuning |= dict.fromkeys(["reconnect.backoff.ms", "retry.backoff.ms", "linger.ms"], "50")
    tuning |= {"heartbeat.interval.ms": "500", "fetch.wait.max.ms": "50", "fetch.min.bytes": "1"}
    tuning |= {"connections.max.idle.ms": "600000", "fetch.max.bytes": "5000000"}
    tuning |= {"client.id": "me", "client.rack": "a", "compression.type": "none"}
    tuning |= {"ssl.cipher.suites": "ECDHE+AESGCM"}
    output = secured.name()
    ends = [secured.at("TLS"), "--output", secured.at("TLS", output)]
    run("run", *ends, "--until-end", *client, *secured.flags(TLS | tuning))
    assert len(secured.read(output)) == len(RECORDS)


@pytest.mark.parametrize("typo", ["security.protocol=TLS", "security.protocl=SSL"])
def test_a_typo_does_not_read_a_plaintext_listener(secured, client, typo):
    assert "security.protocol" in refusal(
        "run", secured.url(secured.events), "--until-end", *client, "-X", typo
    )


def test_a_settings_file_gives_each_cluster_its_secrets_and_shows_none(secured, client, start):
    output = secured.name()
    Path("run.toml").write_text(f"""
        sources = ["{secured.at("BOTH")}"]
        output = "{secured.at("MUTUAL", output)}"
        state = "state.db"

        [kafka]
        ssl.ca.location = "{secured.folder}/ca.pem"

        [kafka."127.0.0.1:{secured.ports["BOTH"]}"]
        security.protocol = "SASL_SSL"
        sasl.mechanism = "PLAIN"
        sasl.username = "ada"
        sasl.password = "${{KAFKA_PASSWORD}}"

        [kafka."127.0.0.1:{secured.ports["MUTUAL"]}"]
        "security.protocol" = "SSL"
        "ssl.certificate.location" = "{secured.folder}/client.pem"
        "ssl.key.location" = "{secured.folder}/client.key"
        "ssl.key.password" = "${{KEY_PASSWORD}}"
    """)
    secrets = {"KAFKA_PASSWORD": PASSWORD, "KEY_PASSWORD": KEY_PASSWORD}
    options = ["--id", "id", "--listen", "127.0.0.1:0", *client]
    process = start("run", "--config", "run.toml", *options, env=os.environ | secrets).ready()
    process.until(lambda: learned("state.db") == len(RECORDS))
    for route in ("/model", "/metrics", "/readyz"):
        assert_no_secret(process.http.get(route).raise_for_status().text)
    process.stop()
    assert len(secured.read(output)) == len(RECORDS)
    assert_no_secret(process.log + json.dumps(inspect("state.db")))
    for path in Path().glob("state.db*"):
        assert_no_secret(path.read_bytes().decode("latin-1"))


@pytest.fixture(scope="module")
def compressed(secured):
    """A topic with a batch in each of librdkafka's codecs, and a topic for each of Java's."""
    topic, ids = secured.topic(), []

    def send(name, config):
        # A producer leaves a batch uncompressed unless that makes it smaller.
        records = [{"id": f"{name}{i}", "note": "n" * 500, "label": "a"} for i in range(20)]
        secured.produce(topic, records, config | {"linger.ms": 50})
        ids.extend(record["id"] for record in records)

    for codec in CODECS:
        send(codec, {"compression.type": codec})
    topics = [topic]
    for codec in CODECS:
        topic = secured.topic(config={"compression.type": codec})  # the broker compresses
        send(f"java-{codec}", {})
        topics.append(topic)
    return topics, ids


def test_every_codec_reads(secured, client, compressed):
    topics, ids = compressed
    result = run("run", *map(secured.url, topics), "--id=id", "--until-end", "--output=-", *client)
    assert sorted(p["id"] for p in parsed(result.stdout)) == sorted(ids)


def test_predictions_are_keyed_by_id_onto_the_same_partitions_by_both_clients(secured):
    places = []
    for name in ("kafka-python", "confluent"):
        output = secured.topic(partitions=5)
        ends = [secured.url(secured.events), "--output", secured.url(output)]
        options = ["--kafka-client", name, "-X", "compression.type=zstd"]
        run("run", *ends, "--id", "id", "--until-end", *options)
        messages = secured.messages(output)
        assert all(m.key().decode() == json.loads(m.value())["id"] for m in messages)
        places.append({m.key(): m.partition() for m in messages})
    assert places[0] == places[1]
    assert len(places[0]) == len(RECORDS)
    assert set(places[0].values()) == set(range(5))
