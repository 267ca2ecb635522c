"""What is known at load about the value of an expression."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from callvet.data.plugins import JSON_TYPES
from callvet.expressions.values import MISSING, kind
from callvet.reading.entries import Entries
from callvet.schemas.shape import Shape

Kinds = frozenset[str]
Cells = tuple[tuple[tuple[str, ...], Any], ...]  # (origin, value) for each table cell that a value may be

ALL = frozenset({"boolean", "number", "text", "list", "mapping", "entries", "date", "datetime", "duration"})
COLLECTIONS = frozenset({"list", "mapping", "entries"})
ORDERED = frozenset({"number", "text", "date", "datetime", "duration"})
LIST, MAPPING = frozenset({"list"}), frozenset({"mapping"})
_OF_JSON = {"boolean": "boolean", "integer": "number", "number": "number", "string": "text"}
_OF_JSON |= {"array": "list", "object": "mapping"}


@dataclass(frozen=True)
class Type:
    kinds: Kinds = ALL  # the kinds that it may be, apart from null; empty for null itself
    shape: Shape | None = None
    constant: Any = MISSING
    element: "Type | None" = None  # of a list that the expression built
    row: "tuple[Type, ...] | None" = None  # of a list with a type for each position
    origin: tuple[str, ...] = ()  # such as ("args", "contact", "phone")
    optional: bool = False  # an argument that may be null
    certain: bool = False  # whether it is sure to be present, not null, and valid by its shape
    may_be_absent: bool = False  # the expression itself allows for null, as `get` does
    lowered: bool = False  # text in lower case
    columns: Mapping[str, str] | None = None  # of a staff list's row, with their types
    cells: Cells = ()  # for a member of a table under `values`

    @property
    def is_argument(self) -> bool:
        return self.origin[:1] == ("args",)

    @property
    def mixed(self) -> bool:
        """Whether the schema lets the model send values of several kinds here."""
        return self.is_argument and len(self.kinds) > 1

    def key(self, name: str) -> "Type":
        if self.constant is not MISSING and isinstance(self.constant, dict):
            return replace(of_constant(self.constant.get(name)), origin=self._step(name))
        if isinstance(self.constant, Entries):
            return self.any_member()
        if self.columns is not None and (column := self.columns.get(name)):
            return Type(frozenset({column}), origin=self._step(name))
        if self.shape is None:
            return Type(origin=self._step(name))
        child, required = self.shape.child(name), name in self.shape.required
        found = of_shape(child, self._step(name))
        nullable = "null" in child.types and child.types != JSON_TYPES
        always = (required or self.shape.defaults.get(name) is not None) and not nullable
        optional = self.is_argument and name in self.shape.names and not always
        certain = self.certain and found.certain and required and self.shape.branches_agree_on(name)
        return replace(found, optional=optional, certain=certain)

    def any_member(self) -> "Type":
        """The type at a position or key that is not known until a call."""
        if self.shape is not None:
            found = of_shape(self.shape.member, self._step("*"))
            return replace(found, certain=self.certain and found.certain and self.shape.is_array)
        if isinstance(self.constant, Entries):
            return Type(MAPPING, origin=self._step("*"), columns=self.constant.columns)
        if isinstance(self.constant, dict | list):
            values = self.constant.values() if isinstance(self.constant, dict) else self.constant
            return either(*map(of_constant, values))
        return either(*self.row) if self.row else self.element or Type(origin=self._step("*"))

    def looped(self) -> "Type":
        """The type of what a loop over this sees."""
        if "list" in self.kinds:
            return self.any_member() if "mapping" not in self.kinds else Type(origin=self._step("*"))
        return TEXT if self.kinds == {"entries"} else Type()

    def _step(self, name: str) -> tuple[str, ...]:
        return (*self.origin, name) if self.origin else ()


def of_kinds(*kinds: str) -> Type:
    return Type(frozenset(kinds))


def of_shape(shape: Shape, origin: tuple[str, ...]) -> Type:
    kinds = frozenset(_OF_JSON[name] for name in shape.types if name != "null")
    return Type(kinds, shape, origin=origin, certain=origin[:1] == ("args",) and "null" not in shape.types)


def of_constant(value: Any) -> Type:
    return Type(
        frozenset() if value is None else frozenset({kind(value)}), constant=value, certain=value is not None
    )


def list_of(element: Type) -> Type:
    return Type(frozenset({"list"}), element=replace(element, constant=MISSING))


def either(*types: Type) -> Type:
    known = [t for t in types if t.kinds]
    if len(known) == 1:
        return (
            known[0]
            if len(types) == 1
            else replace(known[0], constant=MISSING, certain=False, may_be_absent=True)
        )
    return Type(frozenset(k for t in known for k in t.kinds) or ALL)


BOOLEAN, NUMBER, TEXT = of_kinds("boolean"), of_kinds("number"), of_kinds("text")
