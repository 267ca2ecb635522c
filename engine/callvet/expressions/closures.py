"""The closure that evaluates each form of expression, made from the closures of its parts."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from callvet.expressions import values
from callvet.expressions.values import MISSING, EvaluationError, Scope

Evaluate = Callable[[Scope], Any]
Relation = Callable[[Scope, Any, Any], Any]
Target = object | list["Target"]  # a variable's slot, or several to unpack into


class Loop(NamedTuple):
    target: Target
    source: Evaluate
    filters: list[Evaluate]


def constant(value: Any) -> Evaluate:
    return lambda scope: value


def argument(name: str) -> Evaluate:
    return lambda scope: scope.arguments.get(name)


def variable(slot: object) -> Evaluate:
    return lambda scope: scope.variables[slot]


def once(evaluate: Evaluate) -> Evaluate:
    def remembered(scope: Scope) -> Any:
        if evaluate not in scope.memo:
            scope.memo[evaluate] = evaluate(scope)
        return scope.memo[evaluate]

    return remembered


def member(container: Evaluate, key: Evaluate, source: str, absent: Any) -> Evaluate:
    """`a.b` or `a[b]`. A missing key gives `absent`, or an error if that is MISSING."""

    def read(scope: Scope) -> Any:
        parent, name = container(scope), key(scope)
        if type(parent) is dict and type(name) is str and name in parent:
            return parent[name]
        found = values.member(parent, name)
        if found is MISSING and (absent is MISSING or parent is None):
            raise EvaluationError(f"{source} is missing")
        return absent if found is MISSING else found

    return read


def present(root: Evaluate, keys: Sequence[Evaluate]) -> Evaluate:
    def has(scope: Scope) -> bool:
        value = root(scope)
        for key in keys:
            if value is None or value is MISSING:
                return False
            value = values.member(value, key(scope))
        return value is not None and value is not MISSING

    return has


def condition(evaluate: Evaluate) -> Evaluate:
    return lambda scope: values.truth(evaluate(scope))


def junction(parts: Sequence[Evaluate], decisive: bool) -> Evaluate:
    """`and` stops at the first false part, `or` at the first true one."""

    def decide(scope: Scope) -> Any:
        for part in parts:
            if part(scope) is decisive:
                return decisive
        return not decisive

    return decide


def negation(operand: Evaluate) -> Evaluate:
    return lambda scope: not operand(scope)


def choice(test: Evaluate, then: Evaluate, otherwise: Evaluate) -> Evaluate:
    return lambda scope: then(scope) if test(scope) else otherwise(scope)


def call(function: Callable[..., Any], operands: Sequence[Evaluate]) -> Evaluate:
    if len(operands) == 1:
        (only,) = operands
        return lambda scope: function(scope, only(scope))
    if len(operands) == 2:
        left, right = operands
        return lambda scope: function(scope, left(scope), right(scope))
    return lambda scope: function(scope, *[operand(scope) for operand in operands])


def relation(name: str, mixed: bool) -> Relation:
    if name in ("eq", "ne", "in", "notin"):
        test, wanted = values.equal if name in ("eq", "ne") else values.contains, name in ("eq", "in")
        return lambda scope, left, right: test(scope, left, right, mixed) is wanted
    compare: Callable[[Any, Any], bool] = getattr(operator, name)
    return lambda scope, left, right: compare(*values.orderable(scope, left, right))


def comparison(first: Evaluate, links: Sequence[tuple[Relation, Evaluate]]) -> Evaluate:
    def compare(scope: Scope) -> bool:
        left = first(scope)
        for holds, operand in links:
            right = operand(scope)
            if not holds(scope, left, right):
                return False
            left = right
        return True

    return compare


def comprehension(element: Evaluate, loops: Sequence[Loop], cost: int) -> Callable[[Scope], Iterator[Any]]:
    """A lazy comprehension. Each pass of each loop is charged `cost` steps."""
    target, source, filters = loops[0]
    inner = comprehension(element, loops[1:], cost) if len(loops) > 1 else None
    keep = junction(filters, decisive=False) if filters else None

    def generate(scope: Scope) -> Iterator[Any]:
        for item in values.elements(scope, source(scope), cost):
            _bind(scope, target, item)
            if keep is None or keep(scope):
                if inner is None:
                    yield element(scope)
                else:
                    yield from inner(scope)

    return generate


def _bind(scope: Scope, target: Target, item: Any) -> None:
    if type(target) is not list:
        scope.variables[target] = item
    elif isinstance(item, list | tuple) and len(item) == len(target):
        for part, value in zip(target, item, strict=True):
            _bind(scope, part, value)
    else:
        raise EvaluationError(f"cannot unpack an item into {len(target)} names")
