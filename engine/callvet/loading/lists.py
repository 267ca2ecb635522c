"""Lists in YAML and in plain text. An entry is always the text as typed."""

import re
from itertools import pairwise
from typing import Any

from callvet.data.diagnostics import Place
from callvet.data.quoting import clip, quote
from callvet.expressions.checks import meant
from callvet.expressions.values import MISSING
from callvet.loading.cell_values import CellError, ColumnReader
from callvet.loading.list_settings import OWN_COLUMNS, Column, ListSettings, misspelt_column
from callvet.loading.listing import Listing, cleaned, without_invisible
from callvet.reading.dates import read_iso
from callvet.reading.entries import Row
from callvet.reading.numbers import readings
from callvet.sources import typing_slips
from callvet.sources.mistakes import Mistake
from callvet.sources.nodes import Node
from callvet.sources.yaml_reader import read_yaml

_YAML_IN_TEXT = re.compile(r'^- |[:：]\s*[\[【]|\t|\s[#＃]\s+\D|^"[^"]*",?$')
_NO_DATA: dict[str, Any] = {}
_BLANK = ("", "~", "null")


def from_text(name: str, text: str, settings: ListSettings) -> Listing:
    """A `.txt` list: one entry a line, with no aliases and no comments."""
    listing = Listing(settings.public, columns=settings.data_types)
    defaults = {key: column.default for key, column in settings.data_columns.items()}
    if defaults:
        listing.mistakes.add(
            Place(name), "text_columns", headers=[c.header for c in settings.columns.values()]
        )
    if not text.strip():
        listing.mistakes.add(Place(name), "list_empty")
    for number, line in enumerate(text.splitlines() if text.strip() != "[]" else (), 1):
        entry = cleaned(line)
        if "\0" in line or "\ufffd" in line:
            listing.mistakes.add(Place(name, number), "file_character")
        elif _YAML_IN_TEXT.search(entry):
            listing.mistakes.add(Place(name, number), "entry_in_text", entry=quote(entry))
            listing.unread.append(entry)
        elif entry:
            listing.rows.append(Row(entry, (), defaults, Place(name, number)))
    return listing


def from_yaml(name: str, text: str, settings: ListSettings) -> Listing:
    listing = Listing(settings.public, columns=settings.data_types or None)
    node = read_yaml(name, text, listing.mistakes, is_list=True)
    if node:
        _Reader(listing, settings.data_columns if settings.columns else None).read(node)
    if not (node and isinstance(node.children, list)):
        listing.unread += uncommented(text)
    return listing


def uncommented(text: str) -> list[str]:
    return [line for line in text.splitlines() if not line.lstrip().startswith("#")]


def from_node(node: Node, public: bool = True, declared: dict[str, Column] | None = None) -> Listing:
    """A list that is already parsed, such as one in a rule or under `values`."""
    listing = Listing(public)
    _Reader(listing, declared).read(node)
    return listing


class _Reader:
    def __init__(self, listing: Listing, declared: dict[str, Column] | None) -> None:
        self._listing = listing
        self._mistakes = listing.mistakes
        self._declared = declared
        self._data: dict[int, Node] = {}  # the mapping after each entry that has one, by its row

    def read(self, node: Node) -> None:
        listing = self._listing
        if not isinstance(node.children, list):
            self._mistakes.add(node.place, "list_shape")
            return
        for item in node.children:
            if item.text is not None:
                if entry := self._entry(item):
                    listing.rows.append(Row(entry, (), _NO_DATA, item.place))
            elif isinstance(item.children, dict) and item.keys:
                self._with_more(item.keys, item.children)
            else:
                self._mistakes.add(item.place, "entry_shape")
        self._mistakes += filter(None, (typing_slips.split_name(*pair) for pair in pairwise(node.children)))
        if node.children and not listing.rows and not self._mistakes:
            self._mistakes.add(node.place, "list_empty")
        if listing.rows or self._declared is not None:
            self._read_data(self._inferred() if self._declared is None else self._declared)
        listing.check_rows()

    def _entry(self, node: Node) -> str:
        entry = self._text(node, is_alias=False)
        if not node.bare:
            self._listing.quoted.add(entry)
        elif not entry and node.text:
            self._listing.unread += node.text.split(" - ") if node.joined else [node.text]
        return entry

    def _text(self, node: Node, is_alias: bool) -> str:
        text = node.text or ""
        if not node.bare:
            return without_invisible(text) or text
        if slip := typing_slips.entry_slip(node, is_alias):
            self._mistakes.append(Mistake(node.place, slip))
            return ""
        return cleaned(text)

    def _with_more(self, keys: dict[str, Node], values: dict[str, Node]) -> None:
        """Read an item that is a mapping: an entry with its aliases or its data."""
        first, *others = keys
        for other in others:
            self._mistakes.add(keys[other].place, "entry_no_dash", entry=quote(other))
            self._listing.unread.append(other)
        entry, place, more = self._entry(keys[first]), keys[first].place, values[first]
        if not entry:
            return
        aliases: list[str] = []
        if isinstance(more.children, dict):
            self._data[len(self._listing.rows)] = more
            aliases = self._aliases(entry, place, more.children["aliases"]) if more.get("aliases") else []
        elif more.bare and more.text:
            line = f"- {entry}: [{typing_slips.mended(more.text).strip('[] ')}]"
            self._mistakes.add(place, "entry_or_alias", entry=quote(f"{entry}: {more.text}"), line=clip(line))
        else:
            aliases = self._aliases(entry, place, more)
        self._listing.rows.append(Row(entry, aliases, _NO_DATA, place))

    def _aliases(self, entry: str, place: Place, node: Node) -> list[str]:
        nodes, aliases = node.children if isinstance(node.children, list) else [node], []
        self._mistakes += filter(None, (typing_slips.split_name(*pair, entry) for pair in pairwise(nodes)))
        for each in nodes:
            if each.text is None:
                self._mistakes.add(each.place, "entry_shape")
            elif alias := self._text(each, is_alias=True):
                aliases.append(alias)
                self._listing.alias_places[place, alias] = each.place
        return aliases

    def _cells(self, name: str) -> list[Node]:
        found = (data.trail((name,))[-1] for data in self._data.values() if name in data.value)
        return [node for node in found if not is_blank_node(node)]

    def _inferred(self) -> dict[str, Column]:
        """The columns of a list that declares none. A key is a number, date or boolean if it is one for any entry."""
        places = {key: data.key_place(key) for data in reversed(self._data.values()) for key in data.value}
        columns = {}
        for name, place in places.items():
            if name in ("from", "until"):
                columns[name] = Column(name, "date", None)
            elif name not in OWN_COLUMNS and not misspelt_column(name, place):
                types = {_type_of(node.text or "") for node in self._cells(name) if node.bare}
                columns[name] = Column(
                    name, next((t for t in ("number", "date", "boolean") if t in types), "text")
                )
        return columns

    def _read_data(self, columns: dict[str, Column]) -> None:
        listing = self._listing
        listing.columns = {name: column.type for name, column in columns.items()}
        for data in self._data.values():
            for key in data.value.keys() - {*columns, "aliases"}:
                hint = meant(
                    key, dict.fromkeys([*columns, "aliases", *["from", "until"] * (not self._declared)])
                )
                self._mistakes.add(data.key_place(key), "unknown_rule_key", name=quote(key), hint=hint)
        readers = {
            name: ColumnReader(column.type, [node.text or "" for node in self._cells(name)], ".")
            for name, column in columns.items()
        }
        for index, row in enumerate(listing.rows if columns else ()):
            data = self._data.get(index) or Node({}, row.place)
            values = {
                name: self._value(data, name, column, readers[name]) for name, column in columns.items()
            }
            listing.rows[index] = row._replace(data=values)

    def _value(self, data: Node, name: str, column: Column, reader: ColumnReader) -> Any:
        node = data.get(name)
        if node is None or is_blank_node(node):
            if column.default is MISSING and not data.damaged:
                self._mistakes.add(data.place, "entry_lacks", name=name)
            return None if column.default is MISSING else column.default
        if node.text is None:
            self._mistakes.add(node.place, "bad_value", name=name, value=quote(node.value))
            return None
        try:
            return reader.read(node.text)
        except CellError as error:
            self._mistakes.append(Mistake(node.place, error.phrase))
            return None


def is_blank_node(node: Node) -> bool:
    return node.text == "" or (node.bare and node.text in _BLANK)


def _type_of(text: str) -> str:
    if text.lower() in ("true", "false"):
        return "boolean"
    if read_iso(text):
        return "date"
    return "number" if readings(text) and not re.match("0[0-9]", text) else "text"
