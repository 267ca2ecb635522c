"""Walking a call with its schema, to hide what is secret in it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from callvet.checking.masking.scrubber import MOST_SCRUBBED, SHORTEST_ANYWHERE, Scrubber
from callvet.checking.masking.signs import (
    cut,
    is_labelled,
    is_name,
    is_secret_name,
    mentions_a_secret,
    secret_starts,
)
from callvet.data import paths
from callvet.data.findings import MASKED
from callvet.data.limits import LimitError
from callvet.data.paths import Path, Pattern
from callvet.reading import jsontext
from callvet.reading.plain import NotJSONError
from callvet.reading.text import misspelt, squash
from callvet.schemas.shape import CONTAINERS, Shape

_WRAPPERS = frozenset({"arguments", "args", "parameters", "params", "input", "properties", "kwargs"})
_BARE_VALUE = re.compile(r"""[^\s"'&,;\\}]+""")
_CALL_IN_NAME = re.compile(r"""[({=](?!\)$)|["']""")
_TEXTS_IN_TEXT = 8


class NestedCall(NamedTuple):
    """Where a `tool_call` rule finds another tool's name and arguments."""

    field: Pattern
    name: str
    arguments: str


@dataclass(frozen=True)
class Mask:
    """Hides one tool's sensitive paths, and any argument that is named like a secret.

    In a `has_secrets` mask, a secret may have been sent under any name or in any form. So it also hides the value of
    every key that the schema does not declare, and text that was sent in place of an object or an array.
    """

    shape: Shape | None
    sensitive: Sequence[Pattern]
    has_secrets: bool
    calls: Sequence[NestedCall] = ()
    others: Mapping[str, "Mask"] = field(default_factory=dict, repr=False, compare=False)  # by tool
    call: Any = field(default=None, repr=False)

    def __call__(self, value: Any, path: Path = (), *, to_approve: bool = False) -> Any:
        """A copy of the value at this path, with MASKED in place of each secret and of its repeats.

        What follows a secret in prose goes with it, unless a person is to approve that text.
        """
        walk = _Walk(to_approve)
        masked = walk.start(self, value, path)
        repeats = walk.found and {text for text in walk.texts() if len(text) >= SHORTEST_ANYWHERE}
        return _Walk(to_approve, Scrubber(repeats)).start(self, value, path) if repeats else masked

    def for_approver(self, arguments: Any) -> Any:
        """The arguments as a person who is asked to approve them sees them."""
        return self(arguments, to_approve=True)

    def within(self, call: Any) -> "Mask":
        """The mask for parts of these arguments, where what a part is may depend on what stands beside it."""
        return Mask(self.shape, self.sensitive, self.has_secrets, self.calls, self.others, call)

    def secrets(self, value: Any, path: Path = ()) -> Iterator[str]:
        """The text of each secret in the value."""
        walk = _Walk()
        walk.start(self, value, path)
        return walk.texts()

    def path(self, path: Path) -> Path:
        """A path, less the keys inside a secret that are the model's words and not the schema's."""
        position: _Position | None = _Position(self, self.shape, ())
        shape, parent, shown = self.shape, self.call, []
        for step in path:
            is_data = position is None and type(step) is str and not (shape and step in shape.names)
            shown.append(MASKED if is_data else step)
            member = _member(parent, step)
            position, parent = position and position.enter(parent, step, member), member
            shape = position.shape if position else shape and shape.child(step)
        return tuple(shown)

    def tool_name(self, name: str) -> str:
        """A tool's name as it was sent. Models sometimes write the whole call there."""
        if (call := _CALL_IN_NAME.search(name)) and (
            self.has_secrets or mentions_a_secret(name[call.end() :])
        ):
            return name[: call.end()] + MASKED
        return cut(name)


class _Position(NamedTuple):
    """A place in a tool's arguments that is not itself secret."""

    mask: Mask
    shape: Shape | None
    path: Path

    def enter(self, parent: Any, step: str | int, member: Any) -> "_Position | None":
        """The place one step down, or None if what is there is secret."""
        mask, shape = self.mask, self.shape
        call = next((c for c in mask.calls if paths.fits(self.path, c.field)), None) if mask.calls else None
        if isinstance(step, str):
            if (is_secret_name(step) or is_labelled(parent, step)) and not self._is_public(step, member):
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
    def above_secret(self) -> bool:
        size = len(self.path)
        return any(size < len(p) and paths.fits(self.path, p[:size]) for p in self.mask.sensitive)

    @property
    def wants_container(self) -> bool:
        shape = self.shape
        return not (shape and self.path) or ("string" not in shape.types and bool(shape.types & CONTAINERS))

    def _is_public(self, key: str, member: Any) -> bool:
        """Whether it is true, false or a value of the schema's own enum, whatever its key is named."""
        options = self.shape and self.shape.child(key).options
        return isinstance(member, bool) or bool(options and len(options) > 1 and member in options)

    def _takes(self, key: str) -> bool:
        """Whether this is a mapping with free keys, and the key is no secret's, misplaced or misspelt."""
        shape = self.shape
        if not (self.path and shape and "object" in shape.types) or shape.names or shape.closed:
            return False
        names = {step for pattern in self.mask.sensitive for step in pattern if step != paths.EVERY}
        return not any(squash(name) in squash(key) or misspelt(key, name) for name in names)


def _member(parent: Any, step: str | int) -> Any:
    return (
        paths.at(parent, (step,)) if type(parent) in (dict, list) and paths.exists(parent, (step,)) else None
    )


class _Walk:
    """One masked copy, and the secrets that were left out of it."""

    def __init__(self, to_approve: bool = False, repeats: Scrubber | None = None) -> None:
        self.found: list[Any] = []
        self._to_approve = to_approve
        self._repeats = repeats
        self._texts_in_text = 0

    def start(self, mask: Mask, value: Any, path: Path) -> Any:
        position, parent = _Position(mask, mask.shape, ()), mask.call
        for depth, step in enumerate(path, 1):
            member = _member(parent, step)
            below = position.enter(parent, step, value if depth == len(path) else member)
            if below is None:
                return self._hide(value)
            position, parent = below, member
        return self._copy(value, position)

    def texts(self) -> Iterator[str]:
        for secret in self.found:
            if isinstance(secret, dict | list):
                self.found += [member for _, member in paths.members(secret)]
                self.found += [key for key in secret if type(secret) is dict and not is_name(key)]
            elif isinstance(secret, float) and secret.is_integer():
                yield from (str(secret), str(int(secret)))
            elif secret not in ("", MASKED) and not isinstance(secret, bool | None):
                yield str(secret)

    def _hide(self, value: Any) -> Any:
        self.found.append(value)
        return None if value is None else MASKED

    def _copy(self, value: Any, position: _Position) -> Any:
        if isinstance(value, str):
            return value and self._text(value, position)
        if not isinstance(value, dict | list):
            return self._hide(value) if position.above_secret else value
        if (
            isinstance(value, list)
            and position.mask.has_secrets
            and not (position.shape and "array" in position.shape.types)
        ):
            return self._hide(value)
        copies = []
        for step, member in paths.members(value):
            below = position.enter(value, step, member)
            if isinstance(step, str):
                stray = (
                    below is None
                    and position.mask.has_secrets
                    and not (position.shape and position.shape.covers(step))
                )
                step = step if is_name(step) else self._hide(step) if stray else self._prose(step)
            copies.append((step, self._hide(member) if below is None else self._copy(member, below)))
        return dict(copies) if isinstance(value, dict) else [copy for _, copy in copies]

    def _text(self, text: str, position: _Position) -> str:
        suspect = position.above_secret or (position.mask.has_secrets and position.wants_container)
        if position.path and not text.lstrip().startswith(("{", "[", "```")):
            return self._hide_text(text) if suspect else self._prose(text)
        try:
            value = jsontext.parse(text, {})[0]
        except (NotJSONError, LimitError):
            broken_json = not position.path or text.lstrip().startswith(("{", "[{", '["', "```json"))
            hidden = suspect or (broken_json and mentions_a_secret(text))
            return self._hide_text(text) if hidden else self._prose(text)
        if self._texts_in_text == _TEXTS_IN_TEXT:
            return self._hide_text(text)
        self._texts_in_text += 1
        masked = self._copy(value, position if suspect else position._replace(mask=ANY_TOOL))
        self._texts_in_text -= 1
        return text if masked == value else json.dumps(masked, ensure_ascii=False)

    def _hide_text(self, text: str) -> str:
        self._prose(text)
        self._hide(text)
        return MASKED

    def _prose(self, text: str) -> str:
        starts = list(islice(secret_starts(text), MOST_SCRUBBED))
        secrets = [value for start in starts if (value := _BARE_VALUE.match(text, start))]
        self.found += [secret[0] for secret in secrets]
        if self._to_approve and len(starts) < MOST_SCRUBBED:
            ends, begins = [0, *(s.end() for s in secrets)], [*(s.start() for s in secrets), len(text)]
            text = MASKED.join(text[end:begin] for end, begin in zip(ends, begins, strict=True))
        elif starts:
            text = cut(text)
        return self._repeats.text(text) if self._repeats else text


ANY_TOOL = Mask(None, (), has_secrets=False)


class NoMask(Mask):
    """For a call in which nothing is secret."""

    def __call__(self, value: Any, path: Path = (), *, to_approve: bool = False) -> Any:
        return value

    def path(self, path: Path) -> Path:
        return path

    def tool_name(self, name: str) -> str:
        return name


NO_MASK = NoMask(None, (), has_secrets=False)
