"""confluent-kafka behind the Client interface."""

import logging
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle, groupby
from operator import itemgetter
from typing import Any

import confluent_kafka as ck
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition, admin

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
from .confluent_groups import GroupOffsets
from .confluent_standby import ConfluentMember, ConfluentTransactions
from .properties import for_role, longest_backoff_ms

_SILENT = logging.Logger("librdkafka")
_SILENT.addHandler(logging.NullHandler())
# librdkafka seldom marks an error as retriable outside transactions.
_PASSING = {
    getattr(KafkaError, name)
    for name in (
        # Its own.
        *("_TIMED_OUT", "_TIMED_OUT_QUEUE", "_TRANSPORT", "_ALL_BROKERS_DOWN", "_RESOLVE"),
        *("_WAIT_COORD", "_UNKNOWN_PARTITION", "_UNKNOWN_TOPIC", "_NOENT", "_MAX_POLL_EXCEEDED"),
        *("_DESTROY_BROKER", "_UNKNOWN_BROKER", "_WAIT_CACHE"),
        # Those that Kafka calls retriable, for the requests made here. Not a corrupt record.
        *("UNKNOWN_TOPIC_OR_PART", "UNKNOWN_TOPIC_ID", "INCONSISTENT_TOPIC_ID"),
        *("LEADER_NOT_AVAILABLE", "NOT_LEADER_FOR_PARTITION", "REPLICA_NOT_AVAILABLE"),
        *("FENCED_LEADER_EPOCH", "UNKNOWN_LEADER_EPOCH", "OFFSET_NOT_AVAILABLE", "NOT_CONTROLLER"),
        *("NOT_COORDINATOR", "COORDINATOR_NOT_AVAILABLE", "COORDINATOR_LOAD_IN_PROGRESS"),
        *("REQUEST_TIMED_OUT", "NETWORK_EXCEPTION", "KAFKA_STORAGE_ERROR", "LISTENER_NOT_FOUND"),
        *("NOT_ENOUGH_REPLICAS", "NOT_ENOUGH_REPLICAS_AFTER_APPEND", "UNSTABLE_OFFSET_COMMIT"),
        *("FETCH_SESSION_ID_NOT_FOUND", "INVALID_FETCH_SESSION_EPOCH", "THROTTLING_QUOTA_EXCEEDED"),
    )
}


def _is_passing(error: Any) -> bool:
    return bool(error.code() in _PASSING or error.retriable())


class ConfluentClient:
    def __init__(self, servers: list[str], properties: Mapping[str, Any]) -> None:
        self._properties, self._complaint = properties, ""
        self._groups: dict[str, GroupOffsets] = {}
        self._outdated = False
        self._common: dict[str, Any] = {
            "bootstrap.servers": ",".join(servers),
            "client.id": "streamnb",
            "reconnect.backoff.max.ms": longest_backoff_ms(properties),
            "allow.auto.create.topics": False,
            "logger": _SILENT,
            "log_level": 0,
        }
        with self._translated():
            self._admin: Any = admin.AdminClient(
                self._config("admin", {"error_cb": self._complain})
            )

    def _config(self, role: str, defaults: dict[str, Any]) -> dict[str, Any]:
        config = self._common | defaults | for_role(self._properties, role)
        # librdkafka ties these properties to others, which users cannot set.
        if "metadata.max.age.ms" in config:
            refresh = config.get("topic.metadata.refresh.interval.ms", 300_000)
            age = config.pop("metadata.max.age.ms")
            config["topic.metadata.refresh.interval.ms"] = min(age, refresh)
        if "fetch.max.bytes" in config:
            config["fetch.max.bytes"] = max(1000, config["fetch.max.bytes"])
            config["message.max.bytes"] = min(1_000_000, config["fetch.max.bytes"])
            config["receive.message.max.bytes"] = max(10**8, config["fetch.max.bytes"] + 512)
        if "fetch.wait.max.ms" in config:
            config["socket.timeout.ms"] = min(300_000, 60_000 + config["fetch.wait.max.ms"])
        if "retry.backoff.ms" in config:
            config["retry.backoff.max.ms"] = max(1000, config["retry.backoff.ms"])
        return config

    def _complain(self, error: Any) -> None:
        """Why a connection failed arrives here; the request itself only times out."""
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._complaint = error.str()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            error = exception.args[0]
            if not _is_passing(error):
                raise KafkaFault(one_line(error.str())) from None
            self._admin.poll(0)
            answered = error.code() > 0  # a broker's own word beats an old complaint
            cause = error.str() if answered else self._complaint or error.str()
            raise Unreachable(one_line(cause)) from None

    @contextmanager
    def _asking(self, topic: str) -> Iterator[None]:
        """Left alone, the admin client asks a controller or leader that has left for minutes."""
        try:
            with self._translated():
                if self._outdated:
                    self._outdated = False
                    self._admin.list_topics(topic, REQUEST_SECONDS)  # which any broker answers
                yield
        except Unreachable:
            self._outdated = True
            raise

    def cluster_id(self) -> str:
        with self._translated():
            return str(self._admin.list_topics("__consumer_offsets", REQUEST_SECONDS).cluster_id)

    def describe(self, topic: str) -> Topic | None:
        asked = ck.TopicCollection([topic])
        with self._asking(topic):
            try:
                found = self._admin.describe_topics(asked, request_timeout=REQUEST_SECONDS)
                description = found[topic].result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    return None
                raise
        halves = description.topic_id
        number = halves.get_most_significant_bits() % 2**64 << 64
        number |= halves.get_least_significant_bits() % 2**64
        partitions = sorted(partition.id for partition in description.partitions)
        return Topic(uuid.UUID(int=number).hex if number else None, partitions)

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        new = admin.NewTopic(topic, partitions, config=dict(config))  # type: ignore[attr-defined]
        with self._asking(topic):
            try:
                self._admin.create_topics([new], request_timeout=REQUEST_SECONDS)[topic].result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def config(self, topic: str) -> dict[str, str]:
        resource = admin.ConfigResource("topic", topic)  # type: ignore[attr-defined]
        with self._asking(topic):
            found = self._admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
            return {name: entry.value for name, entry in found[resource].result().items()}

    def configure(self, topic: str, name: str, value: str) -> None:
        entry = admin.ConfigEntry(name, value, incremental_operation=admin.AlterConfigOpType.SET)  # type: ignore[attr-defined]
        resource = admin.ConfigResource("topic", topic, incremental_configs=[entry])  # type: ignore[attr-defined]
        alter = self._admin.incremental_alter_configs
        with self._asking(topic):
            alter([resource], request_timeout=REQUEST_SECONDS)[resource].result()

    def offsets(
        self, topic: str, partitions: Sequence[int], end: bool, committed: bool = True
    ) -> dict[int, int]:
        level = ck.IsolationLevel["READ_COMMITTED" if committed else "READ_UNCOMMITTED"]
        spec = admin.OffsetSpec.latest() if end else admin.OffsetSpec.earliest()  # type: ignore[attr-defined,no-untyped-call]
        with self._asking(topic):
            found = self._admin.list_offsets(
                {TopicPartition(topic, partition): spec for partition in partitions},
                isolation_level=level,
                request_timeout=REQUEST_SECONDS,
            )
            offsets = {where.partition: answer.result().offset for where, answer in found.items()}
            # A leader that does not answer gives no error, only a negative offset.
            if silent := [partition for partition, offset in offsets.items() if offset < 0]:
                raise Unreachable(f"the leader of partition {min(silent)} did not answer")
        return offsets

    def _group(self, name: str) -> GroupOffsets:
        if name not in self._groups:
            self._groups[name] = GroupOffsets(self._config("admin", {}), name)
        return self._groups[name]

    def group_offsets(self, group: str, topic: str, partitions: Sequence[int]) -> dict[int, int]:
        with self._translated():
            listed = self._group(group).read([TopicPartition(topic, p) for p in partitions])
        return {where.partition: where.offset for where in listed if where.offset >= 0}

    def report(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        with self._translated():
            self._group(group).store(_at(topic, offsets))

    def consumer(self, topic: str, group: str, member: bool = False) -> Consumer:
        defaults = {
            "group.id": group,  # required, though assigning never joins it
            "auto.offset.reset": "earliest" if member else "error",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "session.timeout.ms": SESSION_MS,
            "heartbeat.interval.ms": HEARTBEAT_MS,
            "topic.metadata.refresh.interval.ms": 10_000,
            "fetch.queue.backoff.ms": 10,  # the default second would starve a fast reader
            "fetch.wait.max.ms": FETCH_WAIT_MS,
            "queued.min.messages": 50_000,
        }
        with self._translated():
            return _Consumer(ck.Consumer(self._config("consumer", defaults)), topic, member)

    def member(self, topic: str, group: str) -> Member:
        defaults = {
            "group.id": group,
            "enable.auto.commit": False,
            "session.timeout.ms": STANDBY_SESSION_MS,
            "heartbeat.interval.ms": HEARTBEAT_MS,
        }
        with self._translated():
            return ConfluentMember(self._config("consumer", defaults), topic, _is_passing)

    def _producing(self, limit: int, own: dict[str, Any]) -> tuple[Any, list[Any], int]:
        """A producer, the list of its failures, and the size of its batches."""
        failures: list[Any] = []
        defaults = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # as Java's and kafka-python's
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
            "message.max.bytes": max(1000, min(limit, 10**9)),
            "queue.buffering.max.messages": 1_000_000,
        }
        config = self._config("producer", defaults | own)
        config["batch.size"] = max(1, min(config["batch.size"], limit // 2))
        with self._translated():
            return ck.Producer(config), failures, config["batch.size"]

    def producer(self, topic: str, partitions: Sequence[int], limit: int) -> Producer:
        own = {"batch.size": 1 << 19, "message.timeout.ms": 0}  # an outage is waited out
        producer, failures, _ = self._producing(limit, own)
        return _Producer(producer, failures, topic, partitions)

    def transactions(self, name: str, limit: int) -> Transactions:
        own = {"transactional.id": name, "transaction.timeout.ms": TRANSACTION_MS}
        producer, failures, size = self._producing(
            limit, own | {"batch.size": TRANSACTION_BATCH_BYTES}
        )
        return ConfluentTransactions(producer, size, partial(_Producer, producer, failures))

    def close(self) -> None:
        pass


def _at(topic: str, offsets: Mapping[int, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]


def _fetched(partition: Any, messages: list[Any]) -> Fetched:
    return Fetched(
        partition,
        list(map(Message.offset, messages)),  # type: ignore[arg-type]
        list(map(Message.value, messages)),
        lambda i: messages[i].key(),
        lambda i: messages[i].headers() or (),
        lambda: map(itemgetter(1), map(Message.timestamp, messages)),
    )


class _Consumer:
    def __init__(self, consumer: Any, topic: str, member: bool) -> None:
        self._consumer, self._topic, self._member = consumer, topic, member
        self._positions: dict[int, int] = {}
        self._paused: set[int] = set()
        if member:
            consumer.subscribe([topic], on_revoke=self._forget, on_lost=self._forget)

    def _forget(self, _: Any, partitions: list[TopicPartition]) -> None:
        for where in partitions:
            self._positions.pop(where.partition, None)

    def assign(self, offsets: Mapping[int, int]) -> None:
        reading = self._positions.keys() - self._paused
        if again := {p: at for p, at in offsets.items() if p in reading}:
            self._consumer.incremental_unassign(_at(self._topic, again))
        self._paused -= offsets.keys()
        self._consumer.incremental_assign(_at(self._topic, offsets))
        self._positions |= offsets

    def pause(self, partition: int, paused: bool) -> None:
        # The client's own pause forgets the offset of a partition that has given no record yet.
        change = (
            self._consumer.incremental_unassign if paused else self._consumer.incremental_assign
        )
        change(_at(self._topic, {partition: self._positions[partition]}))
        self._paused ^= {partition}

    def poll(self, seconds: float, most: int = POLL_RECORDS) -> list[Fetched]:
        # consume() would wait for a full batch, so only the first message is waited for.
        messages = self._consumer.consume(most, 0)
        if not messages and seconds:
            messages = self._consumer.consume(1, seconds)
        notices = list(filter(Message.error, messages))
        if notices:
            messages = [message for message in messages if not message.error()]
        result = [_fetched(p, list(run)) for p, run in groupby(messages, Message.partition)]
        self._positions.update((fetched.partition, fetched.offsets[-1] + 1) for fetched in result)
        for notice in notices:
            self._heed(notice)
        return result

    def _heed(self, notice: Any) -> None:
        error, partition = notice.error(), notice.partition()
        if error.code() == KafkaError._PARTITION_EOF:  # which lies past any closing markers
            self._positions[partition] = max(notice.offset(), self._positions.get(partition, 0))
        elif error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
            raise OffsetGone(one_line(error.str()))
        elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED and not self._member:
            pass  # the client looks for the group's coordinator, but reads without it
        elif not _is_passing(error):
            raise KafkaFault(one_line(error.str()))

    def positions(self) -> dict[int, int]:
        return self._positions.copy()

    def high_water(self, partition: int) -> int | None:
        where = TopicPartition(self._topic, partition)
        high = self._consumer.get_watermark_offsets(where, cached=True)[1]
        return high if high >= 0 else None

    def commit(self) -> None:
        with suppress(KafkaException):
            if self._positions:
                self._consumer.commit(offsets=_at(self._topic, self._positions), asynchronous=True)

    def close(self) -> None:
        # Leaving a group has no time limit, and a broker that hangs never lets it finish.
        closing = threading.Thread(target=self._consumer.close, name="kafka-close", daemon=True)
        closing.start()
        closing.join(REQUEST_SECONDS)


class _Producer:
    def __init__(
        self, producer: Any, failures: list[Any], topic: str, partitions: Sequence[int]
    ) -> None:
        self._producer, self._failures = producer, failures
        self._topic, self._turns = topic, cycle(partitions)

    def send(
        self, values: Sequence[bytes | None], keys: Sequence[bytes | None], headers: Headers
    ) -> None:
        produce, topic, turn = self._producer.produce, self._topic, next(self._turns)
        try:
            if headers or any(keys):
                extra = {"headers": list(headers)} if headers else {}
                for value, key in zip(values, keys, strict=True):
                    produce(topic, value, key, turn if key is None else -1, **extra)
            else:
                for value in values:
                    produce(topic, value, None, turn)
        except (KafkaException, BufferError) as error:  # the sink waits long before the queue fills
            raise KafkaFault(f"a record was refused ({one_line(error)})") from None

    def pending(self, seconds: float) -> int:
        try:
            left = self._producer.flush(seconds) if seconds else len(self._producer)
            self._producer.poll(0)
        except KafkaException as error:
            self._failures.append(error.args[0])
        except SystemError as error:  # the client's, for a delivery report after a fatal error
            self._failures.append(KafkaError(KafkaError._FATAL, str(error.__cause__)))
        if self._failures:
            raise KafkaFault(f"a record was refused ({one_line(self._failures[0].str())})")
        return int(left)

    def close(self) -> None:
        with suppress(KafkaException, SystemError):  # one that has been fenced says so again
            self._producer.purge(blocking=False)
            self._producer.flush(0)
