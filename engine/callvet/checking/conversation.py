"""Answering a check's questions about its conversation."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from callvet.checking.decision import Change
from callvet.checking.failures import LookupFailure
from callvet.checking.ruleset import FieldCheck, RuleSet, ToolRules
from callvet.data.paths import Pattern, fits
from callvet.data.plugins import Lookup
from callvet.history import questions
from callvet.history.history import Conventions, ForgottenError, History
from callvet.history.tokens import text_of
from callvet.reading.text import squash
from callvet.schemas.tool_names import meant_name

# Passed as `history` when a call is decided again. Its questions then go to the function that answers its lookups.
ALREADY_ANSWERED = object()
# LookupFailure codes that come from the history. Each is reported as a `rule_error` with a sentence of its own.
HISTORY_FAILURES = ("no_history", "history_forgotten")


def as_history(given: Any) -> History:
    """The `history=` argument as a History.

    Raises LookupFailure if it is None, and TypeError or ValueError for messages that cannot be read.
    """
    if given is None:
        raise LookupFailure("no_history")
    if isinstance(given, History):
        return given
    if not isinstance(given, Sequence):  # an iterator would be empty the second time that it was read
        raise TypeError(f"history must be a History or a list of messages, not {type(given).__name__}")
    return History.from_messages(given)


def answer(question: Lookup[..., Any], history: History, rules: RuleSet, arguments: list[Any]) -> Any:
    if (conventions := rules.derived.get("conventions")) is None:
        names = (*rules.tools, *(each.name for each in rules.imported if each.name))
        real_name = _real_name_among(names, tuple(rules.real_names.items()))
        conventions = rules.derived["conventions"] = Conventions(rules.is_error, real_name)
    try:
        return question(history, conventions, *arguments)
    except ForgottenError:
        raise LookupFailure("history_forgotten") from None


@lru_cache(maxsize=64)
def _real_name_among(names: tuple[str, ...], renamed: tuple[tuple[str, str], ...]) -> Callable[[str], str]:
    """A function from a tool's name as it was sent to its name in the rules.

    A history keeps its indexes by this function, so the cache lets them outlive a reload that leaves the names alone.
    """
    known, real, by_spelling = frozenset(names), dict(renamed), defaultdict(list)
    for name in known:
        by_spelling[squash(name)].append(name)
    return lambda sent: sent if sent in known else meant_name(sent, known, real, by_spelling) or sent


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


def secrets_in_calls(rules: RuleSet, answers: Mapping[tuple[str, str], Any]) -> Iterator[str]:
    """The sensitive arguments of the earlier calls that a rule has listed."""
    for (name, _), found in answers.items():
        for call in found if name == questions.calls.name and type(found) is list else ():
            if type(call) is dict and (tool := rules.tools.get(call["tool"])) and tool.mask.has_secrets:
                yield from tool.mask.secrets(call["arguments"])
