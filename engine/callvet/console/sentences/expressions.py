"""An expression in words. Whatever has no sure and readable wording is shown as it was written."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from callvet.checking.masking import is_secret_name
from callvet.checking.ruleset import RuleSet
from callvet.console import titles
from callvet.console.sentences.words import Style, Words, Writer, code, label, path_label, words
from callvet.data import paths
from callvet.data.findings import MASKED
from callvet.expressions.functions import FUNCTIONS
from callvet.expressions.syntax import ExpressionError, parse
from callvet.schemas.shape import Shape

_LONGEST = 160  # parts of one wording; more than this is harder to read than the expression
_MOST_SHOWN_VALUES = 12
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CONSTANTS = {"true": True, "false": False, "null": None}
_ORDERS: dict[type, str] = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_SIGNS: dict[type, str] = {ast.Add: " + ", ast.Sub: " − ", ast.Mult: " × ", ast.Div: " ÷ "}
_TESTS = {("startswith", 2), ("endswith", 2), ("matches", 2), ("has", 1), ("all", 1), ("any", 1)}
_MEASURES = ("len", "sum", "count", "round", "abs", "lower", "date")
# By name and number of arguments, the functions whose wording is `ui_rules_NAME_NUMBER`.
_WORDED = {
    *((name, 1) for name in ("len", "sum", "abs", "sorted", "unique", "lower")),
    *((name, count) for name in ("min", "max", "round", "count") for count in (1, 2)),
}


class _Variable(NamedTuple):
    shape: Shape | None  # known if the loop goes over an argument
    is_omitted: bool  # as in "the total of price over all lines"


class _NoWording(Exception):
    pass


class Expressions(Writer):
    """Words for the expressions of one rule. `used_lets` gathers the `let` names that they mention."""

    def __init__(
        self,
        rules: RuleSet,
        language: str,
        arguments: Shape,
        context: Shape | None,
        lets: Mapping[str, str],
        reads_history: bool = False,
    ) -> None:
        super().__init__(language)
        self.rules = rules
        self.used_lets: dict[str, None] = {}
        self._arguments, self._context, self._lets = arguments, context, lets
        self._reads_history = reads_history  # if not, `calls` and `latest` are lookups of the host's
        self.shows_amounts = True  # whether a value's title is followed by what it is at present
        self._loops: dict[str, _Variable] = {}  # those of the loops that are being worded

    def condition(self, source: str, must: bool = False) -> Words:
        """`amount is at most 5`, or `amount must be at most 5`."""
        with suppress(_NoWording):
            return _readable(self._test(parse(source), must, False))
        return self.say("as_written", "must" if must else "text", a=code(source))

    def value(self, source: str) -> Words:
        steps = source.split(".")  # an option's `values.x` may have keys that an expression could not
        if steps[0] == "values" and steps[1:] and paths.exists(self.rules.values, tuple(steps[1:])):
            return self._staff_value([ast.Constant(step) for step in steps[1:]])
        with suppress(_NoWording, ExpressionError):
            return _readable(self._noun(parse(source)))
        return code(source)

    def definitions(self) -> Iterator[Words]:
        """A sentence for each `let` name that was mentioned, and for those that these mention."""
        done: set[str] = set()
        while name := next((each for each in self.used_lets if each not in done), None):
            done.add(name)
            if source := self._lets[name]:
                is_test = _is_test(parse(source))
                meaning = self.condition(source) if is_test else self.value(source)
                key = "let_test" if is_test else "let_value"
                yield self.sentence(self.say(key, name=words(label(name), "name"), meaning=meaning))

    def staff_list(self, name: str) -> Words:
        style: Style = "list" if name in self.rules.staff_lists else "name"
        return self.say("list", name=words(titles.list_title(self.rules, name, self.language), style, name))

    def value_title(self, steps: Sequence[str]) -> Words:
        return words(titles.value_title(self.rules, steps, self.language), "limit")

    # Conditions

    def _test(self, node: ast.expr, must: bool, negated: bool) -> Words:
        form = ("must_not" if negated else "must") if must else ("not" if negated else "text")
        match node:
            case ast.UnaryOp(ast.Not(), inner):
                return self._test(inner, must, not negated)
            case ast.BoolOp(op, parts):
                return self._combined(parts, isinstance(op, ast.And) != negated, must, negated)
            case ast.Compare(left, [op], [right]):
                return self._comparison(left, op, right, must, negated)
            case ast.Compare(left, ops, others):
                pairs = zip(pairwise([left, *others]), ops, strict=True)
                return self._combined(
                    [ast.Compare(a, [op], [b]) for (a, b), op in pairs], not negated, must, negated
                )
            case ast.Call(ast.Name("has"), [a]):
                return self.say("has", form, a=self._operand(a))
            case ast.Call(ast.Name("unique"), [a]):
                return self.say("no_repeats", form, a=self._operand(a))
            case ast.Call(ast.Name("matches"), [a, ast.Constant(str() as pattern)]):
                return self.say("matches", form, a=self._operand(a), b=words(pattern, "code"))
            case ast.Call(ast.Name("startswith" | "endswith" as name), [a, b]):
                return self.say(name, form, a=self._operand(a), b=self._choices(b) or self._operand(b))
            case ast.Call(ast.Name("all" | "any" as name), [ast.GeneratorExp() | ast.ListComp() as loop]):
                is_every = (name == "all") != negated
                with self._looping(loop) as each:
                    test = self._grouped(loop.elt, must and is_every, negated)
                key = "every" if is_every else "some"
                return self.say(key, "must" if must else "text", each=each, test=test)
            case ast.Name(name) if name not in self._loops and self._lets.get(name, "").startswith("unique("):
                return self._test(parse(self._lets[name]), must, negated)  # a list, except as a condition
            case ast.Name() | ast.Attribute() | ast.Subscript() | ast.Call() if not _is_test(node):
                return self.say("is_true", form, a=self._operand(node))
        raise _NoWording

    def _combined(self, parts: Sequence[ast.expr], is_all: bool, must: bool, negated: bool) -> Words:
        tests = [self._grouped(part, must and is_all, negated) for part in parts]
        if is_all:
            return self.join("all_of", tests)
        either = self.join("any_of", tests)
        return self.say("must_any", tests=either) if must else either

    def _grouped(self, node: ast.expr, must: bool, negated: bool) -> Words:
        """In brackets, if its own `and`, `or` or `every` could be read as reaching further."""
        test, inner = self._test(node, must, negated), node
        while isinstance(inner, ast.UnaryOp):
            inner = inner.operand
        match inner:
            case ast.BoolOp() | ast.Compare(_, [_, _, *_]) | ast.Call(ast.Name("all" | "any")):
                return self.say("brackets", inner=test)
        return test

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr, must: bool, negated: bool) -> Words:
        if order := _ORDERS.get(type(op)):
            order = _OPPOSITES[order] if negated else order
            if _is_fixed(left) and not _is_fixed(right):  # `0 < amount` reads better from the other side
                left, right, order = right, left, order.translate(str.maketrans("lg", "gl"))
            key = f"time_{order}" if self._is_time(left) or self._is_time(right) else order
            return self.say(key, "must" if must else "text", a=self._side(left), b=self._side(right))
        negated ^= isinstance(op, ast.NotEq | ast.NotIn)
        is_equality = isinstance(op, ast.Eq | ast.NotEq)
        if is_equality and _is_fixed(left) and not _is_fixed(right):
            left, right = right, left
        a, b = self._side(left, grouped=False), Words()
        match right:
            case ast.Name("null") | ast.Constant(None) if is_equality:
                key, negated = "has", not negated
            case ast.List([]) if is_equality:
                key = "is_empty"
            case _ if is_equality:
                key, b = "same" if isinstance(right, ast.Constant) else "eq", self._side(right, grouped=False)
            case ast.List([_, *_]) | ast.Tuple([_, *_]):
                key, b = "is", self._choices(right)
            case ast.Attribute(ast.Name("lists")) | ast.Subscript(ast.Name("lists"), ast.Constant()):
                key, b = "on_list", self._operand(right)
            case _:
                key, b = "in", self._operand(right)
        form = ("must_not" if negated else "must") if must else ("not" if negated else "text")
        return self.say(key, form, a=a, b=b)

    def _choices(self, node: ast.expr) -> Words:
        items = node.elts if isinstance(node, ast.List | ast.Tuple) else []
        return self.some("or", [self._operand(item, grouped=False) for item in items])

    def _is_time(self, node: ast.expr) -> bool:
        """Whether it is surely a date or a time, which is earlier or later rather than less or more."""
        match node:
            case ast.Name("now" | "today") | ast.Call(ast.Name("date" | "datetime")):
                return True
            case ast.Constant(str() as text):
                return bool(_ISO_DATE.match(text))
            case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Call(ast.Name("days" | "hours"))):
                return self._is_time(left)
            case ast.Name(name) if name in self._arguments.names and name not in self._loops:
                return self._arguments.child(name).keyword("format") in ("date", "date-time")
        return False

    # Values

    def _side(self, node: ast.expr, grouped: bool = True) -> Words:
        """One side of a comparison, where arithmetic needs no brackets."""
        is_bare = isinstance(node, ast.BinOp) or (
            isinstance(node, ast.Call) and ast.unparse(node.func) in _MEASURES
        )
        return self._noun(node) if is_bare else self._operand(node, grouped)

    def _operand(self, node: ast.expr, grouped: bool = True) -> Words:
        """In brackets, unless it is plain where it starts and ends."""
        noun = self._noun(node, grouped)
        return noun if _is_simple(node) else self.say("brackets", inner=noun)

    def _noun(self, node: ast.expr, grouped: bool = True) -> Words:
        if _is_test(node):
            return self.say("whether", test=self._test(node, False, False))
        match node:
            case ast.Constant(value):
                return self.data(value, grouped=grouped)
            case ast.UnaryOp(ast.USub(), inner):
                return words("-") + self._operand(inner, grouped)
            case ast.List(items) | ast.Tuple(items):
                shown = self.some("commas", [self._operand(item, grouped=False) for item in items])
                return self.say("list_of", items=shown) if items else self.say("empty_list")
            case ast.BinOp(left, ast.Mod(), right):
                return self.say("remainder", a=self._operand(left), b=self._operand(right))
            case ast.BinOp(left, op, right):
                a, b = (
                    self._noun(side) if _binds_first(side, op, side is left) else self._operand(side)
                    for side in (left, right)
                )
                return a + words(_SIGNS[type(op)]) + b
            case ast.IfExp(test, a, b):
                condition = self._grouped(test, False, False)
                return self.say("if_else", test=condition, a=self._operand(a), b=self._operand(b))
            case ast.GeneratorExp(item) | ast.ListComp(item):
                with self._looping(node) as each:
                    if isinstance(item, ast.Name) and item.id == ast.unparse(node.generators[0].target):
                        return self.say("each_one", each=each)
                    return self.say("for_each", a=self._operand(item), each=each)
            case ast.Call(ast.Name(name), arguments) if name != "get" or len(arguments) > 2:
                return self._call(name, arguments)
        return self._reference(node)

    def _call(self, name: str, arguments: list[ast.expr]) -> Words:
        match name, arguments:
            case "date" | "datetime", [ast.Constant(str() as text)]:
                return words(text)
            case "datetime", [a]:
                return self._operand(a)
            case "date", [a]:
                return self.say("date_of", a=self._operand(a))
            case "days" | "hours", [a] if _is_fixed(a):
                is_one = isinstance(a, ast.Constant) and a.value == 1
                return self.say(name, "one" if is_one else "text", a=self._operand(a))
            case "days" | "hours", [a]:  # it converts either way, and this wording holds for both
                return self.say(name, "either", a=self._operand(a))
            case "get", [parent, step, default]:
                found = self._reference(ast.Subscript(parent, step))
                return self.say("or_else", a=found, b=self._operand(default))
            case "len", [ast.Name(sent) as a] if (kind := self._type_of(sent)) in ("string", "array"):
                return self.say(f"len_{kind}", a=self._operand(a))
            case "calls" | "latest", [tools, *rest] if self._reads_history:
                given = [self._choices(tools) or self._operand(tools), *map(self._operand, rest)]
                return self.say(name, **dict(zip("abc", given, strict=False)))
            case "sum", [ast.GeneratorExp(item) | ast.ListComp(item) as loop]:
                with self._looping(loop, may_omit=True) as each:
                    key = "sum_all" if any(v.is_omitted for v in self._loops.values()) else "sum_each"
                    return self.say(key, a=self._operand(item), each=each)
        given = [self._operand(argument) for argument in arguments]
        if (name, len(given)) in _WORDED:
            return self.say(f"{name}_{len(given)}", **dict(zip("abc", given, strict=False)))
        if name in FUNCTIONS:
            raise _NoWording
        key = "lookup" if given else "lookup_plain"
        return self.say(key, name=words(label(name), "name"), given=self.join("and", given))

    def _type_of(self, name: str) -> str:
        """An argument's one type, if it has only one."""
        is_argument = name in self._arguments.names and name not in self._loops
        types = self._arguments.child(name).types - {"null"} if is_argument else frozenset()
        return next(iter(types)) if len(types) == 1 else ""

    @contextmanager
    def _looping(self, node: ast.GeneratorExp | ast.ListComp, may_omit: bool = False) -> Iterator[Words]:
        """Gives the words for what the loop goes over, and knows its variables meanwhile."""
        loop, outer = node.generators[0], self._loops
        match loop.target, loop.iter:
            case ast.Name(name), source:
                pairs = [(name, source)]
            case ast.Tuple(names), ast.Call(ast.Name("zip"), sources) if len(names) == len(sources):
                pairs = [(ast.unparse(name), source) for name, source in zip(names, sources, strict=True)]
            case _:
                raise _NoWording
        if len(node.generators) > 1 or not all(
            name.isidentifier() and name not in outer for name, _ in pairs
        ):
            raise _NoWording
        omitted = may_omit and not (outer or loop.ifs or pairs[1:]) and _reads_only(node.elt, pairs[0][0])
        over = [
            self.say("each_in", name=words(label(name), "name"), a=self._operand(of)) for name, of in pairs
        ]
        each = self._operand(loop.iter) if omitted else self.join("paired", over)
        self._loops = outer | {name: _Variable(self._item_shape(of), omitted) for name, of in pairs}
        try:
            if loop.ifs:
                test = self._test(
                    ast.BoolOp(ast.And(), loop.ifs) if loop.ifs[1:] else loop.ifs[0], False, False
                )
                each = self.say("where", each=each, test=test)
            yield each
        finally:
            self._loops = outer

    def _item_shape(self, source: ast.expr) -> Shape | None:
        if isinstance(source, ast.Name) and self._type_of(source.id) == "array":
            return self._arguments.child(source.id).item
        return None

    def _reference(self, node: ast.expr) -> Words:
        """A name, or a path from one."""
        root, steps = split_path(node)
        if not isinstance(root, ast.Name):
            if not steps:
                raise _NoWording
            return self._members(self._operand(root), steps)
        name, keys = root.id, fixed_keys(steps)
        if name in self._loops:
            shape, is_omitted = self._loops[name]
            labels = ["" if is_omitted else label(name), path_label(shape, keys)]
            return self._members(words(" › ".join(filter(None, labels)), "name"), steps[len(keys) :])
        if name in _CONSTANTS:
            return self.data(_CONSTANTS[name])
        if name in ("now", "today", "item"):
            return self._members(self.say(name), steps)
        if name in ("args", "context", "values", "lists") and not keys:
            raise _NoWording
        if name == "values":
            return self._staff_value(steps)
        if name == "lists":
            return self._list_data(keys[0], steps[1:])
        if name in self._lets:
            self.used_lets[name] = None
            found = words(path_label(None, (name, *keys)), "name")
        elif name == "context":
            found = self.say("context", name=words(path_label(self._context, keys), "name"))
        else:
            found = words(path_label(self._arguments, keys if name == "args" else (name, *keys)), "name")
        return self._members(found, steps[len(keys) :])

    def _members(self, owner: Words, steps: Sequence[ast.expr]) -> Words:
        for number, step in enumerate(steps):
            if number and not isinstance(steps[number - 1], ast.Constant | ast.UnaryOp):
                owner = self.say("brackets", inner=owner)
            match step:
                case ast.Constant(str() as key):
                    owner = self.say("member", owner=owner, key=words(label(key), "name"))
                case ast.Constant(0):
                    owner = self.say("first", owner=owner)
                case ast.UnaryOp(ast.USub(), ast.Constant(1)):
                    owner = self.say("last", owner=owner)
                case ast.Constant() | ast.UnaryOp():
                    raise _NoWording
                case _:
                    owner = self.say("entry", owner=owner, key=self._operand(step))
        return owner

    def _list_data(self, name: str, steps: Sequence[ast.expr]) -> Words:
        match steps:
            case [entry, ast.Constant(str() as column)]:
                about = self.rules.staff_lists.get(name)
                declared = about and about.settings and about.settings.columns.get(column)
                shown = words(declared.header if declared else label(column), "name")
                return self.say(
                    "column", list=self.staff_list(name), entry=self._operand(entry), column=shown
                )
            case [entry]:
                return self.say("entry", owner=self.staff_list(name), key=self._operand(entry))
            case []:
                return self.staff_list(name)
        raise _NoWording

    def _staff_value(self, steps: Sequence[ast.expr]) -> Words:
        """By its title, with what it is at present."""
        keys = fixed_keys(steps)
        named, rest = self.value_title(keys), steps[len(keys) :]
        found: Any = paths.at(self.rules.values, keys) if paths.exists(self.rules.values, keys) else None
        if rest and isinstance(found, Mapping):
            by = self.join("and", map(self._operand, rest))
            named = self.say("value_for", name=named, keys=self.say("brackets", inner=by) if rest[1:] else by)
        else:
            named = self._members(named, rest)
        is_known = found is not None and (not rest or isinstance(found, Mapping))
        if not (self.shows_amounts and is_known) or _size(found) > _MOST_SHOWN_VALUES:
            return named
        is_secret = any(map(is_secret_name, keys))
        return self.say(
            "value_now", name=named, value=words(MASKED) if is_secret else self.data(found, grouped=True)
        )


def split_path(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """`a.b[c]` as `a`, and the keys `'b'` and `c`."""
    match node:
        case ast.Attribute(parent, name):
            step: ast.expr = ast.Constant(name)
        case ast.Subscript(parent, step) | ast.Call(ast.Name("get"), [parent, step]):
            pass
        case _:
            return node, []
    root, steps = split_path(parent)
    return root, [*steps, step]


def fixed_keys(steps: Sequence[ast.expr]) -> tuple[str, ...]:
    """The keys that a path starts with, as far as they are written out."""
    keys = []
    for step in steps:
        if not (isinstance(step, ast.Constant) and isinstance(step.value, str)):
            break
        keys.append(step.value)
    return tuple(keys)


def _readable(wording: Words) -> Words:
    if len(wording.parts) > _LONGEST:
        raise _NoWording
    return wording


def _is_test(node: ast.expr) -> bool:
    match node:
        case ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
            return True
        case ast.Call(ast.Name(name), arguments):
            return (name, len(arguments)) in _TESTS
    return False


def _is_fixed(node: ast.expr) -> bool:
    """Whether it is the same in every call."""
    match node:
        case ast.Constant() | ast.Name("null" | "true" | "false") | ast.List([]):
            return True
        case ast.UnaryOp(ast.USub(), inner) | ast.Call(ast.Name("days" | "hours"), [inner]):
            return _is_fixed(inner)
    root, steps = split_path(node)
    return isinstance(root, ast.Name) and root.id == "values" and len(fixed_keys(steps)) == len(steps)


def _is_simple(node: ast.expr) -> bool:
    match node:
        case ast.Constant() | ast.Name() | ast.Attribute() | ast.Subscript() | ast.List([]):
            return True
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | Decimal())) | ast.Call(ast.Name("get"), [_, _]):
            return True
        case ast.Call(ast.Name("datetime" | "days" | "hours"), [_]):  # which put their own brackets
            return True
        case ast.Call(ast.Name("date"), [ast.Constant()]):
            return True
    return False


def _binds_first(side: ast.expr, op: ast.operator, is_left: bool) -> bool:
    """Whether school arithmetic works this side out first, so that it needs no brackets."""
    if not isinstance(side, ast.BinOp) or isinstance(side.op, ast.Mod):
        return False
    inner, outer = (isinstance(each, ast.Mult | ast.Div) for each in (side.op, op))
    return inner > outer or (is_left and inner == outer)


def _reads_only(node: ast.expr, variable: str) -> bool:
    """Whether it reads nothing but the keys of a loop's variable, so that the variable need not be named."""
    names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
    owners = [each.value for each in ast.walk(node) if isinstance(each, ast.Attribute)]
    return set(names) == {variable} and len(names) == sum(isinstance(each, ast.Name) for each in owners)


def _size(value: Any) -> int:
    return sum(_size(member) for _, member in paths.members(value)) or 1
