"""A tool's result as data. It is a stranger's text, so whatever is malformed or past a limit stays text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from callvet.data.limits import DEPTH, LimitError
from callvet.history import limits
from callvet.reading import jsontext
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.numbers import json_number, read_plain
from callvet.reading.plain import NotJSONError
from callvet.reading.yaml_words import YAML_WORDS

_MAY_BE_JSON = lazy_pattern(
    r"""\s*(?:[\[{"]|```|(?:-?[0-9][0-9.eE+-]*+|true|false|null|True|False|None)\s*\Z)"""
)
_MAY_BE_YAML = lazy_pattern(r":(?:\s|\Z)|\A\s*- |\A\s*\[|^- ", re.MULTILINE)
_TEXT_OR_NAN = lazy_pattern(r""""[^"\\]*+(?:\\.[^"\\]*+)*+"?|\bNaN\b|-?\bInfinity\b""", re.DOTALL)
_RECORDS = lazy_pattern(r"""[\s\[]*+\{\s*+["']""")
_COMMENT_AS_VALUE = lazy_pattern(r" +#\S")


class _NotDataError(Exception):
    pass


def from_json(text: str) -> Any:
    """The value of JSON text or of a Python literal. Any other text is returned as it is."""
    if _MAY_BE_JSON.match(text):
        with suppress(NotJSONError, LimitError):
            return jsontext.parse(_without_nan(text) if "NaN" in text or "Infinity" in text else text, {})[0]
    return text


def _without_nan(text: str) -> str:
    """Python writes NaN and Infinity into JSON, which has no such numbers. They are read as null."""
    return _TEXT_OR_NAN.sub(lambda found: found[0] if found[0][0] == '"' else "null", text)


def is_unread_record(value: Any) -> bool:
    """Whether this is text that was meant as records, but is malformed JSON or past a limit."""
    return isinstance(value, str) and (len(value) > limits.YAML_CHARACTERS or bool(_RECORDS.match(value)))


def parsed(text: str) -> Any:
    """As `from_json`, and also the mapping or the list that YAML text stands for."""
    if (value := from_json(text)) is not text:
        return value
    if len(text) > limits.YAML_CHARACTERS or not _MAY_BE_YAML.search(text):
        return text
    try:
        value = _YamlReader(text).document()
    except (_NotDataError, yaml.YAMLError, UnicodeError):
        return text
    return value if isinstance(value, dict | list) else text


def leaves(value: Any) -> Iterator[str | float]:
    """Every key, text and number."""
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield value


class _YamlReader:
    """Builds plain data from the parser's events, so that it can stop at the first that is past a limit."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._events = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its levels
        self._size = 0  # in characters, with every alias spelt out
        self._aliased = 0
        self._deepest = 0

    def document(self) -> Any:
        next(self._events)
        if not isinstance(next(self._events), yaml.DocumentStartEvent):
            raise _NotDataError
        value = self._value(next(self._events), 0)
        next(self._events)
        if not isinstance(next(self._events), yaml.StreamEndEvent):
            raise _NotDataError
        return value

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", depth)
        if event.tag or depth > DEPTH:
            raise _NotDataError
        size, deepest = self._size, self._deepest
        self._size, self._deepest = size + 1, depth
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = {}
            for key in self._until(yaml.MappingEndEvent):
                if not isinstance(key, yaml.ScalarEvent) or key.value in value:
                    raise _NotDataError
                self._size += len(key.value)
                value[key.value] = self._value(next(self._events), depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _alias(self, name: str, depth: int) -> Any:
        if name not in self._anchors:  # an anchor is stored at its end, so this also refuses a cycle
            raise _NotDataError
        value, size, levels = self._anchors[name]
        self._size += size
        self._aliased += size
        self._deepest = max(self._deepest, depth + levels)
        if self._aliased > limits.YAML_ALIASED_CHARACTERS or self._deepest > DEPTH:
            raise _NotDataError
        return value

    def _scalar(self, event: Any) -> Any:
        """Only plain decimals are numbers, so that an id such as `010`, `1e5` or `12:30` keeps its spelling."""
        text: str = event.value
        self._size += len(text)
        if event.style:
            return text
        if _COMMENT_AS_VALUE.match(self._text, event.end_mark.index):  # `Order: #W123` is prose
            raise _NotDataError
        if text in YAML_WORDS:
            return YAML_WORDS[text]
        number = read_plain(text)
        exact = None if number is None else json_number(number)
        return text if exact is None else exact
