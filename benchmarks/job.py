"""The job that every contender does, and its inputs: check an order, from JSON text."""

import json
import random
import string
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Asia/Shanghai")
CAP = 99999
SCHEMA = {
    "type": "object",
    "properties": {
        "order_id": {"type": "string", "pattern": "^ORD-[0-9]{6}$"},
        "currency": {"type": "string", "enum": ["CNY", "USD", "EUR"]},
        "city": {"type": "string"},
        "amount": {"type": "number"},
        "start": {"type": "string", "format": "date"},
        "end": {"type": "string", "format": "date"},
        "lines": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {
                    "sku": {"type": "string"},
                    "qty": {"type": "integer"},
                    "price": {"type": "number"},
                },
                "required": ["sku", "qty", "price"],
                "additionalProperties": False,
            },
        },
    },
    "required": ["order_id", "currency", "city", "amount", "start", "end", "lines"],
    "additionalProperties": False,
}
# The same, with an optional argument that has a default. The calls leave it out.
WITH_DEFAULT = SCHEMA | {
    "properties": SCHEMA["properties"] | {"channel": {"type": "string", "default": "web"}}
}
RULES = [
    {"field": "city", "one_of": "cities"},
    {"field": "amount", "amount": {"max": CAP, "decimals": 2}},
    {"field": "start", "date": {"earliest": "7 days ago", "latest": "30 days ahead"}},
    {"require": "end > start"},
    {"require": "sum(line.price * line.qty for line in lines) == amount"},
]


def today() -> date:
    return datetime.now(ZONE).date()


def words(count: int, seed: int = 0) -> list[str]:
    """Distinct made-up names. A longer list starts with the shorter one."""
    chance, found = random.Random(seed), {}
    while len(found) < count:
        found["".join(chance.choices(string.ascii_lowercase, k=chance.randint(6, 12)))] = None
    return list(found)


def write_rules(
    folder: Path, cities: list[str], tools: int = 1, rules: list[Any] = RULES, schema: dict[str, Any] = SCHEMA
) -> Path:
    """Tools named order0, order1..., ten to a file. No two share a schema or an expression."""
    (folder / "lists").mkdir(parents=True)
    (folder / "lists/cities.yaml").write_text("".join(f"- {city}\n" for city in cities))
    (folder / "lists/small.yaml").write_text("- a\n- b\n")
    (folder / "settings.yaml").write_text(f"settings: {{timezone: {ZONE.key}}}")
    for first in range(0, tools, 10):
        part = {f"order{n}": _tool(n, rules, schema) for n in range(first, min(first + 10, tools))}
        (folder / f"tools{first}.yaml").write_text(json.dumps({"tools": part}, indent=1))
    return folder


def _tool(number: int, rules: list[Any], schema: dict[str, Any]) -> dict[str, Any]:
    # Spacing that differs keeps the parser's cache from flattering a load.
    own = [{"require": rule["require"] + " " * number} if "require" in rule else rule for rule in rules]
    return {"parameters": schema | {"title": f"order{number}"}, "rules": own}


def valid_calls(count: int, cities: list[str]) -> list[dict[str, Any]]:
    chance, calls = random.Random(1), []
    for _ in range(count):
        cents = [(chance.randint(1, 99999), chance.randint(1, 9)) for _ in range(3)]
        start = today() + timedelta(chance.randint(-6, 29))
        call = {
            "order_id": f"ORD-{chance.randrange(10**6):06}",
            "currency": chance.choice(["CNY", "USD", "EUR"]),
            "city": chance.choice(cities),
            "amount": float(Decimal(sum(price * qty for price, qty in cents)) / 100),
            "start": str(start),
            "end": str(start + timedelta(chance.randint(1, 9))),
            "lines": [
                {"sku": f"SKU{chance.randrange(9999)}", "qty": qty, "price": price / 100}
                for price, qty in cents
            ],
        }
        calls.append(call)
    return calls


def broken(call: dict[str, Any], number: int) -> dict[str, Any]:
    """The call with one thing wrong; the numbers go round every rule."""
    faults = [
        {"order_id": "ORD-12"},
        {"currency": "RMB"},
        {"city": f"Nowhere {number}"},
        {"amount": 100000, "lines": [{"sku": "a", "qty": 1, "price": 100000}]},
        {"start": "2020-01-01"},
        {"end": call["start"]},
        {"amount": round(call["amount"] + 0.01, 2)},
        {"lines": [{"sku": "a", "qty": 1}]},
    ]
    return call | faults[number % len(faults)]


def mendable(call: dict[str, Any], number: int) -> dict[str, Any]:
    slips = [
        {"currency": call["currency"].lower()},
        {"city": call["city"].upper()},
        {"amount": str(call["amount"])},
        {"start": call["start"].replace("-", "/")},
        {"lines": json.dumps(call["lines"])},
    ]
    return call | slips[number % len(slips)]
