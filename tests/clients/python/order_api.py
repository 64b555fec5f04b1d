"""An order API that honours Idempotency-Key: POST {"amount": 5} to any path."""

import hashlib
import json
import os
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
from psycopg.types.json import Jsonb


def place_order(request_key: str, body: bytes) -> object:
    amount = int(json.loads(body)["amount"])
    # One transaction: the request's record, the order and its event.
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        begin = "SELECT * FROM outbox.begin_request('orders', %s, %s)"
        [(is_new, response)] = db.execute(begin, [request_key, hashlib.sha256(body).hexdigest()])
        if is_new:
            response = {"order": str(uuid.uuid4()), "amount": amount}
            db.execute("INSERT INTO orders VALUES (%s, %s)", [response["order"], amount])
            enqueue = "SELECT outbox.enqueue(%s, %s, key => %s, type => 'order.created.v1')"
            db.execute(enqueue, [os.environ["TOPIC"], Jsonb(response), response["order"]])
            db.execute("SELECT outbox.finish_request('orders', %s, %s)", [request_key, Jsonb(response)])
        return response


class Orders(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, response = 201, place_order(self.headers["Idempotency-Key"], body)
        except (psycopg.DataError, ValueError, KeyError, TypeError) as error:
            status, response = 422, {"error": str(error)}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Orders).serve_forever()
