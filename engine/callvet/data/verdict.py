"""What the engine says about one call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from callvet.data import feedback
from callvet.data.findings import Correction, Problem, Status


@dataclass(init=False, repr=False)
class Verdict:
    """`arguments` (when ok) and `proposed` (when confirming) hold real values; all else is masked."""

    status: Status
    tool: str
    arguments: dict[str, Any] | None
    revision: str
    language: str
    _mask: Callable[[Any], Any] = field(compare=False)
    problems: tuple[Problem, ...] = ()
    corrections: tuple[Correction, ...] = ()
    proposed: dict[str, Any] | None = None
    approval: str | None = None
    observed: "Verdict | None" = None  # in observe mode, the verdict that enforcing would give
    _undo: list[Callable[[bool], None]] | None = field(default=None, compare=False)
    _to_approve: dict[str, Any] | None = None  # the call as the user is shown it
    _in_inbox: bool = False  # whether someone other than the caller is asked

    def __init__(
        self,
        status: Status,
        tool: str,
        arguments: dict[str, Any] | None,
        revision: str,
        language: str,
        mask: Callable[[Any], Any],
    ) -> None:
        """Most verdicts are plain passes, so the other members are set only where they apply."""
        self.status = status
        self.tool = tool
        self.arguments = arguments
        self.revision = revision
        self.language = language
        self._mask = mask

    @property
    def ok(self) -> bool:
        return self.arguments is not None

    def __bool__(self) -> bool:
        return self.arguments is not None

    def feedback(self) -> str:
        """What to tell the model; empty for a plain pass."""
        return feedback.for_model(
            self.status, self.tool, self.problems, self.corrections, self.language, self._in_inbox
        )

    def user_message(self) -> str:
        """What to tell the end user; empty when there is nothing to tell."""
        return feedback.for_user(self.status, self.problems, self._to_approve, self.language, self._in_inbox)

    def release(self) -> None:
        """Give back the budgets that this verdict spent. Only the first call does anything."""
        self.give_back(approval=False)

    def give_back(self, *, approval: bool) -> None:
        """As `release`, and perhaps the approval too, for a call that will come again. For callvet's own use."""
        try:
            undo = (self._undo or []).pop()  # atomic, so two threads cannot both get it
        except IndexError:
            return
        undo(approval)

    def to_dict(self) -> dict[str, Any]:
        """The verdict as JSON data, with sensitive values masked."""
        return {
            "status": self.status.value,
            "ok": self.ok,
            "tool": self.tool,
            "arguments": self._mask(self.arguments),
            "proposed": self._mask(self.proposed),
            "approval": self.approval,
            "problems": [problem.to_dict() for problem in self.problems],
            "corrections": [correction.to_dict() for correction in self.corrections],
            "revision": self.revision,
            "feedback": self.feedback(),
        } | ({} if self.observed is None else {"observed": self.observed.to_dict()})

    def __repr__(self) -> str:
        parts = {
            "arguments": self._mask(self.arguments),
            "proposed": self._mask(self.proposed),
            "problems": self.problems,
            "corrections": self.corrections,
        }
        details = "".join(f", {name}={value!r}" for name, value in parts.items() if value)
        details += "" if self.observed is None else f", observed={self.observed!r}"
        return f"Verdict({self.status.value!r}, tool={self.tool!r}{details})"
