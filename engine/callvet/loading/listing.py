"""The rows of one list as they were read, from a file of any kind, and what must hold between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from callvet.data.diagnostics import Place
from callvet.data.quoting import quote
from callvet.loading import blocklists
from callvet.reading.entries import Entries, Row
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import fold, narrow, visible
from callvet.sources.mistakes import Mistake, Mistakes
from callvet.wording import Phrase

_PLAIN = re.compile("[ -~\u4e00-\u9fff]*")  # text that needs no cleaning
_SIMPLE = re.compile("[a-z0-9\u4e00-\u9fff]+")  # text that folding leaves as it is
_MOST_COMPARED = 200  # rows with one alias, such as an entry's contracts, month by month
_WIDE = re.compile("[０-９Ａ-Ｚａ-ｚ\u3000]")
_HYPHENS = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
# Joiners and selectors are part of a word in Persian and in Indian scripts, and part of an emoji.
_NEEDED_MARK = lazy_pattern(
    "((?<=[\u0600-\u0dff\u2190-\u2bff\ufe0f\U0001f000-\U0001faff])[\u200c\u200d\ufe0f\U000e0020-\U000e007f]+"
    "|(?<=[\u3400-\u9fff])[\U000e0100-\U000e01ef])"
)


@dataclass(eq=False)
class Listing:
    """The rows of one list. It holds whatever could be read, even where there are `mistakes`."""

    public: bool
    rows: list[Row] = field(default_factory=list)
    columns: dict[str, str] | None = field(default_factory=dict)  # as for Entries
    mistakes: Mistakes = field(default_factory=Mistakes)
    quoted: set[str] = field(default_factory=set)  # entries in quotes, which are meant just as they stand
    unread: list[str] = field(default_factory=list)  # lines that gave a mistake instead of an entry
    alias_places: dict[tuple[Place, str], Place] = field(default_factory=dict)  # by the row's place
    alias_column: int = 0  # a sheet's column of aliases, counting from 1; it replaces `alias_places`

    @cached_property
    def entries(self) -> Entries:
        places = {row.entry: row.place for row in self.rows}
        if len(places) < len(self.rows):  # a repeated entry has the place of its first row
            places.update((row.entry, row.place) for row in reversed(self.rows))
        aliases = {alias: row.entry for row in self.rows for alias in row.aliases if alias != row.entry}
        return Entries(
            places, aliases, public=self.public, places=places, rows=self.rows, columns=self.columns
        )

    @cached_property
    def readable(self) -> Entries:
        """For a blocklist with mistakes: its entries, and what each faulty line was most likely meant to block."""
        faulty = [*self.unread, *self._slips]
        rows = [Row(entry, (), {}, Place("")) for entry in blocklists.meant(faulty, self.entries.names)]
        return Listing(self.public, [*self.rows, *rows], self.columns).entries if rows else self.entries

    @cached_property
    def _slips(self) -> dict[str, Phrase]:
        return blocklists.slips(self.entries.names, self.quoted)

    @property
    def blocklist_mistakes(self) -> list[Mistake]:
        """The lines that would block nobody."""
        return [Mistake(self.entries.places[entry], phrase) for entry, phrase in self._slips.items()]

    @cached_property
    def allowlist_mistakes(self) -> list[Mistake]:
        """Full-width entries and shared aliases. They matter only where a value is corrected to an entry."""
        wide = [row for row in self.rows if _WIDE.search(row.entry) and row.entry not in self.quoted]
        return [*map(_wide, wide), *self._shared_aliases()]

    def _shared_aliases(self) -> Iterator[Mistake]:
        """While an alias is in force, it must not also be another entry, or another entry's alias."""
        names, owners = self.entries.names, dict[str, list[Row]]()
        aliases = [alias for row in self.rows for alias in row.aliases]
        if len(set(map(_rough_form, aliases))) == len(aliases) and names.keys().isdisjoint(aliases):
            return
        for row in self.rows:
            for alias in row.aliases:
                rivals = self._rows_of[alias] if alias in names and alias != row.entry else ()
                earlier = owners.setdefault(fold(alias), [])
                if rivals and (other := next(filter(row.overlaps, rivals), None)):
                    phrase = Phrase("alias_is_entry", alias=quote(alias), other=other.place)
                elif earlier and (
                    other := next((r for r in earlier if r.entry != row.entry and r.overlaps(row)), None)
                ):
                    phrase = Phrase(
                        "alias_twice", alias=quote(alias), entry=quote(other.entry), other=other.place
                    )
                else:
                    if len(earlier) < _MOST_COMPARED:
                        earlier.append(row)
                    continue
                yield Mistake(self._alias_place(row, alias), phrase)

    def _alias_place(self, row: Row, alias: str) -> Place:
        if not self.alias_column:
            return self.alias_places.get((row.place, alias), row.place)
        place = row.place._replace(column=self.alias_column)
        vars(place).update(vars(row.place))  # the sheet's name
        return place

    @cached_property
    def _rows_of(self) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        for row in self.rows:
            found.setdefault(row.entry, []).append(row)
        return found

    def check_rows(self) -> None:
        """Note rows that end before they start, and entries that have two different sets of data on one day."""
        if not self.columns:
            return
        for entry, _, days, place in self.rows if "from" in self.columns and "until" in self.columns else ():
            if (first := days["from"]) and (last := days["until"]) and first > last:
                self.mistakes.add(place, "row_backward", first=first, last=last)
                self.unread.append(entry)
        data = [name for name in self.columns if name not in ("from", "until")]
        for rows in self._rows_of.values() if len(self.entries) < len(self.rows) else ():
            latest, *others = sorted(rows, key=lambda row: row.first_day)
            for row in others:
                if row.overlaps(latest) and any(row.data[name] != latest.data[name] for name in data):
                    self.mistakes.add(row.place, "row_twice", entry=quote(row.entry), other=latest.place)
                latest = max(latest, row, key=lambda row: row.last_day)


def _rough_form(alias: str) -> str:
    """A quicker stand-in for `fold`. Two aliases that `fold` makes equal also have the same rough form."""
    bare = alias.lower().replace(" ", "").replace("-", "")
    return bare if _SIMPLE.fullmatch(bare) else re.sub("[ _-]", "", fold(alias))


def _wide(row: Row) -> Mistake:
    plain = _WIDE.sub(lambda wide: narrow(wide[0]), row.entry)
    return Mistake(row.place, Phrase("entry_wide", entry=quote(row.entry), plain=quote(plain)))


def without_invisible(text: str) -> str:
    """The text with plain spaces and no invisible marks. Pasting leaves these, and nobody can see to remove them."""
    if text.isascii() and text.isprintable():
        return text
    parts = _NEEDED_MARK.split(re.sub("[\xa0\u2000-\u200a\u202f]", " ", text))
    return "".join(part if index % 2 else visible(part) for index, part in enumerate(parts))


def cleaned(text: str) -> str:
    """Tidy an entry or alias that has no quotes. A code's full-width letters and typographic dashes become plain."""
    if _PLAIN.fullmatch(text):
        return text.strip()
    text = without_invisible(text).strip()
    if text.isascii():
        return text
    plain = narrow(text)
    if " " not in plain and any(map(str.isdigit, plain)):
        plain = plain.translate(_HYPHENS)
    return plain if plain.isascii() and not re.search("[，；：（）＃]", text) else text
