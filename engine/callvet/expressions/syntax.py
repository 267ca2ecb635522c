"""From an expression's text to its syntax tree. Python parses it; Python never runs it."""

import ast
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from callvet.data import limits
from callvet.data.diagnostics import Place
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.wording import Phrase

# Habits from other languages and keyboards, looked for outside quotes.
_HABITS = [
    (lazy_pattern("[（），“”‘’＝＜＞！【】。–—−]"), "expression_full_width"),
    (lazy_pattern(r"&&|\|\||!(?!=)|\b(?:AND|OR|NOT)\b"), "expression_operators"),
    (lazy_pattern(r"(?<![=!<>])=(?!=)"), "expression_equals"),
    (
        lazy_pattern(r"\b(?:from|class|pass|return|import|global|as)\b|\.(?:in|is|for|if)\b"),
        "expression_keyword",
    ),
]
_QUOTED = re.compile(r"""(\b[rR])?('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")


class ExpressionError(Exception):
    """A mistake that shows at load."""

    place: Place | None = None  # where it is, if that is not in the expression itself

    def __init__(self, key: str, /, **parameters: object) -> None:
        super().__init__(key)
        self.phrase = Phrase(key, **parameters)


class _Number(Decimal):
    def __repr__(self) -> str:  # as `ast.unparse` should show it
        return str(self)


@lru_cache(maxsize=4096)
def parse(source: str) -> ast.expr:
    """The tree, with exact numbers for its constants. It is shared, so it must not be changed."""
    if len(source) > limits.EXPRESSION_CHARACTERS:
        raise ExpressionError("expression_large")
    bare = _QUOTED.sub("''", source)
    if "#" in bare:
        raise ExpressionError("expression_syntax")
    if re.search(r"''\s+''", bare):  # Python would join the two
        raise ExpressionError("expression_comma")
    line = " ".join(_QUOTED.sub(_keep_backslashes, source).split("\n")).strip()
    try:
        tree = ast.parse(line, mode="eval").body
    except (SyntaxError, ValueError):
        habit = next((key for pattern, key in _HABITS if pattern.search(bare)), "expression_syntax")
        raise ExpressionError(habit) from None
    except (RecursionError, MemoryError):
        raise ExpressionError("expression_large") from None
    level: list[Any] = [tree]
    encoded = line.encode()
    for _ in range(limits.EXPRESSION_DEPTH):
        for node in level:
            if isinstance(node, ast.Constant) and type(node.value) is float:
                node.value = _number(encoded[node.col_offset : node.end_col_offset].decode())  # type: ignore[assignment]
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    raise ExpressionError("expression_large")


def _number(digits: str) -> Decimal:
    try:
        number = _Number(digits)
    except ArithmeticError:
        raise ExpressionError("expression_syntax") from None
    if abs(number.adjusted()) > limits.NUMBER_DIGITS:
        raise ExpressionError("expression_large")
    return number


def _keep_backslashes(quoted: re.Match[str]) -> str:
    r"""Keep a string's backslashes as typed, since most are in patterns, except in `\\ \' \" \n \t \uXXXX`."""
    if quoted[1]:
        return quoted[0]
    return _ESCAPE.sub(lambda e: e[0] if e[1] in "\\'\"nt" or len(e[1]) > 1 else "\\" + e[0], quoted[0])


def names_read(tree: ast.expr) -> set[tuple[str, str | None]]:
    """Each `values.x` and `lists.x` in a tree, as a pair. The name is None where only a call can tell it."""
    names: dict[ast.AST, str] = {}
    found: set[tuple[str, str | None]] = set()
    for node in ast.walk(tree):  # which comes to a parent before its children
        match node:
            case ast.Attribute(parent, name) | ast.Subscript(parent, ast.Constant(str() as name)):
                names[parent] = name
            case ast.Call(ast.Name("get"), [parent, ast.Constant(str() as name), *_]):
                names[parent] = name
            case ast.Name("values" | "lists" as root):
                found.add((root, names.get(node)))
    return found


def deciding_tests(node: ast.expr) -> Iterator[ast.expr]:
    """The comparisons and names that reach the result through nothing but `and`, `or`, `not`, `all` and `any`."""
    match node:
        case ast.Compare() | ast.Name():
            yield node
        case ast.BoolOp(values=parts):
            for part in parts:
                yield from deciding_tests(part)
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            yield from deciding_tests(inner)
        case ast.Call(
            func=ast.Name("all" | "any"), args=[ast.GeneratorExp(elt=inner) | ast.ListComp(elt=inner)]
        ):
            yield from deciding_tests(inner)
