"""Enqueue Avro, framed as a schema registry's consumers expect it."""

import io
import os
import struct

import fastavro
import psycopg

SCHEMA = fastavro.parse_schema({"type": "record", "name": "Order", "fields": [{"name": "id", "type": "string"}]})
# Register the schema when you deploy, so that no transaction waits for the registry.
SCHEMA_ID = int(os.environ["SCHEMA_ID"])


def announce(connection: psycopg.Connection, order: str) -> None:
    framed = io.BytesIO()
    framed.write(struct.pack(">bI", 0, SCHEMA_ID))
    fastavro.schemaless_writer(framed, SCHEMA, {"id": order})
    connection.execute(
        "SELECT outbox.enqueue_bytes(%s, %s, key => %s, content_type => 'application/avro')",
        [os.environ["TOPIC"], framed.getvalue(), order],
    )


with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
    announce(connection, "order-é")
