"""Making the check of a built-in or plugin kind: its options are read, and its factory is called."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from callvet.checking.ruleset import FieldCheck
from callvet.data.diagnostics import Place
from callvet.data.paths import Pattern, dotted
from callvet.data.quoting import clip, quote
from callvet.expressions.compiler import Compiler
from callvet.expressions.environment import Uses
from callvet.kinds.lists import declared
from callvet.kinds.protocol import Checker, Field, OptionError
from callvet.loading import lists
from callvet.loading.folder import Folder
from callvet.loading.listing import Listing
from callvet.loading.option_expressions import compile_option, is_expression
from callvet.loading.options import Options
from callvet.loading.schema_checks import compile_schema
from callvet.loading.varying import Varying, by_day, varying_check
from callvet.loading.written import WrittenOptions
from callvet.reading.entries import Entries
from callvet.reading.names import is_code
from callvet.schemas.keywords import ASSERTIONS
from callvet.schemas.shape import Shape
from callvet.sources.mistakes import Abandon, Mistake
from callvet.sources.nodes import Node
from callvet.wording import Phrase, rendered

_LONG_NAME = 16  # a pattern that takes this much of a name refuses the rest only for its length


class FieldCheckBuilder:
    """Turns a field rule's options into its check. Each method may raise Abandon or ExpressionError."""

    def __init__(
        self,
        folder: Folder,
        options: Options,
        tool: str,
        path: Pattern,
        shape: Shape,
        rule: Node,
        lets: Collection[str],
    ) -> None:
        self._folder = folder
        self._mistakes = folder.mistakes
        self._options = options
        self._name = f"{tool}.{dotted(path)}"
        self._shape = shape
        self._rule = rule
        self._node = rule.trail((options.kind.name,))[-1]
        self._field = Field(
            dotted(path),
            shape.types,
            shape.keyword("format"),
            shape.accepts,
            folder.timezone,
            steps=path,
            tools=folder.tool_names,
        )
        self._nodes = options.given(self._node, self._mistakes)
        self._expressions = [
            name
            for name, node in self._nodes.items()
            if is_expression(node, options.wants(name), folder, lets)
        ]
        self.written = WrittenOptions(
            options.kind, {name: node.value for name, node in self._nodes.items()}, self._expressions
        )
        self._varying: list[Varying] = []
        self._inline: list[Listing] = []
        self.uses = Uses()
        self.staff_lists: dict[Entries, str] = {}

    @property
    def has_expressions(self) -> bool:
        return bool(self._expressions)

    def build(self, compiler: Compiler | None = None) -> FieldCheck:
        """Make the check. A compiler must be given if some option is an expression."""
        fixed = {}
        for name, node in self._nodes.items():
            if name not in self._expressions:
                fixed[name] = self._folder.resolve(node, self.uses)
            elif compiler:
                self._vary(name, node, compiler, fixed)
        self._nodes |= fixed
        arguments = self._options.read(self._node, fixed, self._field.varying, self._entries, self._mistakes)
        try:
            check = self._made(arguments)
        except Exception as error:
            raise self._refused(error) from None
        checker = check.checker
        if checker.export and checker.export.keywords:
            compile_schema(dict(checker.export.keywords), lambda _: self._node.place, self._mistakes)
        self._check_lists(checker)
        return by_day(check, self._made)

    def _vary(self, name: str, node: Node, compiler: Compiler, fixed: dict[str, Node]) -> None:
        option = compile_option(node, self._options.wants(name), self._folder, compiler)
        if isinstance(option, Node):
            fixed[name] = option
            return
        convert = partial(self._options.converted, name, option.private)
        self._varying.append(
            Varying(self._options.parameter(name), node.value, option.evaluate, convert, option.private)
        )
        field = self._field
        self._field = replace(
            field,
            varying=field.varying | {name},
            private=field.private | ({name} if option.private else set()),
        )

    def _entries(self, node: Node) -> Entries:
        """A staff list by its name, or a list written in place."""
        if node.text is not None:
            name = self._folder.list_named(node)
            self.uses.named.add(("lists", name))
            self.staff_lists[self._folder.lists[name]] = name
            return self._folder.lists[name]
        self._inline.append(listing := lists.from_node(node))
        self._mistakes += listing.mistakes
        if listing.entries.dated and self._folder.timezone is None:
            self._mistakes.add(node.place, "needs_timezone")
        return listing.entries

    def _call(self, field: Field, /, **arguments: Any) -> Checker:
        made = self._options.kind.factory(*[field] * self._options.takes_field, **arguments)
        checker = made if isinstance(made, Checker) else Checker(made)
        if not callable(checker.check):
            raise TypeError("its factory must return the check")
        return checker

    def _made(self, arguments: Mapping[str, Any]) -> FieldCheck:
        """Call the kind's factory with these options. Whatever it raises is passed on."""
        kind, field = self._options.kind, self._field
        if not self._varying:
            return FieldCheck(self._call(field, **arguments), kind.types, arguments)
        conceal = bool(field.private) and not kind.hides_private
        make = partial(self._call, field, **arguments)
        # One call without the varying options shows what holds for every call, and any mistake in the others.
        stand_ins = self._options.stand_ins(field.varying)
        try:
            known = self._call(replace(field, private=field.varying), **arguments, **stand_ins)
        except Exception:
            if kind.hides_private:
                raise
            known = Checker(lambda value, call: None)
        checker = replace(
            known,
            check=varying_check(make, self._varying, conceal, known.surely_passes),
            export=known.export if kind.hides_private else None,
            filters_choices=False,
            allowed=None if known.allowed in stand_ins.values() else known.allowed,
        )
        return FieldCheck(checker, kind.types, arguments, varies=True)

    def _refused(self, error: Exception) -> Abandon:
        name = self._options.kind.name
        if not isinstance(error, OptionError):
            detail = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            return self._mistakes.add(self._node.place, "plugin_options", name=name, detail=clip(detail, 300))
        place = error.at if isinstance(error.at, Place) else self._place_of(error.at or ())
        if isinstance(error.message, Phrase):
            self._mistakes.append(Mistake(place, error.message))
            return Abandon()
        detail = clip(rendered(error.message, self._folder.language), 300)
        return self._mistakes.add(place, "plugin_options", name=name, detail=detail)

    def _place_of(self, options: str | tuple[str, ...]) -> Place:
        """Where to report options that clash. One from another file's `values` was most likely just edited."""
        names = [options] if isinstance(options, str) else options
        places = [self._nodes[name].place for name in names if name in self._nodes] or [self._node.place]
        return next((place for place in places if place.file != self._node.place.file), places[0])

    def _check_lists(self, checker: Checker) -> None:
        for listing in self._inline:
            is_blocklist = listing.entries is checker.blocked
            self._mistakes += listing.blocklist_mistakes if is_blocklist else listing.allowlist_mistakes
        if checker.allowed is not None:
            self.uses.allowlists.update(name for e, name in self.staff_lists.items() if e is checker.allowed)
            self._check_entries(checker.allowed, blocked=False)
        if checker.blocked is not None:
            self.uses.blocklists.update(name for e, name in self.staff_lists.items() if e is checker.blocked)
            self._check_entries(checker.blocked, blocked=True)
            checker.blocked.prepare_blocking()

    def _check_entries(self, entries: Entries, blocked: bool) -> None:
        """Report each entry that the field's schema refuses. It could never be sent, so it is most likely mistyped."""
        shape = self._shape
        constraints = [{key: part.raw.get(key) for key in (*ASSERTIONS, "not")} for part in shape.everything]
        test, passed = (
            (json.dumps(constraints), blocked),
            self._folder.cache.passed.setdefault(entries, set()),
        )
        limited = any(
            value is not None for part in constraints for key, value in part.items() if key != "type"
        )
        if test in passed or (shape.types == {"string"} and len(constraints) == 1 and not limited):
            return
        refused = [
            entry
            for entry in entries.names
            if not shape.accepts(declared(entry, shape.types))
            and not ("integer" in shape.types and shape.accepts(declared(entry, ())))
            and not (blocked and self._does_no_harm(entry))
        ]
        for entry in refused[:100]:
            place = entries.places.get(entry, self._rule.place)
            self._mistakes.add(
                place, "entry_refused", entry=quote(entry), field=self._name, other=self._rule.place
            )
        if not refused:
            passed.add(test)

    def _does_no_harm(self, entry: str) -> bool:
        """On a blocklist, letter case does not count, and a name that is only too long for the field is no slip."""
        shape = self._shape
        if shape.accepts(entry.lower()) or shape.accepts(entry.upper()):
            return True
        longest, has_pattern = shape.keyword("maxLength"), shape.keyword("pattern") is not None
        if longest is not None and len(entry) > longest and not has_pattern:
            return True
        start = entry[: min(longest or _LONG_NAME, _LONG_NAME)]
        return (
            has_pattern and not is_code(entry) and start.replace(" ", "").isalpha() and shape.accepts(start)
        )
