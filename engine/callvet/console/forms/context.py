"""The part of the host's context that one tool's rules read, as a schema that a form can be made from."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.console.sentences.expressions import fixed_keys, split_path
from callvet.console.sentences.rules import declared_context, expressions_of, message_holes
from callvet.data.paths import Pattern
from callvet.expressions.syntax import ExpressionError, parse
from callvet.kinds.structural import Requirement
from callvet.loading.written import written_rules
from callvet.schemas.document import Document
from callvet.schemas.shape import Shape, shape_of


def context_shapes(rules: RuleSet, tool: ToolRules) -> tuple[dict[str, Shape], set[str]]:
    """The shape of each key that is declared or read, and the keys that the tool's rules read."""
    schema: dict[str, Any] = {}
    for path, kind in _reads(rules, tool):
        place = schema
        for key in path:
            place["type"] = "object"
            place = place.setdefault("properties", {}).setdefault(key, {})
        if kind:
            place.setdefault("type", kind)
    read, declared = shape_of(Document(schema)), declared_context(rules)
    shapes = {name: read.child(name) for name in read.names}
    for name in declared.names if declared else ():
        if declared and (
            name not in shapes
            or declared.child(name).keyword("type") != "object"
            or declared.child(name).names
        ):
            shapes[name] = declared.child(name)
    return shapes, set(read.names)


def _reads(rules: RuleSet, tool: ToolRules) -> Iterator[tuple[Pattern, str]]:
    """Each path in the context, with its JSON type where its use shows that."""
    if tool.when:
        yield from _paths(parse(tool.when.text), "boolean")
    inner = (
        [rule for other in rules.tools.values() for rule in written_rules(other) if rule.options]
        if tool.mask.calls
        else []
    )
    for rule in *written_rules(tool), *inner:
        sources = [*expressions_of(rule), *message_holes(rule)]
        tests = rule.written.get("when"), isinstance(rule.body, Requirement) and rule.body.text
        for source in sources:  # which grows by the `let` names that they use
            with suppress(ExpressionError):  # an option's `values.x` need not be an expression
                tree = parse(source)
                yield from _paths(tree, "boolean" if source in tests else "")
                used = {rule.lets.get(node.id) for node in ast.walk(tree) if isinstance(node, ast.Name)}
                sources += sorted(each for each in used if each and each not in sources)


def _paths(node: ast.AST, kind: str) -> Iterator[tuple[Pattern, str]]:
    """`kind` is the type that the node must have, if that is known."""
    inner: list[tuple[ast.AST, str]] = [(child, "") for child in ast.iter_child_nodes(node)]
    match node:
        case ast.Call(ast.Name("get"), [parent, key, default]):
            inner = [(ast.Subscript(parent, key), kind or _type_of(default)), (default, kind)]
        case ast.Attribute() | ast.Subscript() | ast.Call(ast.Name("get"), [_, _]):
            root, steps = split_path(node)
            if isinstance(root, ast.Name) and root.id == "context" and (keys := fixed_keys(steps)):
                yield keys, kind if len(keys) == len(steps) else ""
            inner = [(each, "") for each in (root, *steps)]
        case ast.BoolOp() | ast.UnaryOp(ast.Not()):
            inner = [(child, "boolean") for child, _ in inner]
        case ast.Compare(left, [ast.In() | ast.NotIn()], [right]):
            inner = [(left, ""), (right, "array")]
        case ast.Compare(left, [_], [right]):
            inner = [(left, _type_of(right)), (right, _type_of(left))]
    for child, wanted in inner:
        yield from _paths(child, wanted)


def _type_of(node: ast.expr) -> str:
    match node:
        case ast.Name("true" | "false") | ast.Constant(bool()):
            return "boolean"
        case ast.Constant(value) if value is not None:
            return "string" if isinstance(value, str) else "number"
    return ""
