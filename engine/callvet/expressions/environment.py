"""What an expression may name, and what a rule's expressions turn out to use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from callvet.data.diagnostics import Place
from callvet.data.plugins import Lookup
from callvet.expressions.program import Evaluate
from callvet.expressions.types import Type
from callvet.reading.entries import Entries
from callvet.schemas.shape import Shape

RESERVED = frozenset({"args", "context", "values", "lists", "item", "now", "today", "true", "false", "null"})

Origin = tuple[str, ...]


class Compiled(NamedTuple):
    evaluate: Evaluate
    type: Type


@dataclass
class Uses:
    origins: dict[Origin, None] = field(default_factory=dict)  # every argument and value that is read
    tested: set[Origin] = field(default_factory=set)  # with has(x), or against null
    needed: dict[Origin, str] = field(default_factory=dict)  # optional, yet computed with; and its text
    lookups: bool = False
    lists: bool = False

    def add(self, other: "Uses") -> None:
        self.origins |= other.origins
        self.tested |= other.tested
        self.needed |= other.needed
        self.lookups |= other.lookups
        self.lists |= other.lists

    def test(self, origin: Origin) -> None:
        self.tested.update(origin[: n + 1] for n in range(len(origin)))

    def untested(self) -> list[str]:
        return [text for origin, text in self.needed.items() if origin not in self.tested]


class Let(NamedTuple):
    compiled: Compiled
    uses: Uses


@dataclass(frozen=True)
class Environment:
    tool: str
    arguments: Shape
    context: Shape | None
    values: dict[str, Any]
    lists: dict[str, Entries]
    lookup: Callable[[str], Lookup[..., Any] | None]
    lookup_names: list[str]
    locate: Callable[[Origin, Any], Place]  # a value or a list, or a member of one
    has_timezone: bool
    choices: Mapping[Origin, list[str]] = field(default_factory=dict)  # all that an inline `one_of` allows
    lets: Mapping[str, Let] = field(default_factory=dict)
    item: Type | None = None
    validated: bool = False  # whether the expression only ever sees arguments that passed the schema
