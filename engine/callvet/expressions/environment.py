"""What an expression may name, and what a rule's expressions turn out to use."""

from collections.abc import Callable, Collection, Mapping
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


class Gap(NamedTuple):
    """A value that a key's enum allows, and that the table which the key is used on lacks."""

    key: Origin
    value: Any
    place: Place  # the table's


@dataclass
class Uses:
    origins: dict[Origin, None] = field(default_factory=dict)  # every argument and value that is read
    tested: set[Origin] = field(default_factory=set)  # what is tested with has(x), or against null
    # Optional arguments computed with, and their text.
    needed: dict[Origin, str] = field(default_factory=dict)
    # The arguments and values that are compared with something, and the texts that they are compared with.
    compared: set[Origin | str] = field(default_factory=set)
    gaps: dict[Gap, None] = field(default_factory=dict)
    nulls: dict[Origin, Place] = field(default_factory=dict)  # a table's null cells, where a number is needed
    lookups: bool = False
    # Which of args, context, values, lists, item, now, today and history are read.
    roots: set[str] = field(default_factory=set)
    # Each value and list that is read, such as ("values", name). The name is None if it is computed.
    named: set[tuple[str, str | None]] = field(default_factory=set)
    searched: set[str] = field(default_factory=set)  # the staff lists after an `in`
    blocklists: set[str] = field(default_factory=set)  # those that a value must not be on
    allowlists: set[str] = field(default_factory=set)

    def add(self, other: "Uses", negated: bool = False) -> None:
        self.origins |= other.origins
        self.tested |= other.tested
        self.needed |= other.needed
        self.compared |= other.compared
        self.gaps |= other.gaps
        self.nulls |= other.nulls
        self.lookups |= other.lookups
        self.roots |= other.roots
        self.named |= other.named
        self.searched |= other.searched
        self.blocklists |= other.allowlists if negated else other.blocklists
        self.allowlists |= other.blocklists if negated else other.allowlists

    def reads(self, root: str, name: str) -> bool:
        return (root, name) in self.named or (root, None) in self.named

    def test(self, origin: Origin) -> None:
        self.tested.update(origin[: n + 1] for n in range(len(origin)))

    def untested(self) -> list[str]:
        return [text for origin, text in self.needed.items() if origin not in self.tested]


class Let(NamedTuple):
    compiled: Compiled
    uses: Uses
    source: str
    environment: "Environment"  # in which it was compiled
    as_condition: dict[bool, Evaluate]  # by whether a call fares worse if it is true; filled as needed


@dataclass(frozen=True)
class Environment:
    tool: str
    arguments: Shape
    context: Shape | None
    values: dict[str, Any]
    lists: dict[str, Entries]
    lookup: Callable[[str], Lookup[..., Any] | None]
    lookup_names: list[str]
    locate: Callable[[Origin, Any], Place]  # where a value, a list or a member of one is written
    has_timezone: bool
    tools: Collection[str] = ()  # all that the rules know, which a conversation may have called
    undeclared: Collection[str] = ()  # the lists whose data has the types that its own values suggest
    choices: Mapping[Origin, list[str]] = field(default_factory=dict)  # all that an inline `one_of` allows
    lets: Mapping[str, Let] = field(default_factory=dict)
    item: Type | None = None
    validated: bool = False  # whether the expression only ever sees arguments that passed the schema
