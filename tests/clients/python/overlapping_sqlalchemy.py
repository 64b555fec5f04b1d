"""Two overlapping transactions on one order. SQLAlchemy updates the row only as each commits."""

import os

from sqlalchemy import create_engine, make_url, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

ENQUEUE = text("SELECT outbox.enqueue('orders', to_jsonb(CAST(:status AS text)), key => :key)")


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str]


def set_status(session: Session, status: str) -> None:
    order = session.get_one(Order, "order-1")
    session.execute(ENQUEUE, {"status": status, "key": order.id})
    order.status = status


engine = create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))
with Session(engine) as first, Session(engine) as second:
    set_status(first, "paid")
    set_status(second, "cancelled")
    second.commit()
    first.commit()
