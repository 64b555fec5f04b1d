"""Writes one invoice for each order, however often its event arrives."""

import json
import os

import psycopg
from confluent_kafka import Consumer, KafkaException, Message, Producer

topic, brokers = os.environ["TOPIC"], {"bootstrap.servers": os.environ["KAFKA_BROKERS"]}
dead_letters = Producer({**brokers, "enable.idempotence": True})


def message_id(record: Message) -> str:
    value = dict(record.headers() or []).get("id")
    return value.decode(errors="replace") if isinstance(value, bytes) else ""


def bill(db: psycopg.Connection, record: Message) -> None:
    event = json.loads(record.value() or b"")
    with db.transaction():
        [(is_new,)] = db.execute("SELECT outbox.receive('billing', %s)", [message_id(record)])
        if is_new:
            db.execute("INSERT INTO invoices VALUES (%s, %s)", [event["order"], int(event["amount"])])


def set_aside(record: Message, error: Exception) -> None:
    about = {"id": message_id(record), "error-class": type(error).__name__, "original-topic": topic}
    about |= {"original-partition": str(record.partition()), "original-offset": str(record.offset())}
    failures: list[object] = []
    dead_letters.produce(
        f"{topic}.dead",
        record.value(),
        record.key(),
        headers=[(name, value) for name, value in about.items()],
        on_delivery=lambda failure, _: failures.append(failure),
    )
    dead_letters.flush()
    if failures != [None]:
        raise KafkaException(*failures)


group = {"group.id": f"billing-{topic}", "group.instance.id": "billing-1", "auto.offset.reset": "earliest"}
consumer = Consumer({**brokers, **group, "enable.auto.offset.store": False})
consumer.subscribe([topic])
with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as db:
    while True:
        record = consumer.poll(1)
        if record is None or record.error():
            continue
        try:
            bill(db, record)
        except (psycopg.DataError, ValueError, KeyError, TypeError) as error:
            set_aside(record, error)
        consumer.store_offsets(record)  # Only now, so that a crash repeats the record and never skips it.
