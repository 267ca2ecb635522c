"""Options that are expressions, such as `max: values.caps[context.tenant]`."""

import re
from collections.abc import Collection
from typing import NamedTuple

from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.data.quoting import clip
from callvet.expressions import values
from callvet.expressions.compiler import Compiler
from callvet.expressions.program import Evaluate
from callvet.expressions.syntax import ExpressionError
from callvet.expressions.types import Kinds
from callvet.expressions.values import MISSING, EvaluationError, Scope
from callvet.loading.folder import Folder
from callvet.sources.nodes import Node, node_of

_START = re.compile(r"[(\s]*([^\W\d]\w*)([.\[]?)")
_ITEM = re.compile(r"context\.\w+(?:\.\w+)*|values\.(\w+)(?:\.\w+)*")
_PATH = re.compile(r"(?:values|lists)(?:\.[^.\s\[\]()*/+%]+)+")


class PerCall(NamedTuple):
    evaluate: Evaluate
    private: bool


def is_expression(node: Node, wanted: Kinds, folder: Folder, lets: Collection[str]) -> bool:
    """Whether an option's value is an expression. A list's name and a plain `values.x` are not.

    `wanted` has the types that an expression may give, and is empty for an option that takes no expression.
    """
    text = node.value
    if wanted and isinstance(node.children, list):
        _check_items(node.children, folder)
    if not (wanted and isinstance(text, str) and (start := _START.match(text))):
        return False
    takes_name = "entries" in wanted and "text" not in wanted  # of a staff list
    if takes_name and text.removeprefix("lists.") in folder.lists:
        return False
    if start[1] in ("context", "values", "lists"):
        is_name = _PATH.fullmatch(text) and (start[1] == "values" or (takes_name and text.count(".") == 1))
        return bool(start[2]) and not is_name
    return start[1] in lets


def _check_items(items: list[Node], folder: Folder) -> None:
    """Refuse an expression as a list's item: `none_of: [context.user_id]` would block only that very text."""
    for item in items:
        is_unquoted = item.bare or item.place.file.startswith("<")  # rules given as data have no quotes
        path = _ITEM.fullmatch(item.text or "") if is_unquoted else None
        if path and (path[1] is None or path[1] in folder.values):
            folder.mistakes.add(item.place, "item_expression", text=clip(path[0]))


def compile_option(node: Node, wanted: Kinds, folder: Folder, compiler: Compiler) -> PerCall | Node:
    """Compile an option's expression.

    One that is the same for every call comes back as a node, to be checked and exported as if it were written out.
    """
    own = Compiler(compiler.environment)
    own.uses.compared |= compiler.uses.compared
    try:
        evaluate, found = own.option(node.value, wanted)
        if found.constant is not MISSING and found.origin[1:]:
            if found.origin[0] == "values":
                return folder.value_at(found.origin)
            if "text" not in wanted:
                return Node(found.origin[1], node.place, found.origin[1])
        if own.uses.roots <= {"values"} and not own.uses.lookups:
            return node_of(_constant(evaluate, folder, node), node.place)
    except ExpressionError as error:
        error.place = error.place or node.place
        raise
    finally:
        compiler.uses.add(own.uses)
    lists = (entries for name, entries in folder.lists.items() if own.uses.reads("lists", name))
    private = "context" in own.uses.roots or own.uses.lookups or not all(entries.public for entries in lists)
    return PerCall(evaluate, private)


def _constant(evaluate: Evaluate, folder: Folder, node: Node) -> object:
    scope = Scope()
    scope.zone, scope.memo, scope.steps, scope.has_uuids = folder.timezone, {}, limits.EXPRESSION_STEPS, False
    try:
        return values.as_json(scope, evaluate(scope))
    except (EvaluationError, LimitError, ArithmeticError) as error:
        detail = clip(str(error) if isinstance(error, EvaluationError) else type(error).__name__, 200)
        raise ExpressionError("option_fails", part=clip(node.value), detail=detail) from None
