"""Compiles a syntax tree, one method for each form that the language has. Any other form is refused."""

import ast
import inspect
from dataclasses import replace
from decimal import Decimal
from typing import Any

from callvet.data.plugins import Lookup
from callvet.data.quoting import quote
from callvet.expressions import checks, closures, types, values
from callvet.expressions.checks import shown
from callvet.expressions.closures import Evaluate, Loop, Target
from callvet.expressions.environment import RESERVED, Compiled, Environment, Uses
from callvet.expressions.functions import FUNCTIONS, no_repeats
from callvet.expressions.syntax import ExpressionError, parse
from callvet.expressions.types import BOOLEAN, COLLECTIONS, NUMBER, Kinds, Type
from callvet.expressions.values import MISSING, Scope

_WORDS = {"true": True, "false": False, "null": None}
_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"}
_RELATIONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_RELATIONS |= {ast.In: "in", ast.NotIn: "notin"}
_Comprehension = ast.ListComp | ast.GeneratorExp


class Compiler:
    """Compiles the expressions of one rule, and gathers what they use."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.uses = Uses()
        self._variables: dict[str, Compiled] = {}

    def value(self, source: str) -> Compiled:
        return self._any(parse(source))

    def number(self, source: str) -> Evaluate:
        return self._operand(parse(source), NUMBER.kinds).evaluate

    def condition(self, source: str) -> Evaluate:
        return self._condition(parse(source))

    def _any(self, node: ast.expr) -> Compiled:
        compiled = self._form(node)
        if compiled.type.origin:
            self.uses.origins[compiled.type.origin] = None
        return compiled

    def _form(self, node: ast.expr) -> Compiled:
        match node:
            case ast.Constant(None | bool() | int() | str() as value):
                return _constant(value)
            case ast.Constant(value) if isinstance(value, Decimal):
                return _constant(Decimal(value))
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute(parent, name):
                return self._member(node, parent, _constant(name))
            case ast.Subscript(parent, key):
                return self._member(node, parent, self._operand(key, frozenset({"text", "number"})))
            case ast.List(items) | ast.Tuple(items):
                return _list([self._any(item) for item in items])
            case ast.BoolOp(operator, parts):
                conditions = [self._condition(part) for part in parts]
                return Compiled(closures.junction(conditions, isinstance(operator, ast.Or)), BOOLEAN)
            case ast.UnaryOp(ast.Not(), operand):
                return Compiled(closures.negation(self._condition(operand)), BOOLEAN)
            case ast.UnaryOp(ast.USub(), operand):
                return _negative(self._operand(operand, NUMBER.kinds))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return self._arithmetic(node, _OPERATORS[type(operator)], left, right)
            case ast.Compare(_, relations) if all(type(relation) in _RELATIONS for relation in relations):
                return self._comparison(node)
            case ast.IfExp(test, body, orelse):
                condition, then, otherwise = self._condition(test), self._any(body), self._any(orelse)
                evaluate = closures.choice(condition, then.evaluate, otherwise.evaluate)
                return Compiled(evaluate, types.either(then.type, otherwise.type))
            case ast.ListComp() | ast.GeneratorExp():
                generate, result = self._comprehension(node)
                return Compiled(lambda scope: list(generate(scope)), result)
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(node, name, arguments)
            case ast.Call(ast.Attribute()):
                raise ExpressionError("expression_method", part=shown(node))
        raise ExpressionError("expression_form", part=shown(node))

    def _operand(self, node: ast.expr, wanted: Kinds = types.ALL) -> Compiled:
        """A part that is computed with, so that null will not do."""
        compiled = self._any(node)
        checks.expect(node, compiled.type.kinds, wanted)
        self._need(node, compiled.type)
        return compiled

    def _need(self, node: ast.expr, operand: Type) -> None:
        if operand.optional:
            self.uses.needed.setdefault(operand.origin, shown(node))

    def _condition(self, node: ast.expr) -> Evaluate:
        match node:
            case ast.Call(ast.Name("unique"), [items], []):
                return closures.call(no_repeats, [self._operand(items, frozenset({"list"})).evaluate])
        evaluate, found = self._operand(node, BOOLEAN.kinds)
        return evaluate if found is BOOLEAN else closures.condition(evaluate)

    def _name(self, name: str) -> Compiled:
        environment = self.environment
        if name in self._variables:
            return self._variables[name]
        if name in RESERVED:
            return self._reserved(name)
        if name in environment.lets:
            self.uses.add(environment.lets[name].uses)
            return environment.lets[name].compiled
        if name not in environment.arguments.names:
            hint = checks.meant(name, [*environment.arguments.names, *environment.lets, *self._variables])
            raise ExpressionError("unknown_argument", owner=environment.tool, name=quote(name), hint=hint)
        return Compiled(closures.argument(name), self._reserved("args").type.key(name))

    def _reserved(self, name: str) -> Compiled:
        environment = self.environment
        mapping = frozenset({"mapping"})
        match name:
            case "args":
                return Compiled(
                    lambda scope: scope.arguments, Type(mapping, environment.arguments, origin=(name,))
                )
            case "context":
                return Compiled(
                    lambda scope: scope.context, Type(mapping, environment.context, origin=(name,))
                )
            case "values" | "lists":
                table = getattr(environment, name)
                return Compiled(closures.constant(table), Type(mapping, constant=table, origin=(name,)))
            case "item":
                if environment.item is None:
                    raise ExpressionError("expression_item")
                return Compiled(lambda scope: scope.item, environment.item)
            case "now":
                return Compiled(lambda scope: scope.now, types.of_kinds("datetime"))
            case "today":
                if not environment.has_timezone:
                    raise ExpressionError("needs_timezone")
                return Compiled(lambda scope: scope.now.date(), types.of_kinds("date"))
        return _constant(_WORDS[name])

    def _member(self, node: ast.expr, parent_node: ast.expr, key: Compiled) -> Compiled:
        parent = self._form(parent_node)
        self._need(parent_node, parent.type)
        found = self._member_type(parent_node, parent.type, key.type)
        if found.constant is not MISSING:
            return Compiled(closures.constant(found.constant), found)
        # An omitted argument is null. Any other missing key is a mistake.
        shape = parent.type.shape if parent.type.is_argument else None
        omissible = shape and (parent.type.origin == ("args",) or key.type.constant in shape.names)
        absent = None if omissible else MISSING
        return Compiled(closures.member(parent.evaluate, key.evaluate, shown(node), absent), found)

    def _member_type(self, node: ast.expr, parent: Type, key: Type) -> Type:
        if isinstance(key.constant, str):
            checks.key(node, parent, key.constant, self.environment.tool)
            return parent.key(key.constant)
        wanted = {"mapping", "list", "text"} if "number" in key.kinds else {"mapping"}
        checks.expect(node, parent.kinds, frozenset(wanted))
        if (
            parent.row
            and isinstance(key.constant, int)
            and -len(parent.row) <= key.constant < len(parent.row)
        ):
            return replace(parent.row[key.constant], constant=MISSING)
        return types.TEXT if parent.kinds == {"text"} else replace(parent.any_member(), constant=MISSING)

    def _has(self, node: ast.expr) -> Compiled:
        steps: list[tuple[ast.expr, Compiled]] = []
        while isinstance(node, ast.Attribute | ast.Subscript):
            key = _constant(node.attr) if isinstance(node, ast.Attribute) else self._any(node.slice)
            node = node.value
            steps.insert(0, (node, key))
        root, found = self._form(node)
        for parent, key in steps:
            found = self._member_type(parent, found, key.type)
        self.uses.test(found.origin)
        return Compiled(closures.present(root, [key.evaluate for _, key in steps]), BOOLEAN)

    def _arithmetic(self, node: ast.expr, name: str, *operands: ast.expr) -> Compiled:
        left, right = (self._operand(operand) for operand in operands)
        results = {
            values.RESULTS.get((name, a, b), "") for a in left.type.kinds for b in right.type.kinds
        } - {""}
        if not results:
            raise checks.mismatch(node, left.type.kinds, right.type.kinds)
        evaluate = closures.call(values.ARITHMETIC[name], [left.evaluate, right.evaluate])
        return Compiled(evaluate, types.of_kinds(*results))

    def _comparison(self, node: ast.Compare) -> Compiled:
        nodes = [node.left, *node.comparators]
        operands = [self._any(operand) for operand in nodes]
        links = []
        for index, operator in enumerate(node.ops):
            name, left, right = _RELATIONS[type(operator)], operands[index].type, operands[index + 1].type
            checks.comparison(node, name, left, right)
            if name in ("eq", "ne"):
                if left.constant is None or right.constant is None:
                    self.uses.test(left.origin or right.origin)
            else:
                self._need(nodes[index + 1], right)
                if name not in ("in", "notin"):
                    self._need(nodes[index], left)
            mixed = left.mixed or right.mixed or (right.kinds == {"list"} and right.looped().mixed)
            links.append((closures.relation(name, mixed), operands[index + 1].evaluate))
        return Compiled(closures.comparison(operands[0].evaluate, links), BOOLEAN)

    def _comprehension(self, node: _Comprehension) -> Compiled:
        outer, loops = self._variables, []
        self._variables = dict(outer)
        try:
            for loop in node.generators:
                if loop.is_async:
                    raise ExpressionError("expression_form", part=shown(node))
                source = self._operand(loop.iter, COLLECTIONS)
                target = self._bind(loop.target, source.type.looped())
                loops.append(Loop(target, source.evaluate, [self._condition(test) for test in loop.ifs]))
            element = self._any(node.elt)
        finally:
            self._variables = outer
        cost = sum(isinstance(part, ast.expr) for part in ast.walk(node))
        evaluate = closures.comprehension(element.evaluate, loops, cost)
        return Compiled(evaluate, types.list_of(replace(element.type, constant=MISSING)))

    def _bind(self, node: ast.expr, found: Type) -> Target:
        if isinstance(node, ast.Name) and node.id not in RESERVED - {"item"}:
            slot = object()
            self._variables[node.id] = Compiled(closures.variable(slot), replace(found, constant=MISSING))
            return slot
        if not isinstance(node, ast.Tuple | ast.List):
            raise ExpressionError("expression_form", part=shown(node))
        checks.expect(node, found.kinds, frozenset({"list"}))
        row = found.row or [found.any_member()] * len(node.elts)
        if len(row) != len(node.elts):
            raise ExpressionError("expression_count", part=shown(node))
        return [self._bind(part, part_type) for part, part_type in zip(node.elts, row, strict=True)]

    def _call(self, node: ast.expr, name: str, nodes: list[ast.expr]) -> Compiled:
        if name == "has":
            if len(nodes) != 1:
                raise ExpressionError("expression_count", part=shown(node))
            return self._has(nodes[0])
        if name not in FUNCTIONS:
            if lookup := self.environment.lookup(name):
                return self._lookup(node, lookup, nodes)
            raise ExpressionError(
                "unknown_function",
                name=quote(name),
                hint=checks.meant(name, [*self.environment.lookup_names, "has", *FUNCTIONS]),
            )
        function = FUNCTIONS[name]
        most = len(nodes) if function.repeats else len(function.takes)
        if not len(function.takes) - function.optional <= len(nodes) <= most:
            raise ExpressionError("expression_count", part=shown(node))
        if name in ("any", "all"):
            operands = [self._stream(nodes[0])]
        else:
            operands = []
            for index, part in enumerate(nodes):
                wanted = function.takes[min(index, len(function.takes) - 1)]
                takes_null = name == "get" or wanted is types.ALL
                operands.append(self._any(part) if takes_null else self._operand(part, wanted))
        given = [operand.type for operand in operands]
        if given[0].kinds == {"list"} and function.items is not types.ALL:
            checks.expect(nodes[0], given[0].looped().kinds, function.items)
            self._need(getattr(nodes[0], "elt", nodes[0]), given[0].looped())
        if name == "get" and isinstance(given[1].constant, str):
            checks.key(nodes[0], given[0], given[1].constant, self.environment.tool)
        checks.arguments(name, given, self.environment)
        return Compiled(
            closures.call(function.run, [operand.evaluate for operand in operands]), function.gives(given)
        )

    def _stream(self, node: ast.expr) -> Compiled:
        """Items one at a time, so that `any` and `all` stop as soon as they know."""
        if isinstance(node, _Comprehension):
            return self._comprehension(node)
        items, found = self._operand(node, frozenset({"list"}))
        return Compiled(closures.call(values.elements, [items]), found)

    def _lookup(self, node: ast.expr, lookup: Lookup[..., Any], nodes: list[ast.expr]) -> Compiled:
        try:
            inspect.signature(lookup.function).bind(*nodes)
        except TypeError:
            raise ExpressionError("expression_count", part=shown(node)) from None
        self.uses.lookups = True

        def ask(scope: Scope, *given: Any) -> Any:
            scope.spend(10)
            return scope.ask(lookup, values.as_json(scope, given))

        return Compiled(closures.call(ask, [self._any(part).evaluate for part in nodes]), Type())


def _constant(value: Any) -> Compiled:
    return Compiled(closures.constant(value), types.of_constant(value))


def _negative(operand: Compiled) -> Compiled:
    value = operand.type.constant
    if isinstance(value, int | Decimal):
        return _constant(-value if isinstance(value, int) else value.copy_negate())
    return Compiled(closures.call(values.ARITHMETIC["sub"], [closures.constant(0), operand.evaluate]), NUMBER)


def _list(items: list[Compiled]) -> Compiled:
    if all(item.type.constant is not MISSING for item in items):
        return _constant([item.type.constant for item in items])
    evaluate = closures.call(lambda scope, *found: list(found), [item.evaluate for item in items])
    return Compiled(evaluate, Type(frozenset({"list"}), row=tuple(item.type for item in items)))
