"""Checking that a handler fits its tool."""

import inspect
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.reading.entries import as_number
from callvet.reading.numbers import exact
from callvet.reading.plain import same
from callvet.reading.text import resembling
from callvet.schemas.annotations import has_default
from callvet.schemas.python_values import as_json
from callvet.schemas.shape import Shape


def check_handler(rules: RuleSet, name: str, handler: object) -> None:
    """Raises ValueError or TypeError if the handler cannot serve the tool of this name."""
    if name not in rules.tools and rules.mode != "observe":
        near = resembling(name, rules.tools)
        hint = f": did you mean {near[0]!r}?" if near else ""
        raise ValueError(f"there is a handler for {name!r}, but the rules have no such tool{hint}")
    if not callable(handler) or inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise TypeError(f"the handler for {name!r} must be a function that returns its result")
    if (engine := getattr(handler, "_guarded_by", None)) is not None and engine.rules is rules:
        raise TypeError(
            f"the handler for {name!r} is guarded by this engine already, so each call would be checked and "
            "charged twice: give the function without @engine.guard, which is its __wrapped__"
        )
    for key in () if rules.observes(name) else other_defaults(rules.tools[name], handler):
        raise ValueError(
            f"the handler for {name!r} has another default for {key!r} than the schema's "
            f"{rules.tools[name].shape.defaults[key]!r}. The rules judge the schema's, so make the two the same"
        )


def other_defaults(tool: ToolRules, handler: Callable[..., Any]) -> Iterator[str]:
    """The optional arguments for which the handler and the schema each have a default, and the two differ."""
    defaults = {key: value for key, value in tool.shape.defaults.items() if key not in tool.shape.required}
    try:
        parameters = inspect.signature(handler).parameters.values() if defaults else ()
    except (TypeError, ValueError):  # a built-in may not tell its signature
        return
    for each in parameters:
        if (
            each.name in defaults
            and has_default(each)
            and not _equal(each.default, defaults[each.name], tool.shape.child(each.name))
        ):
            yield each.name


def _equal(own: Any, declared: Any, shape: Shape) -> bool:
    if isinstance(own, Decimal) and type(declared) in (int, float, str):
        return own == (as_number(declared) if isinstance(declared, str) else exact(declared))
    try:
        prints_as_it = not isinstance(own, str | int | float | None) and str(own) == declared
        return prints_as_it or same(as_json(own, shape), declared)
    except (TypeError, ValueError, RecursionError):
        return False


def takes(handler: Callable[..., Any], arguments: dict[str, Any]) -> bool:
    """False if a call with these keywords cannot even enter the handler."""
    try:
        signature = inspect.signature(handler, follow_wrapped=False)
    except (TypeError, ValueError):
        return True
    try:
        signature.bind(**arguments)
    except TypeError:
        return False
    return True
