"""A worker in plain SQL calls, with no relay. It "delivers" by printing."""

import os

import psycopg


def deliver(key: str | None, payload: bytes) -> None:
    print(key, payload.decode(), flush=True)


# With autocommit, the claim is committed before anything is sent.
with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
    while True:
        connection.execute("SELECT outbox.wait()")
        stopped: set[str] = set()
        for lease, entry, key, payload in connection.execute("SELECT lease_id, id, key, payload FROM outbox.claim()"):
            if key in stopped:
                continue  # It left the lease when its predecessor failed.
            try:
                deliver(key, payload or b"")
            except (OSError, UnicodeError) as error:
                connection.execute("SELECT outbox.fail(%s, %s, %s)", [lease, entry, str(error)])
                stopped |= {key} if key is not None else set()
            else:
                connection.execute("SELECT outbox.ack(%s, %s::bigint[])", [lease, [entry]])
