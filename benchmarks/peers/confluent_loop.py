"""SERVER INPUT OUTPUT COUNT river|recode|copy: a plain loop of confluent-kafka."""

import json
import sys

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

server, source, target, count, work = sys.argv[1:]
config = {"bootstrap.servers": server}
consumer = Consumer(config | {"group.id": target, "fetch.queue.backoff.ms": 10})
partitions = consumer.list_topics(source).topics[source].partitions
consumer.assign([TopicPartition(source, p, OFFSET_BEGINNING) for p in partitions])
producer, left = Producer(config | {"enable.idempotence": True}), int(count)
if work == "river":
    from recipe import Recipe

    recipe = Recipe()
decode, encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode
while left:
    for message in consumer.consume(min(left, 1000), 1):
        value = message.value()
        if work == "river":
            value = json.dumps(recipe.score_and_learn(json.loads(value)))
        elif work == "recode":
            value = encode(decode(value))
        producer.produce(target, value)
        left -= 1
    producer.poll(0)
    if len(producer) > 50_000:
        producer.flush()
producer.flush()
