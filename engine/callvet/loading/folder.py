"""What the files of a folder define between them: settings, values, lists and tool definitions."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from callvet.checking.ruleset import Risk
from callvet.data.diagnostics import Place
from callvet.data.quoting import clip, quote
from callvet.expressions.checks import meant
from callvet.expressions.environment import Origin, Uses
from callvet.history.questions import DEFAULT_ERROR_PATTERN
from callvet.loading.limits import check_limits
from callvet.loading.options import VALUE
from callvet.loading.registry import Registry
from callvet.loading.reload_cache import ReloadCache
from callvet.loading.schema_checks import compile_written
from callvet.loading.server_tools import ServerTools, Unfit
from callvet.loading.sources import Imported
from callvet.loading.staff_lists import ListFile, StaffLists
from callvet.reading.text import misspelt
from callvet.schemas.patterns import PatternError, searcher
from callvet.schemas.shape import Shape, shape_of
from callvet.sources.mistakes import Abandon, Mistake, Mistakes
from callvet.sources.nodes import Named, Node
from callvet.wording import Phrase

RISK_COLUMNS = ("correct", "unknown_arguments", "confirm")
_RISKS = {
    "low": Risk(correct=True, unknown_arguments="drop", confirm=False),
    "medium": Risk(correct=True, unknown_arguments="reject", confirm=False),
    "high": Risk(correct=False, unknown_arguments="reject", confirm=False, high=True),
    "critical": Risk(correct=False, unknown_arguments="reject", confirm=True, high=True),
}


def with_columns(risk: Risk, node: Node) -> Risk:
    return replace(risk, **{column: node.take(column) for column in RISK_COLUMNS if node.get(column)})


class Folder:
    def __init__(
        self,
        rule_files: list[Node],
        list_files: list[ListFile],
        imported: Iterable[Imported],
        registry: Registry,
        cache: ReloadCache,
        mistakes: Mistakes,
        server: ServerTools | None = None,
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
        self.is_error = self._error_pattern()
        self.values = {name: named.node.value for name, named in self._values.items()}
        self.limits = check_limits(self._merged("limits"), self._values, self.language, mistakes)
        self.staff = StaffLists(list_files, self._merged("lists"), self.timezone is not None, cache, mistakes)
        self.lists = self.staff.entries
        self.uses = Uses()  # of all the rules
        self.tools = self._merged("tools")
        self.risks = dict(self._risks())
        self.shared = [group for file in rule_files for group in file.each("shared")]
        self.imported: dict[str, Imported] = {}
        for tool in (each for each in imported if each.definition.name):
            if (first := self.imported.setdefault(tool.definition.name, tool)) is not tool:
                self.twice(tool.definition.name, tool.place, first.place)
        self.server = server
        self.unfit: dict[str, Unfit] = {}
        self.unfit_with_when: set[str] = set()
        # An imported file is only a copy of what the server defines, for use when the server is not running.
        self.imported |= {tool.definition.name: tool for tool in server.tools} if server else {}

    @property
    def awaits_server(self) -> bool:
        """Whether the definitions are to come from a server that has not yet listed them."""
        return self.server is not None and not self.server.has_listed

    @cached_property
    def tool_names(self) -> list[str]:
        """The name of every tool that is defined, whether or not it may be called."""
        return list(dict.fromkeys([*self.tools, *self.imported]))

    def twice(self, name: str, place: Place, other: Place) -> Abandon:
        return self.mistakes.add(place, "defined_twice", name=quote(name), other=other)

    def resolve(self, node: Node, uses: Uses) -> Node:
        """The value that `values.x` names; any other node as it is."""
        if not (isinstance(node.value, str) and VALUE.fullmatch(node.value)):
            return node
        uses.named.add(("values", node.value.split(".")[1]))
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

    def list_named(self, node: Node) -> str:
        name = (node.text or "").removeprefix("lists.")
        if name not in self.lists:
            hint = Phrase("or_inline", hint=meant(name, self.lists), value=clip(node.text or ""))
            raise self.mistakes.add(node.place, "unknown_list", name=quote(name), hint=hint)
        return name

    def value_at(self, origin: Origin) -> Node:
        """The node that a path such as `values.caps.USD` leads to, or the last one on the way that exists."""
        return self._values[origin[1]].node.trail(origin[2:])[-1]

    def locate(self, origin: Origin, member: Any) -> Place:
        """Where a list or a value stands; with `member`, where that entry, item or key of it does."""
        if origin[0] == "lists":
            entry = origin[2] if origin[2:] else member
            return self.lists[origin[1]].places.get(entry) or Place(self.staff.files[origin[1]].name)
        node = self.value_at(origin)
        if isinstance(node.children, list):
            return next((item.place for item in node.children if item.value == member), node.place)
        return node.key_place(member)

    def unused(self) -> Iterator[Mistake]:
        """The lists and values that no rule reads."""
        yield from self.staff.unused(self.uses)
        for name, named in self._values.items():
            if not self.uses.reads("values", name):
                yield Mistake(named.place, Phrase("value_unused", name=quote(name)))

    def traced(self, mistake: Mistake) -> Mistake:
        """Move a mistake to the values file that gave an expression the wrong text, since staff will look there."""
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

    def _error_pattern(self) -> Callable[[str], bool] | None:
        node = self._node("error_pattern")
        try:
            return searcher(node.value if node else DEFAULT_ERROR_PATTERN)
        except PatternError:
            assert node is not None
            self.mistakes.add(node.place, "bad_pattern", pattern=quote(node.value))
            return None

    def _caller(self) -> tuple[str, ...]:
        keys = [
            key
            for file in self._files
            if (settings := file.get("settings"))
            for key in settings.each("caller")
        ]
        for key in keys:
            owner, shape, rest = "context", self.context, key.value
            while shape and not shape.covers(rest):  # a key with a dot in it may also be declared whole
                first, dot, rest = rest.partition(".")
                if "object" not in shape.types or (shape.closed and not shape.covers(first)):
                    hint = meant(first, shape.names)
                    self.mistakes.add(key.place, "unknown_member", owner=owner, name=quote(first), hint=hint)
                    break
                owner, shape = f"{owner}.{first}", shape.child(first) if dot else None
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
