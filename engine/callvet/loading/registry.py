"""One engine's rule kinds and lookups: built in, given by the host, or offered by installed packages."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

from callvet.data.plugins import Lookup
from callvet.data.quoting import clip
from callvet.expressions.functions import FUNCTIONS
from callvet.expressions.syntax import ExpressionError
from callvet.kinds import BUILT_IN, REPLACEABLE
from callvet.kinds.protocol import AnyKind, RuleKind
from callvet.loading.file_schema import RULE_KEYS, STRUCTURAL_KINDS
from callvet.loading.options import Options

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "callvet.plugins"

Plugin = AnyKind | Lookup[..., Any]


class Registry:
    def __init__(self, plugins: Iterable[object]) -> None:
        """Raises TypeError or ValueError for a plugin that cannot be used."""
        self._kinds = {name: Options(kind) for name, kind in BUILT_IN.items()}
        self._lookups: dict[str, Lookup[..., Any]] = {}
        given = (plugin for holder in plugins for plugin in _plugins_in(holder))
        distinct = {id(plugin): plugin for plugin in given}  # two modules may import the same plugin
        for plugin in distinct.values():
            self._add(plugin)

    def kind(self, name: str) -> Options | None:
        self._import(name)
        return self._kinds.get(name)

    def lookup(self, name: str) -> Lookup[..., Any] | None:
        self._import(name)
        return self._lookups.get(name)

    def kind_names(self) -> list[str]:
        return list(dict.fromkeys([*self._kinds, *STRUCTURAL_KINDS, *self._offered]))

    def lookup_names(self) -> list[str]:
        return list(self._lookups)

    def published(self) -> dict[str, dict[str, Any]]:
        """The schema of each kind's options. An offered kind that no rule has used is not imported for it."""
        return {name: {} for name in self._offered} | {
            name: kind.published() for name, kind in self._kinds.items()
        }

    def _add(self, plugin: Plugin) -> None:
        reserved = {"has", *FUNCTIONS} if isinstance(plugin, Lookup) else {*RULE_KEYS, *STRUCTURAL_KINDS}
        if (known := self._kinds.get(plugin.name)) and known.kind in REPLACEABLE:
            del self._kinds[plugin.name]
        if plugin.name in reserved or plugin.name in self._kinds or plugin.name in self._lookups:
            raise ValueError(f"the plugin name {plugin.name!r} is given twice, or is built in")
        if isinstance(plugin, Lookup):
            self._lookups[plugin.name] = plugin
        else:
            self._kinds[plugin.name] = Options(plugin)

    @cached_property
    def _offered(self) -> "dict[str, list[EntryPoint]]":
        from importlib.metadata import entry_points  # slow to import, and built-in kinds do not need it

        offered: dict[str, list[EntryPoint]] = {}
        for point in entry_points(group=GROUP):
            offered.setdefault(point.name, []).append(point)
        return offered

    def _import(self, name: str) -> None:
        """Import the plugin that an installed package offers under this name, unless the host gave its own."""
        if name in self._kinds or name in self._lookups or name not in self._offered:
            return
        sources = sorted({point.value for point in self._offered[name]})
        if len(sources) > 1:
            raise ExpressionError("plugin_twice", name=name, sources=sources)
        try:
            (plugin,) = [p for p in _plugins_in(self._offered[name][0].load()) if p.name == name]
            self._add(plugin)
        except Exception as error:
            raise ExpressionError("plugin_import", name=name, detail=clip(str(error), 300)) from error


def _plugins_in(holder: object) -> Iterator[Plugin]:
    members = vars(holder).values() if isinstance(holder, ModuleType) else [holder]
    found = [member for member in members if isinstance(member, RuleKind | Lookup)]
    if not found:
        raise TypeError(
            f"{holder!r} is not made with @rule or @lookup, nor a module that holds such a plugin"
        )
    return iter(found)
