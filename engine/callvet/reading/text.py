"""When two spellings are the same text, and when two names only resemble each other."""

import json
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from rapidfuzz.distance import OSA

from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.typography import plain_marks, unescaped

_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}
# Unicode's default-ignorable code points, and the control characters that are not white space.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_INNER_SEPARATORS = re.compile(r"[\s_-](?<=[^\s_-][\s_-])[\s_-]*+(?=[^\s_-])")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\da-zA-Z_]+")
_SPACE_OUTSIDE_NUMBER = re.compile(r" (?:(?<!\d )|(?!\d))")
# A `-` that is a minus and no separator: `floor -1`, `UTC-8`, `1e-5`, `A- grade`.
_MINUS = lazy_pattern(
    r"(?:(?<![\w-])|(?<![a-z])(?:utc|gmt)[\s_]{0,3}|(?<![\w.])[\d.]{1,30}e)-(?=\.?\d)"
    r"|(?<![a-z])(?:utc|gmt) ?-(?= \d)|(?<=[^\W\d_])-(?=[\s)\]])"
)
_DASH_BEFORE_DIGIT = lazy_pattern(r"-(?=\d)")
LONGEST_NAME = 200
_PIECE = 1000


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data))


def narrow(text: str) -> str:
    """Full-width letters, digits and punctuation as ASCII."""
    return text.translate(_NARROW)


def visible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def normalized(form: Literal["NFC", "NFKC", "NFD"], text: str) -> str:
    """Unicode normalisation, done in pieces because Python takes quadratic time over a run of combining marks."""
    if len(text) <= _PIECE:
        return unicodedata.normalize(form, text)
    return "".join(normalized(form, text[start : start + _PIECE]) for start in range(0, len(text), _PIECE))


def _lowered(text: str) -> str:
    """The text in lower case and half width, with plain quotes and dashes."""
    text = plain_marks(unescaped(text))  # first, since NFKC turns ´ into a space and an accent
    return (text if text.isascii() else normalized("NFKC", text)).casefold().strip()


def minus_signs(text: str, any_dash: bool = False) -> list[int]:
    """Where a name has a minus sign, as positions among its letters and digits.

    With `any_dash`, every dash before a digit is one.
    """
    text = _lowered(text[:_PIECE])
    signs = (_DASH_BEFORE_DIGIT if any_dash else _MINUS).finditer(text) if "-" in text else ()
    return [sum(map(str.isalnum, text[: sign.end()])) for sign in signs]


def fold(text: str) -> str:
    """What is left when letter case, width, typography and separators are ignored.

    A separator stays where it may carry meaning: at either end (`-5`, `A-`), and between digits (`1-23`).
    """
    if text.isascii() and text.isalnum():
        return text.lower()
    return _SPACE_OUTSIDE_NUMBER.sub("", _INNER_SEPARATORS.sub(" ", _lowered(text)))


def words(name: str) -> list[str]:
    """The words of `sheetName`, `sheet_name` or `sheet-name`."""
    return [word.casefold() for word in _WORDS.findall(name[:LONGEST_NAME])]


def squash(name: str) -> str:
    """A key or a tool's name, without its letter case or separators."""
    return fold(name.replace(".", "_")).strip("_-") if len(name) <= LONGEST_NAME else name


def misspelt(name: str, other: str) -> bool:
    """Whether the two names are a slip of the hand apart."""
    return _slip_apart(squash(name), squash(other))


def most_slips(length: int) -> int:
    """How many edits may lie between two spellings of a name, of which the longer has this length."""
    return (0, 0, 0, 0, 1, 1, 1, 2)[min(length, 7)]


def _slip_apart(name: str, other: str) -> bool:
    slips = most_slips(max(len(name), len(other)))
    return OSA.distance(name, other, score_cutoff=slips) <= slips


@lru_cache(maxsize=4096)
def _forms(name: str) -> tuple[frozenset[str], str]:
    return frozenset(words(name)), squash(name)


def resembling(name: str, candidates: Iterable[str]) -> list[str]:
    """The candidates that `name` may have been meant as, nearest first: misspelt, cut short or extended."""
    if len(name) > LONGEST_NAME:
        return []
    own, short = set(words(name)), squash(name)

    def resembles(candidate: str) -> bool:
        other, spelling = _forms(candidate)
        low, high = (short, spelling) if len(short) <= len(spelling) else (spelling, short)
        shares_words = bool(own and other) and (own <= other or other <= own)
        return shares_words or (len(low) >= 3 and high.startswith(low)) or _slip_apart(short, spelling)

    return sorted(filter(resembles, candidates), key=lambda c: (OSA.distance(short, squash(c)), c))
