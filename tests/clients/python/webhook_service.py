"""A shop that tells its customers of their orders by webhooks.

PUT /NAME {"url": ...} adds a customer, and DELETE /NAME removes it.
POST /NAME/order {"cart": ...} places an order, and /NAME/orders {"carts": [...]} several at once.
POST /NAME/rotate, /NAME/disable and /NAME/enable do what they say.
"""

import base64
import json
import os
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

Database = psycopg.Connection[Any]

TABLES = """
    CREATE TABLE IF NOT EXISTS customers (id serial PRIMARY KEY, name text UNIQUE, url text NOT NULL);
    CREATE TABLE IF NOT EXISTS customer_secrets (id serial PRIMARY KEY, customer int NOT NULL, secret text NOT NULL);
    CREATE TABLE IF NOT EXISTS customer_orders (id serial PRIMARY KEY, customer int NOT NULL, cart text NOT NULL)
"""


def lock_customer(db: Database, name: str) -> tuple[int, str]:
    row = db.execute("SELECT id, url FROM customers WHERE name = %s FOR UPDATE", [name]).fetchone()
    if row is None:
        raise LookupError(f"there is no customer {name}")
    return row[0], row[1]


def rotate(db: Database, name: str) -> object:
    """Signs with a new secret and the one before it, so that the customer can switch at leisure."""
    customer, url = lock_customer(db, name)
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    signing_secrets = [secret]
    newest = "SELECT secret FROM customer_secrets WHERE customer = %s ORDER BY id DESC LIMIT 1"
    signing_secrets += [former for (former,) in db.execute(newest, [customer])]
    db.execute("INSERT INTO customer_secrets (customer, secret) VALUES (%s, %s)", [customer, secret])
    db.execute("SELECT outbox.set_endpoint(%s, %s, %s)", [f"customer-{name}", url, signing_secrets])
    return {"secret": secret}


def add(db: Database, name: str, url: str) -> object:
    db.execute("INSERT INTO customers (name, url) VALUES (%s, %s)", [name, url])
    return rotate(db, name)


def order(db: Database, name: str, cart: str) -> object:
    customer, _ = lock_customer(db, name)
    insert = "INSERT INTO customer_orders (customer, cart) VALUES (%s, %s) RETURNING id"
    [(number,)] = db.execute(insert, [customer, cart])
    event = {"order": number, "customer": customer}
    enqueue = "SELECT outbox.enqueue('orders', %s, key => %s, type => 'order.created.v1', destination => %s)"
    db.execute(enqueue, [Jsonb(event), cart, f"customer-{name}"])
    return event


def set_disabled(db: Database, name: str, is_disabled: bool) -> object:
    lock_customer(db, name)
    pause = "SELECT outbox.configure(%s, paused => %s, reason => 'asked for by the customer')"
    db.execute(pause, [f"customer-{name}", is_disabled])
    return {}


def remove(db: Database, name: str) -> object:
    customer, _ = lock_customer(db, name)
    # The row stays for its orders, and the name is free again.
    db.execute("UPDATE customers SET name = NULL WHERE id = %s", [customer])
    db.execute("SELECT outbox.remove_endpoint(%s)", [f"customer-{name}"])
    return {}


def handle(db: Database, method: str, path: str, body: bytes) -> object:
    match [method, *path.strip("/").split("/")]:
        case ["PUT", name]:
            return add(db, name, json.loads(body)["url"])
        case ["DELETE", name]:
            return remove(db, name)
        case ["POST", name, "order"]:
            return order(db, name, json.loads(body)["cart"])
        case ["POST", name, "orders"]:
            return [order(db, name, cart) for cart in json.loads(body)["carts"]]
        case ["POST", name, "rotate"]:
            return rotate(db, name)
        case ["POST", name, "disable" | "enable" as verb]:
            return set_disabled(db, name, verb == "disable")
    raise LookupError("there is no such route")


class Shop(BaseHTTPRequestHandler):
    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            # Each request is one transaction: the shop's own rows, the endpoint and the event.
            with psycopg.connect(os.environ["DATABASE_URL"]) as db:
                status, response = 200, handle(db, self.command, self.path, body)
        except (psycopg.DataError, psycopg.IntegrityError, LookupError, ValueError) as error:
            status, response = 422, {"error": str(error)}
        except psycopg.OperationalError:
            status, response = 503, {"error": "the database is away"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())

    do_PUT = do_POST = do_DELETE = answer


with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
    connection.execute(TABLES)
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Shop).serve_forever()
