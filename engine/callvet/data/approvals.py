"""A request for approval, as it is kept in the state store."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self

from callvet.data.store import StoreError, Write

ApprovalState = Literal["waiting", "approved", "denied", "used"]

KEY_LENGTH = 24  # the start of an id names its record


def record_key(id: str) -> str:
    return f"approval:{id[:KEY_LENGTH]}"


@dataclass(frozen=True, kw_only=True)
class Approval:
    """`arguments`, `caller` and `reasons` are for the approver, and are kept only for a request in the inbox."""

    id: str
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)  # with declared secrets masked
    caller: dict[str, Any] = field(default_factory=dict)
    reasons: tuple[str, ...] = ()
    asked_at: datetime
    state: ApprovalState = "waiting"
    by: str = ""
    reason: str = ""  # given with a denial
    in_inbox: bool = field(repr=False)
    # What the approval covers. These are digests of the caller, of the caller's call, and of each rule that asked.
    owner: str = field(repr=False)
    call: str = field(repr=False)
    rules: tuple[str, ...] = field(repr=False)
    lasts: int = field(repr=False)  # seconds, counted from the request and again from its answer
    expires: float = field(repr=False)  # by the clock of the checks, which `now` may have set
    clock_ahead: float = field(repr=False)  # how far that clock was ahead of the real one

    def covers(self, calls: Collection[str], rules: Collection[str]) -> bool:
        return self.call in calls and set(rules) <= set(self.rules)

    def to_dict(self) -> dict[str, Any]:
        """What an approver may be shown, as JSON data."""
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return shown | {"reasons": list(self.reasons), "asked_at": self.asked_at.isoformat()}

    def written_over(self, before: str | None) -> Write:
        """The write that stores this in place of the record that was read as `before`."""
        text = json.dumps(asdict(self) | {"asked_at": self.asked_at.isoformat()})
        return Write(record_key(self.id), before, text, self.lasts, listed=self.in_inbox)

    @classmethod
    def from_record(cls, text: str) -> Self:
        try:
            data = json.loads(text)
            data |= {"asked_at": datetime.fromisoformat(data["asked_at"])}
            data |= {name: tuple(data[name]) for name in ("reasons", "rules")}
            return cls(**{each.name: data[each.name] for each in fields(cls)})
        except (ValueError, KeyError, TypeError):
            raise StoreError("an approval in the state store is damaged") from None
