"""Prints a topic's first record as Confluent's deserializer reads it. Usage: read_avro.py BROKERS TOPIC"""

import json
import sys

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

brokers, topic = sys.argv[1:]
schema = Schema(json.dumps({"type": "record", "name": "Order", "fields": [{"name": "id", "type": "string"}]}), "AVRO")


class Registry(SchemaRegistryClient):
    def get_schema(self, schema_id, *_, **__):
        return {70000: schema}[schema_id]


consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic})
consumer.assign([TopicPartition(topic, 0, 0)])
read = AvroDeserializer(Registry({"url": "http://127.0.0.1:1"}), conf={"subject.name.strategy": lambda *_: topic})
print(read(consumer.poll(60).value(), SerializationContext(topic, MessageField.VALUE))["id"])
