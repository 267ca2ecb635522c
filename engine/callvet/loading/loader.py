"""One load: every file parsed, every mistake gathered, and a rule set only if there are none."""

import hashlib
import json
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from callvet.checking.masking import Mask
from callvet.checking.ruleset import FieldCheck, RuleSet, StaffList, ToolRules
from callvet.data.diagnostics import LoadError, Place
from callvet.loading import files, sources
from callvet.loading.examples import read_examples
from callvet.loading.files import Content, Snapshot, Unreadable
from callvet.loading.folder import Folder
from callvet.loading.imports import tool_file
from callvet.loading.layers import Layers
from callvet.loading.list_settings import ListSettings
from callvet.loading.listing import Listing
from callvet.loading.locations import Locations
from callvet.loading.locations import RuleSource as RuleSource
from callvet.loading.registry import Registry
from callvet.loading.reload_cache import ReloadCache
from callvet.loading.rule_data import is_within
from callvet.loading.server_tools import ServerTools, Unfit
from callvet.loading.sources import Source
from callvet.loading.staff_lists import ListFile
from callvet.loading.tools import compile_tools
from callvet.reading.entries import Row
from callvet.reading.text import squash
from callvet.sources.mistakes import Mistake, Mistakes
from callvet.sources.nodes import Node
from callvet.wording import Phrase

# What may seem to be missing only because a file, or a part of one, could not be read.
_ECHOES = frozenset(
    {"unknown_value", "no_such_tool", "seen_source", "no_parameters", "needs_timezone", "replace_nothing"}
    | {"not_on_server"}
)
_MOST_DIAGNOSTICS = 1000
UNFIT_WITH_WHEN = "unfit with when"  # the key of those tools' names in `RuleSet.derived`


class Loader:
    """Loads the same rules again and again, keeping what did not change. It is not for two threads at once."""

    def __init__(self, rules: RuleSource | None, host: list[Source], plugins: Iterable[object]) -> None:
        self.locations = Locations(rules)
        self.root = self.locations.root  # the first folder or file
        self.registry = Registry(plugins)
        self.has_user_words = True
        self.imports: tuple[str, ...] = ()  # as of the last load, good or bad
        self.server = next((source for source in host if isinstance(source, ServerTools)), None)
        self._host = [source for source in host if source is not self.server]
        self._layers: tuple[list[list[Source]], Layers] | None = None
        self._parsed: dict[tuple[str, Content], Source] = {}
        self._lists: dict[tuple[str, Content], ListFile] = {}
        self._list_settings: dict[str, ListSettings] = {}
        # Also as of the last load, good or bad: each file under lists/ by its path, and each list by its name.
        self.list_files: dict[str, ListFile] = {}
        self.staff_lists: dict[str, StaffList] = {}
        self._cache = ReloadCache()
        self._language = "en"

    def another(self) -> "Loader":
        """A loader of the same rules, for another thread."""
        other = Loader(None, self._host, ())
        other.locations, other.root, other.registry = self.locations, self.root, self.registry
        return other

    def scan(self) -> Snapshot:
        return self.locations.scan(self.imports)

    def load(self, snapshot: Snapshot) -> RuleSet:
        """Compile the files, or raise LoadError. The files that they import are added to the snapshot."""
        try:
            return self.attempt(snapshot)
        finally:
            self.keep_only(snapshot)

    def keep_only(self, *snapshots: Mapping[str, Content]) -> None:
        """Forget the parsed form of every file whose content is in none of these snapshots."""
        wanted = {item for snapshot in snapshots for item in snapshot.items()}
        self._parsed = {key: kept for key, kept in self._parsed.items() if key in wanted}
        self._lists = {key: kept for key, kept in self._lists.items() if key in wanted}

    def order(self, name: str) -> tuple[int, list[str]]:
        """A key that sorts files as a scan does."""
        layer, inside = self.locations.split(name)
        return layer, inside.split("/")

    def list_of(self, name: str) -> str | None:
        """A key for the list and layer that this file belongs to, or None if it is not under `lists/`."""
        layer, inside = self.locations.split(name)
        return f"{layer}:{files.list_name(name)}" if files.is_list(inside) else None

    def listing(self, name: str, content: Content) -> Listing:
        """What a file holds, read with the settings that its list had at the last load."""
        return self._list_file(name, content).read(self._list_settings[files.list_name(name)])

    def has_only_values(self, name: str, content: Content) -> bool:
        node = self._source(name, content, sources.rule_file).node
        return node is not None and list(node.keys or ()) == ["values"]

    def sets_risk(self, name: str, content: Content) -> bool:
        """Whether a rule file may bear on the settings of a tool that another file defines."""
        node = self._source(name, content, sources.rule_file).node
        if node and node.get("tools") and self.locations.split(name)[0] > 0:
            return True
        return node is not None and any(key == "risk_levels" for key, _, _ in node.pairs("settings"))

    def replacements(self, snapshot: Mapping[str, Content], imports: Collection[str]) -> dict[str, list[str]]:
        """By file, the lists, values and settings that it gives in place of an earlier layer's."""
        if self.locations.count < 2:
            return {}
        given = [
            (layer, source.name, f"{section}.{name}")
            for layer, found in enumerate(self._rule_files(snapshot, imports))
            for source in found
            for section in ("values", "settings", "limits", "lists")
            for name, _, _ in (source.node.pairs(section) if source.node else ())
        ]
        for name in (name for name in snapshot if self.list_of(name) and name not in imports):
            given.append((self.locations.split(name)[0], name, f"lists/{files.list_name(name)}"))
        first: dict[str, int] = {}
        by_file: dict[str, list[str]] = {}
        for layer, file, what in sorted(given):
            if first.setdefault(what, layer) < layer:
                by_file.setdefault(file, []).append(what)
        return by_file

    def attempt(
        self,
        snapshot: Snapshot,
        more_rows: Mapping[str, Sequence[Row]] = {},
        allowlists: Collection[str] = (),
    ) -> RuleSet:
        """As `load`, but files that were parsed for earlier loads stay in the cache.

        `more_rows` are added to blocklists, without the checks on their files. `allowlists` must not allow them.
        """
        by_layer = self._rule_files(snapshot, self.imports)
        rule_files = [source for layer in by_layer for source in layer]
        if self._layers is None or self._layers[0] != by_layer:
            self._layers = by_layer, Layers([[s.node for s in layer if s.node] for layer in by_layer])
        layers = self._layers[1]
        nodes = layers.nodes
        mistakes = Mistakes()
        imports = [*self._imported(snapshot, nodes, mistakes), *self._host]
        self.list_files = {
            name: self._list_file(name, content)
            for name, content in snapshot.items()
            if self.list_of(name) and name not in self.imports
        }
        replaced = self._replaced_lists()
        in_use = [file for name, file in self.list_files.items() if Place(name) not in replaced]
        if self.root and not rule_files:
            mistakes.add(Place(self.root.name), "no_rule_files")
        incomplete = (
            bool(mistakes) or any(source.mistakes for source in imports) or any(map(_has_gaps, rule_files))
        )

        tools = [tool for source in imports for tool in source.tools]
        found = Mistakes(layers.mistakes)
        folder = Folder(nodes, in_use, tools, self.registry, self._cache, found, self.server)
        layers.check_risks(folder.risks, found)
        self._list_settings = {
            name: file.settings for name, file in folder.staff.files.items() if file.settings
        }
        folder.staff.add_rows(more_rows, allowlists)
        from_server = [self.server] if self.server else []
        self._cache.narrow([*rule_files, *imports, *from_server], folder.lists.values())
        by_tool = compile_tools(folder, every_import=not self.locations.count)
        examples = tuple(read_examples(folder))
        needing_user = _needing_user(by_tool)
        found += [] if self.has_user_words else needing_user
        self.staff_lists = folder.staff.described(folder.uses)
        if folder.awaits_server:
            found[:] = [each for each in found if each.phrase.key != "no_such_tool"]
        elif (
            not incomplete
            and not any(source.mistakes for source in rule_files)
            and _all_compiled(found, rule_files)
        ):
            _check_use_of_lists(folder)
        mistakes += [folder.traced(each) for each in found if not (incomplete and each.phrase.key in _ECHOES)]
        mistakes += [mistake for source in (*rule_files, *imports) for mistake in source.mistakes]
        if mistakes:
            language = self._language_of(snapshot) if len(nodes) < len(rule_files) else folder.language
            first = sorted(_without_vague(mistakes), key=lambda mistake: mistake.place)[:_MOST_DIAGNOSTICS]
            raise LoadError(mistake.diagnostic(language) for mistake in first)

        self._language = folder.language
        unused = [*folder.unused()] + [
            Mistake(place, Phrase("layer_replaced", other=other.file))
            for place, other in (replaced | layers.replaced).items()
        ]
        for name in folder.uses.searched:
            folder.lists[name].prepare_blocking()
        by_spelling: dict[str, list[str]] = {}
        for name in by_tool:
            by_spelling.setdefault(squash(name), []).append(name)
        return RuleSet(
            revision=self._revision(snapshot, more_rows),
            tools=by_tool,
            by_spelling=by_spelling,
            language=folder.language,
            timezone=folder.timezone,
            caller=folder.caller,
            context=folder.context
            if folder.context and '"default"' in json.dumps(folder.context.document.raw)
            else None,
            unknown_mask=Mask(
                None, (), has_secrets=any(tool_rules.mask.has_secrets for tool_rules in by_tool.values())
            ),
            examples=examples,
            lists=folder.lists,
            values=folder.values,
            staff_lists=self.staff_lists,
            limits=folder.limits,
            unused=tuple(sorted(each.diagnostic(folder.language) for each in unused)),
            imported=tuple(tool.definition for tool in (folder.imported.values() if self.server else tools)),
            is_error=folder.is_error,
            needing_user=tuple(each.diagnostic(folder.language) for each in needing_user),
            derived={Unfit: folder.unfit, UNFIT_WITH_WHEN: folder.unfit_with_when},
        )

    def _rule_files(self, snapshot: Mapping[str, Content], imports: Collection[str]) -> list[list[Source]]:
        """The parsed rule files of each layer."""
        data = self.locations.data
        by_layer = [[data[layer]] if layer in data else [] for layer in range(self.locations.count)]
        for name in snapshot:
            if name not in imports and not self.list_of(name):
                source = self._source(name, snapshot[name], sources.rule_file)
                by_layer[self.locations.split(name)[0]].append(source)
        return by_layer

    def _replaced_lists(self) -> dict[Place, Place]:
        """Maps each list file that a later layer replaces to the file that replaces it."""
        read = [name for name, file in self.list_files.items() if isinstance(file.content, bytes)]
        last = {files.list_name(name): name for name in sorted(read, key=self.order)}
        return {
            Place(name): Place(other)
            for name in read
            if self.list_of(other := last[files.list_name(name)]) != self.list_of(name)
        }

    def _source(self, name: str, content: Content, reader: sources.Reader) -> Source:
        if (name, content) not in self._parsed:
            self._parsed[name, content] = sources.parse(name, content, reader)
        return self._parsed[name, content]

    def _list_file(self, name: str, content: Content) -> ListFile:
        if (name, content) not in self._lists:
            self._lists[name, content] = ListFile(name, content)
        return self._lists[name, content]

    def _imported(self, snapshot: Snapshot, rule_files: list[Node], mistakes: Mistakes) -> list[Source]:
        wanted: dict[str, Place] = {}
        for node in (node for file in rule_files for node in file.each("import")):
            if node.value.lower().endswith(".json"):
                name = posixpath.normpath(posixpath.join(posixpath.dirname(node.place.file), node.value))
                wanted.setdefault(name, node.place)
            else:
                mistakes.add(node.place, "import_not_json", name=node.value)
        for name in set(self.imports) - set(wanted):
            snapshot.pop(name, None)
        self.imports = tuple(wanted)
        found = []
        for name, place in wanted.items():
            if snapshot.get(name, files.NOT_READ) == files.NOT_READ and self.root:
                snapshot[name] = files.read(self.locations.base / name)
            if snapshot[name] == Unreadable("file_missing"):
                mistakes.add(place, "import_missing", name=name)
            else:
                found.append(self._source(name, snapshot[name], tool_file))
        return found

    def _language_of(self, snapshot: Snapshot) -> str:
        """The configured language, when the file that says it may be the one that cannot be parsed."""
        texts = (content for content in snapshot.values() if isinstance(content, bytes))
        return "zh" if any(re.search(rb"\blanguage: *[\"']?zh\b", text) for text in texts) else self._language

    def _revision(self, snapshot: Snapshot, more_rows: Mapping[str, Sequence[Row]]) -> str:
        given = [tool.definition for source in self._host for tool in source.tools]
        if self.server:
            given += sorted((tool.definition for tool in self.server.tools), key=lambda each: each.name)
        digest = hashlib.sha256(json.dumps(given).encode())
        for layer, source in self.locations.data.items():
            digest.update(json.dumps([layer, source.node and source.node.value]).encode())
        for layer, label in self.locations.labels.items():
            digest.update(json.dumps([layer, label]).encode())
        for name, content in sorted(snapshot.items()):
            assert isinstance(content, bytes)
            digest.update(json.dumps([name, len(content)]).encode() + content)
        for name, rows in sorted(more_rows.items()):
            digest.update(json.dumps([name, [row[:3] for row in rows]], default=str).encode())
        return digest.hexdigest()[:12]


def _needing_user(tools: Mapping[str, ToolRules]) -> list[Mistake]:
    checks = ((rule.source, rule.body) for tool in tools.values() for rule in tool.rules)
    places = {source for source, body in checks if isinstance(body, FieldCheck) and body.checker.needs_user}
    return [Mistake(place, Phrase("needs_user")) for place in sorted(map(Place.parse, places))]


def _check_use_of_lists(folder: Folder) -> None:
    """A list that no rule seems to read may be read by an unfit tool, so then its use is not known."""
    start = len(folder.mistakes)
    folder.staff.check_use(folder.uses)
    if folder.unfit:
        read = {file.name for name, file in folder.staff.files.items() if folder.uses.reads("lists", name)}
        folder.mistakes[start:] = [each for each in folder.mistakes[start:] if each.place.file in read]


def _all_compiled(mistakes: Mistakes, rule_files: list[Source]) -> bool:
    """Whether every rule got far enough to show which lists it reads, and how."""
    names = [s.name for s in rule_files if s.node and (s.node.take("tools") or s.node.take("shared"))]
    return not any(is_within(mistake.place, name) for mistake in mistakes for name in names)


def _without_vague(mistakes: list[Mistake]) -> list[Mistake]:
    """Drop a general mistake, such as "does not fit the pattern", where another at that place gives the cause."""
    vague = ("entry_pattern", "entry_refused", "table_cell", "limit_not_number")
    explained = {mistake.place for mistake in mistakes if mistake.phrase.key not in vague}
    return [each for each in mistakes if each.phrase.key not in vague or each.place not in explained]


def _has_gaps(source: Source) -> bool:
    """Whether a mistake in a rule file may have hidden a setting, a value, an import or a tool."""
    node = source.node
    if node is None or not isinstance(node.children, dict):
        return True
    sections = ("settings", "import", "values", "lists", "limits", "shared", "tools")
    return any(
        name not in sections or child.broken or (child.damaged and name in sections[:3])
        for name, child in node.children.items()
    )
