"""Taking a call's values out of an error's text, where they may stand whole, cut short or escaped."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from callvet.checking.masking.by_value import hide_spans, secret_spans
from callvet.checking.masking.signs import is_name
from callvet.reading.lazy_pattern import lazy_pattern

_LONGEST_TEXT = 2000
# A match of fewer characters than this is taken for chance, unless it is a whole value that stands alone.
_SHORT = 4
# A match this long is masked even inside a word. Eight is too few: "connection" shares eight with "Connecticut".
_LONG = 9
_ESCAPE = lazy_pattern(r"\\+(?:x[0-9a-f]{2}|u[0-9a-f]{4}|.)?|%[0-9a-f]{2}|&#?\w{2,8};")
_WORD_AROUND_ESCAPES = lazy_pattern(r"[a-z0-9\0]+")
_WHOLE_WORDS = lazy_pattern(rf"(?<![a-z0-9])(?=([a-z0-9].{{{_SHORT - 2},{_LONG}}}?[a-z0-9])(?![a-z0-9]))")
_NOT_ENGLISH = lazy_pattern(r"[^a-z ]")


def _fold(text: str) -> str:
    """Lower case, with every character still in its place. A URL may have `+` for a space."""
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("+", " ")


class ErrorScrubber:
    """Masks a call's values in an error's text. Unlike `Scrubber`, it masks every value, and parts of one too."""

    def __init__(self, arguments: Any) -> None:
        self._values: set[str] = set()
        pending = [arguments]
        for value in pending:
            if isinstance(value, dict):
                pending += [*value.values(), *(key for key in value if not is_name(str(key)))]
            elif isinstance(value, list | tuple):
                pending += value
            elif not isinstance(value, bool | None) and (text := _fold(str(value)).strip()):
                self._values.add(text.removesuffix(".0") if isinstance(value, float) else text)

    @cached_property
    def _everything(self) -> str:
        return "\0\0".join(self._values)

    def text(self, text: str) -> str:
        spans = list(secret_spans(text))
        if self._values:
            spans += self._quotations(_fold(text[:_LONGEST_TEXT]))
            spans += [(_LONGEST_TEXT, len(text))] * (len(text) > _LONGEST_TEXT)
        return hide_spans(text, spans)

    def _quotations(self, text: str) -> Iterator[tuple[int, int]]:
        for value in self._values:
            if len(value) < _LONG and value in text:
                alone = "(?<![a-z0-9]){}(?![a-z0-9])" if len(value) < _SHORT else "{}"
                yield from (found.span() for found in re.finditer(alone.format(re.escape(value)), text))
        # An escape could stand for any character, so it goes, and with it the word that it is in.
        blanked = _ESCAPE.sub(lambda escape: "\0" * len(escape[0]), text)
        yield from (word.span() for word in _WORD_AROUND_ESCAPES.finditer(blanked) if "\0" in word[0])
        for reading in {text, blanked}:  # what looks like an escape may have been in the value
            yield from self._parts(reading)

    def _parts(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the text has a part of a value: whole words, any long run, or a short one that is no English."""
        parts = [words.span(1) for words in _WHOLE_WORDS.finditer(text)]
        parts += [(at, at + _LONG) for at in range(len(text) - _LONG + 1)]
        shorts = ((at, at + _SHORT) for at in range(len(text) - _SHORT + 1))
        parts += [span for span in shorts if _NOT_ENGLISH.search(text, *span)]
        quoted = {part for part in {text[start:end] for start, end in parts} if part in self._everything}
        yield from ((start, end) for start, end in parts if text[start:end] in quoted)
