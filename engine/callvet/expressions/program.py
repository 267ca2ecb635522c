"""Turning the compiler's output into a function.

The compiler writes Python from fixed templates and names of its own. Everything that an author typed, keys and
text included, reaches that code only as a constant, and the code sees no built-ins but those of `_RUNTIME`.
"""

import ast
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.data.quoting import clip
from callvet.expressions import scaled, values
from callvet.expressions.objects import PLAIN, as_data
from callvet.expressions.syntax import ExpressionError
from callvet.expressions.values import MISSING, EvaluationError, Scope
from callvet.reading.entries import as_number

_CONSTANT = re.compile(r"\bk(\d+)")

Evaluate = Callable[[Scope], Any]
Target = tuple["Target", ...] | None  # the nesting of a loop's target: `a, b` is (None, None)


class Program:
    """The constants of one rule's expressions. In the code, `s` is the scope."""

    def __init__(self) -> None:
        self._constants: list[Any] = []

    def constant(self, value: Any) -> str:
        self._constants.append(value)
        return f"k{len(self._constants) - 1}"

    def link(self, code: str) -> Evaluate:
        return _compiled(code)(self._constants)


@lru_cache(maxsize=4096)
def _compiled(code: str) -> Callable[[list[Any]], Evaluate]:
    """Compile the code into a function that takes a rule's constants and returns the expression's function."""
    numbers = dict.fromkeys(_CONSTANT.findall(code))
    names, given = (", ".join(map(form.format, numbers)) for form in ("k{}", "k[{}]"))
    try:
        source = f"lambda k: (lambda {names}: lambda s: {code})({given})"
        linker: Callable[[list[Any]], Evaluate] = eval(source, _RUNTIME)
    except (SyntaxError, RecursionError, MemoryError):  # Python's own limits on nesting
        raise ExpressionError("expression_large") from None
    return linker


def once(evaluate: Evaluate) -> Evaluate:
    """Wrap an expression so that it is evaluated at most once for the same arguments."""

    def remembered(scope: Scope) -> Any:
        if evaluate not in scope.memo:
            scope.memo[evaluate] = evaluate(scope)
        return scope.memo[evaluate]

    return remembered


def _read(scope: Scope, parent: Any, key: Any, absent: Any, node: ast.expr) -> Any:
    """`a.b` or `a[b]`. A missing key gives `absent`, or an error if that is MISSING."""
    if type(parent) is dict and type(key) is str and key in parent:
        return parent[key]
    found = values.member(scope, parent, key)
    if found is MISSING and (absent is MISSING or parent is None):
        raise EvaluationError(f"{clip(ast.unparse(node))} is missing")
    return absent if found is MISSING else found


def _peek(scope: Scope, parent: Any, key: Any) -> Any:
    """One step of `has` or `get`."""
    found = values.member(scope, parent, key)
    return None if found is MISSING else found


def _numeric(value: Any) -> Any:
    """Text as the number that it spells, in any way that `Decimal` reads; anything else as it is."""
    if type(value) is not str and (type(value) in PLAIN or not isinstance(value := as_data(value), str)):
        return value
    if (number := as_number(value)) is None:
        return value
    if len(value) > limits.NUMBER_DIGITS:
        raise LimitError("digits", limits.NUMBER_DIGITS)
    return number


def _numerics(scope: Scope, items: Any) -> list[Any]:
    return [_numeric(item) for item in values.elements(scope, items)]


def _contains_number(scope: Scope, value: Any, container: Any, mixed: bool) -> bool:
    """`in`, where a number may be spelt as text on either side."""
    if values.kind(container) == "list":
        return values.contains(scope, _numeric(value), _numerics(scope, container), mixed)
    return values.contains(scope, value, container, mixed) or (
        values.kind(container) != "text" and values.contains(scope, _numeric(value), container, mixed)
    )


def _rows(items: Any, target: Target) -> Iterator[Any]:
    """The items, each checked before Python unpacks it: it would unpack text, or a host's object, too."""
    for item in items:
        if type(item) not in (list, tuple):
            item = as_data(item)
        _check_row(item, target)
        yield item


def _check_row(item: Any, target: Target) -> None:
    if target is not None:
        if not (isinstance(item, list | tuple) and len(item) == len(target)):
            raise EvaluationError(f"cannot unpack an item into {len(target)} names")
        for part, inner in zip(item, target, strict=True):
            _check_row(part, inner)


_RUNTIME: dict[str, Any] = {
    "__builtins__": {},
    "read": _read,
    "peek": _peek,
    "rows": _rows,
    "numeric": _numeric,
    "numerics": _numerics,
    "contains_number": _contains_number,
    "elements": values.elements,
    "truth": values.truth,
    "equal": values.equal,
    "contains": values.contains,
    "ordered": values.ordered,
    "millionths": scaled.millionths,
    "unscale": scaled.unscale,
    "sum": sum,
}
