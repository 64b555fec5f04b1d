"""Enqueue with SQLAlchemy's ORM."""

import os

from sqlalchemy import bindparam, create_engine, make_url, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

ENQUEUE = text("SELECT outbox.enqueue('orders', :payload, key => :key, idempotency_key => :operation)").bindparams(
    bindparam("payload", type_=JSONB)
)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[str] = mapped_column(primary_key=True)


def place_order(session: Session, order: str) -> int | None:
    session.merge(Order(id=order))
    entry: int | None = session.scalar(ENQUEUE, {"payload": {"order": order}, "key": order, "operation": f"create/{order}"})
    return entry


with Session(create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))) as session:
    for _ in range(2):
        with session.begin():
            print("duplicate" if place_order(session, "kept") is None else "enqueued")
    place_order(session, "rolled-back")
    session.rollback()
