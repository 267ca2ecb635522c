"""The lists under `lists/`: each file read as its settings say, and checked against the use that rules make of it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import filterfalse

from callvet.checking.ruleset import StaffList
from callvet.data.diagnostics import Place
from callvet.data.quoting import quote
from callvet.expressions.checks import meant
from callvet.expressions.environment import Uses
from callvet.loading import files, lists, sheets, sources
from callvet.loading.files import Unreadable
from callvet.loading.list_settings import ListSettings, list_settings
from callvet.loading.listing import Listing
from callvet.loading.reload_cache import ReloadCache
from callvet.reading.entries import Entries, Row
from callvet.schemas.patterns import whole_matcher
from callvet.sources.mistakes import Mistake, Mistakes
from callvet.sources.nodes import Named, Node
from callvet.wording import Phrase

_COPY_OF = re.compile(r"^(?:copy of|kopie von|copie de|副本|复件|複製|新的?|new|最新)[\s_-]*")


class ListFile:
    """One file. It is read again only when its content or its settings change."""

    def __init__(self, name: str, content: bytes | Unreadable) -> None:
        self.name = name
        self.content = content
        self.settings: ListSettings | None = None
        self.listing = Listing(public=False)

    def read(self, settings: ListSettings) -> Listing:
        if settings != self.settings:
            self.settings, self.listing = settings, self._read(settings)
        return self.listing

    def _read(self, settings: ListSettings) -> Listing:
        name = self.name
        if isinstance(self.content, bytes) and name.lower().endswith(files.SHEETS):
            return sheets.from_sheet(name, self.content, settings)
        unread = Listing(settings.public, columns=None)
        if (text := sources.text_of(name, self.content, unread.mistakes)) is None:
            if isinstance(self.content, bytes):  # in any other encoding, the codes can still be read
                unread.unread += lists.uncommented(self.content.decode("ascii", "replace"))
            return unread
        if name.lower().endswith(".txt"):
            return lists.from_text(name, sources.composed(text), settings)
        return lists.from_yaml(name, text, settings)


class _BlockingMore(Entries):
    """A list that some rules block and others allow. The added rows are blocked, on any day, and never allowed."""

    def __init__(self, own: Entries, added: Sequence[Row]) -> None:
        super().__init__(
            own.names, own.aliases, public=own.public, places=own.places, rows=own.rows, columns=own.columns
        )
        self._added = Listing(own.public, list(added)).entries

    def covers(self, value: str | int | float | Decimal) -> bool:
        return super().covers(value) or (not self._is_allowlist and self._added.covers(value))


class StaffLists:
    def __init__(
        self,
        found: Iterable[ListFile],
        about: Mapping[str, Named],
        has_timezone: bool,
        cache: ReloadCache,
        mistakes: Mistakes,
    ) -> None:
        self._about = about
        self._cache = cache
        self._mistakes = mistakes
        self.files: dict[str, ListFile] = {}  # by the list's name
        for file in sorted(found, key=lambda file: isinstance(file.content, Unreadable)):
            name = files.list_name(file.name)
            mistakes += file.read(list_settings(name, self._node(name), mistakes)).mistakes
            if (first := self.files.setdefault(name, file)) is file:
                self._check(name, file, has_timezone)
            elif not isinstance(file.content, Unreadable):
                mistakes.add(Place(file.name), "list_twice", name=quote(name), other=first.name)
        for name in about.keys() - self.files.keys():
            mistakes.add(about[name].place, "unknown_list", name=quote(name), hint=meant(name, self.files))
        self.entries = {name: file.listing.entries for name, file in self.files.items()}
        self.undeclared = {name for name in self.files if not self._node(name).get("columns")}

    def add_rows(self, more: Mapping[str, Sequence[Row]], allowlists: Collection[str]) -> None:
        """Add rows to blocklists, before any rule is compiled. An entry that the file has keeps the file's data."""
        for name, rows in more.items():
            own = self.files[name].listing
            if name in allowlists:
                self.entries[name] = _BlockingMore(own.entries, rows)
                continue
            blank = dict.fromkeys(own.columns or ())
            added = [row._replace(data={key: row.data.get(key) for key in blank}) for row in rows]
            self.entries[name] = Listing(own.public, [*added, *own.rows], own.columns).entries

    def _node(self, name: str) -> Node:
        return self._about[name].node if name in self._about else Node({}, Place(""))

    def _check(self, name: str, file: ListFile, has_timezone: bool) -> None:
        entries, about, settings = file.listing.entries, self._node(name), file.settings
        assert settings is not None
        if len(entries) < (least := about.take("min_entries", 0)) and not file.listing.mistakes:
            self._mistakes.add(
                Place(file.name), "list_short", count=len(entries), least=least, other=about.place
            )
        if settings.sheet is not None and not file.name.lower().endswith(".xlsx"):
            self._mistakes.add(Place(file.name), "not_a_workbook", other=about.key_place("sheet"))
        if not has_timezone and {"from", "until"} & settings.columns.keys():
            self._mistakes.add(about.key_place("columns"), "needs_timezone")
        elif not has_timezone and entries.dated:
            dated = next(row for row in entries.rows if row.data.get("from") or row.data.get("until"))
            self._mistakes.add(dated.place, "needs_timezone")
        passed = self._cache.passed.setdefault(entries, set())
        if settings.pattern is not None and settings.pattern not in passed:
            refused = list(filterfalse(whole_matcher(settings.pattern), entries.names))
            for entry in refused[:100]:
                place = entries.places[entry]
                self._mistakes.add(place, "entry_pattern", entry=quote(entry), pattern=settings.pattern)
            if not refused:
                passed.add(settings.pattern)

    def check_use(self, uses: Uses) -> None:
        """Note the mistakes that depend on how rules use each list. Every rule must have been compiled first."""
        used = [name for name in self.files if uses.reads("lists", name)]
        for name, file in self.files.items():
            if name in uses.allowlists or name not in uses.blocklists:
                self._mistakes += file.listing.allowlist_mistakes
            if name in uses.blocklists:
                self._mistakes += file.listing.blocklist_mistakes
            if name not in used and name not in self._about and isinstance(file.content, bytes):
                spellings = name.casefold(), _COPY_OF.sub("", name.casefold())
                if older := [old for old in used if any(s.startswith(old.casefold()) for s in spellings)]:
                    self._mistakes.add(
                        Place(file.name), "list_copy", other=self.files[max(older, key=len)].name
                    )

    def unused(self, uses: Uses) -> Iterator[Mistake]:
        for name, file in self.files.items():
            if not uses.reads("lists", name):
                yield Mistake(Place(file.name), Phrase("list_unused", name=quote(name)))

    def described(self, uses: Uses) -> dict[str, StaffList]:
        return {
            name: StaffList(
                file.name,
                file.settings.titles if file.settings else {},
                self._node(name).take("review", False),
                blocks=name in uses.blocklists,
                allows=name in uses.allowlists,
                settings=file.settings,
            )
            for name, file in self.files.items()
        }
