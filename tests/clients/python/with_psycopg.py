"""Enqueue with psycopg 3."""

import os

import psycopg
from psycopg.types.json import Jsonb


def place_order(connection: psycopg.Connection, order: str) -> int | None:
    connection.execute("INSERT INTO orders VALUES (%s) ON CONFLICT DO NOTHING", [order])
    row = connection.execute(
        "SELECT outbox.enqueue('orders', %s, key => %s, idempotency_key => %s)",
        [Jsonb({"order": order}), order, f"create/{order}"],
    ).fetchone()
    return row[0] if row else None


with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
    for _ in range(2):
        with connection.transaction():
            print("duplicate" if place_order(connection, "kept") is None else "enqueued")
    with connection.transaction(force_rollback=True):
        place_order(connection, "rolled-back")
