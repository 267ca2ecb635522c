"""What a session hands back."""

from dataclasses import dataclass, field
from typing import Any, Literal

from callvet.data.verdict import Verdict
from callvet.toolbox.tickets import Card, Next, Pending

OutcomeStatus = Literal["done", "failed", "timed_out", "rejected", "pending", "denied", "expired", "used"]


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one call. `result` is what its handler returned; `verdict` is None if it was not checked."""

    tool: str
    status: OutcomeStatus
    result: Any = field(default=None, repr=False)
    verdict: Verdict | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Turn:
    """Add `replies` to the conversation, show `user_message` if there is one, and then do as `next` says."""

    next: Next
    replies: list[Any] = field(default_factory=list, repr=False)
    user_message: str = ""
    pending: tuple[Pending, ...] = ()
    cards: tuple[Card, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
