"""The Kafka properties that users may set, under librdkafka's names."""

import difflib
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from streamnb.engine.errors import RunError

from ..payloads.registry_settings import PREFIX as REGISTRY_PREFIX
from .client import HEARTBEAT_MS, SESSION_MS


def _choice(*options: str) -> Callable[[str], str]:
    def convert(text: str) -> str:
        for option in options:
            if option.lower() == text.lower():
                return option
        raise ValueError(f"expected one of {', '.join(options)}")

    return convert


def _count(least: int, most: int) -> Callable[[str], int]:
    """The range is one that both clients take."""

    def convert(text: str) -> int:
        if not (text.isascii() and text.isdigit() and least <= int(text[:20]) <= most):
            raise ValueError(f"expected a whole number from {least:,} to {most:,}")
        return int(text)

    return convert


def _file(text: str) -> str:
    if not os.path.isfile(text) or not os.access(text, os.R_OK):
        # It may be a key itself, pasted in place of its path.
        given = text if re.fullmatch(r"[^\n]{1,200}\.(pem|crt|cer|key)", text) else "the value"
        raise ValueError(f"expected the path of a readable PEM file, but {given} is not one")
    return text


class Property(NamedTuple):
    convert: Callable[[str], Any]
    python_name: str  # in kafka-python
    role: str | None = None  # "consumer" or "producer", if it is not for every connection


PROPERTIES = {
    "security.protocol": Property(
        _choice("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"), "security_protocol"
    ),
    "sasl.mechanism": Property(
        _choice("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"), "sasl_mechanism"
    ),
    "sasl.username": Property(str, "sasl_plain_username"),
    "sasl.password": Property(str, "sasl_plain_password"),
    "ssl.ca.location": Property(_file, "ssl_cafile"),
    "ssl.certificate.location": Property(_file, "ssl_certfile"),
    "ssl.key.location": Property(_file, "ssl_keyfile"),
    "ssl.key.password": Property(str, "ssl_password"),
    "ssl.cipher.suites": Property(str, "ssl_ciphers"),
    "ssl.endpoint.identification.algorithm": Property(
        _choice("https", "none"), "ssl_check_hostname"
    ),
    "client.id": Property(str, "client_id"),
    "connections.max.idle.ms": Property(_count(0, 2**31 - 1), "connections_max_idle_ms"),
    "metadata.max.age.ms": Property(_count(1, 86_400_000), "metadata_max_age_ms"),
    "reconnect.backoff.ms": Property(_count(0, 3_600_000), "reconnect_backoff_ms"),
    "reconnect.backoff.max.ms": Property(_count(0, 3_600_000), "reconnect_backoff_max_ms"),
    "retry.backoff.ms": Property(_count(1, 300_000), "retry_backoff_ms"),
    "client.rack": Property(str, "client_rack", "consumer"),
    "fetch.min.bytes": Property(_count(1, 10**8), "fetch_min_bytes", "consumer"),
    "fetch.max.bytes": Property(_count(0, 2_147_483_135), "fetch_max_bytes", "consumer"),
    "fetch.wait.max.ms": Property(_count(0, 300_000), "fetch_max_wait_ms", "consumer"),
    "max.partition.fetch.bytes": Property(
        _count(1, 10**9), "max_partition_fetch_bytes", "consumer"
    ),
    "session.timeout.ms": Property(_count(1, 3_600_000), "session_timeout_ms", "consumer"),
    "heartbeat.interval.ms": Property(_count(1, 3_600_000), "heartbeat_interval_ms", "consumer"),
    "max.poll.interval.ms": Property(_count(1, 86_400_000), "max_poll_interval_ms", "consumer"),
    "request.timeout.ms": Property(_count(1, 900_000), "request_timeout_ms", "producer"),
    "linger.ms": Property(_count(0, 900_000), "linger_ms", "producer"),
    "batch.size": Property(_count(0, 2**31 - 1), "batch_size", "producer"),
    "compression.type": Property(
        _choice("none", "gzip", "snappy", "lz4", "zstd"), "compression_type", "producer"
    ),
}
_ALIASES = {
    "sasl.mechanisms": "sasl.mechanism",
    "compression.codec": "compression.type",
    "queue.buffering.max.ms": "linger.ms",
    "fetch.max.wait.ms": "fetch.wait.max.ms",
}
# Pairs whose first may not pass its second, each with its default, and the least gap between them.
_ORDERED = (
    ("reconnect.backoff.ms", 100, "reconnect.backoff.max.ms", 3_600_000, 0),
    ("heartbeat.interval.ms", HEARTBEAT_MS, "session.timeout.ms", SESSION_MS, 1),
    ("session.timeout.ms", SESSION_MS, "max.poll.interval.ms", 300_000, 0),
)
_GUARANTEED = (
    *("acks", "request.required.acks", "enable.idempotence", "retries", "transactional.id"),
    *("auto.offset.reset", "enable.auto.commit", "enable.auto.offset.store", "isolation.level"),
    *("allow.auto.create.topics", "delivery.timeout.ms", "message.timeout.ms", "partitioner"),
)
_HINTS = {
    "sasl.jaas.config": "set sasl.username and sasl.password",
    "ssl.truststore.": "export the certificate as PEM and set ssl.ca.location",
    "ssl.keystore.": "export it as PEM and set ssl.certificate.location and ssl.key.location",
    "bootstrap.servers": "put the servers in the address, as in kafka://host:port/topic",
    "group.id": "use --group",
    "schema.registry.url": "use --schema-registry",
    "basic.auth.": f"set {REGISTRY_PREFIX}basic.auth.user.info",
}


def _unknown(name: str) -> RunError:
    if name in _GUARANTEED:
        return RunError(
            f"the Kafka property {name} cannot be set: streamnb's guarantee rests on it"
        )
    close = difflib.get_close_matches(name.lower().replace("_", "."), PROPERTIES, 1)
    fix = (
        f"did you mean {close[0]}?" if close else "docs/guides/kafka.md lists those that can be set"
    )
    fix = next((hint for prefix, hint in _HINTS.items() if name.startswith(prefix)), fix)
    word = re.split(r"[\s:]", name.strip())[0][:80]  # after those, a value may have slipped in
    return RunError(f"unknown Kafka property {word!r}: {fix}")


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """One cluster's properties in their right types. Messages never quote a secret."""
    properties = {}
    for name, value in given.items():
        name = _ALIASES.get(name, name)
        if name.startswith(REGISTRY_PREFIX) and name not in _HINTS:
            continue  # for the Schema Registry's client
        if name not in PROPERTIES:
            raise _unknown(name)
        try:
            properties[name] = PROPERTIES[name].convert(str(value))
        except ValueError as error:
            raise RunError(f"the Kafka property {name} has a bad value: {error}") from None
    for first, low, second, high, gap in _ORDERED:
        low, high = properties.get(first, low), properties.get(second, high)
        if low + gap > high:
            raise RunError(
                f"the Kafka property {first} is {low:,}, and {second} is {high:,}: "
                "lower the first, or raise the second"
            )
    protocol = properties.get("security.protocol", "PLAINTEXT")
    for family, word in (("ssl.", "SSL"), ("sasl.", "SASL")):
        for name in properties:
            if name.startswith(family) and word not in protocol:
                raise RunError(
                    f"{name} is set, but security.protocol is {protocol}, which would not use it: "
                    f"set a protocol with {word}"
                )
    needed = ["sasl.mechanism", "sasl.username", "sasl.password"] if "SASL" in protocol else []
    if "ssl.key.location" in properties or "ssl.key.password" in properties:
        needed.append("ssl.certificate.location")
    for name in needed:
        if not properties.get(name):
            raise RunError(f"the Kafka property {name} is missing: {protocol} needs it here")
    if certificate := properties.get("ssl.certificate.location"):
        properties.setdefault("ssl.key.location", certificate)  # one file may hold both
    return properties


def for_role(properties: Mapping[str, Any], role: str) -> dict[str, Any]:
    return {k: v for k, v in properties.items() if PROPERTIES[k].role in (None, role)}


def longest_backoff_ms(properties: Mapping[str, Any]) -> int:
    """The default of reconnect.backoff.max.ms."""
    return max(1000, int(properties.get("reconnect.backoff.ms", 0)))
