from django.db import connection, transaction
from django.test import TestCase, TransactionTestCase

from .models import place_order


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


def enqueued():
    return sql("SELECT topic, key FROM outbox.pending ORDER BY id")


class RolledBack(TestCase):
    def test_an_order_is_announced(self):
        place_order("a")
        self.assertEqual(enqueued(), [("orders", "a")])

    def test_a_failed_order_is_not(self):
        with self.assertRaises(ZeroDivisionError), transaction.atomic():
            place_order("a")
            raise ZeroDivisionError
        self.assertEqual(enqueued(), [])


class Committed(TransactionTestCase):
    def setUp(self):
        self.addCleanup(sql, "SELECT outbox.reset()")

    def place_and_deliver(self):
        place_order("a")
        self.assertEqual(sql("SELECT outbox.ack(lease_id, ARRAY[id]) FROM outbox.claim()"), [(1,)])
        self.assertEqual(sql("SELECT key, status FROM outbox.entries"), [("a", "done")])

    def test_an_order_is_delivered(self):
        self.place_and_deliver()

    def test_nothing_is_left_of_another_test(self):
        self.place_and_deliver()
