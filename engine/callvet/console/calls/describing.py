"""A logged call in plain words, with its secrets masked."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from callvet.checking.ruleset import RuleSet
from callvet.console.calls.masking import masked
from callvet.console.calls.reasons import Reason, Reasons, value_text
from callvet.console.sentences.rules import declared_context
from callvet.console.sentences.words import path_label
from callvet.data import paths
from callvet.data.feedback import FAILURES
from callvet.data.quoting import clip
from callvet.traffic.rows import Row
from callvet.wording import say

MOST_REASONS = 20
MOST_ARGUMENTS = 200
_LONGEST_VALUE = 2000
_ORDER = ("reject", "confirm", "corrected", "warn", "log")


class Described(NamedTuple):
    outcome: str
    reasons: list[str]  # the firmest first
    arguments: list[tuple[str, str]]  # each value's name and text, as it was sent
    caller: str
    tool: str
    details: list[Reason]  # the same reasons, each with its rule and lists
    callers: list[tuple[str, str]]  # each of the caller's keys, with its value
    conversation: str
    is_shortened: bool  # whether there were more reasons or values than these


def describe(row: Row, rules: RuleSet, language: str) -> Described:
    call = masked(row, rules)
    words = Reasons(call, rules, language)
    problems = sorted(call.problems, key=lambda problem: _rank(problem["severity"]))
    found = [*map(words.of_problem, problems[:MOST_REASONS])]
    if call.status != "reject":  # a refused call did not run, so nothing in it was changed
        found += map(words.of_correction, call.corrections[:MOST_REASONS])
    details = sorted(dict.fromkeys(found), key=lambda reason: _rank(reason.kind))[:MOST_REASONS]
    values = list(islice(_values(call.arguments), MOST_ARGUMENTS + 1))
    context = declared_context(rules)
    callers = [
        (clip(path_label(context, (key,))), clip(str(value), 200))
        for key, value in islice(call.caller.items(), 10)
    ]
    return Described(
        say(language, f"ui_calls_outcome_{_outcome(call)}"),
        [_with_note(reason, language) for reason in details],
        [
            (
                words.field_label(path) or say(language, "ui_calls_all_sent"),
                value_text(value, language, _LONGEST_VALUE),
            )
            for path, value in values[:MOST_ARGUMENTS]
        ],
        say(language, "comma").join(value for _, value in callers),
        clip(call.tool, 128),
        details,
        callers,
        call.conversation or "",
        len(values) > MOST_ARGUMENTS or max(len(problems), len(call.corrections), len(found)) > MOST_REASONS,
    )


def _rank(kind: str) -> int:
    return _ORDER.index(kind) if kind in _ORDER else len(_ORDER)


def _outcome(call: Row) -> str:
    if call.observed and call.status in ("reject", "confirm", "corrected"):
        return f"observed_{call.status}"
    if call.status == "reject":
        refusals = [problem["code"] for problem in call.problems if problem["severity"] == "reject"]
        return "failed" if refusals and FAILURES.issuperset(refusals) else "reject"
    if call.approved and call.status != "confirm":
        return "approved"
    return call.status


def _with_note(reason: Reason, language: str) -> str:
    return (
        say(language, "ui_calls_with_note", text=reason.text, note=reason.note)
        if reason.note
        else reason.text
    )


def _values(arguments: Any) -> Iterator[tuple[paths.Path, Any]]:
    """Each value that holds no others, in the order sent."""
    pending: list[tuple[paths.Path, Any]] = [] if arguments in ({}, "", None) else [((), arguments)]
    while pending:
        path, value = pending.pop()
        if members := list(islice(paths.members(value), MOST_ARGUMENTS + 1)):
            pending += [((*path, step), member) for step, member in reversed(members)]
        else:
            yield path, value
