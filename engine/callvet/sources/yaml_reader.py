"""YAML text as nodes. Scalars are typed as YAML 1.2 types them, except that `010` stays text."""

import math
import re
import unicodedata
from typing import Any

import yaml

from callvet.data import limits
from callvet.data.diagnostics import Place
from callvet.data.quoting import clip, quote
from callvet.reading.yaml_words import YAML_WORDS
from callvet.sources import typing_slips
from callvet.sources.mistakes import Abandon, Mistakes
from callvet.sources.nodes import Node

_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]*)|0x[0-9a-fA-F]+|0o[0-7]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|(?:0|[1-9][0-9]*)(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_COMMENT = re.compile(r"\s*(#.*)")
_TEXT_TAG = "tag:yaml.org,2002:str"


class _Composer(yaml.CBaseLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return ""  # so that only a tag that was written shows


def read_yaml(
    name: str, text: str, mistakes: Mistakes, *, is_list: bool, parsed: list[tuple[Node, Any]] | None = None
) -> Node | None:
    """The file's root node, or None if the file cannot be read at all. Smaller mistakes leave broken nodes.

    If `parsed` is given, each node is added to it together with PyYAML's node, which knows its style and its end.
    """
    lines = LINE_BREAK.split(text)
    try:
        # Counted before parsing, which takes some 700 bytes of memory for each value.
        if sum(map(text.count, (",", ": ", "- ", "["))) > limits.FILE_VALUES:
            raise mistakes.add(Place(name), "file_values")
        root = yaml.compose(text, _Composer)
        if root is None or (isinstance(root, yaml.ScalarNode) and not root.value):
            raise mistakes.add(Place(name), "list_empty" if is_list else "file_empty")
        if parsed is not None:
            return _RecordingReader(name, lines, mistakes, is_list, parsed).node(root, 0)
        return _Reader(name, lines, mistakes, is_list).node(root, 0)
    except yaml.MarkedYAMLError as error:
        mistakes.append(typing_slips.explain_syntax(name, lines, error, is_list))
    except yaml.reader.ReaderError as error:
        before = LINE_BREAK.split(text.encode()[: error.position].decode(errors="ignore"))
        mistakes.add(Place(name, len(before), len(before[-1]) + 1), "file_character")
    except Abandon:
        pass
    return None


def typed(text: str) -> Any:
    """The value of a scalar that has no quotes."""
    if text in YAML_WORDS:
        return YAML_WORDS[text]
    if text[0] not in "0123456789+-." or len(text) > limits.NUMBER_DIGITS:
        return text
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text


class _Reader:
    def __init__(self, name: str, lines: list[str], mistakes: Mistakes, is_list: bool) -> None:
        self._name = name
        self._lines = lines
        self._decomposed = not all(unicodedata.is_normalized("NFC", line) for line in lines)
        self._mistakes = mistakes
        self._is_list = is_list
        self._size = 0  # nodes so far, counting what an alias stands for each time
        self._aliased = 0
        self._deepest = 0
        self._seen: dict[yaml.Node, tuple[Node, int, int] | None] = {}  # each with its size and height

    def node(self, source: yaml.Node, depth: int) -> Node:
        place = Place(self._name, source.start_mark.line + 1, source.start_mark.column + 1)
        if source.tag and (source.tag != _TEXT_TAG or not isinstance(source, yaml.ScalarNode)):
            raise self._mistakes.add(place, "yaml_tag", tag=clip(source.tag))
        if isinstance(source, yaml.ScalarNode):
            self._size += 1 + len(source.value) // 100
            return self._scalar(source, place)
        if source in self._seen:
            return self._alias(source, place, depth)
        if depth > limits.FILE_DEPTH:
            raise self._mistakes.add(place, "file_deep")
        self._seen[source], size, deepest, self._deepest = None, self._size, self._deepest, depth
        self._size += 1
        if isinstance(source, yaml.MappingNode):
            node = self._mapping(source, place, depth + 1)
        else:
            items = [self.node(item, depth + 1) for item in source.value]
            self._split_numbers(source.value, items)
            node = Node(
                [i.value for i in items], place, children=items, damaged=any(i.damaged for i in items)
            )
        self._seen[source] = node, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return node

    def _alias(self, source: yaml.Node, place: Place, depth: int) -> Node:
        seen = self._seen[source]
        if seen is None:
            raise self._mistakes.add(place, "yaml_cycle")
        node, size, height = seen
        self._size += size
        self._aliased += size
        self._deepest = max(self._deepest, depth + height)
        if self._aliased > limits.ALIASED_NODES or self._deepest > limits.FILE_DEPTH:
            raise self._mistakes.add(
                place, "file_deep" if self._deepest > limits.FILE_DEPTH else "yaml_aliases"
            )
        return node

    def _scalar(self, source: yaml.ScalarNode, place: Place) -> Node:
        text = source.value
        end: Any = source.end_mark
        # Some systems save `é` as two characters, where models send one. What an escape spells out is left alone.
        if self._decomposed and not unicodedata.is_normalized("NFC", self._written(place, end)):
            text = unicodedata.normalize("NFC", text)
        if self._is_list and self._lines[place.line - 1][place.column - 1 :].startswith("&"):
            self._mistakes.add(place, "slip_sign")  # `&Other Stories` would be an anchor, and `Stories`
        if source.style or source.tag:
            return Node(text, place, text)
        node = Node(
            text if self._is_list else typed(text), place, text, bare=True, joined=end.line >= place.line
        )
        line = self._lines[end.line] if end.line < len(self._lines) else ""
        if comment := _COMMENT.match(line, end.column):
            node.comment = comment[1]
        return node

    def _written(self, start: Place, end: Any) -> str:
        """A scalar as it stands in the file; the whole lines, if it takes several."""
        lines = self._lines[start.line - 1 : end.line + 1]
        return lines[0][start.column - 1 : end.column] if len(lines) == 1 else "\n".join(lines)

    def _mapping(self, source: yaml.MappingNode, place: Place, depth: int) -> Node:
        children: dict[str, Node] = {}
        keys: dict[str, Node] = {}
        node = Node({}, place, children=children, keys=keys)
        merged: list[Node] = []
        previous = None
        for key_source, value_source in source.value:
            key, value = self.node(key_source, depth), self.node(value_source, depth)
            if key.text is None:
                raise self._mistakes.add(key.place, "yaml_key")
            is_empty = value.text == "" and value.bare
            if is_empty and source.flow_style and previous:
                split = typing_slips.split_number(key, previous, self._lines[previous.place.line - 1])
                if split:
                    self._mistakes.append(split)
                    previous.broken = previous.damaged = True
                    continue
            if key.text == "<<" and key.bare:
                merged += value.children if isinstance(value.children, list) else [value]
            elif key.text in children:
                self._mistakes.add(
                    key.place, "defined_twice", name=quote(key.text), other=keys[key.text].place
                )
                node.damaged = True
            elif is_empty and not self._is_list:
                self._mistakes.append(typing_slips.explain_empty(key, value, bool(source.flow_style)))
                value.broken = value.damaged = True
            if key.text not in children and not (key.text == "<<" and key.bare):
                children[key.text], keys[key.text], previous = value, key, value
        for other in merged:
            if not (isinstance(other.children, dict) and other.keys is not None):
                raise self._mistakes.add(other.place, "yaml_merge")
            for name, value in other.children.items():
                children.setdefault(name, value)
                keys.setdefault(name, other.keys[name])
        node.value = {name: child.value for name, child in children.items()}
        node.damaged |= any(child.damaged for child in children.values())
        return node

    def _split_numbers(self, sources: list[yaml.Node], items: list[Node]) -> None:
        """Note a mistake for a number such as `[1,000]`, which YAML reads as two items."""
        for index in range(1, len(items)):
            first, second = items[index - 1], items[index]
            touching = sources[index - 1].end_mark.index + 1 == sources[index].start_mark.index
            if not (touching and first.bare and second.bare):
                continue
            if re.fullmatch(r"[1-9]\d{0,2},0\d\d", both := f"{first.text},{second.text}"):
                self._mistakes.add(first.place, "number_comma", typed=both, number=both.replace(",", ""))
                first.broken = first.damaged = True


class _RecordingReader(_Reader):
    def __init__(
        self, name: str, lines: list[str], mistakes: Mistakes, is_list: bool, parsed: list[tuple[Node, Any]]
    ) -> None:
        super().__init__(name, lines, mistakes, is_list)
        self._parsed = parsed

    def node(self, source: yaml.Node, depth: int) -> Node:
        node = super().node(source, depth)
        self._parsed.append((node, source))
        return node
