"""What a card says is wrong, and putting the user's changes into its call."""

import json
from collections.abc import Container, Mapping
from typing import Any

from callvet.data import paths
from callvet.data.feedback import BEYOND_MENDING
from callvet.data.verdict import Verdict
from callvet.reading.plain import same
from callvet.toolbox.tickets import Card

MOST_FIELDS = 5


def is_mendable(verdict: Verdict) -> bool:
    """Whether every fault lies in a field, and the fields are few."""
    problems = [problem for problem in verdict.problems if problem.severity == "reject"]
    placed = all(problem.path and problem.code not in BEYOND_MENDING for problem in problems)
    return placed and len({problem.path for problem in problems}) <= MOST_FIELDS


def fields_at_fault(verdict: Verdict, shown: dict[str, Any]) -> list[dict[str, Any]]:
    """One entry a field, from its first problem."""
    fields: dict[str, dict[str, Any]] = {}
    for problem in verdict.problems:
        if problem.severity == "reject" and problem.path not in fields:
            fields[problem.path] = {
                "path": problem.path,
                "value": _at(shown, _steps(shown, problem.path)),
                "code": problem.code,
                "message": problem.user_message,
                "choices": list(problem.choices),
                "suggestions": list(problem.suggestions),
            }
    return list(fields.values())


def mended(card: Card, changes: Mapping[str, Any], declared: Container[str]) -> dict[str, Any]:
    """The card's real arguments with the user's changes, which are given by path.

    None removes what is at a path. A masked value that comes back as it was shown keeps its real value.
    """
    arguments: dict[str, Any] = json.loads(card._real)
    removed = []
    for text, value in changes.items():
        path = (text,) if text in declared else _steps(arguments, text)
        if value is None:
            removed.append(path)
            continue
        try:
            _put(arguments, path, _unmasked(value, _at(card.arguments, path), _at(arguments, path)))
        except (LookupError, TypeError):
            raise ValueError(f"the card has no place {text!r}") from None
    # Removals come last, from the end of each list, so that positions stay as the user saw them.
    for path in sorted(removed, key=lambda path: [str(step).zfill(9) for step in path], reverse=True):
        if paths.exists(arguments, path):
            del paths.at(arguments, path[:-1])[path[-1]]
    return arguments


def _steps(value: Any, text: str) -> paths.Path:
    """A dotted path as steps through this value, whose keys may hold dots themselves."""
    if isinstance(value, dict) and text in value:
        return (text,)
    head, _, rest = text.partition(".")
    step = int(head) if isinstance(value, list) and head.isdecimal() else head
    return (step, *_steps(_at(value, (step,)), rest)) if rest else (step,)


def _at(value: Any, path: paths.Path) -> Any:
    return paths.at(value, path) if paths.exists(value, path) else None


def _put(parent: Any, path: paths.Path, value: Any) -> None:
    for step in path[:-1]:
        if not isinstance(_at(parent, (step,)), dict | list):
            parent[step] = {}
        parent = parent[step]
    parent[path[-1]] = value


def _unmasked(value: Any, shown: Any, real: Any) -> Any:
    if same(value, shown):
        return real
    if isinstance(value, dict):
        return {k: _unmasked(v, _at(shown, (k,)), _at(real, (k,))) for k, v in value.items()}
    if isinstance(value, list) and isinstance(shown, list) and len(value) == len(shown):
        return [_unmasked(item, shown[i], _at(real, (i,))) for i, item in enumerate(value)]
    return value
