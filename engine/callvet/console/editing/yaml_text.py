"""Changing YAML by replacing the text at its nodes' places, so that all else stays as it was written."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import yaml

from callvet.console.editing.rows import EditError, placed
from callvet.console.editing.text_files import TextFile
from callvet.data.diagnostics import Place
from callvet.loading.listing import cleaned
from callvet.reading.names import NAME_ENDING
from callvet.sources import typing_slips
from callvet.sources.mistakes import Mistakes
from callvet.sources.nodes import Node
from callvet.sources.yaml_reader import LINE_BREAK, read_yaml, typed

Span = tuple[int, int]

_NOT_BARE = re.compile(r"""^[-?:,\[\]{}#&*!|>'"%@`=<~.]|: |:$| #""")
_NOT_BARE_IN_BRACKETS = re.compile(r"[,\[\]{}?:]")
_ANCHOR = re.compile(r"(?:&\S+\s+)?")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*)*+,")
_COLON = re.compile(r"\s*:")
_SPACES = re.compile(" *")
REST_OF_LINE = re.compile(r"[ \t]*(?:#(.*))?")
_RESOLVER: Any = yaml.resolver.Resolver()


def scalar(text: str, *, in_brackets: bool, style: str = "") -> str:
    """Text as YAML that the loader, and any other program, reads as that text. `style` is a quote to prefer."""
    if style == '"' or not text.isprintable():
        escaped = (c if c.isprintable() else _escape(c) for c in re.sub(r'(["\\])', r"\\\1", text))
        return f'"{"".join(escaped)}"'
    if style != "'" and _can_be_bare(text, in_brackets):
        return text
    return "'" + text.replace("'", "''") + "'"


def _escape(character: str) -> str:
    code = ord(character)
    return {10: r"\n", 9: r"\t"}.get(code, f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}")


def _can_be_bare(text: str, in_brackets: bool) -> bool:
    if not text or cleaned(text) != text or _NOT_BARE.search(text) or typed(text) != text:
        return False
    if in_brackets and (_NOT_BARE_IN_BRACKETS.search(text) or NAME_ENDING.fullmatch(text)):
        return False
    node, mistakes = Node(text, Place(""), text, bare=True), Mistakes()
    typing_slips.check_value(node, mistakes, among_numbers=True)
    is_text = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)).endswith(":str")
    return is_text and not mistakes and not typing_slips.entry_slip(node, is_alias=in_brackets)


class YamlText:
    def __init__(self, name: str, content: bytes, *, is_list: bool) -> None:
        """Raises EditError if it cannot be parsed. `root` is None for a file that holds nothing but comments."""
        self.file = TextFile.of(name, content)
        self.text, self.newline = self.file.text, self.file.newline
        parsed: list[tuple[Node, Any]] = []
        mistakes = Mistakes()
        self.root = read_yaml(name, self.text, mistakes, is_list=is_list, parsed=parsed)
        if self.root is None and mistakes[-1].phrase.key not in ("list_empty", "file_empty"):
            raise EditError(placed(mistakes[-1]))
        self._parsed = dict(parsed)
        self.has_aliases = len(set(self._parsed.values())) < len(parsed)
        breaks = list(LINE_BREAK.finditer(self.text))
        self._starts = [0, *(each.end() for each in breaks)]
        self._ends = [*(each.start() for each in breaks), len(self.text)]
        self._splices: list[tuple[int, int, str]] = []

    def style(self, node: Node) -> str:
        """A scalar's quote, or "" for none."""
        style: str = self._parsed[node].style
        return style if style in ("'", '"') else ""

    def in_brackets(self, node: Node) -> bool:
        """Whether a list or a mapping is written so."""
        return bool(self._parsed[node].flow_style)

    def span(self, node: Node) -> Span:
        last = source = self._parsed[node]
        while (
            not isinstance(last, yaml.ScalarNode) and not last.flow_style
        ):  # whose end is the next thing's start
            last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
        start = self._starts[source.start_mark.line] + source.start_mark.column
        end = self._starts[last.end_mark.line] + last.end_mark.column
        while end > start and self.text[end - 1] in " \r\n":  # as after a `|` scalar
            end -= 1
        return start, end

    def written(self, node: Node) -> str:
        return self.text[slice(*self.span(node))]

    def line_of(self, at: int) -> Span:
        """Without its line break."""
        line = bisect_right(self._starts, at) - 1
        return self._starts[line], self._ends[line]

    def next_line(self, at: int) -> int:
        return self._starts[bisect_right(self._starts, at)]

    def after_colon(self, key: Node) -> int:
        end = self.span(key)[1]
        return colon.end() if (colon := _COLON.match(self.text, end)) else end

    def splice(self, start: int, end: int, text: str) -> None:
        self._splices.append((start, end, text))

    def replace(self, node: Node, text: str, end: int | None = None) -> None:
        """Its anchor stays. `end` is for a value that was meant to go on further than YAML reads it."""
        start, own_end = self.span(node)
        if start == own_end:
            text = " " * (self.text[start - 1] != " ") + text
        elif anchor := _ANCHOR.match(self.text, start, own_end):
            start = anchor.end()
        self.splice(start, end or own_end, text)

    def edit_members(
        self, node: Node, spans: Sequence[Span], removed: Collection[int], added: Sequence[str]
    ) -> None:
        """Take items or pairs out of a list or a mapping, and put others at its end. `spans` are its members'."""
        if self.in_brackets(node):
            self._edit_in_brackets(node, spans, removed, added)
            return
        is_list = isinstance(node.children, list)
        for start, end in (spans[index] for index in removed):
            self.splice(self._first_line(start, is_list), self.next_line(end), "")
        lead = self.lead(spans[-1][0], is_list)
        end = self.next_line(spans[-1][1])
        self.splice(end, end, "".join(lead + text + self.newline for text in added))

    def _first_line(self, start: int, is_item: bool) -> int:
        """Where a member's lines start. An item's dash may stand on a line above it."""
        first = self.line_of(start)[0]
        while is_item and first and not self.text[first:start].lstrip(" ").startswith("-"):
            first = self.line_of(first - 1)[0]
        return first

    def lead(self, start: int, is_item: bool) -> str:
        """What stands before a member on its line: the indent, and an item's dash."""
        before = self.text[self._first_line(start, is_item) : start]
        if not is_item:
            return " " * len(before)
        return before if re.fullmatch(" *- +", before) else before[: before.index("-")] + "- "

    def _edit_in_brackets(
        self, node: Node, spans: Sequence[Span], removed: Collection[int], added: Sequence[str]
    ) -> None:
        kept = [index for index in range(len(spans)) if index not in removed]
        if not kept:
            brackets = "[]" if isinstance(node.children, list) else "{}"
            self.replace(node, brackets[0] + ", ".join(added) + brackets[1])
            return
        last_end, last_comma = spans[kept[-1]][1], _COMMA.match(self.text, spans[kept[-1]][1])
        ends_in_comma = bool(_COMMA.match(self.text, spans[-1][1]))
        for index in removed:
            start, end = spans[index]
            if (comma := _COMMA.match(self.text, end)) and not comma[0].strip(" ,"):
                end = comma.end()
            elif comma:
                self.splice(comma.end() - 1, comma.end(), "")
            if self._has_own_lines(start, end):
                start, end = self.line_of(start)[0], self.next_line(end)
            elif index < kept[-1]:
                end += self.text[end] == " "
            else:
                while self.text[start - 1] == " ":
                    start -= 1
            self.splice(start, end, "")
        start = spans[kept[-1]][0]
        if added and self._has_own_lines(start, last_comma.end() if last_comma else last_end):
            lead, end = self.lead(start, False), self.next_line(last_comma.end() if last_comma else last_end)
            self.splice(last_end, last_end, "" if last_comma else ",")
            lines = f",{self.newline}".join(lead + text for text in added)
            self.splice(end, end, lines + "," * ends_in_comma + self.newline)
            return
        self.splice(last_end, last_end, "".join(f", {text}" for text in added))
        if last_comma and not ends_in_comma:
            self.splice(last_comma.end() - 1, last_comma.end(), "")

    def _has_own_lines(self, start: int, end: int) -> bool:
        first, last = self.line_of(start)[0], self.line_of(end)[1]
        return bool(
            _SPACES.fullmatch(self.text, first, start) and REST_OF_LINE.fullmatch(self.text, end, last)
        )

    def edit_scalars(
        self, node: Node, old: Sequence[str], new: Sequence[str], spell: Callable[[str], str]
    ) -> None:
        """Make a list of scalars, whose texts are `old`, hold `new`. Those that stay are written as they were."""
        assert isinstance(node.children, list)
        items, wanted = node.children, set(new)
        kept = [text for text in old if text in wanted]
        if kept == list(new[: len(kept)]):
            removed, added = {i for i, text in enumerate(old) if text not in wanted}, new[len(kept) :]
        else:
            written = dict(zip(old, map(self.written, items), strict=True))
            for item, was, text in zip(items, old, new, strict=False):
                if text != was:
                    self.replace(item, written.get(text) or spell(text))
            removed, added = set(range(len(new), len(old))), new[len(old) :]
        self.edit_members(node, list(map(self.span, items)), removed, list(map(spell, added)))

    def saved(self) -> Iterator[bytes]:
        pieces, done = list[str](), 0
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2]):
            pieces += self.text[done:start], text
            done = max(done, end)
        self._splices.clear()
        return self.file.saved("".join(pieces) + self.text[done:])
