"""The service's own data and tools. Nothing here knows of callvet but one decorator."""

import os
from decimal import Decimal

from sqlalchemy import Numeric, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

from callvet import lookup

database = create_engine(os.environ.get("SUPPORT_DATABASE", "sqlite:///support.sqlite3"))
Session = sessionmaker(database, expire_on_commit=False)


class Base(DeclarativeBase):
    pass


class Tenant(Base):
    __tablename__ = "tenants"
    id: Mapped[str] = mapped_column(primary_key=True)
    refund_cap: Mapped[Decimal] = mapped_column(Numeric(10, 2))


class User(Base):
    __tablename__ = "users"
    id: Mapped[str] = mapped_column(primary_key=True)
    tenant_id: Mapped[str]
    role: Mapped[str]


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[str] = mapped_column(primary_key=True)
    tenant_id: Mapped[str]
    total: Mapped[Decimal] = mapped_column(Numeric(10, 2))
    refunded: Mapped[Decimal] = mapped_column(Numeric(10, 2), default=0)


def fill_with_samples() -> None:
    Base.metadata.drop_all(database)
    Base.metadata.create_all(database)
    with Session.begin() as session:
        session.add_all(
            [
                Tenant(id="north", refund_cap=50),
                Tenant(id="south", refund_cap=500),
                User(id="north-agent", tenant_id="north", role="agent"),
                User(id="south-agent", tenant_id="south", role="agent"),
                User(id="south-admin", tenant_id="south", role="admin"),
                Order(id="N-1", tenant_id="north", total=400),
                Order(id="S-1", tenant_id="south", total=300),
            ]
        )


@lookup("find_order")
def find_order(order_id: str) -> Order | None:
    with Session() as session:
        return session.get(Order, order_id)


def refund(order_id: str, amount: Decimal) -> str:
    """Give money back to the customer.

    Args:
        order_id: The order, such as N-1.
        amount: In euros.
    """
    with Session.begin() as session:
        session.get_one(Order, order_id).refunded += amount
    return f"Refunded {amount} on {order_id}."


def delete_order(order_id: str) -> str:
    """Delete an order for good."""
    with Session.begin() as session:
        session.delete(session.get_one(Order, order_id))
    return f"Deleted {order_id}."


TOOLS = [refund, delete_order]
