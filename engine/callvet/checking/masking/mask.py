"""Walking a call with its schema, to hide what is secret in it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from callvet.checking.masking.approver import hide_declared, is_public
from callvet.checking.masking.by_value import are_plain_numbers, hide_by_value, is_card_number
from callvet.checking.masking.scrubber import MOST_SCRUBBED, SHORTEST_ANYWHERE, Scrubber
from callvet.checking.masking.signs import (
    cut,
    is_json_with_no_sign,
    is_labelled,
    is_name,
    is_secret_name,
    may_name_a_value,
    mentions_a_secret,
    secret_starts,
)
from callvet.data import paths
from callvet.data.findings import MASKED
from callvet.data.limits import LimitError
from callvet.data.paths import Path, Pattern
from callvet.reading import jsontext
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.plain import NotJSONError
from callvet.reading.text import misspelt, squash
from callvet.schemas.shape import CONTAINERS, Shape

_WRAPPERS = frozenset({"arguments", "args", "parameters", "params", "input", "properties", "kwargs"})
_BARE_VALUE = lazy_pattern(r"""[^\s"'&,;\\}]+""")
_CALL_IN_NAME = lazy_pattern(r"""[({=](?!\)$)|["']""")
_TEXTS_IN_TEXT = 8
_NUMBERS = (int, float)


class NestedCall(NamedTuple):
    """Where a `tool_call` rule finds another tool's name and arguments."""

    field: Pattern
    name: str
    arguments: str


@dataclass(frozen=True)
class Mask:
    """Hides one tool's sensitive paths, and any argument that is named like a secret or looks like one.

    In a `has_secrets` mask, a secret may have been sent under any name or in any form. So it also hides the value of
    every key that the schema does not declare, and text that was sent in place of an object or an array.
    """

    shape: Shape | None
    sensitive: Sequence[Pattern]
    has_secrets: bool
    calls: Sequence[NestedCall] = ()
    others: Mapping[str, "Mask"] = field(default_factory=dict, repr=False, compare=False)  # by tool
    call: Any = field(default=None, repr=False)

    def __call__(self, value: Any, path: Path = ()) -> Any:
        """A copy of the value at this path, with MASKED in place of each secret and of its repeats."""
        walk = _Walk()
        masked = walk.start(self, value, path)
        repeats = walk.found and {text for text in _texts(walk.found) if len(text) >= SHORTEST_ANYWHERE}
        return _Walk(Scrubber(repeats)).start(self, value, path) if repeats else masked

    def for_approver(self, value: Any, path: Path = ()) -> Any:
        """The arguments, or the part of them at this path, as a person who is asked to approve them sees them."""
        return hide_declared(self, value, path, [])

    def declared_secrets(self, value: Any, path: Path = ()) -> Iterator[str]:
        """The text of each secret that `for_approver` hides."""
        hidden: list[Any] = []
        hide_declared(self, value, path, hidden)
        return _texts(hidden)

    def also_hiding(self, sensitive: Sequence[Pattern]) -> "Mask":
        return replace(self, sensitive=(*self.sensitive, *sensitive), has_secrets=True) if sensitive else self

    def within(self, call: Any) -> "Mask":
        """The mask for parts of these arguments, where what a part is may depend on what stands beside it."""
        return Mask(self.shape, self.sensitive, self.has_secrets, self.calls, self.others, call)

    def secrets(self, value: Any, path: Path = ()) -> Iterator[str]:
        """The text of each secret in the value."""
        walk = _Walk()
        walk.start(self, value, path)
        return _texts(walk.found)

    def path(self, path: Path) -> Path:
        """A path, less the keys inside a secret that are the model's words and not the schema's."""
        position: _Position | None = _Position(self, self.shape, ())
        shape, parent, shown = self.shape, self.call, []
        for step in path:
            is_data = position is None and type(step) is str and not (shape and step in shape.names)
            shown.append(MASKED if is_data else step)
            member = paths.member(parent, step)
            position, parent = position and position.enter(parent, step, member), member
            shape = position.shape if position else shape and shape.child(step)
        return tuple(shown)

    def tool_name(self, name: str) -> str:
        """A tool's name as it was sent. Models sometimes write the whole call there."""
        if (call := _CALL_IN_NAME.search(name)) and (
            self.has_secrets or mentions_a_secret(name[call.end() :])
        ):
            return name[: call.end()] + MASKED
        return hide_by_value(cut(name))


class _Position:
    """A place in a tool's arguments that is not itself secret. The items of a long array share one."""

    __slots__ = ("_known", "above_secret", "mask", "path", "shape")

    def __init__(self, mask: Mask, shape: Shape | None, path: Path) -> None:
        self.mask, self.shape, self.path = mask, shape, path
        self.above_secret = bool(mask.sensitive) and any(
            len(path) < len(p) and paths.fits(path, p[: len(path)]) for p in mask.sensitive
        )
        self._known: dict[str | int, _Position | None] = {}

    def enter(self, parent: Any, step: str | int, member: Any) -> "_Position | None":
        """The place one step down, or None if what is there is secret."""
        if step in self._known:
            return self._known[step]
        below = self._enter(parent, step, member)
        depends_on_values = isinstance(step, str) and (
            step == "value"
            or step in _WRAPPERS
            or is_secret_name(step)
            or (self.mask.calls and any(step == call.arguments for call in self.mask.calls))
        )
        if not depends_on_values:
            self._known[step] = below
        return below

    def distinct_items(self) -> int:
        """How many of an array's first items the schema or a path tells apart from the rest."""
        patterns = (*self.mask.sensitive, *(call.field for call in self.mask.calls))
        named = [int(step) + 1 for pattern in patterns for step in pattern if step.isdecimal()]
        return max([self.shape.positions if self.shape else 0, *named])

    def _enter(self, parent: Any, step: str | int, member: Any) -> "_Position | None":
        mask, shape = self.mask, self.shape
        call = next((c for c in mask.calls if paths.fits(self.path, c.field)), None) if mask.calls else None
        if isinstance(step, str):
            is_named = is_secret_name(step) or is_labelled(parent, step)
            if is_named and not is_public(shape and shape.child(step), member):
                return None
            if mask.has_secrets and not (shape and step in shape.names) and not (call and step in call[1:]):
                if shape and not self.path and step in _WRAPPERS and type(member) is dict:
                    return self
                respelled = shape.respelled(step) if shape else None
                if respelled is None and (call or not self._takes(step)):
                    return None
                step = respelled or step
        below = _Position(mask, shape and shape.child(step), (*self.path, step))
        if mask.sensitive and any(paths.fits(below.path, pattern) for pattern in mask.sensitive):
            return None
        if call and step == call.arguments and not below.above_secret:
            name = parent.get(call.name) if type(parent) is dict else None
            inner = mask.others.get(name) if type(name) is str else None
            return _Position(inner, inner.shape, ()) if inner else None
        return below

    @property
    def wants_container(self) -> bool:
        shape = self.shape
        return not (shape and self.path) or ("string" not in shape.types and bool(shape.types & CONTAINERS))

    def _takes(self, key: str) -> bool:
        """Whether this is a mapping with free keys, and the key is no secret's, misplaced or misspelt."""
        shape = self.shape
        if not (self.path and shape and "object" in shape.types) or shape.names or shape.closed:
            return False
        names = {step for pattern in self.mask.sensitive for step in pattern if step != paths.EVERY}
        return not any(squash(name) in squash(key) or misspelt(key, name) for name in names)


def _texts(secrets: list[Any]) -> Iterator[str]:
    """The text of everything in these values."""
    pending = list(secrets)
    for secret in pending:
        if isinstance(secret, dict | list):
            pending += [member for _, member in paths.members(secret)]
            pending += [key for key in secret if type(secret) is dict and not is_name(str(key))]
        elif isinstance(secret, float) and secret.is_integer():
            yield from (str(secret), str(int(secret)))
        elif secret not in ("", MASKED) and not isinstance(secret, bool | None):
            yield str(secret)


class _Walk:
    """One masked copy, and the secrets that were left out of it."""

    def __init__(self, repeats: Scrubber | None = None) -> None:
        self.found: list[Any] = []
        self._repeats = repeats
        self._texts_in_text = 0

    def start(self, mask: Mask, value: Any, path: Path) -> Any:
        position, parent = _Position(mask, mask.shape, ()), mask.call
        for depth, step in enumerate(path, 1):
            member = paths.member(parent, step)
            below = position.enter(parent, step, value if depth == len(path) else member)
            if below is None:
                return self._hide(value)
            position, parent = below, member
        return self._copy(value, position)

    def _hide(self, value: Any) -> Any:
        self.found.append(value)
        return None if value is None else MASKED

    def _copy(self, value: Any, position: _Position | None) -> Any:
        if position is None:
            return self._hide(value)
        if isinstance(value, str):
            return value and self._text(value, position)
        if isinstance(value, dict):
            return self._object(value, position)
        if isinstance(value, list):
            return self._array(value, position)
        is_secret = position.above_secret or (isinstance(value, _NUMBERS) and is_card_number(value))
        return self._hide(value) if is_secret else value

    def _object(self, value: dict[Any, Any], position: _Position) -> dict[Any, Any]:
        copies, shape = {}, position.shape
        for key, member in value.items():
            below = position.enter(value, key, member)
            if isinstance(key, str) and not is_name(key):
                stray = below is None and position.mask.has_secrets and not (shape and shape.covers(key))
                key = self._hide(key) if stray else self._prose(key)
            copies[key] = self._copy(member, below)
        return copies

    def _array(self, value: list[Any], position: _Position) -> Any:
        if position.mask.has_secrets and not (position.shape and "array" in position.shape.types):
            return self._hide(value)
        count = position.distinct_items()
        first = [self._copy(item, position.enter(value, at, item)) for at, item in enumerate(value[:count])]
        rest = position.enter(value, count, None)
        if rest and not rest.above_secret and are_plain_numbers(value):
            return first + value[count:]
        return first + [self._copy(item, rest) for item in value[count:]]

    def _text(self, text: str, position: _Position) -> str:
        suspect = position.above_secret or (position.mask.has_secrets and position.wants_container)
        if position.path and not text.lstrip().startswith(("{", "[", "```")):
            return self._hide_text(text) if suspect else self._prose(text)
        if not (suspect or self._repeats) and is_json_with_no_sign(text):
            return text
        try:
            value = jsontext.parse(text, {})[0]
        except (NotJSONError, LimitError):
            broken_json = not position.path or text.lstrip().startswith(("{", "[{", '["', "```json"))
            hidden = suspect or (broken_json and mentions_a_secret(text))
            return self._hide_text(text) if hidden else self._prose(text)
        if self._texts_in_text == _TEXTS_IN_TEXT:
            return self._hide_text(text)
        self._texts_in_text += 1
        masked = self._copy(
            value, position if suspect else _Position(ANY_TOOL, position.shape, position.path)
        )
        self._texts_in_text -= 1
        return text if masked == value else json.dumps(masked, ensure_ascii=False)

    def _hide_text(self, text: str) -> str:
        self._prose(text)
        self._hide(text)
        return MASKED

    def _prose(self, text: str) -> str:
        shown = hide_by_value(text, self.found)
        if may_name_a_value(text) and (starts := list(islice(secret_starts(text), MOST_SCRUBBED))):
            self.found += [value[0] for start in starts if (value := _BARE_VALUE.match(text, start))]
            shown = cut(shown)
        return self._repeats.text(shown) if self._repeats else shown


ANY_TOOL = Mask(None, (), has_secrets=False)


class NoMask(Mask):
    """For a call in which nothing is secret."""

    def __call__(self, value: Any, path: Path = ()) -> Any:
        return value

    def path(self, path: Path) -> Path:
        return path

    def tool_name(self, name: str) -> str:
        return name


NO_MASK = NoMask(None, (), has_secrets=False)
