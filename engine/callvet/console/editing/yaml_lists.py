"""A YAML list as a table, and edits to it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from callvet.console.editing.cell_text import (
    as_typed,
    join_aliases,
    needs_quotes,
    quoted_if_needed,
    trimmed,
    value_text,
)
from callvet.console.editing.notation import Notation, read_typed
from callvet.console.editing.rows import (
    NOTE,
    Cells,
    Column,
    EditError,
    RowEdits,
    TableRow,
    differing,
    entry_of,
)
from callvet.console.editing.table import FileTraits, Table
from callvet.console.editing.text_files import ENTRY
from callvet.console.editing.yaml_text import REST_OF_LINE, Span, YamlText, scalar
from callvet.expressions.values import MISSING
from callvet.loading import lists
from callvet.loading.cell_values import CellError, ColumnReader
from callvet.loading.list_settings import OWN_COLUMNS, ListSettings
from callvet.loading.listing import Listing, cleaned, without_invisible
from callvet.loading.sheets import read_aliases
from callvet.reading.entries import Row
from callvet.reading.numbers import PLAIN
from callvet.reading.text import words
from callvet.sources import typing_slips
from callvet.sources.nodes import Node
from callvet.wording import Phrase

_value_text = lru_cache(4096, typed=True)(value_text)


class _Item(NamedTuple):
    node: Node
    key: Node | None  # the entry. None for an item that is so mistyped that all of it is shown as the entry
    more: Node | None  # its aliases, or its data

    @property
    def data(self) -> dict[str, Node]:
        return self.more.children if self.more and isinstance(self.more.children, dict) else {}


class YamlList:
    def __init__(self, name: str, content: bytes, settings: ListSettings) -> None:
        self._yaml = YamlText(name, content, is_list=True)
        root = self._yaml.root
        if root and not isinstance(root.children, list):
            raise EditError(Phrase("list_shape"))
        self._nodes = root.children if root and isinstance(root.children, list) else []
        self._in_brackets = bool(root and self._nodes and self._yaml.in_brackets(root))
        declared = settings.data_columns if settings.columns else None
        listing = lists.from_node(root, declared=declared) if root else Listing(False)
        loaded = {row.place: row for row in listing.rows}
        self._items, rows, misread = list[_Item](), [], set()
        for item in map(self._item, self._nodes):
            row = loaded.get(item.key.place) if item.key else None
            if (cells := self._cells(item, row)).keys() - {NOTE}:
                self._items.append(item)
                rows.append(TableRow(cells, (item.key or item.node).place.line))
                if row is None:
                    misread.add(entry_of(cells))
        types = {key: column.type for key, column in settings.data_columns.items()} or listing.columns or {}
        keys = dict.fromkeys(key for item in self._items for key in item.data)
        unknown = [key for key in keys if key not in (*types, "entry", "aliases", NOTE)]
        self._notations: dict[str, Notation] = {}
        numbers = {key: self._reader(key, type) for key, type in types.items() if type == "number"}
        traits = FileTraits(
            "yaml",
            None if any("," in reader.marks[0] for reader in numbers.values()) else ".",
            {key: reader.currency for key, reader in numbers.items() if reader.currency},
            frozenset(listing.quoted),
            frozenset(misread),
            frozenset(unknown),
            takes_any_key=declared is None,
        )
        columns = _columns(settings, {key: types[key] for key in keys | types if key in types}, unknown)
        columns += [] if self._in_brackets else [Column(NOTE, "", "text", False)]
        locked = Phrase("edit_locked_anchors") if self._yaml.has_aliases else None
        self.table = Table(tuple(columns), rows, locked, traits)

    def _item(self, node: Node) -> _Item:
        key, more = node, None
        if isinstance(node.children, dict) and node.keys and len(node.keys) == 1:
            (key,), (more,) = node.keys.values(), node.children.values()
        is_mistyped = (
            key.text is None
            or key.joined
            or (key.comment and (typing_slips.cut_by_comment(key) or not key.text))
            or (more and more.bare and more.text)
            or self._yaml.text.startswith("&", self._yaml.span(key)[0])
        )
        return _Item(node, None, None) if is_mistyped else _Item(node, key, more)

    def _cells(self, item: _Item, row: Row | None) -> Cells:
        key = item.key
        if key is None:
            start, end = self._yaml.span(item.node)
            if item.node.text is not None and typing_slips.cut_by_comment(item.node):
                end = self._yaml.line_of(end)[1]
            return {"entry": as_typed(self._yaml.text[start:end])} | self._note(item)
        entry = row.entry if row else cleaned(key.text or "")
        if not key.bare and entry and (self._yaml.style(key) == '"' or cleaned(entry) != entry):
            entry = quoted_if_needed(entry)
        cells = {"entry": entry}
        if item.more:
            aliases = item.data.get("aliases") if isinstance(item.more.children, dict) else item.more
            cells["aliases"] = "; ".join(filter(None, map(self._alias, _members(aliases))))
            for name, node in item.data.items():
                if name not in ("entry", "aliases", NOTE) and not lists.is_blank_node(node):
                    value = row.data.get(name) if row else None
                    cells[name] = self._as_typed(node) if value is None else _value_text(value)
        return {name: text for name, text in cells.items() if text} | self._note(item)

    def _as_typed(self, node: Node) -> str:
        return as_typed(self._yaml.written(node) if node.text is None else node.text)

    def _alias(self, node: Node) -> str:
        if node.text is None or (node.bare and typing_slips.entry_slip(node, is_alias=True)):
            return self._as_typed(node)
        return join_aliases(filter(None, [cleaned(without_invisible(node.text))]))

    def _comment_span(self, item: _Item) -> Span:
        """The rest of the item's first line if its data starts on the next, or else of its last line."""
        at = self._yaml.span(item.node)[1]
        if item.key and item.more and item.more.place.line > item.key.place.line:
            at = self._yaml.after_colon(item.key)
        return at, self._yaml.line_of(at)[1]

    def _note(self, item: _Item) -> Cells:
        if self._in_brackets or (item.node.text is not None and typing_slips.cut_by_comment(item.node)):
            return {}
        rest = REST_OF_LINE.fullmatch(self._yaml.text, *self._comment_span(item))
        return {NOTE: note} if rest and rest[1] and (note := as_typed(rest[1].replace("\t", " "))) else {}

    def _texts(self, name: str) -> list[str]:
        return [text for item in self._items if name in item.data and (text := item.data[name].text)]

    def _reader(self, name: str, type: str) -> ColumnReader:
        reader = ColumnReader(type, texts := self._texts(name), ".")
        for text in dict.fromkeys(texts) if type == "number" else ():
            with suppress(CellError):
                reader.read(text)  # so that it knows the column's currency
        return reader

    def write(self, edits: RowEdits) -> Iterator[bytes]:
        yaml, root = self._yaml, self._yaml.root
        for position, cells in edits.changed.items():
            self._change(self._items[position], self.table.rows[position].cells, cells)
        last = self._items[-1] if self._items else None
        added = [self._spell_item(cells, last) for cells in edits.added]
        if root is None or not self._nodes:
            lines = "".join(f"- {text}{yaml.newline}" for text in added)
            start, end = yaml.span(root) if root else (len(yaml.text),) * 2
            # What follows `[]` on its line would become the last entry's note.
            rest = yaml.text[end : yaml.line_of(end)[1]].strip()
            yaml.splice(start, yaml.next_line(end) if root else end, (rest and rest + yaml.newline) + lines)
            return yaml.saved()
        gone = {self._items[position].node for position in edits.removed}
        if not added and len(gone) == len(self._items):
            gone = set(self._nodes)  # with any dashes that have nothing after them
            if not self._in_brackets:
                end = yaml.next_line(yaml.span(root)[1])
                yaml.splice(end, end, f"[]{yaml.newline}")
        removed = {index for index, node in enumerate(self._nodes) if node in gone}
        yaml.edit_members(root, list(map(yaml.span, self._nodes)), removed, added)
        return yaml.saved()

    def _change(self, item: _Item, old: Cells, new: Cells) -> None:
        yaml, names = self._yaml, set(differing(old, new))
        more = names - {"entry", NOTE}
        if item.key is None or (more and not self._change_more(item, new, more)):
            start, end = yaml.span(item.node)
            line_end = end if self._in_brackets else yaml.line_of(end)[1]
            if NOTE in names or NOTE not in old or self._comment_span(item)[0] != end:
                yaml.splice(start, line_end, self._spell_item(new, item))
            else:  # the comment keeps its spacing
                yaml.splice(start, end, self._spell_item(new, item, with_note=False))
            return
        if "entry" in names or (item.key.bare and not item.more and new.get(NOTE, "").isdigit()):
            yaml.replace(item.key, self._spell_entry(new, item))
        if NOTE in names:
            start, end = self._comment_span(item)
            gap = re.match(r"[ \t]+(?=#)", yaml.text[start:end])
            yaml.splice(start, end, f"{gap[0] if gap else '  '}# {new[NOTE]}" if NOTE in new else "")

    def _change_more(self, item: _Item, new: Cells, names: set[str]) -> bool:
        """Change its aliases and data where they stand. False if the item needs another shape."""
        yaml, more, wanted = self._yaml, item.more, [name for name in new if name not in ("entry", NOTE)]
        if more and isinstance(more.children, list) and wanted == ["aliases"]:
            self._change_aliases(more, new)
            return True
        if not (more and more.keys and wanted):
            return False
        in_brackets, spans, removed = yaml.in_brackets(more), list[Span](), set()
        for index, (name, node) in enumerate(item.data.items()):
            spans.append((yaml.span(more.keys[name])[0], yaml.span(node)[1]))
            if name in names and name not in new:
                removed.add(index)
            elif name in names and name == "aliases" and isinstance(node.children, list):
                self._change_aliases(node, new)
            elif name in names:
                style = yaml.style(node) if node.text is not None else ""
                yaml.replace(node, self._spell(name, new, in_brackets, style))
        added = [self._spell_pair(name, new, in_brackets) for name in wanted if name not in item.data]
        yaml.edit_members(more, spans, removed, added)
        return True

    def _change_aliases(self, node: Node, cells: Cells) -> None:
        old = [self._alias(each) for each in _members(node)]
        new = {join_aliases([alias]): text for alias, text in _spelt_aliases(cells)}
        self._yaml.edit_scalars(node, old, [join_aliases([a]) for a in _aliases(cells)], new.__getitem__)

    def _spell_entry(self, cells: Cells, model: _Item | None) -> str:
        entry, style = entry_of(cells), ""
        # Quotes that are only the file's habit are left off an entry for which they would silence the loader's checks.
        if model and (key := model.key) and self._yaml.style(key) and not needs_quotes(entry):
            is_habit = scalar(key.text or "", in_brackets=False) == key.text
            style = self._yaml.style(key) if is_habit else ""
        if entry != cells.get("entry", ""):
            style = '"'
        elif cells.get(NOTE, "").isdigit():  # or it would be taken for a name such as `Shop # 12`
            style = style or "'"
        return scalar(entry, in_brackets=self._in_brackets, style=style)

    def _spell_item(self, cells: Cells, model: _Item | None, with_note: bool = True) -> str:
        """Laid out as the model is."""
        yaml, entry = self._yaml, self._spell_entry(cells, model)
        names = [name for name in self.table.types | cells if name in cells and name not in ("entry", NOTE)]
        note = f"  # {cells[NOTE]}" if with_note and NOTE in cells else ""
        if not names:
            return entry + note
        if names == ["aliases"]:
            more = self._spell("aliases", cells, True)
        elif model and model.more and model.data and not yaml.in_brackets(model.more):
            lead = yaml.newline + yaml.lead(yaml.span(model.more)[0], False)
            return f"{entry}:{note}" + "".join(lead + self._spell_pair(name, cells, False) for name in names)
        else:
            more = "{" + ", ".join(self._spell_pair(name, cells, True) for name in names) + "}"
        return f"{{{entry}: {more}}}" if self._in_brackets else f"{entry}: {more}{note}"

    def _spell_pair(self, name: str, cells: Cells, in_brackets: bool) -> str:
        return f"{scalar(name, in_brackets=in_brackets)}: {self._spell(name, cells, in_brackets)}"

    def _spell(self, name: str, cells: Cells, in_brackets: bool, style: str = "") -> str:
        text = cells[name]
        if name == "aliases":
            return "[" + ", ".join(text for _, text in _spelt_aliases(cells)) + "]"
        type = self.table.types.get(name) or OWN_COLUMNS.get(name) or _likely_type(text)
        if type != "text" and (value := read_typed(type, text)) is not None:
            if name not in self._notations:
                self._notations[name] = Notation(type, self._texts(name), self._reader(name, type), ".")
            text = self._notations[name].write(value)
            if re.fullmatch(r"-?\w[\w./%-]*", text):
                return style + text + style
            if self.table.traits.takes_any_key:  # the values give the types, and only bare ones count
                return cells[name]
        return scalar(trimmed(text), in_brackets=in_brackets, style=style)


def _columns(settings: ListSettings, types: dict[str, str], unknown: list[str]) -> list[Column]:
    def column(name: str, type: str) -> Column:
        declared = settings.columns.get(name)
        header = declared.header if declared else "" if name in OWN_COLUMNS else name
        required = declared.default is MISSING if declared else name in types and name not in OWN_COLUMNS
        return Column(name, header, type, required or name == ENTRY.name)

    every = {"entry": "text", "aliases": "text"} | types | dict.fromkeys(unknown, "text")
    return [column(name, type) for name, type in every.items()]


def _members(node: Node | None) -> list[Node]:
    return [] if node is None else node.children if isinstance(node.children, list) else [node]


def _likely_type(text: str) -> str:
    """For a key that no entry has any longer, as when the removal of the last one is undone."""
    if PLAIN.fullmatch(text):
        return "number"
    return next((type for type in ("date", "boolean") if read_typed(type, text) is not None), "text")


def _aliases(cells: Cells) -> Sequence[str]:
    try:
        return read_aliases(cells.get("aliases", ""))
    except CellError as error:
        raise EditError(error.phrase) from None


def _spelt_aliases(cells: Cells) -> list[tuple[str, str]]:
    """Each with its YAML. For John Smith, `[Smith, John]` would be taken for one name that a comma has split."""
    aliases = _aliases(cells)
    own = sorted(words(entry_of(cells)))
    split = {b for a, b in pairwise(aliases) if sorted(words(f"{a} {b}")) == own}
    return [(alias, scalar(alias, in_brackets=True, style="'" * (alias in split))) for alias in aliases]
