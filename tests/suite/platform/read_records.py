"""Prints a topic's keys and values as Confluent's deserializers read them.

Usage: read_records.py BROKERS REGISTRY FORMAT TOPIC COUNT
"""

import sys

from confluent_kafka import Consumer
from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

brokers, url, schema_format, topic, count = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
settings = {"subject.name.strategy": topic_subject_name_strategy}
if schema_format == "avro":
    read = AvroDeserializer(registry, conf=settings)
else:
    read = JSONDeserializer(None, schema_registry_client=registry, conf=settings)

consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "auto.offset.reset": "earliest"})
consumer.subscribe([topic])
for _ in range(int(count)):
    record = consumer.poll(60)
    key = read(record.key(), SerializationContext(topic, MessageField.KEY))
    value = read(record.value(), SerializationContext(topic, MessageField.VALUE))
    print(repr(key), *(f"{name}={field}" for name, field in (value or {}).items()))
