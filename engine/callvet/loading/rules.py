"""Compiling one rule for one tool."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from callvet.checking.ruleset import FieldCheck, Rule
from callvet.data import paths
from callvet.data.diagnostics import Place
from callvet.data.paths import EVERY, Pattern
from callvet.data.quoting import quote
from callvet.expressions import types
from callvet.expressions.checks import meant
from callvet.expressions.compiler import Compiler
from callvet.expressions.environment import Environment, Uses
from callvet.expressions.program import Evaluate
from callvet.expressions.templates import Template, template
from callvet.kinds.structural import STRUCTURAL, Budget, BudgetKey, Requirement, ToolCall
from callvet.loading.field_checks import FieldCheckBuilder
from callvet.loading.field_paths import follow
from callvet.loading.file_schema import RULE_KEYS
from callvet.loading.folder import Folder
from callvet.loading.option_expressions import PerCall, compile_option, is_expression
from callvet.loading.schema_checks import compile_written
from callvet.loading.structure import unknown_key
from callvet.loading.written import WrittenRule, let_texts
from callvet.reading.entries import Entries
from callvet.reading.numbers import exact
from callvet.reading.plain import JSON_TYPE
from callvet.reading.text import misspelt
from callvet.schemas.document import Document
from callvet.sources import typing_slips
from callvet.sources.mistakes import Abandon, Mistakes
from callvet.sources.nodes import Node
from callvet.wording import Phrase, in_language


def source_of(node: Node) -> str:
    """An expression's text. YAML may have read `true` or `5` as a value."""
    return node.value if isinstance(node.value, str) else json.dumps(node.value)


def paths_of(rule: Node, mistakes: Mistakes) -> list[Node | None]:
    """The paths that a rule is built for. One with no usable path is still built once, to show its mistakes."""
    if (field := rule.get("field")) and field.value == []:
        mistakes.add(field.place, "no_fields")
    found: list[Node | None] = [*{path.value: path for path in rule.each("field")}.values()]
    return found[: 1 if rule.get("budget") else None] or [None]  # a budget's field only places its problem


class RuleBuilder:
    """Compiles a rule in two steps, since any expression may rest on what the tool's field rules allow."""

    def __init__(
        self,
        folder: Folder,
        environment: Environment,
        tools: Collection[str],
        lets: Collection[str],
        node: Node,
        position: int,
        path: Node | None,
    ) -> None:
        """Read the rule's kind and field, and call its factory unless an option is an expression.

        `lets` are the `let` names that it will see, and `path` is one of `paths_of(node)`.
        Raises Abandon or ExpressionError.
        """
        self._folder = folder
        self._mistakes = folder.mistakes
        self._tool = environment.tool
        self._tools = tools
        self._node = node
        self._position = position
        self.field: Pattern = ()
        self._over: Pattern = ()
        self._single_item_types: frozenset[str] = frozenset()
        self._shape = environment.arguments
        self._item: types.Type | None = None
        self._lets = lets
        self._lists: Collection[Entries] = ()
        self._fields: FieldCheckBuilder | None = None
        self.uses = Uses()
        self._check: FieldCheck | None = None
        self._cached = folder.cache.rules.get((self._tool, position, node))
        if self._cached:
            rule, self._lists, self.uses = self._cached
            self.field, self._check = rule.field, rule.body if isinstance(rule.body, FieldCheck) else None
            return
        before = len(self._mistakes)
        self._kind = self._read_kind()
        self._type = STRUCTURAL.get(self._kind, FieldCheck)
        self._read_field(path)
        if self._type is FieldCheck and (options := self._options()):
            with self._mistakes.at(options.place):
                self._start_field_check()
        self._has_mistakes = len(self._mistakes) > before

    @property
    def only_values(self) -> list[str] | None:
        """The few values that the rule always holds its field to. Not a staff list, which may change at any time."""
        allowed = self._check and self._check.checker.allowed
        always = not self._node.get("when") and self._node.take("otherwise", "reject") == "reject"
        return list(allowed.names) if allowed and always and allowed not in self._lists else None

    def build(self, environment: Environment) -> Rule:
        """Compile every part, so that one load shows all the mistakes. Raises Abandon or ExpressionError."""
        if self._cached:
            return self._cached[0]
        node, mistakes, before = self._node, self._mistakes, len(self._mistakes)
        compiler = Compiler(
            replace(environment, item=self._item, validated=self._type in (Requirement, Budget))
        )
        compiler.uses = self.uses
        if not compiler.environment.validated:  # a field rule skips a field that is absent
            compiler.uses.test(("args", *self.field))
        when = None
        messages: dict[str, Template] = {}
        body: Any = self._check
        if condition := node.get("when"):
            with mistakes.at(condition.place):
                when = compiler.condition(source_of(condition), tightens=True)
        if self._fields and self._fields.has_expressions:
            with mistakes.at(node.place):
                body = self._fields.build(compiler)
        if (options := self._options()) and self._type is not FieldCheck:
            with mistakes.at(options.place):
                body = self._structural(options, compiler)
        for name in compiler.uses.untested() if len(mistakes) == before else ():
            place = (options if self._type is Requirement and options else node).place
            mistakes.add(place, "expression_optional", name=name)
        read = tuple(
            paths.dotted(origin[1:]) for origin in compiler.uses.origins if origin[0] == "args" and origin[1:]
        )
        if text := node.get("message"):
            with mistakes.at(text.place), compiler.only_shown():
                messages = self._messages(text, compiler)
        if body is None or node.damaged or self._has_mistakes or len(mistakes) > before:
            raise Abandon
        content = {key: value for key, value in node.value.items() if key not in ("message", "export")}
        rule = WrittenRule(
            name=node.take("id")
            or (f"{self._kind}({paths.dotted(self.field)})" if self.field else self._kind),
            kind=self._kind,
            body=body,
            field=self.field,
            single_item_types=frozenset(
                cls for cls, name in JSON_TYPE.items() if name in self._single_item_types
            ),
            when=when,
            message=messages[in_language({each: each for each in messages}, self._folder.language)]
            if messages
            else None,
            severity=node.take("otherwise", "reject"),
            exported=node.take("export", True),
            uses_lookups=compiler.uses.lookups,
            uses_history="history" in compiler.uses.roots
            or (isinstance(body, FieldCheck) and body.checker.reads_history),
            arguments=read,
            tested=frozenset(origin[1:] for origin in compiler.uses.tested if origin[0] == "args"),
            position=self._position,
            source=str(node.place),
            fingerprint=hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest(),
            written=node.value,
            options=self._fields.written if self._fields else None,
            lets=let_texts(environment.lets),
            messages=messages,
            context=environment.context,
        )
        if "lists" not in self.uses.roots:  # an expression may reach any list
            self._folder.cache.rules[self._tool, self._position, node] = rule, self._lists, self.uses
        return rule

    def _options(self) -> Node | None:
        options = self._node.get(self._kind)
        return options if options and not options.damaged else None

    def _read_kind(self) -> str:
        node, registry = self._node, self._folder.registry
        keys: list[str] = [key for key in node.value if key not in RULE_KEYS]
        kinds = [key for key in keys if key in STRUCTURAL or registry.kind(key)]
        for key in keys:
            if key not in kinds and node.get(key):
                self._mistakes.append(unknown_key(node, key, [*registry.kind_names(), *RULE_KEYS]))
        if len(kinds) > 1:
            raise self._mistakes.add(node.key_place(kinds[1]), "two_kinds", first=kinds[0], second=kinds[1])
        if not keys:
            self._mistakes.add(node.place, "no_kind", kinds=registry.kind_names())
        if not kinds:
            raise Abandon
        return kinds[0]

    def _read_field(self, node: Node | None) -> None:
        root, needed = self._shape, self._type is FieldCheck
        if node is None:
            if "field" in self._node.value or (needed and self._node.damaged):
                raise Abandon
            if needed:
                if not any(misspelt(key, "field") for key in self._node.value):
                    self._mistakes.add(self._node.place, "needs_key", name=self._kind, key="field")
                raise Abandon
            return
        self.field, shapes = follow(self._tool, root, node, self._mistakes)
        self._shape = shapes[-1]
        if EVERY in self.field and self._type is not Budget:
            self._over = self.field[: len(self.field) - self.field[::-1].index(EVERY)]
            self._item = types.of_shape(shapes[len(self._over) - 1], ("args", *self._over))
            parents = list(zip(self._over, (root, *shapes), strict=False))
            self._single_item_types = parents[-1][1].single_item_types
            if not all(p.is_array if step == EVERY else p.branches_agree_on(step) for step, p in parents):
                self._item = replace(self._item, certain=False)

    def _structural(self, node: Node, compiler: Compiler) -> Requirement | ToolCall | Budget | Document:
        if self._type is Requirement:
            own = Compiler(compiler.environment)
            own.uses.compared |= compiler.uses.compared
            try:
                holds = own.condition(source_of(node))
            finally:
                compiler.uses.add(own.uses)
            return Requirement(holds, self._over, source_of(node), tuple(own.uses.origins))
        if self._type is ToolCall:
            return self._tool_call(node)
        if self._type is Budget:
            return self._budget(node, compiler)
        return compile_written(node, self._mistakes, refines=self._shape)

    def _messages(self, node: Node, compiler: Compiler) -> dict[str, Template]:
        if node.damaged:
            raise Abandon
        texts = node.children if isinstance(node.children, dict) else {"en": node}
        templates = {}
        for language, text in texts.items():
            self._mistakes.extend(typing_slips.text_mistakes(text))
            templates[language] = template(text.value, compiler)
        return templates

    def _check_types(self, wanted: frozenset[str], place: Place) -> None:
        found = self._shape.types - {"null"}
        if not found & wanted:
            key = "kind_on_array" if "array" in found else "kind_on_type"
            kinds = [Phrase(f"type_{name}") for name in sorted(found - {"integer"} or found)]
            raise self._mistakes.add(place, key, kind=self._kind, field=paths.dotted(self.field), kinds=kinds)

    def _start_field_check(self) -> None:
        options = self._folder.registry.kind(self._kind)
        assert options is not None
        self._check_types(options.kind.types, self._node.key_place(self._kind))
        self._fields = FieldCheckBuilder(
            self._folder, options, self._tool, self.field, self._shape, self._node, self._lets
        )
        self._lists, self.uses = self._fields.staff_lists, self._fields.uses
        if not self._fields.has_expressions:
            self._check = self._fields.build()

    def _tool_call(self, node: Node) -> ToolCall:
        self._check_types(frozenset({"object"}), node.place)
        name, arguments = node.take("name", "name"), node.take("arguments", "arguments")
        for option, key in ("name", name), ("arguments", arguments):
            if self._shape.closed and not self._shape.covers(key) and (option == "name" or node.get(option)):
                owner, hint = (
                    paths.dotted(self.field) or self._tool,
                    meant(key, self._shape.names),
                )
                self._mistakes.add(
                    (node.get(option) or node).place,
                    "unknown_member",
                    owner=owner,
                    name=quote(key),
                    hint=hint,
                )
        for tool in node.each("except"):
            if tool.value not in self._tools:
                self._mistakes.add(
                    tool.place, "no_such_tool", name=quote(tool.value), hint=meant(tool.value, self._tools)
                )
        return ToolCall(name, arguments, frozenset(tool.value for tool in node.each("except")))

    def _budget(self, node: Node, compiler: Compiler) -> Budget:
        mistakes = self._mistakes
        if "id" not in self._node.value:
            mistakes.add(self._node.place, "budget_needs_id")
        if node.take("per") not in ("minute", "hour", "conversation") and self._folder.timezone is None:
            mistakes.add(node.place, "needs_timezone")
        amount: Evaluate | None = None
        if summed := node.get("sum"):
            with mistakes.at(summed.place):
                amount = compiler.number(source_of(summed))
        by = []
        for key in node.each("by"):
            with mistakes.at(key.place):
                by.append(_budget_key(key.value, compiler))
        cap = node.trail(("max",))[-1]
        if is_expression(cap, types.NUMBER.kinds, self._folder, self._lets):
            option = compile_option(cap, types.NUMBER.kinds, self._folder, compiler)
            if isinstance(option, PerCall):
                return Budget(option.evaluate, node.take("per"), amount, tuple(by), option.private)
            cap = option
        cap = self._folder.resolve(cap, self.uses)
        if type(cap.value) not in (int, float) or cap.value < 0:
            wanted, hint = Phrase("yaml_number"), Phrase("how_number")
            raise mistakes.add(
                cap.place, "bad_type", name="max", wanted=wanted, value=quote(cap.value), hint=hint
            )
        return Budget(exact(cap.value), node.take("per"), amount, tuple(by))


def _budget_key(source: str, compiler: Compiler) -> BudgetKey:
    """Compile one expression of `by`. It counts as free text unless the host, a lookup or an enum gives it."""
    own = Compiler(compiler.environment)
    evaluate, found = own.value(source)
    compiler.uses.add(own.uses)
    from_model = any(origin[0] == "args" for origin in own.uses.origins) and not own.uses.lookups
    return BudgetKey(evaluate, from_model and not (found.shape and found.shape.options))
