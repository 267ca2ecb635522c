"""What the files of a folder define between them: settings, values, lists and tool definitions."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import filterfalse
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from callvet.checking.ruleset import Risk
from callvet.data.diagnostics import Place
from callvet.data.quoting import clip, quote
from callvet.expressions.checks import meant
from callvet.loading import files, lists
from callvet.loading.options import VALUE
from callvet.loading.registry import Registry
from callvet.loading.reload_cache import ReloadCache
from callvet.loading.schema_checks import compile_written
from callvet.loading.sources import Imported, Source
from callvet.reading.entries import Entries
from callvet.reading.text import misspelt
from callvet.schemas.patterns import PatternError, whole_matcher
from callvet.schemas.shape import Shape, shape_of
from callvet.sources.mistakes import Abandon, Mistake, Mistakes
from callvet.sources.nodes import Node
from callvet.wording import Phrase

RISK_COLUMNS = ("correct", "unknown_arguments", "confirm")
_RISKS = {
    "low": Risk(correct=True, unknown_arguments="drop", confirm=False),
    "medium": Risk(correct=True, unknown_arguments="reject", confirm=False),
    "high": Risk(correct=False, unknown_arguments="reject", confirm=False, high=True),
    "critical": Risk(correct=False, unknown_arguments="reject", confirm=True, high=True),
}


@dataclass
class Named:
    place: Place
    node: Node


def with_columns(risk: Risk, node: Node) -> Risk:
    return replace(risk, **{column: node.take(column) for column in RISK_COLUMNS if node.get(column)})


class Folder:
    def __init__(
        self,
        rule_files: list[Node],
        staff_lists: list[Source],
        imported: Iterable[Imported],
        registry: Registry,
        cache: ReloadCache,
        mistakes: Mistakes,
    ) -> None:
        self.registry = registry
        self.cache = cache
        self.mistakes = mistakes
        self._files = rule_files
        self._settings = self._merged("settings")
        self._values = self._merged("values")
        self.language: str = self._setting("language") or "en"
        self.timezone = self._timezone()
        self.context = self._context()
        self.caller = self._caller()
        self.values = {name: named.node.value for name, named in self._values.items()}
        self.lists = self._lists(staff_lists)
        self.tools = self._merged("tools")
        self.risks = dict(self._risks())
        self.shared = [group for file in rule_files for group in file.each("shared")]
        self.imported: dict[str, Imported] = {}
        for tool in (each for each in imported if each.definition.name):
            if (first := self.imported.setdefault(tool.definition.name, tool)) is not tool:
                self.twice(tool.definition.name, tool.place, first.place)

    def twice(self, name: str, place: Place, other: Place) -> Abandon:
        return self.mistakes.add(place, "defined_twice", name=quote(name), other=other)

    def resolve(self, node: Node) -> Node:
        """The value that `values.x` names; any other node as it is."""
        if not (isinstance(node.value, str) and VALUE.fullmatch(node.value)):
            return node
        members: Any = {name: named.node for name, named in self._values.items()}
        for step in node.value.split(".")[1:]:
            if not isinstance(members, dict) or step not in members:
                hint = meant(step, members if isinstance(members, dict) else ())
                raise self.mistakes.add(node.place, "unknown_value", name=quote(step), hint=hint)
            found: Node = members[step]
            members = found.children
        if found.broken:
            raise Abandon
        return found

    def entries(self, node: Node) -> Entries:
        """A staff list by its name, or a list written in place."""
        if node.text is None:
            return lists.from_node(node, self.mistakes).entries(public=True)
        name = node.text.removeprefix("lists.")
        if name not in self.lists:
            hint = Phrase("or_inline", hint=meant(name, self.lists), value=clip(node.text))
            raise self.mistakes.add(node.place, "unknown_list", name=quote(name), hint=hint)
        return self.lists[name]

    def locate(self, origin: tuple[str, ...], member: Any) -> Place:
        root, name, *rest = origin
        if root == "lists":
            return self.lists[name].places[member]
        node = self._values[name].node.trail(tuple(rest))[-1]
        if isinstance(node.children, list):
            return next(item.place for item in node.children if item.value == member)
        return node.key_place(member)

    def traced(self, mistake: Mistake) -> Mistake:
        """An expression that got text from another file's `values` is that file's mistake: staff look there."""
        if mistake.phrase.key in ("expression_kind", "expression_mismatch"):
            for name in re.findall(r"\bvalues((?:\.\w+)+)", str(mistake.phrase.parameters["part"])):
                first, *rest = name[1:].split(".")
                node = self._values[first].node.trail(tuple(rest))[-1] if first in self._values else None
                if node and isinstance(node.value, str) and node.place.file != mistake.place.file:
                    phrase = Phrase("value_as_text", typed=quote(node.value), other=mistake.place)
                    return Mistake(node.place, phrase)
        return mistake

    def _merged(self, section: str) -> dict[str, Named]:
        merged: dict[str, Named] = {}
        for file in self._files:
            for name, place, node in file.pairs(section):
                if name in merged:
                    self.twice(name, place, merged[name].place)
                else:
                    merged[name] = Named(place, node)
        return merged

    def _node(self, setting: str) -> Node | None:
        named = self._settings.get(setting)
        return named.node if named and not named.node.broken else None

    def _setting(self, name: str) -> Any:
        node = self._node(name)
        return node and node.value

    def _timezone(self) -> tzinfo | None:
        if (node := self._node("timezone")) is None:
            return None
        try:
            if node.value != "localtime":  # which is the host's
                return ZoneInfo(node.value)
        except (KeyError, ValueError, OSError):
            pass
        near = [zone for zone in sorted(available_timezones()) if zone[:3].lower() == node.value[:3].lower()]
        hint = meant(node.value, near or ["Asia/Shanghai", "America/New_York", "UTC"])
        self.mistakes.add(node.place, "bad_choice", name="timezone", value=quote(node.value), hint=hint)
        return ZoneInfo("UTC")  # so that the rules are not blamed for it too

    def _context(self) -> Shape | None:
        if node := self._node("context"):
            with self.mistakes.at(node.place):
                return shape_of(compile_written(node, self.mistakes))
        return None

    def _caller(self) -> tuple[str, ...]:
        keys = [
            key
            for file in self._files
            if (settings := file.get("settings"))
            for key in settings.each("caller")
        ]
        for key in keys:
            if self.context and self.context.closed and not self.context.covers(key.value):
                hint = meant(key.value, self.context.names)
                self.mistakes.add(
                    key.place, "unknown_member", owner="context", name=quote(key.value), hint=hint
                )
        return tuple(key.value for key in keys) or ("user_id",)

    def _risks(self) -> Iterator[tuple[str, Risk]]:
        yield from _RISKS.items()
        node = self._node("risk_levels")
        if not (node and isinstance(node.children, dict)):
            return
        used = [*_RISKS, *(tool.node.take("risk") for tool in self.tools.values())]
        for name, level in node.children.items():
            if name not in used and any(misspelt(name, known) for known in _RISKS):
                self.mistakes.add(
                    node.key_place(name), "risk_unused", name=quote(name), hint=meant(name, _RISKS)
                )
            risk = with_columns(_RISKS.get(name, _RISKS["medium"]), level)
            yield name, risk if name in _RISKS else replace(risk, high=risk.confirm or not risk.correct)

    def _lists(self, sources: list[Source]) -> dict[str, Entries]:
        by_name: dict[str, Source] = {}
        for source in sources:
            if (first := by_name.setdefault(name := files.list_name(source.name), source)) is not source:
                self.twice(name, Place(source.name), Place(first.name))
        settings = self._merged("lists")
        for name in settings.keys() - by_name.keys():
            self.mistakes.add(
                settings[name].place, "unknown_list", name=quote(name), hint=meant(name, by_name)
            )
        found = {}
        for name, source in by_name.items():
            about = settings[name].node if name in settings else Node({}, Place(source.name))
            found[name] = source.entries(public=about.take("reveal", False))
            if not source.mistakes:
                self._check_list(found[name], Place(source.name), about)
        return found

    def _check_list(self, entries: Entries, place: Place, about: Node) -> None:
        if len(entries) < about.take("min_entries", 0):
            self.mistakes.add(
                place, "list_short", count=len(entries), least=about.take("min_entries"), other=about.place
            )
        pattern, passed = about.get("pattern"), self.cache.passed.setdefault(entries, set())
        if pattern and pattern.value not in passed:
            try:
                refused = list(filterfalse(whole_matcher(pattern.value), entries.names))
            except PatternError:
                self.mistakes.add(pattern.place, "bad_pattern", pattern=quote(pattern.value))
                return
            for entry in refused[:100]:
                self.mistakes.add(
                    entries.places[entry], "entry_pattern", entry=quote(entry), pattern=pattern.value
                )
            if not refused:
                passed.add(pattern.value)
