"""Answering a check's questions about its conversation."""

from collections.abc import Sequence
from typing import Any

from callvet.checking.decision import Change
from callvet.checking.failures import LookupFailure
from callvet.checking.ruleset import FieldCheck, ToolRules
from callvet.data.paths import Pattern, fits
from callvet.history.history import ForgottenError, History
from callvet.history.tokens import text_of

# In place of a history: the answers are already known, and come from whatever answers the check's lookups.
ALREADY_ANSWERED = object()
# The failures that are no lookup's. Each is a `rule_error` with a sentence of its own.
HISTORY_FAILURES = ("no_history", "history_forgotten")


def as_history(given: Any) -> History:
    """Raises LookupFailure if there is none, and TypeError or ValueError for messages that cannot be read."""
    if given is None:
        raise LookupFailure("no_history")
    if isinstance(given, History):
        return given
    if not isinstance(given, Sequence):  # an iterator would be empty the second time that it was read
        raise TypeError(f"history must be a History or a list of messages, not {type(given).__name__}")
    return History.from_messages(given)


def answer(question: Any, history: History, is_error: Any, arguments: list[Any]) -> Any:
    try:
        return question(history, is_error, *arguments)
    except ForgottenError:
        raise LookupFailure("history_forgotten") from None


def other_spellings(tool: ToolRules, changes: Sequence[Change], field: Pattern, value: Any) -> list[Any]:
    """What this value was corrected from, step by step, and its aliases in the lists that the field is held to."""
    found = [value]
    for change in reversed(changes):
        if type(change.before) in (str, int, float) and change.after in found and fits(change.path, field):
            found.append(change.before)
    for rule in tool.field_rules:
        if (
            rule.field == field
            and isinstance(rule.body, FieldCheck)
            and (entries := rule.body.checker.allowed)
        ):
            found += entries.aliases_of(text_of(value))
    return found[1:]
