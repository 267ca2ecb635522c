"""Rules that are given as Python data, as the nodes of a rule file.

Data has no lines, so the `file` of each place is the way to the value: `<rules>.tools.pay.rules[0].field`.
"""

import math
from collections.abc import Mapping, Set
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from callvet.data import limits
from callvet.data.diagnostics import Place
from callvet.data.quoting import clip, quote
from callvet.loading import sources
from callvet.loading.sources import Source
from callvet.sources.mistakes import Mistakes
from callvet.sources.nodes import Node

DATA = "<rules>"


def rules_in_code(name: str, given: Mapping[str, Any]) -> Source:
    """Read rules from a mapping. The data is copied, so a later change to it has no effect."""
    source = Source(name)
    with source.mistakes.at(Place(name)):
        node = _Reader(name, source.mistakes).node(given, name, 0)
        if node.get("import"):
            raise source.mistakes.add(node.key_place("import"), "data_import")
        sources.check_structure(source, node)
    return source


def is_within(place: Place, name: str) -> bool:
    """Whether a place is in the rule file, or the data, of this name."""
    return place.file == name or (name.startswith(DATA) and place.file.startswith(f"{name}."))


class _Reader:
    def __init__(self, name: str, mistakes: Mistakes) -> None:
        self._name = name
        self._mistakes = mistakes
        self._size = 0

    def node(self, value: Any, path: str, depth: int) -> Node:
        self._size += 1
        if depth > limits.FILE_DEPTH or self._size > limits.FILE_VALUES:
            raise self._mistakes.add(Place(self._name), "data_large")
        if isinstance(value, Mapping):
            return self._mapping(value, path, depth + 1)
        if isinstance(value, list | tuple | range | Set):
            ordered = sorted(value, key=repr) if isinstance(value, Set) else value
            items = [self.node(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(ordered)]
            damaged = any(item.damaged for item in items)
            return Node([item.value for item in items], Place(path), children=items, damaged=damaged)
        return self._scalar(value, Place(path))

    def _mapping(self, given: Mapping[Any, Any], path: str, depth: int) -> Node:
        children: dict[str, Node] = {}
        keys: dict[str, Node] = {}
        for name, value in given.items():
            key = self._scalar(name, Place(path))
            if key.broken:
                continue
            text = key.text or ""
            key.place = Place(f"{path}.{clip(text)}")
            if text in keys:  # as with 1 and "1"
                self._mistakes.add(key.place, "defined_twice", name=quote(text), other=keys[text].place)
            keys[text], children[text] = key, self.node(value, key.place.file, depth)
        plain = {name: child.value for name, child in children.items()}
        damaged = len(keys) < len(given) or any(child.damaged for child in children.values())
        return Node(plain, Place(path), children=children, keys=keys, damaged=damaged)

    def _scalar(self, value: Any, place: Place) -> Node:
        """Text is taken as if it stood in quotes, and the rest as if it were typed without them."""
        value = value.value if isinstance(value, Enum) else value
        if isinstance(value, str | UUID | PurePath | ZoneInfo):
            text = sources.composed(str(value))
            if text.encode(errors="replace").decode() == text:  # no lone surrogate
                return Node(text, place, text)
        elif value is None or isinstance(value, bool):
            return Node(value, place, "null" if value is None else str(value).lower(), bare=True)
        elif isinstance(value, date | time):
            return Node(value.isoformat(), place, value.isoformat(), bare=True)
        elif isinstance(value, int | float | Decimal):
            if (number := _number(value)) is not None:
                return Node(number, place, format(Decimal(repr(number)), "f"), bare=True)
            self._mistakes.add(place, "data_number")
            return Node(None, place, "", broken=True, damaged=True)
        self._mistakes.add(place, "data_type", type=clip(type(value).__name__))
        return Node(None, place, "", broken=True, damaged=True)


def _number(value: int | float | Decimal) -> int | float | None:
    """The int or float that a rule file would hold for this number, or None if neither is exactly equal to it."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    number = Decimal(value)
    if not number.is_finite() or abs(number.adjusted()) >= limits.NUMBER_DIGITS:
        return None
    if number == number.to_integral_value():
        return int(number)
    return float(number) if Decimal(repr(float(number))) == number else None
