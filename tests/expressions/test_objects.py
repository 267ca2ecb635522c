"""Every sort of host object gives the verdict that a dict gives, live and when its log is replayed."""

import json
import sqlite3
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass, make_dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from uuid import UUID

import pytest
from click.testing import CliRunner
from pydantic import BaseModel, ConfigDict, RootModel, create_model
from sqlalchemy import ForeignKey, Numeric, create_engine, event, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

from callvet import Fail, lookup, rule
from callvet.cli import main
from tests.support import obj, outcome, table, tool, write

ID, OTHER = "7b0d4c1e-52a3-4f0e-9c55-0d6a1f3b8e21", "aaaaaaaa-52a3-4f0e-9c55-0d6a1f3b8e21"
SECRET, UNREAD = "k-93f1c07a55", "Unread Street"
SHAPE = obj("n", "id", n="number", id="string")
CALL = {"n": 5, "id": ID.upper()}


class Role(Enum):
    ADMIN = "admin"
    CLERK = "clerk"


class Base(DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"
    id: Mapped[UUID] = mapped_column(primary_key=True)
    role: Mapped[Role]
    cap: Mapped[Decimal] = mapped_column(Numeric(10, 2))
    api_key: Mapped[str] = mapped_column("key_column")
    street: Mapped[str]
    orders: Mapped[list["Order"]] = relationship(back_populates="user")


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[UUID] = mapped_column(ForeignKey("users.id"))
    user: Mapped[User] = relationship(back_populates="orders")


FIELDS = {"id": UUID(ID), "role": Role.ADMIN, "cap": Decimal("5.10"), "api_key": SECRET, "street": UNREAD}


@pytest.fixture
def db():
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add(User(**FIELDS, orders=[Order(id=1), Order(id=2)]))
        session.commit()
        yield session
    engine.dispose()


def sqlite_row(db):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        query = "select " + ", ".join(f"? as {name}" for name in FIELDS)
        return connection.execute(query, (ID.upper(), "admin", 5.1, SECRET, UNREAD)).fetchone()


SORTS = {
    "dict": lambda db: dict(FIELDS),
    "dataclass": lambda db: make_dataclass("User", FIELDS, slots=True)(**FIELDS),
    "pydantic": lambda db: create_model("User", **{k: type(v) for k, v in FIELDS.items()})(**FIELDS),
    "named tuple": lambda db: namedtuple("User", FIELDS)(**FIELDS),
    "mapped": lambda db: db.get(User, UUID(ID)),
    "row": lambda db: db.execute(select(*(getattr(User, name) for name in FIELDS))).one(),
    "sqlite row": sqlite_row,
}


@pytest.fixture(params=SORTS)
def user(request, db):
    return SORTS[request.param](db)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture
def replayed(folder, log):
    def replayed():
        done = CliRunner().invoke(main, ["replay", str(folder), str(log), "--json"], catch_exceptions=False)
        found = json.loads(done.stdout)
        counts = {name: found[name] for name in ("unchanged", "cannot_judge")} | found["changes"]
        return {name: count for name, count in counts.items() if count}

    return replayed


@pytest.fixture
def holds(load, log, replayed):
    """Asserts that each condition is true and its opposite false, and that a replay agrees."""

    def holds(conditions, context, plugins=(), **more):
        rules = [{"require": each} for each in conditions]
        rules += [{"require": f"not ({each})", "otherwise": "warn"} for each in conditions]
        verdict = load(
            tool(SHAPE, *rules, **more), {"lists/roles.txt": "admin"}, log=log, plugins=plugins
        ).check("t", CALL, context=context)
        assert [p.message for p in verdict.problems if p.severity == "reject"] == []
        assert [p.code for p in verdict.problems] == ["not_met"] * len(conditions)
        assert replayed() == {"unchanged": 1}

    return holds


ON_A_USER = [
    "u.id == id and id in [u.id] and u['id'] != 'x' and len(u.id) == 36",
    "u.role == 'admin' and u.role in ['admin'] and u.role in lists.roles and values.caps[u.role] == 9",
    "startswith(u.role, 'ad') and lower(u.role) + '!' == 'admin!' and matches(u.role, 'a.*') and u.role < 'b'",
    "u.cap - n == 0.1 and round(u.cap) == 5 and max(u.cap, 1) == 5.1",
    "has(u.role) and not has(u.age) and get(u, 'age', 3) == 3 and get(u, 'cap') > 5 and u != null",
]


@pytest.mark.parametrize("source", ["context.user", "context.users[0]", "context", "find(n)"])
def test_operators_and_functions(holds, user, log, source):
    context = user if source == "context" else {"user": user, "users": (user,)}
    more = {
        "values": {"caps": {"admin": 9}},
        "let": {"u": source},
    }
    holds(ON_A_USER, context, [lookup("find")(lambda n: user)], **more)
    assert UNREAD not in log.read_text() and SECRET not in log.read_text()


def test_collections_of_objects(holds, user, db):
    conditions = [
        "sum(u.cap for u in context.users) == 10.2 and unique([u.role for u in context.users]) == ['admin']",
        "len(context.users[0]) == 5 and count([u.id for u in context.users], id) == 2",
    ]
    holds(conditions, {"users": [user, user]})


class Level(IntEnum):
    HIGH = 3


class Odd(Enum):
    YES, NO, SEVEN, DAY, SPAN, PAIR = True, False, 7, date(2027, 1, 4), timedelta(days=2), (1, 2)


@table(
    "condition, x",
    {
        "an enum of numbers": ("x + 1 == 4 and x == 3 and [0, 0, 0, 9][x] == 9", Level.HIGH),
        "a plain one": ("x * 2 == 14 and x in [7] and abs(x) == 7 and days(x) > days(6)", Odd.SEVEN),
        "truth": ("x[0] and not x[1] and any(x) and count(x) == 1", [Odd.YES, Odd.NO]),
        "a date": ("x > today and date(x) == x and x + days(1) == date('2027-01-05')", Odd.DAY),
        "a duration": ("days(x) == 2 and abs(x) == days(2)", Odd.SPAN),
        "a pair": ("[a + b for a, b in x] == [3] and len(x[0]) == 2 and x[0][1] == 2", [Odd.PAIR]),
        "members": ("'admin' in x and sorted(x) == ['admin', 'clerk'] and min(x) == 'admin'", set(Role)),
        "affixes": ("startswith('admins', x) and endswith('clerk', x[1]) and x[0] in 'an admin'", list(Role)),
        "uuids": (f"id in x and '{OTHER}' not in x", {UUID(ID)}),
        "a uuid among texts": (
            "x[0] in x[1] and x[0] in id and x[2][x[0]] == 1",
            [UUID(ID), [ID.upper()], {ID.upper(): 1}],
        ),
        "uuid keys": (
            f"len(x) == 1 and x[id] == 1 and id in x and not has(x['{OTHER}']) and 'a' not in x",
            {UUID(ID): 1},
        ),
        "enum keys": ("x.admin == 1 and 'clerk' not in x and [k for k in x] == ['admin']", {Role.ADMIN: 1}),
        "number keys": ("x[7] == 1 and 8 not in x", {Odd.SEVEN: 1}),
        "equal to a dict": (
            "x[0] == x[1] and 'a' in x[0]",
            [make_dataclass("A", "a")(Role.ADMIN), {"a": "admin"}],
        ),
        "a named tuple": (
            "x == [1, 2] and x[-1] == x.b and [a for a, b in [x]] == [1]",
            namedtuple("P", "a b")(1, 2),
        ),
        "named tuples in a set": ("all(p.a == 1 for p in x)", {namedtuple("P", "a b")(1, 2)}),
        "a root model": ("x == [1] and x[0] == 1 and zip(x, x) == [[1, 1]]", RootModel[list[int]]([1])),
        "fields named as methods": (
            "x.items + x.get + x.keys == 6",
            make_dataclass("A", ["items", "get", "keys"])(1, 2, 3),
        ),
    },
)
def test_values(holds, condition, x):
    holds([condition], {"x": x}, let={"x": "context.x"})


ran = []


class Methods:
    @property
    def is_blocked(self):
        ran.append("property")

    def block(self):
        ran.append("method")


@dataclass
class Account(Methods):
    _pin: int = 1

    def __post_init__(self):
        self.undeclared = 1


class Profile(Methods, BaseModel):
    model_config = ConfigDict(extra="allow")
    _pin: int = 1


class Pair(Methods, namedtuple("Pair", "a")):
    _pin = 1


@pytest.mark.parametrize("value", [Account(), Profile(), Pair(1)], ids=type)
@pytest.mark.parametrize("name", ["is_blocked", "block", "_pin", "__class__", "__dict__"])
@pytest.mark.parametrize("condition", ["context.x['{}'] != 0", "not has(context.x['{}'])"])
def test_only_fields_are_read(load, value, name, condition):
    engine = load(tool(SHAPE, {"require": condition.format(name)}))
    assert outcome(engine.check("t", CALL, context={"x": value})) == "rule_error" and not ran


def test_what_counts_as_a_field(load):
    engine = load(tool(SHAPE, {"require": "context.x.undeclared == 1"}))
    found = [
        engine.check("t", CALL, context={"x": x}).ok for x in (Account(), Profile(undeclared=1), Methods())
    ]
    assert found == [False, True, False]


def test_a_default_never_stands_in_for_a_property(load, log):
    settings = {"context": obj(x=obj(is_blocked={"default": False}))}
    engine = load(tool(SHAPE, {"require": "not context.x.is_blocked"}, settings=settings), log=log)
    assert outcome(engine.check("t", CALL, context={"x": Account()})) == "rule_error"
    assert json.loads(log.read_text())["status"] == "reject"


def test_declared_types_and_defaults(holds, load, user):
    declared = obj(id="string", role="string", cap="number", age={"type": "integer", "default": 3})
    settings = {"context": obj(user=declared, users={"type": "array", "items": declared})}
    conditions = [
        "context.user.age == 3 and context.user.role == 'admin'",
        "all(u.age < u.cap for u in context.users)",
    ]
    holds(conditions, {"user": user, "users": (user,)}, settings=settings)
    engine = load(
        tool(
            SHAPE, {"require": "context.user.role != 1"}, settings={"context": obj(user=obj(role="integer"))}
        )
    )
    assert outcome(engine.check("t", CALL, context={"user": user})) == "rule_error"


def test_messages_and_their_secrets(load, user, log):
    message = "{context.user.role} {context.user.id} {context.user.cap} {context.user.api_key} {context.user}"
    engine = load(tool(SHAPE, {"require": "n < 1", "message": message}), log=log)
    text = engine.check("t", CALL, context={"user": user}).problems[0].message
    assert text.lower().startswith(f"admin {ID} 5.1 *** ") and UNREAD in text
    assert SECRET not in text + log.read_text()


def test_a_secret_is_kept_out_of_a_plugins_words(load, user):
    @rule("own")
    def own():
        return lambda value, call: Fail(f"{SECRET} was refused")

    engine = load(tool(SHAPE, {"field": "n", "own": {}}), plugins=[own])
    assert (
        engine.check("t", CALL, context={"users": [user]}).problems[0].message.startswith("*** was refused")
    )


def test_options_from_context(load, user, log, replayed):
    rules = (
        {"field": "n", "amount": {"max": "context.user.cap"}},
        {"field": "id", "none_of": "context.blocked"},
    )
    engine, context = load(tool(SHAPE, *rules), log=log), {"user": user, "blocked": [UUID(ID), Role.CLERK]}
    calls = {"n": 5.1, "id": OTHER}, {"n": 5.11, "id": OTHER}, CALL, {"n": 1, "id": "clerk"}
    found = [outcome(engine.check("t", call, context=context)) for call in calls]
    assert found == [calls[0], "n too_large", "id blocked", "id blocked"] and replayed() == {"unchanged": 4}


def test_one_budget_and_one_caller_whatever_the_sort(load, db, log):
    budget = {"id": "b", "budget": {"max": len(SORTS), "per": "day", "by": "context.user.role"}}
    engine = load(tool(SHAPE, budget, settings={"caller": ["user.role", "tenant"]}), log=log)
    users = [make(db) for make in SORTS.values()] + [{"role": "admin"}, {"role": Role.CLERK}]
    found = [engine.check("t", CALL, context={"user": user, "tenant": UUID(ID)}).ok for user in users]
    assert found == [True] * len(SORTS) + [False, True]
    callers = [json.loads(line)["caller"] for line in log.read_text().splitlines()]
    assert callers[:-1] == [{"user.role": "admin", "tenant": ID}] * (len(SORTS) + 1)


def test_an_approval_follows_an_objects_fields(load, log):
    engine = load(tool(SHAPE, risk="critical", settings={"caller": ["user"]}), log=log)
    first, other, again = User(**FIELDS), User(**FIELDS | {"id": UUID(OTHER)}), User(**FIELDS)
    token = engine.check("t", CALL, context={"user": first}).approval
    assert [engine.check("t", CALL, context={"user": u}, approved=token).ok for u in (other, again)] == [
        False,
        True,
    ]
    assert SECRET not in log.read_text()


def test_relationships(holds, db):
    settings = {
        "context": obj(user=obj(orders={"items": obj(id={}, user={}, paid={"default": True})}, id={}))
    }
    conditions = [
        "[o.id for o in context.user.orders if o.paid] == [1, 2]",
        "context.user.orders[0].user.id == id",
    ]
    holds(conditions, {"user": db.get(User, UUID(ID))}, settings=settings)


def test_nothing_is_fetched_that_no_rule_reads(load, db, log):
    user, queries = db.get(User, UUID(ID)), []
    event.listen(db.bind, "before_cursor_execute", lambda *given: queries.append(given[2]))
    engine = load(tool(SHAPE, {"require": "context.user.cap < n", "message": "No, {context.user}."}), log=log)
    assert (outcome(engine.check("t", CALL, context={"user": user})), queries) == ("not_met", [])


def test_a_secret_that_is_fetched_late_and_a_row_that_cannot_be(load, db):
    engine = load(
        tool(SHAPE, {"require": "context.order.id == 0", "message": "{context.order.user.api_key}!"})
    )
    assert engine.check("t", CALL, context={"order": db.get(Order, 1)}).problems[0].message == "***!"
    order = db.get(Order, 2)
    db.commit()
    db.close()
    assert outcome(engine.check("t", CALL, context={"order": order})) == "rule_error"


def test_a_lookup_is_given_plain_data_and_a_plugin_the_object(load, log):
    asked, user = [], make_dataclass("User", ["id", "role"])(UUID(ID), Role.ADMIN)

    @rule("own")
    def own():
        return lambda value, call: asked.append(call.context["user"])

    rules = {"field": "n", "own": {}}, {"require": "find(context.user) == null"}
    load(tool(SHAPE, *rules), plugins=[own, lookup("find")(asked.append)]).check(
        "t", CALL, context={"user": user}
    )
    assert asked[0] is user and asked[1] == {"id": ID, "role": "admin"}


def test_replay_says_when_a_field_was_not_logged(load, folder, user, log, replayed):
    load(tool(SHAPE, {"require": "context.user.cap > n"}), log=log).check("t", CALL, context={"user": user})
    write(folder, {"rules.yaml": tool(SHAPE, {"require": "context.user.cap > n + 1"})})
    assert replayed() == {"newly_rejected": 1}
    write(folder, {"rules.yaml": tool(SHAPE, {"require": "context.user.street != ''"})})
    assert replayed() == {"cannot_judge": 1}
