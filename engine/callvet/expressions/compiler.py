"""Compiles a syntax tree, one method for each form that the language has. Any other form is refused."""

import ast
import inspect
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from callvet.data.plugins import JSON_TYPES, Lookup
from callvet.data.quoting import quote
from callvet.expressions import checks, conversation, declared, scaled, tables, types, values
from callvet.expressions.checks import shown
from callvet.expressions.environment import RESERVED, Compiled, Environment, Uses
from callvet.expressions.functions import FUNCTIONS, mapping_of, no_repeats
from callvet.expressions.program import Evaluate, Program, Target, once
from callvet.expressions.scaled import Scaled
from callvet.expressions.syntax import ExpressionError, deciding_tests, names_read, parse
from callvet.expressions.types import BOOLEAN, COLLECTIONS, LIST, MAPPING, NUMBER, Kinds, Type
from callvet.expressions.values import MISSING, Scope
from callvet.schemas.shape import Shape

_WORDS = {"true": True, "false": False, "null": None}
_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"}
_RELATIONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_RELATIONS |= {ast.In: "in", ast.NotIn: "notin"}
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SIGNS |= {"add": "+", "sub": "-", "mul": "*"}
_ON_NUMBERS = frozenset({"abs", "round", "days", "hours", "min", "max", "sorted", "unique", "count"})
_Comprehension = ast.ListComp | ast.GeneratorExp


class Code(NamedTuple):
    text: str  # Python source that can be used as an operand without more brackets
    type: Type
    scaled: Scaled | None = None  # for a number, its scaled form, which further arithmetic can use


class Compiler:
    """Compiles the expressions of one rule, and gathers what they use."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.uses = Uses()
        self._program = Program()
        self._variables: dict[str, Code] = {}
        self._names = 0
        self._negated = False  # whether a call fares worse if the part being compiled is true
        self._deciding: set[ast.expr] = set()  # the comparisons and names for which `_negated` is reliable

    def value(self, source: str) -> Compiled:
        code = self._any(self._parse(source), nullable=True)
        return Compiled(self._program.link(code.text), code.type)

    def number(self, source: str) -> Evaluate:
        return self._program.link(_as_number(self._operand(self._parse(source), NUMBER.kinds)).text)

    def condition(self, source: str, tightens: bool = False) -> Evaluate:
        """Compile a condition. `tightens` is for a `when`, where being true makes a call fare worse."""
        tree = self._parse(source)
        self._deciding = set(deciding_tests(tree))
        return self._program.link(self._negation(tree) if tightens else self._condition(tree))

    def option(self, source: str, wanted: Kinds) -> Compiled:
        code = self._operand(self._parse(source), wanted)
        if wanted == NUMBER.kinds:
            code = _as_number(code)
        return Compiled(self._program.link(code.text), code.type)

    @contextmanager
    def only_shown(self) -> Iterator[None]:
        """For compiling a message's expressions. They decide nothing, so their tests and lists are not recorded."""
        uses = self.uses
        before = set(uses.compared), dict(uses.gaps), set(uses.blocklists), set(uses.allowlists)
        try:
            yield
        finally:
            uses.compared, uses.gaps, uses.blocklists, uses.allowlists = before

    def _parse(self, source: str) -> ast.expr:
        tree = parse(source)
        self.uses.named |= names_read(tree)
        return tree

    def _negation(self, node: ast.expr) -> str:
        """A condition under a `not`."""
        self._negated = not self._negated
        try:
            return self._condition(node)
        finally:
            self._negated = not self._negated

    def _any(self, node: ast.expr, nullable: bool = False) -> Code:
        code = self._form(node)
        if code.type.origin:
            self.uses.origins[code.type.origin] = None
        return self._as_declared(node, code, whole=True, nullable=nullable)

    def _as_declared(self, node: ast.expr, code: Code, *, whole: bool, nullable: bool) -> Code:
        """The code, with a check of its type if it reads from `context`."""
        shape = code.type.shape
        if code.type.origin[:1] != ("context",) or not code.type.origin[1:] or shape is None:
            return code
        if shape.types == JSON_TYPES or not isinstance(node, ast.Attribute | ast.Subscript | ast.Name):
            return code
        check = declared.type_check(shape, node, whole, nullable or code.type.may_be_absent)
        return Code(self._apply(check, code.text), code.type)

    def _form(self, node: ast.expr) -> Code:
        match node:
            case ast.Constant(None | bool() | int() | str() as value):
                return self._constant(value)
            case ast.Constant(value) if isinstance(value, Decimal):
                return self._constant(Decimal(value))
            case ast.Name(name):
                return self._name(name, node in self._deciding)
            case ast.Attribute(parent, name):
                return self._member(node, parent, self._constant(name))
            case ast.Subscript(parent, key):
                return self._member(node, parent, self._operand(key, frozenset({"text", "number"})))
            case ast.List(items) | ast.Tuple(items):
                return self._list([self._any(item) for item in items])
            case ast.BoolOp(junction, parts):
                word = " or " if isinstance(junction, ast.Or) else " and "
                return Code(f"({word.join(map(self._condition, parts))})", BOOLEAN)
            case ast.UnaryOp(ast.Not(), operand):
                return Code(f"(not {self._negation(operand)})", BOOLEAN)
            case ast.UnaryOp(ast.USub(), operand):
                return self._negative(node, self._operand(operand, NUMBER.kinds))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return self._arithmetic(
                    node, _OPERATORS[type(sign)], self._operand(left), self._operand(right)
                )
            case ast.Compare(_, relations) if all(type(relation) in _RELATIONS for relation in relations):
                return self._comparison(node)
            case ast.IfExp(test, body, orelse):
                condition, then, other = self._condition(test), self._any(body), self._any(orelse)
                return Code(
                    f"({then.text} if {condition} else {other.text})", types.either(then.type, other.type)
                )
            case ast.ListComp() | ast.GeneratorExp():
                element, loops = self._comprehension(node)
                return Code(f"[{element.text} {loops}]", types.list_of(element.type))
            case ast.DictComp(key, value, generators):
                pairs, loops = self._comprehension(
                    ast.ListComp(ast.Tuple([key, value], ast.Load()), generators)
                )
                for part, found in zip([key], pairs.type.row or (), strict=False):
                    checks.expect(part, found.kinds, frozenset({"text", "number"}))
                return Code(self._apply(mapping_of, f"[{pairs.text} {loops}]"), Type(MAPPING))
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(node, name, arguments)
            case ast.Call(ast.Attribute()):
                raise ExpressionError("expression_method", part=shown(node))
        raise ExpressionError("expression_form", part=shown(node))

    def _operand(self, node: ast.expr, wanted: Kinds = types.ALL) -> Code:
        """A part that is computed with, so that null will not do."""
        code = self._any(node)
        tables.usable(node, code.type, wanted, self.uses, self.environment)
        checks.expect(node, code.type.kinds, wanted)
        self._need(node, code.type)
        return code

    def _need(self, node: ast.expr, operand: Type) -> None:
        """Note that the rule computes with an optional argument, so that the load can ask for a `has` test of it."""
        if operand.optional:
            self.uses.needed.setdefault(operand.origin, shown(node))

    def _condition(self, node: ast.expr) -> str:
        match node:
            case ast.Call(ast.Name("unique"), [items], []):
                return self._apply(no_repeats, _as_numbers(self._operand(items, LIST)).text)
            case ast.IfExp(test, body, orelse):
                condition, then, other = map(self._condition, (test, body, orelse))
                return f"({then} if {condition} else {other})"
        code = self._operand(node, BOOLEAN.kinds)
        return code.text if code.type is BOOLEAN else f"truth({code.text})"

    def _constant(self, value: Any) -> Code:
        return Code(self._program.constant(value), types.of_constant(value))

    def _apply(self, function: Callable[..., Any], *operands: str) -> str:
        return f"{self._program.constant(function)}({', '.join(('s', *operands))})"

    def _fresh_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def _scaled(self, code: Code) -> Scaled | None:
        """The code as a scaled integer, or None if it may not be a number. A sure `integer` needs no converting."""
        if code.scaled or code.type.kinds != NUMBER.kinds:
            return code.scaled
        if (shape := self._vouched(code.type)) and shape.integer_only:
            return Scaled(code.text, 0)
        if code.type.constant is MISSING:
            return scaled.of_code(code.text)
        return scaled.of_constant(self._program.constant(scaled.millionths(code.type.constant)))

    def _vouched(self, found: Type) -> Shape | None:
        """The shape that a value is sure to fit, if any. None where the schema has defaults, which need not fit it."""
        shape = found.shape if self.environment.validated and found.is_argument and found.certain else None
        return shape if shape and not shape.document.has_defaults else None

    def _name(self, name: str, decides: bool = False) -> Code:
        environment = self.environment
        if name in self._variables:
            return self._variables[name]
        if name in RESERVED:
            return self._reserved(name)
        if name in environment.lets:
            let = environment.lets[name]
            evaluate, found = let.compiled
            self.uses.add(let.uses, self._negated)
            # Only where a `let` name is used is it known whether its lists allow or block. The two match differently,
            # so it is compiled again for this use.
            if decides and let.uses.searched and found.kinds == BOOLEAN.kinds:
                if self._negated not in let.as_condition:
                    own = Compiler(let.environment).condition(let.source, tightens=self._negated)
                    let.as_condition[self._negated] = once(own)
                evaluate = let.as_condition[self._negated]
            return Code(self._apply(evaluate), found)
        if name not in environment.arguments.names:
            hint = checks.meant(name, [*environment.arguments.names, *environment.lets, *self._variables])
            raise ExpressionError("unknown_argument", owner=environment.tool, name=quote(name), hint=hint)
        return Code(
            f"s.with_defaults.get({self._program.constant(name)})", self._reserved("args").type.key(name)
        )

    def _reserved(self, name: str) -> Code:
        environment = self.environment
        if name not in _WORDS:
            self.uses.roots.add(name)
        match name:
            case "args":
                return Code(
                    "s.with_defaults", Type(MAPPING, environment.arguments, origin=(name,), certain=True)
                )
            case "context":
                return Code("s.context", Type(MAPPING, environment.context, origin=(name,)))
            case "values" | "lists":
                table = getattr(environment, name)
                return Code(self._program.constant(table), Type(MAPPING, constant=table, origin=(name,)))
            case "item":
                if environment.item is None:
                    raise ExpressionError("expression_item")
                return Code("s.item", environment.item)
            case "now":
                return Code("s.now", types.of_kinds("datetime"))
            case "today":
                if not environment.has_timezone:
                    raise ExpressionError("needs_timezone")
                return Code("s.now.date()", types.of_kinds("date"))
        return self._constant(_WORDS[name])

    def _member(self, node: ast.expr, parent_node: ast.expr, key: Code) -> Code:
        parent = self._as_declared(parent_node, self._form(parent_node), whole=False, nullable=False)
        self._need(parent_node, parent.type)
        found = checks.member(parent_node, parent.type, key.type, self.environment.tool)
        if found.constant is not MISSING:
            return Code(self._program.constant(found.constant), found)
        if parent.type.kinds in (MAPPING, {"entries"}):
            tables.lookup_in(node, key.type, parent.type, self.environment)
        self.uses.gaps |= dict.fromkeys(tables.gaps(node, parent.type, key.type, self.environment))
        found = replace(found, cells=tables.cells(parent.type, key.type, self.environment))
        if parent.type.is_argument and parent.type.certain and found.certain:
            return Code(f"{parent.text}[{key.text}]", found)  # plain JSON, and the schema requires the key
        # An omitted argument is null. Any other missing key is a mistake.
        shape = parent.type.shape if parent.type.is_argument else None
        omissible = shape and (parent.type.origin == ("args",) or key.type.constant in shape.names)
        absent, source = self._program.constant(None if omissible else MISSING), self._program.constant(node)
        return Code(f"read(s, {parent.text}, {key.text}, {absent}, {source})", found)

    def _has(self, node: ast.expr) -> Code:
        """The value at a path, or null where any step is missing."""
        if not isinstance(node, ast.Attribute | ast.Subscript):
            return self._form(node)
        parent = self._has(node.value)
        key = self._constant(node.attr) if isinstance(node, ast.Attribute) else self._has(node.slice)
        found = checks.member(node.value, parent.type, key.type, self.environment.tool)
        self._note_compared(key.type)
        if parent.type.kinds == MAPPING:
            tables.lookup_in(node, key.type, parent.type, self.environment)
        found = replace(found, cells=tables.cells(parent.type, key.type, self.environment))
        code = Code(f"peek(s, {parent.text}, {key.text})", found)
        return self._as_declared(node, code, whole=False, nullable=True)

    def _note_compared(self, *operands: Type) -> None:
        """Note what the rule compares. A comparison may be the guard that keeps a missing key away from a table."""
        if all(operand.constant is not None for operand in operands):
            self.uses.compared.update(operand.origin for operand in operands if operand.origin)
            self.uses.compared.update(each.constant for each in operands if isinstance(each.constant, str))

    def _like(self, node: ast.expr, operand: Type, other: Type) -> None:
        """If `other` is a number, require a number in every table cell that `operand` may be."""
        if other.kinds == NUMBER.kinds or (other.is_argument and _may_spell_number(other)):
            tables.usable(node, operand, NUMBER.kinds, self.uses, self.environment)

    def _list(self, items: list[Code]) -> Code:
        if all(item.type.constant is not MISSING for item in items):
            return self._constant([item.type.constant for item in items])
        return Code(
            f"[{', '.join(item.text for item in items)}]", Type(LIST, row=tuple(item.type for item in items))
        )

    def _negative(self, node: ast.expr, operand: Code) -> Code:
        value = operand.type.constant
        if isinstance(value, int | Decimal):
            return self._constant(-value if isinstance(value, int) else value.copy_negate())
        return self._arithmetic(node, "sub", self._constant(0), operand)

    def _arithmetic(self, node: ast.expr, name: str, left: Code, right: Code) -> Code:
        self._like(node, left.type, right.type)
        self._like(node, right.type, left.type)
        results = {
            values.RESULTS.get((name, a, b), "") for a in left.type.kinds for b in right.type.kinds
        } - {""}
        if not results:
            raise checks.mismatch(node, left.type.kinds, right.type.kinds)
        if "text" not in results or "number" in results:
            left, right = _as_number(left), _as_number(right)
        if name in _SIGNS and (first := self._scaled(left)) and (second := self._scaled(right)):
            return _number(scaled.combine(first, _SIGNS[name], second))
        return Code(self._apply(values.ARITHMETIC[name], left.text, right.text), types.of_kinds(*results))

    def _comparison(self, node: ast.Compare) -> Code:
        nodes = [node.left, *node.comparators]
        tests_for_null = any(isinstance(each, ast.Name) and each.id == "null" for each in nodes)
        operands = [self._any(operand, tests_for_null) for operand in nodes]
        # An operand in the middle of a chain is worked out once, and only if the chain gets that far.
        named = (
            [Code(self._fresh_name(), code.type) for code in operands[:-1]]
            if len(nodes) > 2
            else operands[:1]
        )
        named.append(operands[-1])
        links = [
            self._relation(node, _RELATIONS[type(sign)], nodes[index : index + 2], *named[index : index + 2])
            for index, sign in enumerate(node.ops)
        ]
        text = links.pop()
        if links:
            for link, name, operand in reversed(list(zip(links, named[1:], operands[1:], strict=False))):
                text = f"(lambda {name.text}: {link} and {text})({operand.text})"
            text = f"(lambda {named[0].text}: {text})({operands[0].text})"
        return Code(text, BOOLEAN)

    def _relation(self, node: ast.expr, name: str, nodes: list[ast.expr], left: Code, right: Code) -> str:
        if name in ("lt", "le", "gt", "ge"):
            self._like(nodes[0], left.type, right.type)
            self._like(nodes[1], right.type, left.type)
        self._note_compared(left.type, right.type)
        checks.comparison(node, name, left.type, right.type, self.environment)
        mixed = (
            left.type.mixed or right.type.mixed or (right.type.kinds == LIST and right.type.looped().mixed)
        )
        if name in ("in", "notin"):
            self._need(nodes[1], right.type)
            if right.type.kinds == {"entries"} and len(right.type.origin) == 2:
                blocks = (name == "notin") != self._negated
                (self.uses.blocklists if blocks else self.uses.allowlists).add(right.type.origin[1])
                self.uses.searched.add(right.type.origin[1])
                if not blocks and node in self._deciding:
                    right = right._replace(text=f"{right.text}.as_allowlist")
            tables.lookup_in(node, left.type, right.type, self.environment)
            if right.type.shape and right.type.kinds == MAPPING and isinstance(left.type.constant, str):
                checks.member(nodes[1], right.type, left.type, self.environment.tool)
            spelt = _may_spell_number(left.type) or _holds_spelt_numbers(right.type)
            test = "contains_number" if spelt else "contains"
            return f"({'not ' * (name == 'notin')}{test}(s, {left.text}, {right.text}, {mixed}))"
        tables.against(node, left.type, right.type, self.environment)
        tables.against(node, right.type, left.type, self.environment)
        if _may_spell_number(left.type) or _may_spell_number(right.type):
            left, right = (
                _as_number(c, name in ("eq", "ne") and "text" in c.type.kinds) for c in (left, right)
            )
        first, second = self._scaled(left), self._scaled(right)
        if name in ("eq", "ne"):
            if left.type.constant is None or right.type.constant is None:
                self.uses.test(left.type.origin or right.type.origin)
                self.uses.tested.update(cell for cell, _ in (*left.type.cells, *right.type.cells))
            if not (first and second and left.type.certain and right.type.certain):
                return f"({'not ' * (name == 'ne')}equal(s, {left.text}, {right.text}, {mixed}))"
        else:
            self._need(nodes[0], left.type)
            self._need(nodes[1], right.type)
        if first and second:
            return scaled.combine(first, _SIGNS[name], second).text
        if all((shape := self._vouched(c.type)) and shape.is_date for c in (left, right)):
            return f"({left.text} {_SIGNS[name]} {right.text})"
        return f"ordered(s, {self._program.constant(getattr(operator, name))}, {left.text}, {right.text})"

    def _comprehension(self, node: _Comprehension) -> tuple[Code, str]:
        """The code of a comprehension's element and loops. Each pass costs a step for each node in the whole."""
        cost = sum(isinstance(part, ast.expr) for part in ast.walk(node))
        outer, loops = self._variables, []
        self._variables = dict(outer)
        try:
            for loop in node.generators:
                if loop.is_async:
                    raise ExpressionError("expression_form", part=shown(node))
                source = self._operand(loop.iter, COLLECTIONS)
                items = f"elements(s, {source.text}, {cost})"
                names, target = self._bind(loop.target, source.type.looped())
                loops.append(f"for {names} in {items if target is None else f'rows({items}, {target})'}")
                loops += [f"if {self._condition(test)}" for test in loop.ifs]
            element = self._any(node.elt)
        finally:
            self._variables = outer
        return element, " ".join(loops)

    def _bind(self, node: ast.expr, found: Type) -> tuple[str, Target]:
        if isinstance(node, ast.Name) and node.id not in RESERVED - {"item"}:
            self._variables[node.id] = Code(self._fresh_name(), replace(found, constant=MISSING))
            return self._variables[node.id].text, None
        if not isinstance(node, ast.Tuple | ast.List):
            raise ExpressionError("expression_form", part=shown(node))
        checks.expect(node, found.kinds, LIST)
        row = found.row or [found.any_member()] * len(node.elts)
        if len(row) != len(node.elts):
            raise ExpressionError("expression_count", part=shown(node))
        parts = [self._bind(part, part_type) for part, part_type in zip(node.elts, row, strict=True)]
        return f"[{', '.join(names for names, _ in parts)}]", tuple(target for _, target in parts)

    def _call(self, node: ast.expr, name: str, nodes: list[ast.expr]) -> Code:
        if name not in FUNCTIONS and name != "has":
            return self._lookup(node, name, nodes)
        if not (len(nodes) == 1 if name == "has" else FUNCTIONS[name].accepts(len(nodes))):
            raise ExpressionError("expression_count", part=shown(node))
        if name == "has":
            value = self._has(nodes[0])
            self.uses.test(value.type.origin)
            self.uses.tested.update(cell for cell, _ in value.type.cells)
            return Code(f"({value.text} is not None)", BOOLEAN)
        if name in ("any", "all", "sum"):
            return self._fold(name, nodes[0])
        function, operands = FUNCTIONS[name], []
        for index, part in enumerate(nodes):
            wanted = function.takes[min(index, len(function.takes) - 1)]
            if name == "get" and index == 0:
                operands.append(self._as_declared(part, self._form(part), whole=False, nullable=True))
                self.uses.origins |= dict.fromkeys(filter(None, [operands[0].type.origin]))
            elif name == "get" or wanted is types.ALL:
                operands.append(self._any(part, nullable=name == "get"))
            else:
                operands.append(self._operand(part, wanted))
        if name in _ON_NUMBERS:
            operands = [_as_numbers(each) for each in operands]
        given = [operand.type for operand in operands]
        if name in ("get", "startswith", "endswith", "matches", "lower"):
            self._note_compared(*given[:2])
        for part, operand, other in (
            zip(nodes, given, given[1:] + given[:1], strict=True) if name in ("min", "max") else ()
        ):
            self._like(part, operand, other)
        if given[0].kinds == LIST and function.items is not types.ALL:
            self._check_items(nodes[0], given[0].looped(), function.items)
        if name == "get":
            member = checks.member(nodes[0], given[0], given[1], self.environment.tool)
            if given[0].kinds == MAPPING:
                tables.lookup_in(nodes[0], given[1], given[0], self.environment)
            found = Code(f"peek(s, {operands[0].text}, {operands[1].text})", member)
            found = self._as_declared(
                ast.Subscript(nodes[0], nodes[1], ast.Load()), found, whole=True, nullable=True
            )
            operands = [found, *operands[2:]]
        checks.arguments(name, given, self.environment)
        result = function.gives(given)
        if name == "get":
            cells = tables.cells(given[0], given[1], self.environment)
            has_default = len(given) > 2  # which is used in place of a null
            result = replace(result, cells=tuple(c for c in cells if not (has_default and c[1] is None)))
        return Code(self._apply(function.run, *(operand.text for operand in operands)), result)

    def _check_items(self, node: ast.expr, item: Type, wanted: Kinds) -> None:
        checks.expect(node, item.kinds, wanted)
        self._need(getattr(node, "elt", node), item)

    def _fold(self, name: str, node: ast.expr) -> Code:
        """Compile `any`, `all` or `sum`. Items are taken one at a time, so that `any` and `all` can stop early."""
        if isinstance(node, _Comprehension):
            element, loops = self._comprehension(node)
        else:
            source = self._operand(node, LIST)
            element = Code(self._fresh_name(), replace(source.type.looped(), constant=MISSING))
            loops = f"for {element.text} in elements(s, {source.text}, 2)"
        self._check_items(node, element.type, FUNCTIONS[name].items)
        element = _as_number(element)
        if name == "sum" and (number := self._scaled(element)):
            return _number(Scaled(f"sum([{number.text} {loops}])", number.places))
        return Code(self._apply(FUNCTIONS[name].run, f"({element.text} {loops})"), FUNCTIONS[name].gives([]))

    def _lookup(self, node: ast.expr, name: str, nodes: list[ast.expr]) -> Code:
        lookup = self.environment.lookup(name)
        if lookup is None and name in conversation.FUNCTIONS:
            return self._history(node, name, nodes)
        if lookup is None:
            hint = checks.meant(
                name, [*self.environment.lookup_names, "has", *FUNCTIONS, *conversation.FUNCTIONS]
            )
            raise ExpressionError("unknown_function", name=quote(name), hint=hint)
        try:
            inspect.signature(lookup.function).bind(*nodes)
        except TypeError:
            raise ExpressionError("expression_count", part=shown(node)) from None
        except ValueError:  # a built-in method, such as a dict's `get`, may not tell its signature
            pass
        self.uses.lookups = True
        given = [self._any(part).text for part in nodes]
        return Code(self._apply(_ask, self._program.constant(lookup), *given), Type())

    def _history(self, node: ast.expr, name: str, nodes: list[ast.expr]) -> Code:
        function = conversation.FUNCTIONS[name]
        if len(nodes) != function.takes:
            raise ExpressionError("expression_count", part=shown(node))
        given = [self._any(part) for part in nodes]
        fixed = conversation.fixed_arguments(node, [each.type for each in given[:2]], self.environment.tools)
        for part, value in zip(nodes[2:], given[2:], strict=True):
            checks.expect(part, value.type.kinds, conversation.KEY_KINDS)
        self.uses.roots.add("history")
        operands = [*map(self._program.constant, fixed), *(each.text for each in given[2:])]
        return Code(self._apply(function.run, *operands), function.gives)


def _may_spell_number(found: Type) -> bool:
    """Whether it may be a number or its digits as text, as pydantic declares a Decimal."""
    return found.kinds == {"number", "text"} and not (found.shape and found.shape.integer_only)


def _holds_spelt_numbers(found: Type) -> bool:
    return found.kinds == LIST and _may_spell_number(found.looped())


def _as_number(code: Code, always: bool = False) -> Code:
    return Code(f"numeric({code.text})", code.type) if always or _may_spell_number(code.type) else code


def _as_numbers(code: Code) -> Code:
    """As `_as_number`, and for a list, each of its items."""
    return (
        Code(f"numerics(s, {code.text})", code.type) if _holds_spelt_numbers(code.type) else _as_number(code)
    )


def _number(result: Scaled) -> Code:
    return Code(result.unscaled(), replace(NUMBER, certain=True), result)


def _ask(scope: Scope, lookup: Lookup[..., Any], *given: Any) -> Any:
    scope.spend(10)
    return scope.ask(lookup, values.as_json(scope, given))
