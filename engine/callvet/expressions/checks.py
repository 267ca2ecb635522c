"""The mistakes in an expression that show at load: unknown keys, and kinds that do not go together."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from callvet.data.quoting import clip, listed, quote
from callvet.expressions.environment import Environment
from callvet.expressions.syntax import ExpressionError
from callvet.expressions.types import ORDERED, TEXT, Kinds, Type
from callvet.expressions.values import MISSING
from callvet.reading.dates import read_iso
from callvet.reading.entries import Entries
from callvet.reading.plain import same
from callvet.reading.text import resembling
from callvet.schemas.patterns import PatternError, whole_matcher
from callvet.wording import Phrase

_UNKNOWN: dict[tuple[str, ...], str] = {("values",): "unknown_value", ("lists",): "unknown_list"}


def shown(node: ast.AST) -> str:
    return clip(ast.unparse(node))


def meant(name: str, known: Iterable[str]) -> Phrase:
    """The hint for a name that is not among the known ones."""
    known = list(known)
    if near := resembling(name, known):
        return Phrase("meant", name=quote(near[0]))
    return (
        Phrase("known", names=listed(known[:12]) + ["…"] * (len(known) > 12))
        if known
        else Phrase("none_known")
    )


def named(kinds: Kinds) -> list[Phrase]:
    return [Phrase(f"kind_{kind}") for kind in sorted(kinds or {"null"})]


def expect(node: ast.AST, found: Kinds, wanted: Kinds) -> None:
    if not found & wanted:
        raise ExpressionError("expression_kind", part=shown(node), found=named(found), wanted=named(wanted))


def mismatch(node: ast.AST, left: Kinds, right: Kinds) -> ExpressionError:
    dates = "text" in left | right and (left | right) & {"date", "datetime"}
    key = "expression_dates" if dates else "expression_mismatch"
    return ExpressionError(key, part=shown(node), left=named(left), right=named(right))


def member(node: ast.AST, parent: Type, key: Type, tool: str) -> Type:
    """The type of `parent[key]`."""
    if parent.kinds == {"entries"}:
        if isinstance(parent.constant, Entries) and parent.constant.columns == {}:
            raise ExpressionError("list_no_data", part=shown(node))
        return replace(parent.any_member(), constant=MISSING, certain=False)
    if isinstance(key.constant, str):
        _key(node, parent, key.constant, tool)
        return parent.key(key.constant)
    expect(
        node, parent.kinds, frozenset({"mapping", "list", "text"} if "number" in key.kinds else {"mapping"})
    )
    if parent.row and isinstance(key.constant, int) and -len(parent.row) <= key.constant < len(parent.row):
        return replace(parent.row[key.constant], constant=MISSING, certain=False)
    return TEXT if parent.kinds == {"text"} else replace(parent.any_member(), constant=MISSING, certain=False)


def _key(node: ast.AST, parent: Type, name: str, tool: str) -> None:
    """A key written in the expression must be one that the value can have."""
    expect(node, parent.kinds, frozenset({"mapping"}))
    if isinstance(parent.constant, dict) and name not in parent.constant:
        what = _UNKNOWN.get(parent.origin, "unknown_member")
        raise ExpressionError(what, owner=shown(node), name=quote(name), hint=meant(name, parent.constant))
    if parent.columns is not None and name not in parent.columns:
        raise ExpressionError(
            "unknown_column", owner=shown(node), name=quote(name), hint=meant(name, parent.columns)
        )
    if parent.shape and parent.shape.closed and not parent.shape.covers(name):
        what, owner = (
            ("unknown_argument", tool) if parent.origin == ("args",) else ("unknown_member", shown(node))
        )
        raise ExpressionError(what, owner=owner, name=quote(name), hint=meant(name, parent.shape.names))


def comparison(node: ast.AST, relation: str, left: Type, right: Type, environment: Environment) -> None:
    if relation in ("eq", "ne"):
        if (
            left.kinds
            and right.kinds
            and not left.kinds & right.kinds
            and "entries" not in left.kinds | right.kinds
        ):
            raise mismatch(node, left.kinds, right.kinds)
        _among_options(node, left, [right.constant], environment)
        _among_options(node, right, [left.constant], environment)
    elif relation in ("in", "notin"):
        items = {"text"} if "text" in right.kinds else set()
        items |= {"text", "number", "date"} if right.kinds & {"mapping", "entries"} else set()
        items |= right.looped().kinds if "list" in right.kinds else set()
        if not items or (left.kinds and not left.kinds & items):
            raise mismatch(node, left.kinds, frozenset(items) or right.kinds)
        if isinstance(right.constant, list) and not right.origin:
            _among_options(node, left, right.constant, environment)
        if right.kinds == {"list"}:
            _among_options(node, right.looped(), [left.constant], environment)
    elif not left.kinds & right.kinds & ORDERED:
        raise mismatch(node, left.kinds, right.kinds)


def _among_options(node: ast.AST, operand: Type, constants: list[Any], environment: Environment) -> None:
    """Refuse a comparison with a constant that the operand can never be, which would silently switch a rule off."""
    for constant in constants:
        value = float(constant) if isinstance(constant, Decimal) else constant
        options = operand.shape and operand.shape.options
        if isinstance(value, str):
            options = [value.lower()] if operand.lowered else environment.choices.get(operand.origin, options)
        if (
            options
            and value is not MISSING
            and value is not None
            and not any(same(value, o) for o in options)
        ):
            hint = meant(str(value), map(str, options))
            raise ExpressionError("expression_enum", part=shown(node), value=quote(value), hint=hint)


def arguments(function: str, given: list[Type], environment: Environment) -> None:
    """Check what can be known at load of a built-in function's arguments, beyond their kinds."""
    last = given[-1].constant
    if function == "matches":
        if given[-1].is_argument:
            raise ExpressionError("expression_pattern_argument")
        try:
            if isinstance(last, str):
                whole_matcher(last)
        except PatternError:
            raise ExpressionError("bad_pattern", pattern=quote(last)) from None
    elif function in ("date", "datetime"):
        found = read_iso(last) if isinstance(last, str) else None
        if isinstance(last, str) and found is None:
            raise ExpressionError("expression_date", value=quote(last))
        declared = given[0].shape and given[0].shape.keyword("format")
        is_instant = given[0].kinds == {"datetime"} or declared == "date-time"
        is_instant |= isinstance(found, datetime) and found.tzinfo is not None
        is_local = given[0].kinds == {"date"} or declared == "date" or (found is not None and not is_instant)
        if not environment.has_timezone and (is_instant if function == "date" else is_local):
            raise ExpressionError("needs_timezone")
