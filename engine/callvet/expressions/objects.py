"""A host's own objects as data: dataclasses, pydantic models, named tuples, database rows, UUIDs and enums.

Only declared fields are read. pydantic, SQLAlchemy and sqlite3 are never imported here: if the host has not
imported one, it has no object of that sort.
"""

import dataclasses
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from callvet.data.quoting import quote
from callvet.reading.lazy_pattern import lazy_pattern

PLAIN = frozenset({type(None), bool, int, float, str, list, dict})
_AS_THEY_ARE = PLAIN | {tuple, set, frozenset, Decimal, Fraction, date, datetime, timedelta}
UUID_TEXT = lazy_pattern(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


class NotAField(TypeError):
    """Raised on reading an attribute that is not a declared field, such as a property.

    Taking it for a missing key would let `get(user, 'is_blocked', false)` pass a blocked user.
    """


class _Declared(NamedTuple):
    fields: dict[str, None]
    related: frozenset[str] = frozenset()  # an ORM's relationships, which are read by name but never listed


class Record(Mapping[str, Any]):
    """An object's fields as a mapping, each fetched only when it is read. `filled` holds defaults, and comes first."""

    def __init__(self, source: Any, declared: _Declared, filled: Mapping[str, Any]) -> None:
        self._source, self._declared, self._filled = source, declared, filled

    def __contains__(self, key: object) -> bool:
        """True also for an attribute that may not be read, so that no default is put in its place."""
        if self._is_field(key) or key in self._filled:
            return True
        return isinstance(key, str) and (key.startswith("_") or _has_attribute(self._source, key))

    def __getitem__(self, key: str) -> Any:
        if key in self._filled:
            return self._filled[key]
        if self._is_field(key):
            return self._fetch(key)
        if key in self:
            raise NotAField(f"{quote(key)} is no public field of a {type(self._source).__name__}")
        raise KeyError(key)

    def _is_field(self, key: object) -> bool:
        return key in self._declared.fields or key in self._declared.related

    def _fetch(self, key: str) -> Any:
        source = self._source
        if names := row_names(source):
            return source[names.index(key)]
        extra = getattr(source, "__pydantic_extra__", None) or {}
        return extra[key] if key in extra else getattr(source, key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared.fields | dict.fromkeys(self._filled))

    def __len__(self) -> int:
        return len(self._declared.fields.keys() | self._filled.keys())

    def __getattr__(self, name: str) -> Any:
        """Pass attributes through to the object, for a plugin that expects the object itself."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._source, name)


def record(value: Any, filled: Mapping[str, Any] | None = None) -> Record | None:
    """The object as a mapping, if its class declares fields."""
    kind: type = type(value)
    if names := row_names(value):
        declared: _Declared | None = _Declared(_public(names))
    elif (declared := _declared(kind)) and (extra := getattr(value, "__pydantic_extra__", None)):
        declared = declared._replace(fields=declared.fields | _public(extra))
    return declared and Record(value, declared, filled or {})


def as_data(value: Any) -> Any:
    """An enum's value, a UUID's or a path's text, or an object's record. All else, a named tuple too, is as it was."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, Enum):
        return as_data(value.value)
    if isinstance(value, UUID | PurePath):
        return str(value)
    if isinstance(value, Mapping | list | tuple):
        return value
    if getattr(type(value), "__pydantic_root_model__", False):
        return as_data(value.root)
    return value if (found := record(value)) is None else found


def row_names(value: Any) -> Sequence[str]:
    """The name of each position of a named tuple or a query's row. Anything else has none."""
    if isinstance(value, (list, tuple, getattr(sys.modules.get("sqlalchemy"), "Row", ()))):
        return getattr(value, "_fields", ())
    sqlite3 = sys.modules.get("sqlite3")
    return tuple(value.keys()) if type(value) is getattr(sqlite3, "Row", None) else ()


def in_memory(value: Any) -> dict[str, Any] | None:
    """As `record`, with only the fields that an ORM would not have to fetch."""
    if isinstance(value, Mapping) or (found := record(value)) is None:
        return None
    if not hasattr(type(value), "_sa_class_manager"):
        return dict(found)
    return {key: member for key, member in vars(value).items() if not key.startswith("_")}


def own_key(mapping: Any, key: Any) -> Any:
    """What this text or number is called in a dict whose keys are UUIDs or an enum's members; else None."""
    first = next(iter(dict.keys(mapping)), None) if isinstance(mapping, dict) else None
    if isinstance(first, Enum):
        return next((member for member in type(first) if as_data(member) == key), None)
    if isinstance(first, UUID) and isinstance(key, str) and UUID_TEXT.fullmatch(key):
        return UUID(key)
    return None


@lru_cache(maxsize=1024)
def _declared(kind: type) -> _Declared | None:
    if hasattr(kind, "_sa_class_manager"):
        mapper = sys.modules["sqlalchemy"].inspect(kind)
        related = [*mapper.relationships.keys(), *mapper.composites.keys()]
        return _Declared(_public(mapper.column_attrs.keys()), frozenset(_public(related)))
    if (fields := getattr(kind, "__pydantic_fields__", None)) is not None:
        return _Declared(_public(fields))
    if dataclasses.is_dataclass(kind):
        return _Declared(_public(field.name for field in dataclasses.fields(kind)))
    return None


def _public(names: Iterable[str]) -> dict[str, None]:
    return {name: None for name in names if not name.startswith("_")}


def _has_attribute(source: Any, name: str) -> bool:
    """Whether the object has this attribute, found without running a property. `tuple`'s methods do not count."""
    return (
        not hasattr(tuple, name)
        and inspect.getattr_static(source, name, _has_attribute) is not _has_attribute
    )
