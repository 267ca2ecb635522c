"""A schema as a tree of inputs that hold what was typed, and that tree as JSON text."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any, Literal
from urllib.parse import quote

from callvet.checking.masking import Mask
from callvet.console.sentences.words import label
from callvet.data.limits import LimitError
from callvet.data.paths import Path
from callvet.reading import jsontext
from callvet.reading.numbers import read_plain, spelled
from callvet.reading.plain import NotJSONError
from callvet.reading.text import narrow
from callvet.schemas.shape import Shape

# `any` has no declared type: it is JSON if it can be read as JSON, and else text.
Kind = Literal["text", "long_text", "number", "choice", "date", "time", "any", "json", "object", "array"]

MOST_ROWS = 50
_MOST_INPUTS = 1500  # past this, an object or an array is typed as JSON
_DEEPEST = 8
_LONG_TEXT = 200


@dataclass
class Input:
    name: str  # in the form. Its steps are escaped, so that a key with a dot stays one step
    path: Path  # with each row's place on the page
    label: str
    kind: Kind
    shape: Shape
    is_required: bool
    typed: str = ""  # for an array, the numbers in its rows' names
    is_secret: bool = False  # so that it is not sent back to the browser
    choices: dict[str, Any] = field(default_factory=dict)  # by their JSON
    members: list["Input"] = field(default_factory=list)  # an object's keys, or an array's rows
    text: str | None = None  # of a single value, as JSON. None if nothing was typed
    mistake: str = ""  # the catalogue's key for why it could not be read

    @property
    def is_blank(self) -> bool:
        return self.text is None and not self.mistake and all(each.is_blank for each in self.members)

    @property
    def has_room(self) -> bool:
        return len(self.members) < MOST_ROWS

    def walk(self) -> Iterator["Input"]:
        yield self
        for member in self.members:
            yield from member.walk()

    def as_json(self) -> str | None:
        """None for an absent value. Numbers keep the digits that were typed."""
        if self.is_blank and not self.is_required:
            return None
        if self.is_blank and self.path and "null" in self.shape.types and self.kind != "any":
            return "null"
        if self.kind == "array":
            return "[" + ",".join(row.as_json() or "null" for row in self._rows()) + "]"
        if self.kind == "object":
            texts = ((each.path[-1], each.as_json()) for each in self.members)
            return "{" + ",".join(f"{json.dumps(key)}:{text}" for key, text in texts if text) + "}"
        return self.text

    def at(self, path: Path) -> "Input":
        """The input that is nearest to a place in `as_json`, which skips blank rows."""
        rows = enumerate(self._rows())
        keys: dict[Any, Input] = dict(rows) if self.kind == "array" else {m.path[-1]: m for m in self.members}
        return keys[path[0]].at(path[1:]) if path and path[0] in keys else self

    def _rows(self) -> list["Input"]:
        return [row for row in self.members if not row.is_blank]


@dataclass
class FormReader:
    """`posted` gives what was typed under a name. Under `add` and `remove`, it names an array or a row."""

    posted: Callable[[str], str]
    mask: Mask
    timezone: tzinfo | None
    _count: int = 0

    def read(self, name: str, shape: Shape) -> Input:
        return self._input(name, (), shape, True, ())

    def read_key(self, name: str, key: str, shape: Shape) -> Input:
        """One optional key of an object."""
        return self._input(f"{name}.{_escaped(key)}", (key,), shape, False, ())

    def _input(
        self, name: str, path: Path, shape: Shape, is_required: bool, above: tuple[Shape, ...]
    ) -> Input:
        self._count += 1
        kind = self._kind(shape, above, is_whole=not path)
        shown = (
            "" if not path else f"#{path[-1] + 1}" if isinstance(path[-1], int) else label(path[-1], shape)
        )
        found = Input(name, path, shown, kind, shape, is_required, self.posted(name))
        if kind == "object":
            found.members = [
                self._input(
                    f"{name}.{_escaped(key)}",
                    (*path, key),
                    shape.child(key),
                    key in shape.required,
                    (*above, shape),
                )
                for key in shape.names
            ]
        elif kind == "array":
            numbers = self._row_numbers(found, starts_with_one=shape.item not in above)
            found.typed = " ".join(map(str, numbers)) or "none"
            found.members = [
                self._input(f"{name}.{number}", (*path, place), shape.item, True, (*above, shape))
                for place, number in enumerate(numbers)
            ]
        else:
            self._read_value(found)
        return found

    def _kind(self, shape: Shape, above: tuple[Shape, ...], is_whole: bool) -> Kind:
        types = shape.types - {"null"}
        if shape.options is not None or types == {"boolean"}:
            return "choice"
        if types == {"string"}:
            format = shape.keyword("format")
            if format == "date" or (format == "date-time" and self.timezone):
                return "date" if format == "date" else "time"
            return "long_text" if (shape.keyword("maxLength") or 0) > _LONG_TEXT else "text"
        if types & {"integer"} and types <= {"integer", "number", "string"}:
            return "number"
        has_room = len(above) < _DEEPEST and self._count < _MOST_INPUTS
        if (
            "object" in types
            and (shape.names or shape.closed)
            and (types == {"object"} or len(types) > 4 or is_whole)
        ):
            return "object" if has_room and not _holds_itself(shape, above) else "json"
        if types == {"array"} or (shape.single_item_types and shape.item.everything):
            return "array" if has_room and not shape.positions else "json"
        return "json" if types <= {"object", "array"} or is_whole else "any"

    def _row_numbers(self, array: Input, starts_with_one: bool) -> list[int]:
        given = [
            int(each) for each in array.typed.split() if each.isascii() and each.isdigit() and len(each) < 6
        ]
        numbers = list(dict.fromkeys(given)) if array.typed else [0] * starts_with_one
        if self.posted("add") == array.name:
            numbers.append(max(numbers, default=-1) + 1)
        return [n for n in numbers if self.posted("remove") != f"{array.name}.{n}"][:MOST_ROWS]

    def _read_value(self, found: Input) -> None:
        typed, kind = found.typed, found.kind
        value: Any = typed or "?"
        if kind == "choice":
            options = [True, False] if found.shape.options is None else found.shape.options
            found.choices = {json.dumps(each): each for each in options if each is not None}
        if not typed.strip():
            pass
        elif kind == "choice":
            found.text, value = (
                (typed, found.choices[typed]) if typed in found.choices else (json.dumps(typed), typed)
            )
        elif kind == "number":
            found.text = _number(typed, found.shape)
        elif kind == "time":
            found.text = json.dumps(self._with_offset(typed))
        elif kind in ("json", "any"):
            try:
                json.loads(typed)  # which takes no near misses
                value, found.text = jsontext.parse(f"[{typed}]", {})[0][0], typed
            except (ValueError, RecursionError, NotJSONError, LimitError):
                is_text = kind == "any" and typed.lstrip()[0] not in "[{"
                found.text, found.mistake = (json.dumps(typed), "") if is_text else (None, "ui_try_not_json")
        else:
            found.text = json.dumps(typed)
        found.is_secret = self.mask.for_approver(value, found.path) != value

    def _with_offset(self, typed: str) -> str:
        """A browser's date and time has no offset, and is meant in the rules' time zone."""
        try:
            moment = datetime.fromisoformat(typed)
        except ValueError:
            return typed
        return moment.replace(tzinfo=moment.tzinfo or self.timezone).isoformat()


def _holds_itself(shape: Shape, above: tuple[Shape, ...]) -> bool:
    """Through objects alone, so that its inputs would never end. An array between ends them, by having no rows."""
    return shape in above and not any(each.is_array for each in above[above.index(shape) :])


def _number(typed: str, shape: Shape) -> str:
    """What is no plain number goes as text, for the rules to correct or refuse as they would the assistant's."""
    digits = narrow(typed).strip()
    number = read_plain(digits)
    if number is None or ("string" in shape.types and spelled(number) != digits):  # such as the code 007
        return json.dumps(typed)
    return spelled(number)


def _escaped(key: str) -> str:
    return quote(key, safe="", errors="backslashreplace").replace(".", "%2E")
