import json
import subprocess
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NewType, NotRequired, TypedDict
from uuid import UUID, uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    RootModel,
    SecretStr,
    field_validator,
)

from callvet import Engine, Status, Verdict
from callvet.data.request import Request
from callvet.runtime.conversion import ConversionError, Converter
from tests.support import obj, table

ID, DAY = "7b0d4c1e-52a3-4f0e-9c55-0d6a1f3b8e21", "2027-01-04"
JAN_4 = date(2027, 1, 4)


class Speed(Enum):
    FAST = "fast"
    SLOW = "slow"


class Level(IntEnum):
    LOW = 1


@dataclass
class Line:
    price: Decimal
    count: int = 1
    tags: list[str] = field(default_factory=list)


class Stay(TypedDict):
    day: date
    note: NotRequired[str]


class Tree(TypedDict):
    children: list["Tree"]


class Point(NamedTuple):
    x: Decimal
    y: int


class Refund(BaseModel):
    order_id: UUID = Field(alias="orderId")
    amount: Decimal = Decimal(5)
    lines: list[Line] = []


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow")
    day: date


class Shouting(BaseModel):
    currency: str

    @field_validator("currency")
    @classmethod
    def upper(cls, text):
        if text == "secret-1":
            raise ValueError(f"{text} is no currency")
        return {}[text] if text.endswith("2") else text.upper()


class Keyed(BaseModel):
    key: UUID = Field(default_factory=uuid4)


class Session:
    pass


@dataclass
class Unfinished:
    owner: "Missing"  # noqa: F821


def convert(annotation, value, **options):
    def handler(x):
        pass

    handler.__annotations__["x"] = annotation
    return Converter(handler)({"x": value}, **options)["x"]


@table(
    "annotation, value, expected",
    {
        "a tenth": (Decimal, 0.1, Decimal("0.1")),
        "a decimal as text": (Decimal, "12.50", Decimal("12.50")),
        "a long integer": (Decimal, 10**30 + 1, Decimal(10**30 + 1)),
        "a uuid": (UUID, ID.upper(), UUID(ID)),
        "a date": (date, DAY, JAN_4),
        "a local time": (datetime, "2027-01-04 10:00", datetime(2027, 1, 4, 10)),
        "a moment": (AwareDatetime, "2027-01-04T10:00:00Z", datetime(2027, 1, 4, 10, tzinfo=UTC)),
        "a time": (time, "10:30", time(10, 30)),
        "a duration": (timedelta, "PT90M", timedelta(minutes=90)),
        "a path": (Path, "a/b", Path("a/b")),
        "a url": (HttpUrl, "https://example.com", HttpUrl("https://example.com/")),
        "a secret": (SecretStr, "s", SecretStr("s")),
        "an enum": (Speed, "fast", Speed.FAST),
        "an enum of numbers": (Level, 1, Level.LOW),
        "a literal member": (Literal[Level.LOW], 1, Level.LOW),
        "a dataclass": (Line, {"price": 0.1}, Line(Decimal("0.1"))),
        "a typed dict": (list[Stay] | None, [{"note": "n", "day": DAY}], [{"day": JAN_4, "note": "n"}]),
        "a named tuple": (Point, [0.1, 2], Point(Decimal("0.1"), 2)),
        "a model": (list[Refund], [{"orderId": ID}], [Refund(orderId=ID)]),
        "a strict model": (Strict | None, {"day": DAY, "more": 1}, Strict(day=JAN_4, more=1)),
        "a root model": (list[RootModel[date]], [DAY], [RootModel[date](JAN_4)]),
        "a set": (set[UUID], [ID], {UUID(ID)}),
        "a set of pairs": (frozenset[tuple[date, int]], [[DAY, 1]], frozenset({(JAN_4, 1)})),
        "a tuple": (tuple[str, ...], ["a"], ("a",)),
        "an iterable": (Iterable[date], [DAY], [JAN_4]),
        "a collection": (Collection[date], [DAY], [JAN_4]),
        "keys": (dict[date, Decimal], {DAY: 0.1}, {JAN_4: Decimal("0.1")}),
        "whole keys": (dict[int, str], {"7": "a"}, {7: "a"}),
        "a union": (UUID | date, DAY, JAN_4),
        "annotated": (Annotated[Decimal, Field(gt=0)], 0.1, Decimal("0.1")),
        "a new type": (NewType("OrderId", UUID), ID, UUID(ID)),
        "text for a type": ("list[Decimal] | None", [0.1], [Decimal("0.1")]),
        "text inside a type": (list["date"], [DAY], [JAN_4]),
        "a validator that changes nothing": (
            list[Shouting],
            [{"currency": "EUR"}],
            [Shouting(currency="EUR")],
        ),
    },
)
def test_values_become_their_annotated_types(annotation, value, expected):
    found = convert(annotation, value)
    assert found == expected and type(found) is type(expected)


@table(
    "annotation, value",
    {
        "a whole float": (float, 5),
        "a number for text": (str, 7),
        "text for a number": (int, "7"),
        "a list": (Sequence[str], [7]),
        "a literal": (Literal["a"], "b"),
        "a plain typed dict": (Tree, {"children": [], "more": 1}),
        "null": (date, None),
        "a union that takes it": (date | str, DAY),
        "any": (Any, DAY),
        "an unknown name": ("Missing", DAY),
        "an unknown name in a field": (Unfinished, {"owner": 1}),
        "a remark": ("the day, as text", DAY),
        "a class that JSON cannot make": (Session, "s"),
    },
)
def test_what_is_handed_over_as_it_is(annotation, value):
    assert convert(annotation, value) is value


@table(
    "annotation, value, line",
    {
        "no date": (date, "secret-1", "x: Send a real date"),
        "a timestamp": (datetime, 1700000000, "x: Send a real date and time"),
        "a timestamp as text": (datetime, "1700000000", "x: Send a real date and time"),
        "a moment for a date": (date, "2027-01-04T00:00:00+08:00", "x: Send a real date as"),
        "no offset": (AwareDatetime, "2027-01-04T10:00:00", "x: Add the offset"),
        "a duration with no unit": (timedelta, 30, "x: The tool would read"),
        "a uuid spelt otherwise": (UUID, ID.replace("-", ""), "x: Send a UUID"),
        "no uuid": (list[UUID], [ID, "secret-1"], "x.1: Send a UUID"),
        "not a number": (Decimal, "NaN", "x: Send an ordinary number"),
        "underscores": (Decimal, "1_000", "x: Send an ordinary number"),
        "true for one": (Line, {"price": 1, "count": True}, "x.count: Send an integer"),
        "yes for true": (tuple[bool], ["yes"], "x.0: Send true or false"),
        "an integer that a float rounds": (tuple[float], [2**53 + 1], "x.0: Send an ordinary number"),
        "no member": (Speed, "secret-1", "x: Use one of: 'fast' or 'slow'"),
        "a limit": (Annotated[Decimal, Field(le=5)], 777, "x: This must be at most 5"),
        "a repeat in a set": (set[str], ["secret-1", "secret-1"], "x: Give each item once"),
        "a changed member": (
            set[Annotated[str, AfterValidator(str.upper)]],
            ["secret-1"],
            "x.0: The tool would",
        ),
        "a dropped field": (Line, {"price": 1, "dry_run": True}, "x.dry_run: The tool cannot take this"),
        "a dropped key": (Stay, {"day": DAY, "dry_run": True}, "x.dry_run: The tool cannot take this"),
        "a bad key": (dict[date, int], {"secret-1": 1}, "x: Send a real date"),
        "keys that merge": (dict[int, int], {"7": 1, "07": 2}, "x: The tool would read"),
        "a missing field": (Line | None, {}, "x.price: This is missing"),
        "a rewriting validator": (list[Shouting], [{"currency": "eur"}], "x.0.currency: The tool would read"),
        "a refusing validator": (
            list[Shouting],
            [{"currency": "secret-1"}],
            "x.0.currency: The tool does not",
        ),
        "a broken validator": (list[Shouting], [{"currency": "secret-2"}], "x: The tool does not accept"),
        "an invented value": (list[Keyed], [{}], "x.0.key: This is missing"),
    },
)
def test_what_would_change_is_refused(annotation, value, line, caplog):
    with pytest.raises(ConversionError) as caught:
        convert(annotation, value)
    error = caught.value
    en, zh = (
        error.rejection(Verdict(Status.PASS, "t", {}, "", each, str)).feedback() for each in ("en", "zh")
    )
    assert en.startswith(f"t was not run. Fix these and call it again:\n- {line}")
    said = en + zh + str(error) + caplog.text
    assert "secret-" not in said and "777" not in said and error.__context__ is None
    assert convert(annotation, value, lenient=True) is value


def pay(day: "date", db=None, **amounts: Decimal):
    pass


class Payer:
    def __call__(self, day: "date", **amounts: "Decimal"):
        pass


@table(
    "handler",
    {
        "a function": pay,
        "a partial": partial(pay, db=Session()),
        "a method": Payer().__call__,
        "an object": Payer(),
        "a partial of an object": partial(Payer()),
        "a decorated function": wraps(pay)(lambda **arguments: None),
    },
)
def test_any_callable(handler):
    arguments = {"day": DAY, "fee": 0.1}
    assert Converter(handler)(arguments) == {"day": JAN_4, "fee": Decimal("0.1")}
    assert arguments == {"day": DAY, "fee": 0.1}


def test_a_built_in_with_no_signature():
    assert Converter(dict)({"a": 1}) == {"a": 1}


def test_lenient_still_converts_the_others():
    assert Converter(pay)({"day": "soon", "fee": 0.1}, lenient=True) == {"day": "soon", "fee": Decimal("0.1")}


def test_each_annotation_stands_alone_and_may_be_defined_later():
    names = {"date": date}
    exec("def handler(a: 'Missing', b: 'date', c: 'Later'): pass", names)
    converter = Converter(names["handler"])
    names["Later"] = Decimal
    assert converter({"a": DAY, "b": DAY, "c": 0.1}) == {"a": DAY, "b": JAN_4, "c": Decimal("0.1")}


def checked(handler, schema, arguments):
    execution = Engine(tools=[{"name": "t", "parameters": schema}]).begin(Request("t", arguments))
    try:
        return Converter(handler)(execution.verdict.arguments, decision=execution.decision)
    except ConversionError as error:
        return str(error)


@table(
    "fields, expected",
    {
        "the same default": ({"count": {"default": 1}, "tags": "array"}, {"line": Line(Decimal(2))}),
        "no argument of the tool": ({}, {"line": Line(Decimal(2))}),
        "another default": ({"count": {"default": 0}}, "line.count: This is missing"),
        "a default that the rules did not see": ({"count": "integer"}, "line.count: This is missing"),
        "empty, where they saw more": ({"tags": {"default": ["a"]}}, "line.tags: This is missing"),
    },
)
def test_a_class_fills_in_only_what_the_rules_saw(fields, expected):
    def handler(line: Line):
        pass

    found = checked(handler, obj(line=obj(price="number", **fields)), {"line": {"price": 2}})
    assert found == expected or found.startswith(expected)


def test_a_needed_argument_gets_the_default_that_was_judged():
    assert checked(pay, obj(day={"default": DAY}, db={"default": None}), {}) == {"day": JAN_4}


def test_a_decimal_is_never_rounded():
    assert checked(pay, obj(fee="number"), '{"fee": 12345678901234567.89}').startswith(
        "fee: This has too many"
    )


class Search(BaseModel):
    query: str


def test_a_handler_that_takes_the_tools_model():
    def refund(request: Refund, db=None):
        pass

    def search(query: Search):
        pass

    expected = {"request": Refund(orderId=ID)}
    assert Converter(refund)({"orderId": ID}) == Converter(refund)({"request": {"orderId": ID}}) == expected
    assert checked(refund, Refund.model_json_schema(), {"orderId": ID}) == expected
    assert checked(refund, obj(orderId="string"), {"orderId": "7"}).startswith("orderId: Send a UUID")
    assert Converter(refund)({"orderId": "7"}, lenient=True) == {"request": {"orderId": "7"}}
    for arguments in {"query": "a"}, {"query": {"query": "a"}}:
        assert Converter(search)(arguments) == {"query": Search(query="a")}


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers())
def test_a_decimal_has_the_digits_of_the_json(number):
    assert convert(Decimal, number) == Decimal(json.dumps(number))


@given(st.sets(st.datetimes(timezones=st.just(UTC))), st.dictionaries(st.uuids(), st.dates()))
def test_values_come_back_from_their_own_text(moments, days):
    assert convert(set[datetime], [each.isoformat() for each in moments]) == moments
    assert convert(dict[UUID, date], {str(key): str(day) for key, day in days.items()}) == days


def test_plain_annotations_do_not_import_pydantic():
    program = """if True:
        import sys, typing
        from callvet.runtime.conversion import Converter
        class Row(typing.TypedDict):
            n: typing.Annotated[int, "a count"]
        def handler(a: str, b: list[Row] | None, c: typing.Literal[1, "x"], d, **e: dict[str, float]): pass
        print(Converter(handler)({"a": 7}), "pydantic" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'a': 7} False\n"
