"""Compiling one rule for one tool."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from callvet.checking.ruleset import Budget, FieldCheck, Requirement, Rule, ToolCall
from callvet.data import paths
from callvet.data.diagnostics import Place
from callvet.data.paths import EVERY, Pattern
from callvet.data.plugins import Field, OptionError
from callvet.data.quoting import clip, quote
from callvet.expressions import types
from callvet.expressions.checks import meant
from callvet.expressions.compiler import Compiler
from callvet.expressions.environment import Environment
from callvet.expressions.program import Evaluate
from callvet.expressions.templates import Template, template
from callvet.kinds.lists import declared
from callvet.loading import typing_slips
from callvet.loading.file_schema import RULE_KEYS, STRUCTURAL_KINDS
from callvet.loading.folder import Folder
from callvet.loading.mistakes import Abandon, Mistake, Mistakes
from callvet.loading.nodes import Node
from callvet.loading.options import Options
from callvet.loading.schema_checks import compile_written
from callvet.loading.structure import unknown_key
from callvet.reading.entries import Entries
from callvet.reading.numbers import exact
from callvet.reading.plain import JSON_TYPE
from callvet.reading.text import misspelt
from callvet.schemas.keywords import ASSERTIONS
from callvet.schemas.shape import Shape
from callvet.wording import Phrase, in_language

_WITHOUT_FIELD = ("require", "budget", "tool_call", "schema")


def source_of(node: Node) -> str:
    """An expression's text. YAML may have read `true` or `5` as a value."""
    return node.value if isinstance(node.value, str) else json.dumps(node.value)


def follow(tool: str, shape: Shape, node: Node, mistakes: Mistakes) -> list[Shape]:
    """The shape after each step of the path in `node`, which must be one that the tool's arguments can have."""
    pattern = paths.parse(node.value)
    shapes = [shape, *shape.follow(pattern)]
    for depth, (step, parent) in enumerate(zip(pattern, shapes, strict=False)):
        # An object that takes any key would take a misspelt one too.
        slip = (
            step != EVERY and not parent.covers(step) and any(misspelt(step, name) for name in parent.names)
        )
        if depth + 1 == len(shapes) or slip or not step or "[" in step:
            owner = paths.dotted(pattern[:depth])
            if "[" in step or ("array" in parent.types and "object" not in parent.types):
                raise mistakes.add(node.place, "path_in_array", path=clip(node.value))
            key = "unknown_member" if depth else "unknown_argument"
            raise mistakes.add(
                node.place, key, owner=owner or tool, name=quote(step), hint=meant(step, parent.names)
            )
    return shapes[1:]


class RuleBuilder:
    def __init__(self, folder: Folder, environment: Environment, tools: Collection[str], node: Node) -> None:
        self._folder = folder
        self._mistakes = folder.mistakes
        self._environment = environment
        self._tools = tools
        self._node = node
        self._field: Pattern = ()
        self._over: Pattern = ()
        self._single_item_types: frozenset[str] = frozenset()
        self._shape = environment.arguments
        self._lists: list[Entries] = []

    def build(self, position: int) -> Rule:
        """Raises Abandon or ExpressionError. Each part is tried, so that one load shows all its mistakes."""
        node, mistakes = self._node, self._mistakes
        kept, key = self._folder.cache.rules, (self._environment.tool, position, node)
        if key in kept:
            return kept[key][0]
        before = len(mistakes)
        kind = self._kind()
        self._read_field(kind)
        self._environment = replace(self._environment, validated=kind in ("require", "budget"))
        compiler = Compiler(self._environment)
        if not self._environment.validated:  # a field rule skips a field that is absent
            compiler.uses.test(("args", *self._field))
        when = body = message = None
        if condition := node.get("when"):
            with mistakes.at(condition.place):
                when = compiler.condition(source_of(condition))
        if (options := node.get(kind)) and not options.damaged:
            with mistakes.at(options.place):
                body = self._body(kind, options, compiler)
        for name in compiler.uses.untested() if len(mistakes) == before else ():
            mistakes.add(
                (options if kind == "require" and options else node).place, "expression_optional", name=name
            )
        read = tuple(
            paths.dotted(origin[1:]) for origin in compiler.uses.origins if origin[0] == "args" and origin[1:]
        )
        if text := node.get("message"):
            with mistakes.at(text.place):
                message = self._message(text, compiler)
        if body is None or node.damaged or len(mistakes) > before:
            raise Abandon
        content = {key: value for key, value in node.value.items() if key not in ("message", "export")}
        rule = Rule(
            name=node.take("id") or (f"{kind}({paths.dotted(self._field)})" if self._field else kind),
            kind=kind,
            body=body,
            field=self._field,
            single_item_types=frozenset(
                cls for cls, name in JSON_TYPE.items() if name in self._single_item_types
            ),
            when=when,
            message=message,
            severity=node.take("otherwise", "reject"),
            exported=node.take("export", True),
            uses_lookups=compiler.uses.lookups,
            arguments=read,
            position=position,
            source=str(node.place),
            fingerprint=hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest(),
        )
        if not compiler.uses.lists:  # an expression may reach any list
            kept[key] = rule, self._lists
        return rule

    def _entries(self, node: Node) -> Entries:
        entries = self._folder.entries(node)
        if node.text is not None:
            self._lists.append(entries)
        return entries

    def _kind(self) -> str:
        node, registry = self._node, self._folder.registry
        keys: list[str] = [key for key in node.value if key not in RULE_KEYS]
        kinds = [key for key in keys if key in STRUCTURAL_KINDS or registry.kind(key)]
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

    def _read_field(self, kind: str) -> None:
        node, environment = self._node.get("field"), self._environment
        if node is None:
            if "field" in self._node.value or (self._node.damaged and kind not in _WITHOUT_FIELD):
                raise Abandon
            if kind not in _WITHOUT_FIELD:
                misspelt_key = any(misspelt(key, "field") for key in self._node.value)
                raise (
                    Abandon
                    if misspelt_key
                    else self._mistakes.add(self._node.place, "needs_key", name=kind, key="field")
                )
            return
        shapes = follow(environment.tool, environment.arguments, node, self._mistakes)
        self._field, self._shape = paths.parse(node.value), shapes[-1]
        if EVERY in self._field and kind != "budget":
            self._over = self._field[: len(self._field) - self._field[::-1].index(EVERY)]
            item = types.of_shape(shapes[len(self._over) - 1], ("args", *self._over))
            parents = list(zip(self._over, (environment.arguments, *shapes), strict=False))
            self._single_item_types = parents[-1][1].single_item_types
            if not all(parent.is_array for step, parent in parents if step == EVERY):
                item = replace(item, certain=False)
            self._environment = replace(environment, item=item)

    def _body(self, kind: str, node: Node, compiler: Compiler) -> Any:
        if kind == "require":
            own = Compiler(self._environment)
            holds = own.condition(source_of(node))
            compiler.uses.add(own.uses)
            return Requirement(holds, self._over, source_of(node), tuple(own.uses.origins))
        if kind == "schema":
            return compile_written(node, self._mistakes, refines=self._shape)
        if kind == "tool_call":
            return self._tool_call(node)
        if kind == "budget":
            return self._budget(node, compiler)
        options = self._folder.registry.kind(kind)
        assert options is not None
        return self._field_check(options, node)

    def _message(self, node: Node, compiler: Compiler) -> Template:
        if node.damaged:
            raise Abandon
        texts = node.children if isinstance(node.children, dict) else {"en": node}
        templates = {}
        for language, text in texts.items():
            self._mistakes.extend(typing_slips.text_mistakes(text))
            templates[language] = template(text.value, compiler)
        return templates[in_language({language: language for language in texts}, self._folder.language)]

    def _check_types(self, kind: str, wanted: frozenset[str], place: Place) -> None:
        found = self._shape.types - {"null"}
        if not found & wanted:
            key = "kind_on_array" if "array" in found else "kind_on_type"
            kinds = [Phrase(f"type_{name}") for name in sorted(found - {"integer"} or found)]
            raise self._mistakes.add(place, key, kind=kind, field=paths.dotted(self._field), kinds=kinds)

    def _field_check(self, options: Options, node: Node) -> FieldCheck:
        folder, shape, kind = self._folder, self._shape, options.kind
        self._check_types(kind.name, kind.types, self._node.key_place(kind.name))
        arguments, nodes = options.read(node, folder.resolve, self._entries, self._mistakes)
        field = Field(
            paths.dotted(self._field), shape.types, shape.keyword("format"), shape.accepts, folder.timezone
        )
        try:
            check = kind.factory(*[field] * options.takes_field, **arguments)
            if not callable(check):
                raise TypeError("its factory must return the check")
        except OptionError as error:
            at = error.at if isinstance(error.at, Place) else nodes.get(error.at or "", node).place
            if not isinstance(error.message, Phrase):
                text = (
                    error.message
                    if isinstance(error.message, str)
                    else in_language(error.message, folder.language)
                )
                raise self._mistakes.add(
                    at, "plugin_options", name=kind.name, detail=clip(text, 300)
                ) from None
            self._mistakes.append(Mistake(at, error.message))
            raise Abandon from None
        except Exception as error:
            detail = clip(
                str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}", 300
            )
            raise self._mistakes.add(node.place, "plugin_options", name=kind.name, detail=detail) from None
        if kind.name in ("one_of", "none_of"):
            self._check_entries(arguments["list"], loosely=kind.name == "none_of")
        return FieldCheck(check, kind.types, arguments)

    def _check_entries(self, entries: Entries, loosely: bool) -> None:
        """An entry that the field's own schema refuses could never be sent."""
        shape = self._shape
        constraints = [{key: part.raw.get(key) for key in (*ASSERTIONS, "not")} for part in shape.everything]
        test, passed = (
            (json.dumps(constraints), loosely),
            self._folder.cache.passed.setdefault(entries, set()),
        )
        if test in passed:
            return
        refused = [
            entry
            for entry in entries.names
            if not shape.accepts(declared(entry, shape.types))
            and not ("integer" in shape.types and shape.accepts(declared(entry, ())))
            and not (loosely and (shape.accepts(entry.lower()) or shape.accepts(entry.upper())))
        ]
        for entry in refused[:100]:
            field = f"{self._environment.tool}.{paths.dotted(self._field)}"
            self._mistakes.add(
                entries.places[entry],
                "entry_refused",
                entry=quote(entry),
                field=field,
                other=self._node.place,
            )
        if not refused:
            passed.add(test)

    def _tool_call(self, node: Node) -> ToolCall:
        self._check_types("tool_call", frozenset({"object"}), node.place)
        name, arguments = node.take("name", "name"), node.take("arguments", "arguments")
        for option, key in ("name", name), ("arguments", arguments):
            if self._shape.closed and not self._shape.covers(key) and (option == "name" or node.get(option)):
                owner, hint = (
                    paths.dotted(self._field) or self._environment.tool,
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
        if node.take("per") not in ("minute", "hour") and self._folder.timezone is None:
            mistakes.add(node.place, "needs_timezone")
        amount: Evaluate | None = None
        if summed := node.get("sum"):
            with mistakes.at(summed.place):
                amount = compiler.number(source_of(summed))
        by = []
        for key in node.each("by"):
            with mistakes.at(key.place):
                by.append(compiler.value(key.value).evaluate)
        cap = self._folder.resolve(node.trail(("max",))[-1])
        if type(cap.value) not in (int, float) or cap.value < 0:
            wanted, hint = Phrase("yaml_number"), Phrase("how_number")
            raise mistakes.add(
                cap.place, "bad_type", name="max", wanted=wanted, value=quote(cap.value), hint=hint
            )
        return Budget(exact(cap.value), node.take("per"), amount, tuple(by))
