"""An order, and the event that announces it."""

import json

from django.db import connection, models, transaction


class Order(models.Model):
    name = models.TextField(unique=True)


@transaction.atomic
def place_order(name: str) -> None:
    Order.objects.create(name=name)
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT outbox.enqueue('orders', %s::jsonb, key => %s, idempotency_key => %s)",
            [json.dumps({"order": name}), name, f"create/{name}"],
        )
