"""`calls` and `latest`, the functions that read the conversation. A host's lookup of the same name comes first."""

import ast
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from callvet.data.quoting import quote
from callvet.expressions import types, values
from callvet.expressions.checks import meant, shown
from callvet.expressions.syntax import ExpressionError
from callvet.expressions.types import MAPPING, Type
from callvet.expressions.values import Scope
from callvet.history import questions

KEY_KINDS = frozenset({"text", "number", "boolean", "date"})


class Function(NamedTuple):
    run: Callable[..., Any]
    takes: int
    gives: Type


def _calls(scope: Scope, patterns: list[str]) -> Any:
    scope.spend(10)
    return scope.ask_history(questions.calls, [patterns])


def _latest(scope: Scope, patterns: list[str], key: str, value: Any) -> Any:
    scope.spend(10)
    return scope.ask_history(questions.latest, [patterns, key, values.as_json(scope, value)])


_CALL = Type(MAPPING, columns={"tool": "text", "arguments": "", "result": ""})
FUNCTIONS = {
    "calls": Function(_calls, 1, types.list_of(_CALL)),
    "latest": Function(_latest, 3, Type(MAPPING)),
}


def fixed_arguments(node: ast.expr, given: list[Type], tools: Collection[str]) -> list[Any]:
    """The tool patterns, and the key if one is given. They must be constants, to be indexed and checked at load."""
    patterns, *key = (each.constant for each in given)
    patterns = patterns if isinstance(patterns, list) else [patterns]
    if not (patterns and all(isinstance(each, str) for each in (*patterns, *key))):
        raise ExpressionError("history_constant", part=shown(node))
    for pattern in patterns:
        if not questions.names_a_tool(pattern, tools):
            raise ExpressionError(
                "no_such_tool", name=quote(pattern), hint=meant(pattern.replace("*", ""), tools)
            )
    return [patterns, *key]
