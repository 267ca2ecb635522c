"""Compiling each tool's schema and rules."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import count

from callvet.checking.masking import Mask, NestedCall, is_secret_name
from callvet.checking.ruleset import Condition, FieldCheck, Rule, ToolRules, shortcut_of
from callvet.data import paths
from callvet.data.diagnostics import Place
from callvet.data.paths import Path, Pattern
from callvet.data.quoting import clip, quote
from callvet.expressions.checks import meant
from callvet.expressions.compiler import Compiler
from callvet.expressions.environment import RESERVED, Compiled, Environment, Let, Uses
from callvet.expressions.program import once
from callvet.expressions.types import Type
from callvet.kinds.structural import Budget, Requirement, ToolCall
from callvet.loading.field_paths import follow
from callvet.loading.folder import Folder, with_columns
from callvet.loading.imports import compile_imported, unreadable
from callvet.loading.rules import RuleBuilder, paths_of, source_of
from callvet.loading.schema_checks import compile_written
from callvet.loading.server_tools import SERVER, Unfit, stand_in
from callvet.schemas.document import Document
from callvet.schemas.patterns import OutOfTime
from callvet.schemas.shape import Shape, shape_of
from callvet.schemas.tidy import tidy_test
from callvet.sources import typing_slips
from callvet.sources.mistakes import Abandon
from callvet.sources.nodes import Node


def compile_tools(folder: Folder, every_import: bool) -> dict[str, ToolRules]:
    """The compiled rules of each tool that the rule files name; for `every_import`, when there are no rule files."""
    known = folder.tool_names
    groups: dict[str, list[Node]] = {name: [] for name in (known if every_import else folder.tools)}
    for group in folder.shared:
        for name in dict.fromkeys(
            name for pattern in group.each("tools") for name in _named(folder, pattern, known)
        ):
            groups.setdefault(name, []).append(group)
    named = {*folder.tools, *(pattern.value for group in folder.shared for pattern in group.each("tools"))}
    unnamed = [folder.imported[name] for name in groups if name not in named]
    for name in unreadable(unnamed, folder.language, are_all=len(unnamed) == len(groups)):
        del groups[name]
    by_tool: dict[str, ToolRules] = {}
    budgets: dict[str, Node] = {}
    for name in groups:
        before = len(folder.mistakes)
        with folder.mistakes.at(Place("")):
            try:
                by_tool[name] = _ToolBuilder(folder, name, groups, budgets).build()
            except OutOfTime:
                place = (folder.tools.get(name) or folder.imported[name]).place
                folder.mistakes.add(place, "pattern_too_slow", name=quote(name))
        if _excuse(folder, name, before) and not folder.awaits_server:
            by_tool.pop(name, None)
    # A `tool_call` rule runs the field rules of whichever tool the call names.
    if any(rule.severity == "confirm" for each in by_tool.values() for rule in each.field_rules):
        for name, tool_rules in by_tool.items():
            if any(isinstance(rule.body, ToolCall) for rule in tool_rules.field_rules):
                by_tool[name] = replace(tool_rules, may_confirm=True)
    # The arguments inside a `tool_call` may be those of a tool with secrets, and may be JSON text.
    masks: dict[str, Mask] = {}
    for name, tool_rules in by_tool.items():
        calls = [
            NestedCall(rule.field, rule.body.name, rule.body.arguments)
            for rule in tool_rules.rules
            if isinstance(rule.body, ToolCall)
        ]
        if calls:
            mask = replace(tool_rules.mask, has_secrets=True, calls=calls, others=masks)
            by_tool[name] = replace(tool_rules, mask=mask)
        masks[name] = by_tool[name].mask
    return by_tool


def _excuse(folder: Folder, name: str, start: int) -> bool:
    """Take back the tool's mistakes, from `start` on, that are the server's doing. True if the tool is then unfit."""
    if (server := folder.server) is None:
        return False
    found = folder.mistakes[start:]
    excused = [mistake for mistake in found if server.excuses(name, mistake)]
    folder.mistakes[start:] = [mistake for mistake in found if not server.excuses(name, mistake)]
    node = folder.tools[name].node if name in folder.tools else Node({}, Place(""))
    if excused or not (name in folder.imported or node.get("parameters")):
        diagnostics = tuple(sorted({mistake.diagnostic(folder.language) for mistake in excused}))
        folder.unfit[name] = Unfit(diagnostics, node.take("mode") == "enforce" or bool(node.get("when")))
        if node.get("when"):
            folder.unfit_with_when.add(name)
    return name in folder.unfit


def _named(folder: Folder, pattern: Node, known: list[str]) -> list[str]:
    names = [name for name in known if name == pattern.value or fnmatchcase(name, pattern.value)]
    if not names:
        hint = meant(pattern.value.replace("*", ""), known)
        folder.mistakes.add(pattern.place, "no_such_tool", name=quote(pattern.value), hint=hint)
    return names


def _keeps_out(rule: Rule, value: object) -> bool:
    """Whether a field rule may reject this value."""
    body = rule.body
    if rule.severity != "reject" or not isinstance(body, FieldCheck | Document):
        return False
    if isinstance(body, Document):
        return not body.root.valid(value)
    if (allowed := body.checker.allowed) is not None:
        return str(value) not in allowed.names
    return body.refuses(value) or not body.checker.filters_choices


def _with_rules(tool: ToolRules, rules: list[Rule]) -> ToolRules:
    field_rules = [rule for rule in rules if not isinstance(rule.body, Requirement | Budget)]
    # A condition or an option should see corrected values, and a lookup only valid ones.
    unsettled = {paths.dotted(rule.field) for rule in field_rules if rule.reads_more}
    field_rules.sort(
        key=lambda rule: (rule.uses_lookups, rule.reads_more, not unsettled.isdisjoint(rule.arguments))
    )
    return replace(
        tool,
        field_rules=tuple(field_rules),
        shortcuts=tuple(map(shortcut_of, field_rules)),
        requirements=tuple(rule for rule in rules if isinstance(rule.body, Requirement)),
        budgets=tuple(rule for rule in rules if isinstance(rule.body, Budget)),
        has_defaults=bool(rules) and tool.schema.has_defaults,
    )


class _ToolBuilder:
    def __init__(
        self, folder: Folder, name: str, groups: dict[str, list[Node]], budgets: dict[str, Node]
    ) -> None:
        self._folder = folder
        self._mistakes = folder.mistakes
        self._name = name
        self._groups = groups
        self._budgets = budgets  # by id, over the whole folder
        self._imported = folder.imported.get(name)
        own = folder.tools.get(name)
        self._place = own.place if own else folder.imported[name].place
        self._node = own.node if own else Node({}, self._place)
        self._ids: dict[str, Node] = {}
        self._named: set[tuple[str, Pattern]] = set()  # a rule with a list of paths has its id on each
        self._unnamed: Counter[str] = Counter()

    def build(self) -> ToolRules:
        node, folder = self._node, self._folder
        document, locate = self._schema()
        shape = shape_of(document)
        if "object" not in shape.types:
            raise self._mistakes.add(locate(("type",)), "parameters_type", name=self._name)
        level = node.take("risk", "medium")
        if level not in folder.risks:
            place = node.trail(("risk",))[-1].place
            self._mistakes.add(
                place, "bad_choice", name="risk", value=quote(level), hint=meant(level, folder.risks)
            )
        if description := node.get("description"):
            self._mistakes.extend(typing_slips.text_mistakes(description))
        environment = self._environment(shape)
        when, rules = self._when(environment), self._rules(environment)
        sensitive = tuple(pattern for pattern, _, _ in self._paths("sensitive", shape))
        droppable = []
        for pattern, array, place in self._paths("drop_invalid_items", shape):
            droppable.append(pattern)
            if "array" not in array.types:
                self._mistakes.add(place, "not_an_array", path=paths.dotted(pattern))
        risk = with_columns(folder.risks.get(level, folder.risks["medium"]), node)
        without_rules = ToolRules(
            name=self._name,
            description=node.take(
                "description", self._imported.definition.description if self._imported else ""
            ),
            schema=document,
            shape=shape,
            is_valid=document.root.valid,
            needs_no_tidying=tidy_test(shape),
            locate=lambda pointer: str(locate(pointer)),
            risk=risk,
            mask=Mask(
                shape, sensitive, has_secrets=bool(sensitive) or any(map(is_secret_name, document.key_names))
            ),
            droppable=tuple(droppable),
            any_text=tuple(pattern for pattern, _, _ in self._paths("any_text", shape)),
            has_stand_in_keys=bool(shape.exported_keys),
            has_uuids=document.has_uuids or bool(folder.context and folder.context.document.has_uuids),
            on_reject=node.take("on_reject"),
            releases_on_error=node.take("on_error") == "release",
            may_confirm=risk.confirm or any(rule.severity == "confirm" for rule in rules),
            source=str(self._place),
            when=when,
            mode=node.take("mode"),
        )
        enforced = _with_rules(without_rules, [rule for rule in rules if rule.severity != "log"])
        logged = [rule for rule in rules if rule.severity == "log"]
        return replace(enforced, logged=_with_rules(without_rules, logged)) if logged else enforced

    def _schema(self) -> tuple[Document, Callable[[Path], Place]]:
        written, imported = self._node.get("parameters"), self._imported
        if written and imported and imported.place.file != SERVER:
            raise self._folder.twice(self._name, written.place, imported.place)
        if written:
            kept, before = self._folder.cache.schemas, len(self._mistakes)
            document = kept.get(written) or compile_written(written, self._mistakes)
            if len(self._mistakes) == before:
                kept[written] = document
            return document, lambda pointer: written.trail(pointer)[-1].place
        if imported:
            return compile_imported(imported, self._mistakes), lambda _: imported.place
        if self._node.damaged:
            raise Abandon
        if self._folder.awaits_server:
            return compile_imported(stand_in(self._name), self._mistakes), lambda _: self._place
        hint = meant(self._name, self._folder.imported)
        lacking = "not_on_server" if self._folder.server else "no_parameters"
        key = "no_such_tool" if hint.key == "meant" else lacking
        raise self._mistakes.add(self._place, key, name=quote(self._name), hint=hint)

    def _paths(self, key: str, shape: Shape) -> Iterator[tuple[Pattern, Shape, Place]]:
        for node in self._node.each(key):
            with self._mistakes.at(node.place):
                pattern, shapes = follow(self._name, shape, node, self._mistakes)
                yield pattern, shapes[-1], node.place

    def _environment(self, shape: Shape) -> Environment:
        folder = self._folder
        return Environment(
            self._name,
            shape,
            folder.context,
            folder.values,
            folder.lists,
            folder.registry.lookup,
            folder.registry.lookup_names(),
            folder.locate,
            has_timezone=folder.timezone is not None,
            tools=folder.tool_names,
            undeclared=folder.staff.undeclared,
        )

    def _when(self, environment: Environment) -> Condition | None:
        if (node := self._node.get("when")) is None:
            return None
        with self._mistakes.at(node.place):
            compiler = Compiler(environment)
            holds, uses = compiler.condition(source_of(node)), compiler.uses
            self._folder.uses.add(uses)
            if uses.roots & {"args", "history"} or uses.lookups:
                self._mistakes.add(node.place, "tool_when_reads")
            return Condition(holds, "context" in uses.roots, source_of(node))
        return None

    def _rules(self, environment: Environment) -> list[Rule]:
        folder, blocks = self._folder, (*self._groups[self._name], self._node)
        builders: list[list[tuple[Node, RuleBuilder]]] = [[] for _ in blocks]
        positions, lets = count(), set[str]()
        for block, found in zip(blocks, builders, strict=True):
            lets = lets | {name for name, _, _ in block.pairs("let")}
            for node in block.each("rules"):
                for path in paths_of(node, self._mistakes):
                    with self._mistakes.at(node.place):
                        builder = RuleBuilder(
                            folder, environment, self._groups, lets, node, next(positions), path
                        )
                        found.append((node, builder))
        choices = {
            ("args", *b.field): only for found in builders for _, b in found if (only := b.only_values)
        }
        environment = replace(environment, choices=choices)
        rules: list[tuple[Rule, Uses]] = []
        for block, found in zip(blocks, builders, strict=True):
            for name, place, node in block.pairs("let"):
                environment = self._with_let(environment, name, place, node)
            for node, builder in found:
                with self._mistakes.at(node.place):
                    rules.append(
                        (self._uniquely_named(builder.build(environment), node, block), builder.uses)
                    )
                folder.uses.add(builder.uses)
        self._check_gaps(rules)
        return [rule for rule, _ in rules]

    def _check_gaps(self, rules: list[tuple[Rule, Uses]]) -> None:
        """A table may lack a value that its key can have only if some rule keeps that value away from it."""
        guards = [uses for rule, uses in rules if isinstance(rule.body, Requirement) and rule.always_rejects]
        for rule, uses in rules:
            for cell, place in uses.nulls.items():
                if not any(cell in each.tested or cell[-1] in each.compared for each in (uses, *guards)):
                    self._mistakes.add(place, "table_null", key=quote(cell[-1]), other=rule.source)
            for gap in uses.gaps:
                on_key = (other for other, _ in rules if ("args", *other.field) == gap.key)
                if not any(gap.key in each.compared for each in (uses, *guards)) and not any(
                    _keeps_out(other, gap.value) for other in on_key
                ):
                    self._mistakes.add(gap.place, "table_gap", value=quote(gap.value), other=rule.source)

    def _uniquely_named(self, rule: Rule, node: Node, block: Node) -> Rule:
        if not node.get("id"):
            self._unnamed[rule.name] += 1
            if (number := self._unnamed[rule.name]) > 1:
                rule = replace(rule, name=f"{rule.name}#{number}")
        elif self._ids.get(rule.name, node) is not node or (rule.name, rule.field) in self._named:
            raise self._folder.twice(rule.name, node.place, self._ids[rule.name].place)
        elif isinstance(rule.body, Budget) and self._budgets.setdefault(rule.name, block) is not block:
            raise self._folder.twice(rule.name, node.place, self._budgets[rule.name].place)
        self._ids[rule.name] = node
        self._named.add((rule.name, rule.field))
        return rule

    def _with_let(self, environment: Environment, name: str, place: Place, node: Node) -> Environment:
        if name in RESERVED or name in environment.arguments.names or not name.isidentifier():
            self._mistakes.add(place, "let_name", name=clip(name))
            return environment
        compiler = Compiler(environment)
        compiled = Compiled(lambda scope: None, Type())  # stands in, so that its users are not blamed too
        if not node.broken:
            with self._mistakes.at(node.place):
                evaluate, found = compiler.value(source_of(node))
                compiled = Compiled(once(evaluate), found)
        let = Let(compiled, compiler.uses, source_of(node), environment, {})
        return replace(environment, lets={**environment.lets, name: let})
