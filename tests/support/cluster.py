"""A real broker for the tests, and a plain client to feed and read it."""

import json
import os
import uuid
from contextlib import closing, contextmanager, suppress

import confluent_kafka as ck
from broker import Broker, BrokerError
from confluent_kafka import admin
from kafka import KafkaAdminClient
from kafka.protocol.admin import AlterClientQuotasRequest

from streamnb.config.settings import Settings
from streamnb.engine.protocols import Opening

from .commands import until
from .data import unavailable


@contextmanager
def local_broker(**options):
    """A broker of the test's own, which it may stop and start."""
    try:
        broker = Broker(**options)
    except BrokerError as error:
        unavailable(f"no Kafka broker: {error}")
    try:
        broker.start()
        yield broker
    finally:
        broker.close()


def _docker_answers():
    import docker

    try:
        return docker.from_env(timeout=3).ping()
    except Exception:
        return False


@contextmanager
def any_broker():
    """The address of the one in STREAMNB_TEST_KAFKA, else of a container, else of a local one."""
    if address := os.environ.get("STREAMNB_TEST_KAFKA"):
        yield address.removeprefix("kafka://")
    elif _docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer("confluentinc/cp-kafka:7.9.0").with_kraft()
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        with container:
            yield container.get_bootstrap_server()
    else:
        with local_broker() as broker:
            yield broker.address


class Cluster:
    def __init__(self, address):
        self.address = address
        self.config = {"bootstrap.servers": address, "log_level": 0}
        self.admin = admin.AdminClient(self.config | {"allow.auto.create.topics": False})

    def url(self, topic):
        return f"kafka://{self.address}/{topic}"

    def name(self):
        return f"test-{uuid.uuid4().hex[:12]}"

    def topic(self, partitions=1, config=None, name=None, nodes=()):
        """`nodes` names the broker of each partition, or its replicas with the leader first."""
        name = name or self.name()
        replicas = [node if isinstance(node, list) else [node] for node in nodes]
        placed = {"replica_assignment": replicas} if nodes else {}
        new = admin.NewTopic(name, partitions, config=config or {}, **placed)
        self.admin.create_topics([new], request_timeout=60)[name].result()
        until(lambda: len(self.ends(name)) == partitions)
        return name

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        until(lambda: topic not in self.topics())

    def configure(self, topic, name, value):
        entry = admin.ConfigEntry(name, value, incremental_operation=admin.AlterConfigOpType.SET)
        resource = admin.ConfigResource("topic", topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()
        until(lambda: self.setting(topic, name) == value)

    def setting(self, topic, name):
        resource = admin.ConfigResource("topic", topic)
        return self.admin.describe_configs([resource])[resource].result()[name].value

    def expire(self, topic, before, partition=0):
        """As retention does."""
        (done,) = self.admin.delete_records([ck.TopicPartition(topic, partition, before)]).values()
        done.result()

    def abort(self, topic, count):
        """Takes up `count` offsets of the first partition, and one for its marker."""
        end = until(lambda: self.ends(topic))[0]
        producer = ck.Producer(self.config | {"transactional.id": self.name()})
        producer.init_transactions(60)
        producer.begin_transaction()
        for _ in range(count):
            producer.produce(topic, b"{}", partition=0)
        producer.flush()
        producer.abort_transaction()
        until(lambda: self.ends(topic).get(0) == end + count + 1)

    def throttled(self, bytes_per_second):
        """A client.id with a produce quota. Neither client has a method that sets one."""
        name, entry = self.name(), AlterClientQuotasRequest.EntryData
        who = entry.EntityData(entity_type="client-id", entity_name=name)
        quota = entry.OpData(key="producer_byte_rate", value=float(bytes_per_second), remove=False)
        request = AlterClientQuotasRequest(entries=[entry(entity=[who], ops=[quota])])
        with closing(KafkaAdminClient(bootstrap_servers=self.address)) as client:

            async def send():
                return await client._manager.send(request)

            assert not client._manager.run(send).entries[0].error_code
        return name

    def topics(self):
        return self.admin.list_topics(timeout=30).topics

    def ends(self, topic):
        """The end offset of each partition, or nothing while the topic is not ready."""
        with suppress(ck.KafkaException):
            partitions = self.admin.list_topics(topic, timeout=30).topics[topic].partitions
            asked = {ck.TopicPartition(topic, p): admin.OffsetSpec.latest() for p in partitions}
            found = self.admin.list_offsets(asked, request_timeout=5) if asked else {}
            ends = {where.partition: answer.result().offset for where, answer in found.items()}
            return ends if all(end >= 0 for end in ends.values()) else {}  # else it timed out
        return {}

    def committed(self, group, topic):
        """Asked through a consumer, as the admin client's call can crash the process."""
        asked = [ck.TopicPartition(topic, p) for p in sorted(until(lambda: self.ends(topic)))]
        consumer = ck.Consumer(self.config | {"group.id": group})

        def answered():
            with suppress(ck.KafkaException):
                return [where.offset for where in consumer.committed(asked, 5)]

        with closing(consumer):
            return until(answered)

    def produce(self, topic, records, config=None, **options):
        """Dicts go as JSON, and anything else as it is. Partitions take turns, unless one is given.

        An option (key, headers, partition, timestamp) may be a function of the record's index.
        """
        failures, partitions = [], len(until(lambda: self.ends(topic)))
        producer = ck.Producer(
            self.config
            | {"enable.idempotence": True, "message.max.bytes": 1 << 23}
            | {"queue.buffering.max.messages": 0, "on_delivery": lambda e, _: failures.append(e)}
            | (config or {})
        )
        for index, record in enumerate(records):
            given = {k: v(index) if callable(v) else v for k, v in options.items()}
            value = json.dumps(record).encode() if isinstance(record, dict) else record
            producer.produce(topic, value, **{"partition": index % partitions} | given)
        assert producer.flush(120) == 0
        assert not any(failures)

    def messages(self, topic):
        """Everything that the topic holds now."""
        unfinished = set(until(lambda: self.ends(topic)))
        settings = {"group.id": self.name(), "enable.partition.eof": True}
        consumer = ck.Consumer(self.config | settings | {"enable.auto.commit": False})
        consumer.assign([ck.TopicPartition(topic, p, ck.OFFSET_BEGINNING) for p in unfinished])
        found = []

        def finished():
            for message in consumer.consume(50_000, 0.05):
                if not message.error():
                    found.append(message)
                elif message.error().code() == ck.KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
            return not unfinished

        until(finished)
        consumer.close()
        return found

    def read(self, topic):
        return [json.loads(message.value()) for message in self.messages(topic)]


def opening(client, role="records", properties=None, **settings):
    """For a connector that a test opens itself. `client` is the fixture of that name."""
    tables = {"": properties or {}}
    return Opening(Settings(kafka_client=client[1], kafka=tables, **settings), role)
