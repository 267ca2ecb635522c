"""The parts of a verdict."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

Severity = Literal["reject", "confirm", "warn", "log"]  # from the firmest down

MASKED = "***"


class Status(StrEnum):
    PASS = "pass"
    WARN = "warn"
    CORRECTED = "corrected"
    CONFIRM = "confirm"
    REJECT = "reject"


@dataclass(slots=True, unsafe_hash=True)
class Problem:
    """One thing that is wrong with a call. docs/reference/problem-codes.md lists the codes."""

    path: str
    rule: str
    code: str
    severity: Severity
    message: str
    suggestions: tuple[Any, ...] = ()
    source: str = ""
    choices: tuple[Any, ...] = ()
    user_message: str = field(default="", repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "rule": self.rule,
            "code": self.code,
            "severity": self.severity,
            "message": self.message,
            "suggestions": list(self.suggestions),
            "choices": list(self.choices),
            "source": self.source,
        }


@dataclass(slots=True, unsafe_hash=True)
class Correction:
    """One change to a call. `private` says that `after` is an entry of a private list."""

    path: str
    before: Any
    after: Any
    reason: str
    private: bool = field(default=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"path": self.path, "before": self.before, "after": self.after, "reason": self.reason}
