"""Holding what an expression reads from `context` to the type that `settings.context` declares for it."""

import ast
from collections.abc import Callable
from typing import Any

from callvet.data.quoting import clip
from callvet.expressions import values
from callvet.expressions.objects import as_data, row_names
from callvet.expressions.values import EvaluationError, Scope
from callvet.schemas.shape import Shape

# JSON Schema has no type for a date, so a host's own date stands where text is declared.
_JSON_TYPE = {"null": "null", "boolean": "boolean", "list": "array", "mapping": "object"}
_JSON_TYPE |= dict.fromkeys(("text", "date", "datetime", "duration"), "string")
_PLAIN = {str: "string", int: "integer", bool: "boolean", dict: "object", type(None): "null"}


def type_check(shape: Shape, node: ast.expr, whole: bool, nullable: bool) -> Callable[[Scope, Any], Any]:
    """A function that returns its value, or raises. If the value is used `whole`, a list's items are checked too."""
    plain = frozenset(cls for cls, name in _PLAIN.items() if name in shape.types)

    def check(scope: Scope, value: Any) -> Any:
        if not (type(value) in plain or (nullable and value is None) or _fits(value, shape, whole)):
            raise EvaluationError(
                f"{clip(ast.unparse(node))} is not of the type that settings.context declares"
            )
        return value

    return check


def _fits(value: Any, shape: Shape, whole: bool) -> bool:
    name = _PLAIN.get(type(value)) or _JSON_TYPE.get(values.kind(value))
    if name is None:
        number = values.number(value)
        name = "integer" if number == int(number) else "number"
    if name not in shape.types:
        return "object" in shape.types and bool(row_names(value))  # a named tuple is both
    if name != "array" or not whole or not shape.item.everything:
        return True
    value = as_data(value)
    if not shape.positions and all(_PLAIN.get(cls) in shape.item.types for cls in set(map(type, value))):
        return True
    return all(_fits(item, shape.child(index), whole) for index, item in enumerate(value))
