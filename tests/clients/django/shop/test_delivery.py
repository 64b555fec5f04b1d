"""These commit and play the relay, so they run as the outbox's owner."""

from django.db import connection
from django.test import TransactionTestCase

from .models import place_order


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


class Committed(TransactionTestCase):
    def setUp(self):
        self.addCleanup(sql, "SELECT outbox.reset()")

    def place_and_deliver(self):
        place_order("tea")
        self.assertEqual(sql("SELECT outbox.ack(lease_id, ARRAY[id]) FROM outbox.claim()"), [(1,)])
        self.assertEqual(sql("SELECT payload->>'item', status FROM outbox.entries"), [("tea", "done")])

    def test_an_order_is_delivered(self):
        self.place_and_deliver()

    def test_nothing_is_left_of_another_test(self):
        self.place_and_deliver()
