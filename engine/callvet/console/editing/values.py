"""The values in a staff file: reading them, checking what is typed for one, and writing it back."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from callvet.checking.ruleset import Limit
from callvet.console.editing.cell_text import aliases_text, as_typed, digits, join_aliases, value_text
from callvet.console.editing.rows import EditError
from callvet.console.editing.typed_rows import typed_mistake, unwritable
from callvet.console.editing.yaml_text import YamlText, scalar
from callvet.data.quoting import quote
from callvet.loading.cell_values import CellError, ColumnReader
from callvet.loading.sheets import read_aliases
from callvet.reading.dates import read_iso
from callvet.reading.numbers import PLAIN, json_number, spelled
from callvet.sources import typing_slips
from callvet.sources.mistakes import Mistakes
from callvet.sources.nodes import Node
from callvet.wording import Phrase

Path = tuple[str, ...]

_SPLIT_NUMBER = re.compile(r"-?[0-9][0-9.]*(?:, ?[0-9][0-9.]*+(?!:))+")  # as in {USD: 700,50}
_CHINESE_NUMBER = re.compile("[零〇一二两三四五六七八九十百千万亿]{2,}[元块]?")


class Value(NamedTuple):
    path: Path
    text: str  # a list's items are joined by "; "
    type: str  # number, text, date, boolean or list
    line: int
    item_type: str = ""  # of a list that has items


class _Found(NamedTuple):
    value: Value
    node: Node
    key: Node | None
    in_brackets: bool
    end: int | None = None  # where a mistyped value goes on further than YAML reads it


class _ValuesFile:
    def __init__(self, name: str, content: bytes, numbers: Collection[Path]) -> None:
        self.yaml = YamlText(name, content, is_list=False)
        self._numbers = numbers
        values = self.yaml.root.get("values") if self.yaml.root else None
        self.found: dict[Path, _Found] = {}
        if values and isinstance(values.children, dict):
            slips = Mistakes()
            for node in values.children.values():
                typing_slips.check_value(node, slips)
            self._mistyped_numbers = {slip.place for slip in slips if slip.phrase.key.startswith("number")}
            self.found = {each.value.path: each for each in self._walk(values, ())}

    def _walk(self, parent: Node, above: Path) -> Iterator[_Found]:
        members = parent.children or {}
        if isinstance(members, list):
            members = {str(index): node for index, node in enumerate(members)}
        among_numbers = any(type(node.value) in (int, float) for node in members.values())
        for name, node in members.items():
            path, key = (*above, name), (parent.keys or {}).get(name)
            line, in_brackets = (key or node).place.line, self.yaml.in_brackets(parent)
            if node.children is None:
                text, end = self._text(node)
                value = Value(path, text, self._type(node, path, among_numbers), line)
                yield _Found(value, node, key, in_brackets, end)
            elif isinstance(node.children, list) and all(item.children is None for item in node.children):
                types = {self._type(item, path, False) for item in node.children}
                item_type = "text" if len(types) > 1 else next(iter(types), "")
                text = "; ".join(self.items(node))
                yield _Found(Value(path, text, "list", line, item_type), node, key, in_brackets)
            else:
                yield from self._walk(node, path)

    def items(self, node: Node) -> list[str]:
        assert isinstance(node.children, list)
        texts = (self._text(item, in_list=True)[0] for item in node.children)
        return [text if PLAIN.fullmatch(text) else aliases_text(join_aliases([text])) for text in texts]

    def _text(self, node: Node, in_list: bool = False) -> tuple[str, int | None]:
        start, end = self.yaml.span(node)
        if node.damaged and not in_list and (split := _SPLIT_NUMBER.match(self.yaml.text, start)):
            return split[0], split.end()
        if isinstance(node.value, str) and typing_slips.cut_by_comment(node) and not in_list:
            end = self.yaml.line_of(end)[1]
            return as_typed(self.yaml.text[start:end]), end
        if node.value is None:
            return "", None
        if node.broken or isinstance(node.value, str):
            return as_typed(node.text or ""), None
        return value_text(node.value) if type(node.value) is bool else digits(node.value), None

    def _type(self, node: Node, path: Path, among_numbers: bool) -> str:
        if node.place in self._mistyped_numbers or path in self._numbers:
            return "number"
        if node.value is None:
            return "number" if among_numbers else "text"
        if not isinstance(node.value, str):
            return "boolean" if type(node.value) is bool else "number"
        if among_numbers and node.bare and _CHINESE_NUMBER.fullmatch(node.value):
            return "number"
        return "date" if node.bare and len(node.value) == 10 and read_iso(node.value) else "text"

    def change(self, found: _Found, text: str) -> None:
        yaml, node, value = self.yaml, found.node, found.value
        if not isinstance(node.children, list):
            yaml.replace(node, _spell(value.type, text, found.in_brackets, yaml.style(node)), found.end)
            return
        type, items = _items(value, text)
        new = {_item_text(type, item): item for item in items}
        in_brackets = yaml.in_brackets(node)
        order = [_item_text(type, item) for item in items]
        yaml.edit_scalars(
            node, self.items(node), order, lambda item: _spell(type, new[item], in_brackets, "")
        )
        if not items and not in_brackets and found.key:
            yaml.splice(at := yaml.after_colon(found.key), at, " []")


def read_values(name: str, content: bytes, numbers: Collection[Path] = ()) -> list[Value]:
    """Nothing, for a file that cannot be parsed. The values at `numbers` are numbers, whatever they hold."""
    try:
        return [found.value for found in _ValuesFile(name, content, numbers).found.values()]
    except EditError:
        return []


def write_values(
    name: str, content: bytes, changes: Mapping[Path, str], numbers: Collection[Path] = ()
) -> bytes:
    """Raises EditError, also if the result would not be read back as just these changes."""
    file = _ValuesFile(name, content, numbers)
    meant = {path: found.value.text for path, found in file.found.items()}
    changed: dict[int, str] = {}  # by where it is written, which values that refer to each other share
    for path, text in changes.items():
        if (found := file.found.get(path)) is None:
            raise EditError(Phrase("edit_value_gone", name=quote(".".join(path))))
        if text == meant[path]:
            continue
        if phrase := check_value(found.value, text, {}):
            raise EditError(phrase)
        meant[path] = tidy = tidy_value(found.value, text)
        if tidy != found.value.text and (start := file.yaml.span(found.node)[0]) not in changed:
            changed[start] = tidy
            file.change(found, tidy)
    for saved in file.yaml.saved():
        if {value.path: value.text for value in read_values(name, saved, numbers)} == meant:
            return saved
    raise EditError(Phrase("edit_value_shared" if file.yaml.has_aliases else "edit_unsafe"))


def tidy_value(value: Value, text: str) -> str:
    """As `read_values` would give it back. What cannot be read stays as it was typed."""
    with suppress(CellError):
        type, items = _items(value, text)
        if value.type == "list":
            return "; ".join(_item_text(type, item) for item in items)
        return items[0]
    return as_typed(text)


def check_value(value: Value, text: str, limits: Mapping[str, Limit]) -> Phrase | None:
    if phrase := unwritable(text):
        return phrase
    try:
        items = _items(value, text)[1]
    except CellError as error:
        return typed_mistake(error.phrase)
    least, most = value_bounds(value.path, limits)
    bounds = {"at_least": least, "at_most": most}
    wanted = [Phrase(key, limit=spelled(bound)) for key, bound in bounds.items() if bound is not None]
    for item in items if wanted else ():
        if not PLAIN.fullmatch(item):
            return Phrase("cell_number", value=quote(item))
        if (least is not None and Decimal(item) < least) or (most is not None and Decimal(item) > most):
            return Phrase("edit_out_of_bounds", value=item, wanted=wanted)
    return None


def limits_on(path: Sequence[str], limits: Mapping[str, Limit]) -> Iterator[tuple[int, Limit]]:
    """Those on the value and on the tables that hold it, nearest first, each with the length of its own path."""
    for length in range(len(path), 0, -1):
        if limit := limits.get(".".join(path[:length])):
            yield length, limit


def value_bounds(path: Sequence[str], limits: Mapping[str, Limit]) -> tuple[Decimal | None, Decimal | None]:
    """The least and the most that all of its limits allow."""
    found = [limit for _, limit in limits_on(path, limits)]
    return (
        max((limit.min for limit in found if limit.min is not None), default=None),
        min((limit.max for limit in found if limit.max is not None), default=None),
    )


def _items(value: Value, text: str) -> tuple[str, Sequence[str]]:
    """The type and the tidy text of each item, or of the value itself. Raises CellError."""
    if value.type != "list":
        return value.type, [_read(value.type, text)]
    parts = list(filter(None, map(as_typed, re.split("[;；、\n]", text))))
    type = value.item_type or ("number" if all(map(PLAIN.fullmatch, parts)) else "text")
    return type, read_aliases(text) if type == "text" else [_read(type, part) for part in parts]


def _item_text(type: str, item: str) -> str:
    return join_aliases([item]) if type == "text" else item


def _read(type: str, text: str) -> str:
    text = as_typed(text)
    if type == "text":
        return text
    if not text:
        raise CellError(Phrase("edit_blank"))
    read = ColumnReader(type, (), ".").read(text)
    if type != "number":
        return value_text(read)
    if json_number(Decimal(read)) is None or len(digits(read)) > 100:
        raise CellError(Phrase("edit_digits", value=quote(text)))
    return digits(read)


def _spell(type: str, text: str, in_brackets: bool, style: str) -> str:
    return scalar(text, in_brackets=in_brackets, style=style) if type == "text" else text
