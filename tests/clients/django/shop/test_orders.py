"""These run as the application's own role, which is only a writer. Django rolls each test back."""

import json

from django.db import connection, transaction
from django.test import TestCase
from opentelemetry.sdk.trace import TracerProvider

from .models import place_order


def enqueued():
    with connection.cursor() as cursor:
        cursor.execute("SELECT key, payload, headers FROM outbox.enqueued()")
        return [(key, json.loads(payload), json.loads(headers)) for key, payload, headers in cursor]


class Orders(TestCase):
    def test_an_order_is_announced(self):
        order = place_order("tea")
        self.assertEqual(enqueued(), [(str(order.id), {"item": "tea"}, {})])

    def test_a_failed_order_is_not(self):
        with self.assertRaisesMessage(ValueError, "no stock"), transaction.atomic():
            place_order("tea")
            raise ValueError("no stock")
        self.assertEqual(enqueued(), [])

    def test_the_event_carries_the_trace(self):
        with TracerProvider().get_tracer("test").start_as_current_span("checkout") as span:
            place_order("tea")
        [(_, _, headers)] = enqueued()
        self.assertIn(f"{span.get_span_context().trace_id:032x}", headers["traceparent"])
