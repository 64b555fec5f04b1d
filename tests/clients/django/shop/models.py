"""An order and the event that announces it, with Django."""

import json

from django.db import connection, models, transaction
from opentelemetry import propagate


class Order(models.Model):
    item = models.TextField()


def enqueue(topic: str, payload: object, key: int | str, event_type: str) -> None:
    headers: dict[str, str] = {}
    propagate.inject(headers)
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT outbox.enqueue(%s, %s::jsonb, key => %s::text, type => %s, headers => %s::jsonb)",
            [topic, json.dumps(payload), key, event_type, json.dumps(headers)],
        )


@transaction.atomic
def place_order(item: str) -> Order:
    order = Order.objects.create(item=item)
    enqueue("orders", {"item": item}, key=order.id, event_type="order.placed.v1")
    return order
