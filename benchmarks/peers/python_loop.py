"""SERVER INPUT OUTPUT COUNT: kafka-python only copying, with the settings that suit it best."""

import sys

from kafka import KafkaConsumer, KafkaProducer

server, source, target, count = sys.argv[1:]
config = {"bootstrap_servers": server, "metrics_enabled": False}
consumer = KafkaConsumer(source, auto_offset_reset="earliest", max_poll_records=1000, **config)
producer, left = KafkaProducer(linger_ms=20, batch_size=1 << 18, **config), int(count)
while left:
    for where, records in consumer.poll(1000).items():
        for record in records:
            producer.send(target, record.value, partition=where.partition)
        left -= len(records)
producer.flush()
