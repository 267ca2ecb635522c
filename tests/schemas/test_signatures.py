import json
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Annotated, Literal, NotRequired, TypedDict
from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from callvet import Engine, LoadError
from callvet.data.request import Request
from callvet.runtime.conversion import Converter
from callvet.schemas.definitions import definitions
from callvet.schemas.tool_names import FORMATS
from tests.support import callvet, obj, outcome, table, write

ID = "7b0d4c1e-52a3-4f0e-9c55-0d6a1f3b8e21"


def defined(source):
    [definition] = definitions(source)
    assert definition.fault is None
    return definition


@table(
    "sections",
    {
        "google": "Args:\n    city: Where,\n        by name.\n    days (int): How many.\n\nReturns:\n    Text.",
        "numpy": "Parameters\n----------\ncity : str\n    Where,\n    by name.\ndays : int\n    How many.",
        "sphinx": ":param city: Where,\n    by name.\n:param int days: How many.\n:returns: Text.",
    },
)
def test_docstring_styles(sections):
    def weather(city: str, days: int = 1):
        pass

    weather.__doc__ = f"Get the forecast.\n\nNote: it may be wrong.\n\n{sections}"
    assert defined(weather)[:3] == (
        "weather",
        "Get the forecast.\n\nNote: it may be wrong.",
        obj(
            "city",
            city={"type": "string", "description": "Where, by name."},
            days={"type": "integer", "default": 1, "description": "How many."},
        ),
    )


class Session:
    pass


@table(
    "annotation, default, expected",
    {
        "a decimal": (Decimal, Decimal("0.10"), {"type": "number", "default": 0.1}),
        "decimals": (
            list[Decimal],
            (Decimal(5),),
            {"type": "array", "items": {"type": "number"}, "default": [5]},
        ),
        "bounds": (Annotated[Decimal, Field(gt=0)], ..., {"type": "number", "exclusiveMinimum": 0}),
        "a date": ("date", date(2027, 1, 4), {"type": "string", "format": "date", "default": "2027-01-04"}),
        "a literal": (Literal["a", "b"], ..., {"type": "string", "enum": ["a", "b"]}),
        "a remark": (Annotated[int, "How many."], ..., {"type": "integer", "description": "How many."}),
        "a Field": (int, Field(5, le=9, alias="y"), {"type": "integer", "maximum": 9, "default": 5}),
        "an empty factory": (
            list,
            Field(default_factory=list),
            {"type": "array", "items": {}, "default": []},
        ),
        "a sentinel": (int, object(), {"type": "integer"}),
        "the host's own": (Session, Session(), None),
    },
)
def test_parameters(annotation, default, expected):
    def t(x=default):
        pass

    t.__annotations__["x"], t.__defaults__ = annotation, None if default is ... else (default,)
    schema = defined(t).parameters
    assert schema["properties"].get("x") == expected
    assert schema.get("required", []) == (["x"] if default is ... else [])


def test_names_that_pydantic_keeps_for_itself():
    def t(schema, model_config, _id, /, *, json):
        pass

    names = "schema", "model_config", "_id", "json"
    assert defined(t).parameters == obj(*names, **{name: {} for name in names})


class Shop:
    def search(self, db: Session, text: str, **filters: date):
        """Find things."""


def test_what_a_partial_binds_cannot_be_sent():
    engine = Engine(tools=[partial(Shop().search, db=Session())])
    assert engine.tools("mcp")[0]["description"] == "Find things."
    assert engine.check("search", {"text": "a", "since": "2027-01-04"}).ok
    assert outcome(engine.check("search", {"text": "a", "since": "soon"})) == "since wrong_format"
    assert not engine.check("search", {"text": "a", "db": "2027-01-04"}).ok


class Speed(Enum):
    FAST = "fast"


class Address(TypedDict):
    city: str
    since: NotRequired[date]


@dataclass
class Line:
    price: Decimal = Decimal("1.50")
    tags: list[str] = field(default_factory=list)


class Order(BaseModel):
    """Place an order.

    Attributes:
        lines: What to buy.
    """

    model_config = ConfigDict(title="order")
    lines: list[Line]
    key: UUID = Field(default_factory=uuid4, alias="orderKey")
    trace: SkipJsonSchema[UUID] = Field(default_factory=uuid4)
    speed: Speed = Speed.FAST
    wait: timedelta = timedelta(hours=1)
    at: datetime | None = None
    parts: list["Order"] = []


def ship(to: Address, count: int = None):  # noqa: RUF013
    pass


def test_a_model_defines_a_tool_and_comes_back_from_its_call():
    def handler(order: Order):
        pass

    found = defined(Order)
    assert (found.name, found.description) == ("order", "Place an order.")
    assert found.parameters["required"] == ["lines", "orderKey"]
    assert found.parameters["properties"]["lines"]["description"] == "What to buy."
    call = {"lines": [{}], "orderKey": ID, "at": "2027-01-04T10:00"}
    execution = Engine(tools=[Order]).begin(Request("order", call))
    order = Converter(handler)(execution.verdict.arguments, decision=execution.decision)["order"]
    assert order == Order(lines=[Line()], orderKey=ID, at=datetime(2027, 1, 4, 10), trace=order.trace)


@pytest.mark.parametrize("format", FORMATS)
def test_all_sorts_mix_and_are_exported(format):
    given = [ship, Order, Line, {"name": "old", "parameters": obj()}, {"name": "buy", "parameters": Order}]
    engine = Engine(tools=given)
    assert list(engine.rules.tools) == ["ship", "order", "Line", "old", "buy"]
    assert defined(Line).description == "" and defined(given[-1]).description == "Place an order."
    assert engine.check("ship", {"to": {"city": "Rome"}}).status == "pass"
    assert outcome(engine.check("ship", {"to": {}})) == "to.city missing"
    assert "x-callvet" not in json.dumps(engine.tools(format))


def test_rules_judge_a_functions_defaults(load):
    def pay(amount: Decimal = Decimal(500)):
        pass

    engine = load({"tools": {"pay": {"rules": [{"require": "amount <= 100"}]}}}, tools=[pay])
    assert (engine.check("pay", {}).ok, engine.check("pay", {"amount": "99.5"}).ok) == (False, True)


def needs_session(db: Session): ...
def unknown(day: "Missing"): ...  # noqa: F821
def many(*ids: str): ...


class Unfinished(BaseModel):
    owner: "Missing"  # noqa: F821


@table(
    "source, text",
    {
        "no JSON": (needs_session, '"db" in "needs_session" is a .*Session, which a model cannot send'),
        "an unknown name": (unknown, 'the annotation of "day" in "unknown" cannot be worked out'),
        "no names": (many, "any number of positional arguments"),
        "an unfinished model": (Unfinished, 'no schema can be made for "Unfinished"'),
        "another class": (Session, 'no schema can be made for "Session"'),
        "a lambda": (lambda: 1, "is not a tool definition"),
    },
)
def test_mistakes(source, text):
    with pytest.raises(LoadError, match=text):
        Engine(tools=[source])


FILES = {
    "app/tools.py": """
        def pay(amount: int):
            "Pay."
        TOOLS = [pay, {"name": "other"}]
        NUMBER = 5
    """,
    "rules/pay.yaml": {"tools": {"pay": {"examples": [{"arguments": {"amount": "x"}, "expect": "reject"}]}}},
    "C:tools": [{"name": "pay", "parameters": obj(amount="integer")}],
}


@pytest.mark.parametrize("tools", ["app.tools:TOOLS", "app.tools:pay", "app/tools.py:TOOLS", "C:tools"])
def test_commands_take_tools_from_a_module(tmp_path, tools):
    write(tmp_path, FILES)
    done = callvet("export", "rules", "--format", "mcp", "--tools", tools, cwd=tmp_path)
    assert json.loads(done.stdout)[0]["inputSchema"]["properties"] == {"amount": {"type": "integer"}}
    assert callvet("test", "rules", "--tools", tools, cwd=tmp_path).returncode == 0


@table(
    "tools, text",
    {
        "no module": ("ap.tools:TOOLS", "--tools ap.tools: ModuleNotFoundError"),
        "no name": ("app.tools:TOOL", "app.tools has nothing called TOOL"),
        "no tool": ("app.tools:NUMBER", "app.tools:NUMBER:1:1: the item at $ is not a tool definition"),
        "a Windows path": ("C:\\app\\tools.json", "C:\\app\\tools.json:1:1"),
        "one on a drive": ("C:tools.json", "C:tools.json:1:1"),
    },
)
def test_commands_say_what_is_wrong_with_tools(tmp_path, tools, text):
    write(tmp_path, FILES)
    done = callvet("export", "rules", "--format", "mcp", "--tools", tools, cwd=tmp_path)
    assert done.returncode == 2 and text in done.stderr
