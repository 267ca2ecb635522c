"""Recognising the slips that people really make in YAML, so that a message can name the cause."""

import re
from typing import Any

import yaml

from callvet.data.diagnostics import Place
from callvet.data.quoting import clip, quote
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.names import NAME_ENDING
from callvet.reading.numbers import EXACT, readings, spelled
from callvet.reading.text import fold, narrow, words
from callvet.sources.mistakes import Mistake, Mistakes
from callvet.sources.nodes import Node
from callvet.wording import Phrase

# Each is tried on the lines that the parser points at, in this order.
_SYNTAX = [
    (lazy_pattern(r"^(?:<{7}|={7}|>{7})"), "slip_conflict"),
    (lazy_pattern("^```"), "slip_fence"),
    (lazy_pattern(r"^ *\t"), "slip_tab"),
    (lazy_pattern(r"^[ -]*[\u3000\xa0]"), "slip_wide_space"),
    (lazy_pattern(r"^[ -]*(?:message|en|zh|description): +(?:\{|[^'\"].*: )"), "slip_quote_message"),
    (
        lazy_pattern(r"""^[ -]*(?:require|when|sum|\w+): +(?:(['"]).*\1 *[^ #,\]}]|\[.*\] *[^ #,\]}])"""),
        "slip_quote",
    ),
    (
        lazy_pattern(r"^[^#'\"]*?[\w\]}]：|^[^#'\"]*[\[{][^'\"]*，|^[^#'\"]*[【】］｝]|^ *[－—–]"),
        "slip_full_width",
    ),
    (lazy_pattern(r"^ *-[^ -]"), "slip_dash"),
    (lazy_pattern(r"^[ -]*\w+:[^ /]"), "slip_colon"),
    (lazy_pattern(r'"[^"]*\\[^"\\ntu]'), "slip_backslash"),
    (lazy_pattern(r"(?:: +|- +|[\[,] *)[*@`%!>&]"), "slip_sign"),
]
_MISTYPED_NUMBER = lazy_pattern(
    r"-?[0-9]{1,3}(?:[, _'][0-9]{3})+(?:\.[0-9]+)?|[0-9]+,[0-9]+|[$¥￥€£] ?[0-9][0-9.,]*|[0-9][0-9.,]* ?[万亿千元块]+"
    r"|[1-9][0-9]{0,2}(?:(?:\.[0-9]{3})+,[0-9]+|(?:\.[0-9]{3})+\.000)"
)
# A number such as 50.000. In much of the world the point marks thousands, and a fraction would not need the last 0.
POINT_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{2}0")
# A `#` that YAML takes for text and a clerk for the start of a note. `C#` and `3#楼` are names.
_NOTE = re.compile(r"\s[#＃]|(?<![0-9０-９])＃|(?<=[^\x00-\x7f])#(?![0-9])|(?<=[a-z])#(?=\s)")
_NO_COLON = re.compile(r"([^\[【［]+)[\[【［]([^\[【［]+)[\]】］]")
# Punctuation that was surely meant to separate entries, unlike the comma in `A, Inc.`
_SEVERAL = re.compile(r"[，、；]|[\u4e00-\u9fff] *[,;]|[,;]$")


def explain_syntax(name: str, lines: list[str], error: yaml.MarkedYAMLError, is_list: bool) -> Mistake:
    marks: list[Any] = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    row = min(marks[0].line, len(lines) - 1)
    place = Place(name, row + 1, marks[0].column + 1)
    if "single document" in (error.context or ""):
        return Mistake(place, Phrase("yaml_documents"))
    if "depth" in (error.problem or ""):
        return Mistake(place, Phrase("file_deep"))
    # The parser notices some slips only on the next line, and names where an unclosed part began.
    opened = marks[-1].line if re.search("flow|quoted|simple key", error.context or "") else row
    above = next((n for n in range(row - 1, -1, -1) if lines[n].strip()), row)
    for suspect in dict.fromkeys((opened, row, above)):
        line = lines[suspect][:1000] if suspect < len(lines) else ""
        for pattern, key in _SYNTAX:
            if pattern.search(line):
                at = place if suspect == row else Place(name, suspect + 1, len(line) - len(line.lstrip()) + 1)
                return Mistake(at, Phrase(key, line=clip(mended(line)), quoted=clip(_quoted(line), 200)))
    if opened != row:
        place = Place(name, opened + 1, marks[-1].column + 1)
    if place.line > (last := max(n for n, line in enumerate(lines, 1) if line.strip() or n == 1)):
        place = Place(name, last, len(lines[last - 1]) + 1)
    if re.search("flow|quoted", error.context or ""):
        return Mistake(place, Phrase("yaml_unclosed"))
    return Mistake(place, Phrase("list_syntax" if is_list else "yaml_syntax", detail=error.problem or ""))


def mended(line: str) -> str:
    """The line with its punctuation as YAML wants it."""
    line = narrow(line.translate(str.maketrans("【】、—–\xa0", "[],-- "))).strip()
    return re.sub(r"(^-|[:,])\s*", r"\1 ", line).strip()


def _quoted(line: str) -> str:
    key, _, value = line.strip(" -").partition(": ")
    value = value.strip()
    return (
        f'{key}: "{value}"'
        if not {'"', "\\"} & set(value)
        else f"{key}: '{value.replace(chr(39), chr(39) * 2)}'"
    )


def split_number(key: Node, previous: Node | None, line: str) -> Mistake | None:
    """In braces, `{USD: 700,50}` is the number 700 and a key `50`. `line` is that of the previous value."""
    if not (previous and previous.bare and (key.text or "")[:1].isdigit() and previous.text):
        return None
    typed = re.match(r"-?[0-9][0-9.]*(?:, ?[0-9][0-9.]*(?![0-9.]*:))+", line[previous.place.column - 1 :])
    return typed and Mistake(previous.place, number_comma(typed[0]))


def number_comma(typed: str) -> Phrase:
    found = readings(typed.replace(" ", ""))
    if not found:
        return Phrase("number_commas", typed=clip(typed))
    key = "number_comma" if "." in found else "number_decimal_comma"
    return Phrase(key, typed=clip(typed), number=clip(spelled(found.get(".", found.get(",", 0)))))


def split_name(first: Node, second: Node, entry: str | None = None) -> Mistake | None:
    """A mistake if two neighbours in brackets are one name that a comma split. For aliases, give their `entry`."""
    one, two = first.text or "", second.text or ""
    if not (first.bare and second.bare and first.place.line == second.place.line):
        return None
    is_ending = NAME_ENDING.fullmatch(two) and not NAME_ENDING.fullmatch(one)
    touching = second.place.column == first.place.column + len(one) + 1
    split: object
    if entry is None:  # in a list of legal forms or of countries, `LLC` and `U.S.` are entries
        split = is_ending and re.fullmatch(r"[A-Za-z]{2,}\.", two)
    elif is_ending:  # `[Acme, S.A.]`, but not `[America, U.S.]`
        split = "." not in two[:-1] or fold(one) in fold(entry)
    else:  # `[1,000 Islands]`, or `[Smith, John]` for John Smith
        in_number = touching and re.search(r"(?<![\w-])[0-9]{1,3},[0-9]{3}\b", f"{one[-4:]},{two[:4]}")
        split = in_number or (entry.isascii() and sorted(words(f"{one} {two}")) == sorted(words(entry)))
    name = f"{one},{two}" if touching else f"{one}, {two}"
    return Mistake(first.place, Phrase("name_split", name=quote(name))) if split else None


def explain_empty(key: Node, value: Node, in_braces: bool) -> Mistake:
    """The mistake for a key that has no value, with its likeliest cause."""
    text = key.text or ""
    if re.search("[:：]", text):
        return Mistake(
            key.place, Phrase("slip_colon" if ":" in text else "slip_full_width", line=mended(text))
        )
    if value.comment and value.comment[1:2].strip():
        return Mistake(key.place, Phrase("entry_comment", entry=quote(value.comment)))
    return Mistake(key.place, Phrase("no_value_in_braces" if in_braces else "no_value", name=clip(text)))


def cut_by_comment(node: Node) -> bool:
    """Whether a `#` that was surely meant as text, as in `Shop #12`, began a comment."""
    return bool(node.comment) and (node.comment[1:2] not in ("", " ") or node.comment[1:].strip().isdigit())


def text_mistakes(node: Node) -> list[Mistake]:
    """A mistake if a `#` cut short the text of a message, a description or a value."""
    if not cut_by_comment(node):
        return []
    return [Mistake(node.place, Phrase("entry_comment", entry=quote(f"{node.text} {node.comment}", 200)))]


def check_value(node: Node, mistakes: Mistakes, among_numbers: bool = False) -> None:
    """Note each number or list under `values` that was mistyped, so that YAML reads it as something else."""
    if node.children is not None:
        members = list(node.children.values()) if isinstance(node.children, dict) else node.children
        numbers = isinstance(node.children, dict) and any(type(m.value) in (int, float) for m in members)
        for member in members:
            before = len(mistakes)
            check_value(member, mistakes, numbers)
            if len(mistakes) == before and isinstance(node.children, list):
                mistakes.extend(entry_mistakes(member))
    elif node.bare and POINT_THOUSANDS.fullmatch(node.text or ""):
        mistakes.append(Mistake(node.place, number_unclear(node.text or "")))
        node.broken = True
    elif node.bare and isinstance(node.value, str):
        text = narrow(node.value)
        wide = text != node.value and text.replace(".", "").isdigit()
        garbled = among_numbers and re.fullmatch("[0-9][0-9a-zA-Z.]*", text)
        if wide or garbled or _MISTYPED_NUMBER.fullmatch(text):
            mistakes.add(node.place, "number_as_text", typed=quote(node.value))
            node.broken = True
        elif re.fullmatch(r"(?:\w+：\s*[0-9０-９.]+[\s,，]*)+|[【［].*[】］]", node.value):
            mistakes.add(node.place, "slip_full_width", line=clip(mended(node.value)))
            node.broken = True
        else:
            mistakes.extend(text_mistakes(node))


def number_unclear(typed: str) -> Phrase:
    small, large = (spelled(number.normalize(EXACT)) for number in sorted(readings(typed).values()))
    return Phrase("number_unclear", typed=clip(typed), small=small, large=large)


def entry_mistakes(node: Node) -> list[Mistake]:
    """The typing mistake, if there is one, in an item of a list in a rule file."""
    slip = entry_slip(node, is_alias=False) if node.bare and isinstance(node.value, str) else None
    return [Mistake(node.place, slip)] if slip else []


def entry_slip(node: Node, is_alias: bool) -> Phrase | None:
    """What is wrong with a list's entry or alias that has no quotes around it."""
    text = node.text or ""
    if node.joined:
        return Phrase("entry_joined", entry=quote(text))
    if cut_by_comment(node) or (node.comment and not text):
        return Phrase("entry_comment", entry=quote(f"{text} {node.comment}".strip()))
    if text and not text.isalnum():
        if note := _NOTE.search(text):
            line = f"- {text[: note.start()].strip()}  # {text[note.end() :].strip()}"
            return Phrase("entry_note", entry=quote(text), line=clip(line))
        if re.search(r"：|:\s*[\[【［]|[^\x00-\x7f]:|:[^\x00-\x7f]", text):
            name, aliases = re.split("[:：]", text, maxsplit=1)
            line = f"- {name.strip()}: [{mended(aliases).strip('[] ')}]"
            return Phrase(
                "entry_colon" if "：" in text else "entry_tight_colon", entry=quote(text), line=clip(line)
            )
        if not is_alias and (named := _NO_COLON.fullmatch(text)):
            line = f"- {named[1].strip()}: [{mended(named[2])}]"
            return Phrase("entry_no_colon", entry=quote(text), line=clip(line))
        if _SEVERAL.search(text) or (is_alias and re.search(",|^[【［]", text)):
            return Phrase("alias_comma" if is_alias else "entry_comma", entry=quote(text))
        if text[0] in "“‘" and text[-1] in "”’":
            return Phrase("entry_quotes", entry=quote(text), bare=clip(text[1:-1]))
    return None
