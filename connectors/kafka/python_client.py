"""kafka-python behind the Client interface."""

import logging
import ssl
import uuid
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle
from typing import Any

import kafka
from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.consumer.fetcher import Fetcher
from kafka.net import KafkaNetClient

from .client import (
    FETCH_WAIT_MS,
    HEARTBEAT_MS,
    POLL_RECORDS,
    REQUEST_SECONDS,
    SESSION_MS,
    STANDBY_SESSION_MS,
    TRANSACTION_BATCH_BYTES,
    TRANSACTION_MS,
    Consumer,
    Fetched,
    Headers,
    KafkaFault,
    Member,
    OffsetGone,
    Producer,
    Topic,
    Transactions,
    Unreachable,
    one_line,
)
from .properties import PROPERTIES, for_role, longest_backoff_ms
from .python_standby import PythonMember, PythonTransactions

_TIMEOUT_MS = 30_000  # for an answer, beside the time that the broker is asked to wait
_NEVER_MS = 2**31 - 1


class _Complaints(logging.Handler):
    """The client only logs why a connection failed, and raises a bare timeout."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        _, found, cause = record.getMessage().partition(" failed: ")
        if found and str(record.msg).startswith(("Bootstrap connection", "Bootstrap attempt")):
            vague = any(word in cause for word in ("Timeout", "TimedOut", "disconnected"))
            if not (vague and self.last):
                self.last = cause.partition(" (backoff")[0]


_complaints = _Complaints(logging.WARNING)
logging.getLogger("kafka").addHandler(_complaints)
logging.getLogger("kafka").propagate = False


def _contains_abort_marker(_: Any, batch: Any) -> bool:
    """The client's own fails on a marker that compaction has emptied, as on a model topic."""
    marker = next(batch, None) if batch.is_control_batch else None
    return bool(marker and marker.abort)


Fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
        raise OffsetGone(one_line(error)) from None
    except errors.UnknownBrokerIdError:  # it tried to ask broker -1, or one that has just left
        raise Unreachable("a partition has no leader") from None
    except errors.KafkaError as error:
        if "Unable to bootstrap" in str(error):
            cause, _complaints.last = _complaints.last, ""
            raise Unreachable(one_line(cause or "no answer")) from None
        passing = isinstance(error, errors.RetriableError)
        raise (Unreachable if passing else KafkaFault)(one_line(error)) from None


def _network(**config: Any) -> Any:
    """The client loses this setting on the way to its metadata, and recreates deleted topics."""
    network = KafkaNetClient(**config)
    network.cluster.config["allow_auto_create_topics"] = False
    return network


def _tls(properties: Mapping[str, Any]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=properties.get("ssl.ca.location"))
        # Python 3.13 sets this, and then refuses the many private authorities with no key usage.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.check_hostname = properties.get("ssl.endpoint.identification.algorithm") != "none"
        if certificate := properties.get("ssl.certificate.location"):
            # An empty password keeps OpenSSL from asking at the terminal.
            password = properties.get("ssl.key.password", "")
            context.load_cert_chain(certificate, properties.get("ssl.key.location"), password)
        if ciphers := properties.get("ssl.cipher.suites"):
            context.set_ciphers(ciphers)
    except OSError as error:
        raise KafkaFault(f"the ssl.* files or key password are wrong ({error})") from None
    return context


class PythonClient:
    def __init__(self, servers: list[str], properties: Mapping[str, Any]) -> None:
        self._properties = {k: v for k, v in properties.items() if not k.startswith("ssl.")}
        self._common: dict[str, Any] = {
            "bootstrap_servers": servers,
            "bootstrap_timeout_ms": int(REQUEST_SECONDS * 1000),
            "client_id": "streamnb",
            "kafka_client": _network,
            "reconnect_backoff_max_ms": longest_backoff_ms(properties),
        }
        if "SSL" in properties.get("security.protocol", ""):
            self._common["ssl_context"] = _tls(properties)
        config = self._config("admin", request_timeout_ms=int(REQUEST_SECONDS * 1000))
        try:
            with _translated():
                self._admin = kafka.KafkaAdminClient(**config)
        except Unreachable as error:
            # The client drops a broker's last answer if it arrives together with the hang-up.
            if "SASL" in properties.get("security.protocol", "") and "disconnected" in str(error):
                raise Unreachable("it hung up, as it does when authentication fails") from None
            raise

    def _config(self, role: str, **defaults: Any) -> dict[str, Any]:
        given = {
            PROPERTIES[name].python_name: None
            if (name, value) == ("compression.type", "none")
            else value
            for name, value in for_role(self._properties, role).items()
        }
        config: dict[str, Any] = self._common | defaults | given
        timeout = config.setdefault(
            "request_timeout_ms", _TIMEOUT_MS + config.get("fetch_max_wait_ms", 0)
        )
        # To librdkafka, 0 is never. This client would also close one that awaits an answer.
        if (idle := config.get("connections_max_idle_ms")) is not None:
            config["connections_max_idle_ms"] = max(idle or _NEVER_MS, timeout + 1)
        return config

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Left alone, the admin client asks a coordinator or controller that has moved for ever."""
        try:
            with _translated():
                yield
        except Unreachable:
            cluster = self._admin._manager.cluster
            cluster.request_update()
            cluster._coordinators.clear()
            self._admin._controller_id = None
            raise

    def cluster_id(self) -> str:
        with self._asking():
            return str(self._admin.describe_cluster()["cluster_id"])

    def describe(self, topic: str) -> Topic | None:
        with self._asking():
            (found,) = self._admin.describe_topics([topic])
            if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                return None
            if found["error_code"]:
                raise errors.for_code(found["error_code"])()
        partitions = sorted(partition["partition_index"] for partition in found["partitions"])
        return Topic(
            uuid.UUID(found["topic_id"]).hex if found.get("topic_id") else None, partitions
        )

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        shape = {"num_partitions": partitions, "replication_factor": -1, "configs": dict(config)}
        with self._asking(), suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics({topic: shape})

    def config(self, topic: str) -> dict[str, str]:
        resource = ConfigResource("TOPIC", topic)
        with self._asking():
            found = self._admin.describe_configs([resource], config_filter="all")
        return {name: entry["value"] for name, entry in found["topic"].get(topic, {}).items()}

    def configure(self, topic: str, name: str, value: str) -> None:
        resource = ConfigResource("TOPIC", topic, {name: value})
        with self._asking():
            outcome = self._admin.alter_configs([resource], raise_on_unknown=False)["topic"][topic]
        if outcome != "OK":
            raise KafkaFault(one_line(outcome))

    def offsets(
        self, topic: str, partitions: Sequence[int], end: bool, committed: bool = True
    ) -> dict[int, int]:
        level = "read_committed" if committed else "read_uncommitted"
        spec = OffsetSpec.LATEST if end else OffsetSpec.EARLIEST
        wanted = {TopicPartition(topic, partition): spec for partition in partitions}
        with self._asking():
            found = self._admin.list_partition_offsets(wanted, level, REQUEST_SECONDS * 1000)
        return {where.partition: answer.offset for where, answer in found.items()}

    def group_offsets(self, group: str, topic: str, partitions: Sequence[int]) -> dict[int, int]:
        with self._asking():
            found = self._admin.list_group_offsets(group)[group]
        return {where.partition: at.offset for where, at in found.items() if where.topic == topic}

    def report(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        with self._asking():
            for outcome in self._admin.alter_group_offsets(
                group, _commits(topic, offsets)
            ).values():
                if outcome is not errors.NoError:
                    raise outcome()

    def consumer(self, topic: str, group: str, member: bool = False) -> Consumer:
        config = self._config(
            "consumer",
            group_id=group if member else None,
            auto_offset_reset="earliest" if member else "none",
            enable_auto_commit=False,
            isolation_level="read_committed",
            fetch_max_wait_ms=FETCH_WAIT_MS,
            session_timeout_ms=SESSION_MS,
            heartbeat_interval_ms=HEARTBEAT_MS,
            metadata_max_age_ms=10_000,
            metrics_enabled=False,
        )
        with _translated():
            return _Consumer(kafka.KafkaConsumer(*[topic] if member else [], **config), topic)

    def member(self, topic: str, group: str) -> Member:
        config = self._config(
            "consumer",
            group_id=group,
            enable_auto_commit=False,
            session_timeout_ms=STANDBY_SESSION_MS,
            heartbeat_interval_ms=HEARTBEAT_MS,
            metrics_enabled=False,
        )
        with _translated():
            return PythonMember(config, topic)

    def _producing(self, limit: int, **own: Any) -> tuple[Any, int]:
        """A producer, and the size of its batches."""
        config = self._config(
            "producer",
            delivery_timeout_ms=_NEVER_MS,  # an outage is waited out
            max_block_ms=500,
            linger_ms=5,
            max_request_size=limit,
            metrics_enabled=False,
            **own,
        )
        config["batch_size"] = min(config["batch_size"], limit // 2)
        with _translated():
            return kafka.KafkaProducer(**config), config["batch_size"]

    def producer(self, topic: str, partitions: Sequence[int], limit: int) -> Producer:
        return _Producer(self._producing(limit, batch_size=1 << 18)[0], topic, partitions)

    def transactions(self, name: str, limit: int) -> Transactions:
        producer, size = self._producing(
            limit,
            batch_size=TRANSACTION_BATCH_BYTES,
            transactional_id=name,
            transaction_timeout_ms=TRANSACTION_MS,
        )
        return PythonTransactions(producer, size, partial(_Producer, producer))

    def close(self) -> None:
        self._admin.close()


def _commits(topic: str, offsets: Mapping[int, int]) -> dict[Any, Any]:
    return {TopicPartition(topic, p): OffsetAndMetadata(at, "", -1) for p, at in offsets.items()}


def _fetched(partition: int, records: list[Any]) -> Fetched:
    return Fetched(
        partition,
        [record.offset for record in records],
        [record.value for record in records],
        lambda i: records[i].key,
        lambda i: records[i].headers,
        lambda: [record.timestamp for record in records],
    )


class _Consumer:
    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer, self._topic = consumer, topic
        if consumer.subscription():  # or its first assignment would be empty
            consumer.partitions_for_topic(topic)

    def assign(self, offsets: Mapping[int, int]) -> None:
        new = {TopicPartition(self._topic, partition): at for partition, at in offsets.items()}
        self._consumer.assign(list({*self._consumer.assignment(), *new}))
        for where, offset in new.items():
            self._consumer.seek(where, offset)
            self._consumer.resume(where)

    def pause(self, partition: int, paused: bool) -> None:
        change = self._consumer.pause if paused else self._consumer.resume
        change(TopicPartition(self._topic, partition))

    def poll(self, seconds: float, most: int = POLL_RECORDS) -> list[Fetched]:
        coordinator = self._consumer._coordinator
        if coordinator.rejoining:
            # The client drops a join that ends between two polls. If a change of metadata began
            # it, the client never tries again, and stays without partitions.
            coordinator.request_rejoin()
            seconds = max(seconds, 1)
        with _translated():
            polled = self._consumer.poll(seconds * 1000, most)
        return [_fetched(where.partition, records) for where, records in polled.items()]

    def positions(self) -> dict[int, int]:
        found = {}
        with _translated(), suppress(errors.IllegalStateError, KeyError):  # in mid-rebalance
            for where in self._consumer.assignment():
                found[where.partition] = self._consumer.position(where, timeout_ms=0)
        return {partition: at for partition, at in found.items() if at is not None}

    def high_water(self, partition: int) -> int | None:
        return self._consumer.highwater(TopicPartition(self._topic, partition))  # type: ignore[no-any-return]

    def commit(self) -> None:
        with suppress(errors.KafkaError):
            if offsets := _commits(self._topic, self.positions()):
                self._consumer.commit(offsets, timeout_ms=REQUEST_SECONDS * 1000)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


# flush() raises the second when a batch that it waits for is split. The futures tell the outcome.
_UNFLUSHED = (errors.KafkaTimeoutError, errors.UnknownError)


class _Producer:
    def __init__(self, producer: Any, topic: str, partitions: Sequence[int]) -> None:
        self._producer, self._topic, self._turns = producer, topic, cycle(partitions)
        # flush() says nothing of failures, so every send's future is kept and checked.
        self._futures: deque[Any] = deque()
        self._unsent: deque[tuple[Any, ...]] = deque()

    def send(
        self, values: Sequence[bytes | None], keys: Sequence[bytes | None], headers: Headers
    ) -> None:
        turn, listed = next(self._turns), list(headers)
        self._unsent.extend(
            (value, key, listed, turn if key is None else None)
            for value, key in zip(values, keys, strict=True)
        )
        self._hand_over()

    def _hand_over(self) -> None:
        """The client takes no record while it cannot find the topic, so they wait here."""
        send, unsent = self._producer.send, self._unsent
        with _translated(), suppress(errors.RetriableError):
            while unsent:
                future = send(self._topic, *unsent[0])
                if isinstance(future.exception, errors.RetriableError):
                    break
                self._futures.append(future)
                unsent.popleft()

    def pending(self, seconds: float) -> int:
        if seconds:
            self._hand_over()
            with suppress(*_UNFLUSHED):
                self._producer.flush(seconds)
        futures = self._futures
        while futures and futures[0].is_done:
            if error := futures.popleft().exception:
                raise KafkaFault(f"a record was refused ({one_line(error)})")
        return len(futures) + len(self._unsent)

    def close(self) -> None:
        try:
            self._producer.close(timeout=0.1)
        except _UNFLUSHED:  # it has no public way to give up on undelivered records
            self._producer._sender.force_close()
            with suppress(*_UNFLUSHED):
                self._producer.close(timeout=REQUEST_SECONDS)
