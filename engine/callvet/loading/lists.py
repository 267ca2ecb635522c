"""Staff lists and inline lists. An entry is always the text as typed."""

import re
from dataclasses import dataclass, field

from callvet.data.diagnostics import Place
from callvet.data.quoting import clip, quote
from callvet.reading.entries import Entries
from callvet.reading.text import fold, visible
from callvet.sources import typing_slips
from callvet.sources.mistakes import Mistake, Mistakes
from callvet.sources.nodes import Node

_YAML_IN_TEXT = re.compile(r'^- |[:：]\s*[\[【]|\t|\s[#＃]\s+\D|^"[^"]*",?$')


@dataclass
class Listing:
    """The entries and aliases of one list, each with its place."""

    places: dict[str, Place] = field(default_factory=dict)
    aliases: dict[str, tuple[str, Place]] = field(default_factory=dict)

    def entries(self, public: bool) -> Entries:
        aliases = {alias: entry for alias, (entry, _) in self.aliases.items() if alias != entry}
        return Entries(self.places, aliases, public=public, places=self.places)


def from_text(name: str, text: str, mistakes: Mistakes) -> Listing:
    """A `.txt` list: one entry a line, with no aliases and no comments."""
    listing = Listing()
    if not text.strip():
        mistakes.add(Place(name), "list_empty")
    for number, line in enumerate(text.splitlines() if text.strip() != "[]" else (), 1):
        entry = _trimmed(line)
        if "\0" in line or "\ufffd" in line:
            mistakes.add(Place(name, number), "file_character")
        elif _YAML_IN_TEXT.search(entry):
            mistakes.add(Place(name, number), "entry_in_text", entry=quote(entry))
        elif entry:
            listing.places.setdefault(entry, Place(name, number))
    return listing


def from_node(node: Node, mistakes: Mistakes) -> Listing:
    listing = Listing()
    if not isinstance(node.children, list):
        mistakes.add(node.place, "list_shape")
        return listing
    for item in node.children:
        if item.text is not None:
            if entry := _text(item, mistakes, is_alias=False):
                listing.places.setdefault(entry, item.place)
        elif isinstance(item.children, dict) and item.keys:
            _with_aliases(item.keys, item.children, listing, mistakes)
        else:
            mistakes.add(item.place, "entry_shape")
    if node.children and not listing.places and not mistakes:
        mistakes.add(node.place, "list_empty")
    _check_aliases(listing, mistakes)
    return listing


def _with_aliases(
    keys: dict[str, Node], values: dict[str, Node], listing: Listing, mistakes: Mistakes
) -> None:
    first, *others = keys
    for other in others:
        mistakes.add(keys[other].place, "entry_no_dash", entry=quote(other))
    entry, aliases = _text(keys[first], mistakes, is_alias=False), values[first]
    if not entry:
        return
    listing.places.setdefault(entry, keys[first].place)
    if aliases.bare and aliases.text:
        whole, line = (
            quote(f"{entry}: {aliases.text}"),
            f"- {entry}: [{typing_slips.mended(aliases.text).strip('[] ')}]",
        )
        mistakes.add(keys[first].place, "entry_or_alias", entry=whole, line=clip(line))
        return
    for node in aliases.children if isinstance(aliases.children, list) else [aliases]:
        if node.text is None:
            mistakes.add(node.place, "entry_shape")
        elif alias := _text(node, mistakes, is_alias=True):
            owner, place = listing.aliases.setdefault(alias, (entry, node.place))
            if owner != entry:
                mistakes.add(node.place, "alias_twice", alias=quote(alias), entry=quote(owner), other=place)


def _text(node: Node, mistakes: Mistakes, is_alias: bool) -> str:
    if not node.bare:
        return node.text or ""
    if slip := typing_slips.entry_slip(node, is_alias):
        mistakes.append(Mistake(node.place, slip))
        return ""
    return _trimmed(node.text or "")


def _trimmed(text: str) -> str:
    """Without what pasting leaves behind: non-breaking spaces, and invisible marks at either end."""
    if not text.isprintable():
        text = text.replace("\xa0", " ").strip().strip("\u200b\u200e\u200f\u202a\u202c\u2060\ufeff")
    return text.strip()


def _check_aliases(listing: Listing, mistakes: Mistakes) -> None:
    """An alias must not also be another entry, or another entry's alias in other letter case."""
    owners: dict[str, tuple[str, Place]] = {}
    for alias, (entry, place) in listing.aliases.items():
        owner, other = owners.setdefault(fold(visible(alias)), (entry, place))
        if alias != entry and alias in listing.places:
            mistakes.add(place, "alias_is_entry", alias=quote(alias), other=listing.places[alias])
        elif owner != entry:
            mistakes.add(place, "alias_twice", alias=quote(alias), entry=quote(owner), other=other)
