"""The parts of context and lookup answers that were read, as JSON and back.

What JSON cannot say is an object with a `$` key. docs/reference/log.md lists them: this is a stored format.
"""

import math
from collections.abc import Callable, Iterator, Set
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any
from uuid import UUID

from callvet.checking.masking import CallScrubber
from callvet.checking.redeciding import CannotJudge
from callvet.data import limits
from callvet.expressions.objects import as_data, row_names
from callvet.expressions.values import MISSING
from callvet.traffic.reads import DictLike, ListLike, Noted, NotedList

_ABSENT, _UNREAD, _MASKED = {"$": "absent"}, {"$": "unread"}, {"$": "masked"}
_ROOM = 2**20  # characters, roughly, for all of one check's data
_LARGEST = 10**limits.NUMBER_DIGITS
_SPELLED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, str, float),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, str, Fraction),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "uuid": (UUID, str, UUID),
    "date": (date, date.isoformat, date.fromisoformat),
    "seconds": (timedelta, lambda span: str(span.total_seconds()), lambda s: timedelta(seconds=float(s))),
}


class Encoder:
    def __init__(self, scrubber: CallScrubber) -> None:
        self._scrubber = scrubber
        self._room = _ROOM

    def encode(self, value: Any, depth: int = 0) -> Any:
        self._room -= 8 + (len(value) if isinstance(value, str) else 0)
        if self._room < 0 or depth > limits.DEPTH:
            return _UNREAD
        if type(value) is str or (type(value) is int and abs(value) < _LARGEST):
            return value if self._scrubber.value(value) == value else _MASKED
        if isinstance(value, Noted):
            return self._mapping(value, depth + 1)
        if isinstance(value, list | tuple | Set):
            if (isinstance(value, NotedList) and not value.listed) or (
                type(value) is not list and row_names(value)
            ):
                return self._by_position(value, depth + 1)
            items = [self.encode(item, depth + 1) for item in value] if len(value) < self._room else [_UNREAD]
            if _UNREAD in items or _MASKED in items:
                return _MASKED if _MASKED in items else _UNREAD
            return {"$": "set", "is": items} if isinstance(value, Set) else items
        if type(value) is not str and isinstance(value, Enum):
            return self.encode(value.value, depth)
        if isinstance(value, int) and abs(value) >= _LARGEST:
            return _UNREAD
        if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
            return value if self._scrubber.value(value) == value else _MASKED
        for tag, (kind, spell, _) in _SPELLED.items():
            if isinstance(value, kind):
                text = spell(value)
                return {"$": tag, "is": text} if self._scrubber.value(text) == text else _MASKED
        return _UNREAD

    def _by_position(self, items: Any, depth: int) -> Any:
        """Encode the items that were read from a long list or a named tuple. One inside a set is encoded whole."""
        names = list(row_names(items))
        found: dict[str, Any] = {}
        for index, item in items.read.items() if isinstance(items, NotedList) else enumerate(items):
            is_secret = names and self._scrubber.hides(None, names[index], item)
            found[str(index)] = _MASKED if is_secret else self.encode(item, depth)
        return {"$": "list", "length": len(items), "is": found} | ({"names": names} if names else {})

    def _mapping(self, mapping: Noted, depth: int) -> Any:
        notes = mapping.callvet_notes
        found: dict[str, Any] = {}
        read = {key: value for key, value in notes.passed.items() if _is_touched(value)} | notes.read
        listed = notes.listed
        for key, present in (notes.present | dict.fromkeys(read, True)).items():
            name = _name(key)
            self._room -= 20 + len(name or "")
            if self._room < 0:
                return _UNREAD
            if name is None or self._scrubber.value(plain_key := as_data(key)) != plain_key:
                listed = False
            elif not present:  # a UUID's text may be absent where the UUID itself is there
                found.setdefault(name, _ABSENT)
            elif key not in read:
                found[name] = _UNREAD
            elif self._scrubber.hides(read, name, read[key]):
                found[name] = _MASKED
            else:
                found[name] = self.encode(read[key], depth)
        return found | {"$all": True} if listed else found


def _name(key: Any) -> str | None:
    if isinstance(key := as_data(key), str):
        return "$" + key if key.startswith("$") else str.__str__(key)
    return f"$#{key}" if type(key) in (int, Decimal) else None


def _is_touched(value: Any) -> bool:
    if isinstance(value, Noted):
        notes = value.callvet_notes
        return bool(notes.present or notes.listed) or any(map(_is_touched, notes.passed.values()))
    if isinstance(value, NotedList):
        return value.listed or any(map(_is_touched, value.read.values()))
    return type(value) is list and any(_is_touched(item) for item in value if isinstance(item, Noted))


class Decoder:
    """Gives back logged data. Reading what was not logged raises CannotJudge, except while `paused`."""

    def __init__(self, reason: str) -> None:
        self._reason = reason
        self.paused = False
        self.judged = False

    def not_logged(self, masked: bool = False) -> BaseException:
        """The exception for reading what the log lacks.

        Once the call is judged, only a rule's message can be reading, and a ValueError makes the built-in text serve.
        """
        return ValueError() if self.judged else CannotJudge("masked" if masked else self._reason)

    def decode(self, data: Any) -> Any:
        if type(data) is list:
            return [self.decode(item) for item in data]
        if type(data) is not dict:
            return data
        if "$" not in data:
            return _Logged(data, self)
        try:
            if data["$"] == "set":
                return frozenset(self.decode(data["is"]))
            if data["$"] == "list":
                return _LoggedList(int(data["length"]), dict(data["is"]), list(data.get("names", ())), self)
            return _SPELLED[data["$"]][2](data["is"])
        except (LookupError, TypeError, ValueError, ArithmeticError):
            if self.paused:
                return None
            raise self.not_logged(data == _MASKED) from None


class _LoggedList(ListLike):
    """A long list or a named tuple, of which only some items may have been read."""

    def __init__(self, length: int, items: dict[str, Any], names: list[str], decoder: Decoder) -> None:
        self._length, self._items, self._fields, self._decoder = length, items, names, decoder

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fields:
            raise self._decoder.not_logged()  # an attribute of the host's own class
        return self._item(self._fields.index(name))

    def __len__(self) -> int:
        return self._length

    def _item(self, index: int) -> Any:
        return self._decoder.decode(self._items.get(str(index), _UNREAD))


class _Logged(DictLike):
    def __init__(self, data: dict[str, Any], decoder: Decoder) -> None:
        dict.update(self, {"": None})  # or `json.dumps` would see an empty dict and write `{}`
        self._data = data
        self._decoder = decoder

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        return self._decoder.decode(self._data.get(_name(key) or "$", _UNREAD))

    def __contains__(self, key: object) -> bool:
        found = self._data.get(_name(key) or "$", MISSING)
        if found is not MISSING or "$all" in self._data:
            return found is not MISSING and found != _ABSENT
        if self._decoder.paused:
            return True  # an unread key may have been there, so it must not get a default
        raise self._decoder.not_logged()

    def __iter__(self) -> Iterator[Any]:
        if "$all" not in self._data and not self._decoder.paused:
            raise self._decoder.not_logged()
        names = [name for name, value in self._data.items() if name != "$all" and value != _ABSENT]
        return iter(
            [Decimal(name[2:]) if name.startswith("$#") else name.removeprefix("$") for name in names]
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(self._data)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise self._decoder.not_logged()  # an attribute of the host's own class
