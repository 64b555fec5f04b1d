"""Run with pytest. DATABASE_URL names the application's own role, which is only a writer."""

import os

import pytest
from opentelemetry.sdk.trace import TracerProvider
from shop import Order, place_order
from sqlalchemy import create_engine, make_url, text
from sqlalchemy.orm import Session


@pytest.fixture
def session():
    engine = create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))
    with Session(engine) as session:
        yield session
        session.rollback()


def enqueued(session):
    return session.execute(text("SELECT key, payload, headers FROM outbox.enqueued()")).all()


def test_an_order_is_announced(session):
    order = place_order(session, "tea")
    assert enqueued(session) == [(str(order.id), {"item": "tea"}, {})]


def test_a_failed_order_is_not(session):
    with pytest.raises(ValueError, match="no stock"), session.begin_nested():
        place_order(session, "tea")
        raise ValueError("no stock")
    assert (enqueued(session), session.query(Order).count()) == ([], 0)


def test_the_event_carries_the_trace(session):
    with TracerProvider().get_tracer("test").start_as_current_span("checkout") as span:
        place_order(session, "tea")
    [event] = enqueued(session)
    assert f"{span.get_span_context().trace_id:032x}" in event.headers["traceparent"]
