"""The kinds that are stages of a check, rather than a check on one value, as they stand once compiled."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NamedTuple

from callvet.data.paths import Pattern
from callvet.expressions.environment import Origin
from callvet.expressions.program import Evaluate
from callvet.schemas.document import Document

Period = Literal["minute", "hour", "day", "week", "month", "conversation"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str  # the key that holds the other tool's name
    arguments: str
    excluded: frozenset[str]


@dataclass(frozen=True, slots=True)
class Requirement:
    holds: Evaluate
    over: Pattern  # the field up to its last `*`: the items that it must hold for
    text: str
    reads: tuple[Origin, ...]


class BudgetKey(NamedTuple):
    """One expression of a budget's `by`."""

    evaluate: Evaluate
    is_free_text: bool  # whether the model chooses its spelling


@dataclass(frozen=True, slots=True)
class Budget:
    cap: Decimal | Evaluate
    per: Period
    amount: Evaluate | None  # None: calls are counted
    by: tuple[BudgetKey, ...]
    private: bool = False  # whether the cap may not be told


STRUCTURAL: dict[str, type] = {
    "require": Requirement,
    "schema": Document,
    "tool_call": ToolCall,
    "budget": Budget,
}
