"""The same job by hand, as a team would write it without an engine, and in Edictum."""

import json
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from typing import Literal, Self

import jsonschema
from edictum import Edictum
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from benchmarks.job import CAP, SCHEMA, today

Checker = Callable[[str], bool]

BEFORE, AFTER = timedelta(7), timedelta(30)


def with_pydantic(cities: list[str]) -> Checker:
    allowed = frozenset(cities)

    class Line(BaseModel):
        model_config = ConfigDict(extra="forbid")
        sku: str
        qty: int
        price: Decimal

    class Order(BaseModel):
        model_config = ConfigDict(extra="forbid")
        order_id: str = Field(pattern="^ORD-[0-9]{6}$")
        currency: Literal["CNY", "USD", "EUR"]
        city: str
        amount: Decimal = Field(gt=0, le=CAP, decimal_places=2)
        start: date
        end: date
        lines: list[Line]

        @model_validator(mode="after")
        def rules(self) -> Self:
            day = today()
            if self.city not in allowed or not day - BEFORE <= self.start <= day + AFTER:
                raise ValueError("city or start")
            if self.end <= self.start or sum(line.price * line.qty for line in self.lines) != self.amount:
                raise ValueError("end or lines")
            return self

    def check(text: str) -> bool:
        try:
            Order.model_validate_json(text)
        except ValidationError:
            return False
        return True

    return check


def with_jsonschema(cities: list[str]) -> Checker:
    allowed = frozenset(cities)
    validator = jsonschema.Draft202012Validator(SCHEMA, format_checker=jsonschema.FormatChecker())

    def check(text: str) -> bool:
        call, day = json.loads(text, parse_float=Decimal), today()
        return (
            validator.is_valid(call)
            and call["city"] in allowed
            and 0 < call["amount"] <= CAP
            and call["amount"] * 100 % 1 == 0
            and day - BEFORE <= date.fromisoformat(call["start"]) <= day + AFTER
            and call["end"] > call["start"]
            and sum(line["price"] * line["qty"] for line in call["lines"]) == call["amount"]
        )

    return check


def with_edictum(cities: list[str]) -> Checker:
    """Only the whitelist and the cap: it has no schema, date window, or comparison between fields."""
    conditions = {"city": {"args.city": {"not_in": cities}}, "cap": {"args.amount": {"gt": CAP}}}
    rules = [
        {
            "id": name,
            "type": "pre",
            "tool": "order0",
            "when": when,
            "then": {"action": "block", "message": name},
        }
        for name, when in conditions.items()
    ]
    head = {
        "apiVersion": "edictum/v1",
        "kind": "Ruleset",
        "metadata": {"name": "job"},
        "defaults": {"mode": "enforce"},
    }
    guard = Edictum.from_yaml_string(json.dumps(head | {"rules": rules}))
    return lambda text: guard.evaluate("order0", json.loads(text)).decision == "allow"
