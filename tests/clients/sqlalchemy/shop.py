"""An order and the event that announces it, with SQLAlchemy."""

import uuid

from opentelemetry import propagate
from sqlalchemy import bindparam, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

ENQUEUE = text(
    "SELECT outbox.enqueue(:topic, :payload, key => CAST(:key AS text), type => :type, headers => :headers)"
).bindparams(bindparam("payload", type_=JSONB), bindparam("headers", type_=JSONB))


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[uuid.UUID] = mapped_column(primary_key=True)
    item: Mapped[str]


def enqueue(session: Session, topic: str, payload: object, key: object, event_type: str) -> None:
    headers: dict[str, str] = {}
    propagate.inject(headers)
    session.execute(ENQUEUE, {"topic": topic, "payload": payload, "key": key, "type": event_type, "headers": headers})


def place_order(session: Session, item: str) -> Order:
    """The caller's transaction commits both the row and the event, or neither."""
    order = Order(id=uuid.uuid4(), item=item)
    session.add(order)
    enqueue(session, "orders", {"item": item}, key=order.id, event_type="order.placed.v1")
    return order
