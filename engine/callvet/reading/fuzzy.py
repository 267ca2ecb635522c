"""Which entry of a list a value was meant as, and when it is not safe to say.

Finding is generous and correcting is strict: an entry that may not be corrected to can still be suggested,
and can still stop a correction to another.
"""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from callvet.reading.text import narrow, visible

MODES = ("typo", "prefix", "longer")

_LONGEST_VALUE = 200
_CACHED_VALUES = 1024
_SUGGESTIONS = 3
_MOST_EXAMINED = 24  # near spellings that are looked at closely
_MOST_COMPLETIONS = 200
_WORTH_SIEVING = 100  # keys of one length
_SHORT_WORD = 5
_MOST_EDITS = 2
_SHORTEST_PART = 3  # of a prefix, or an entry that starts a value; a Han character counts as two
_LONGEST_REST = 30  # more than this after an entry is a sentence

_HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED = (
    _HAN + "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u309f"
)  # Thai, Lao, Burmese, Khmer, hiragana
_SYLLABIC = re.compile(f"[{_UNSPACED}\u30a1-\u30ff\uac00-\ud7af]")  # with katakana and Hangul
_DASHES = r"\-\u2010-\u2015"
_APOSTROPHES = "'`‘’"
_GAPS = rf"\s_{_DASHES}.,;:!?\"“”„«»()\[\]{{}}。、·・「」『』《》〈〉【】"
_PUNCTUATION = re.compile(f"[{_GAPS}{_APOSTROPHES}]+")
_ASCII_PUNCTUATION = bytes(code for code in range(128) if not _PUNCTUATION.sub("", visible(chr(code))))
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^{_GAPS}{_UNSPACED}\d]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
# A number, or punctuation that means something where it stands: `.NET`, `!urgent`, `A-`.
_NUMBER_OR_SIGN = re.compile(rf"[{_DASHES}.]?\d+|^[{_DASHES}.!_]|[{_DASHES}_](?=\W*$)")
# Spelt out, since `str.isnumeric` differs between Python versions on Han characters such as 京.
_NUMERAL = re.compile(r"[\d〇零一二两兩三四五六七八九十廿卅百千万萬亿億壹贰貳叁參肆伍陆陸柒捌玖拾佰仟]")
_NUMBER_WORD = re.compile(
    "x{0,3}(?:ix|iv|v?i{0,3})|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    "|(?:twen|thir|four?|for|fif|six|seven|eigh|nine)(?:teen|ty)|hundred|thousand|[mb]illion"
)
# Words that add a second thing to a name, or take it back.
_TURN = re.compile(
    "and|or|nor|to|vs|versus|via|then|but|no|not|non|never|except|excluded|excluding|without|outside"
    "|[和与與及或跟到至不非没沒无無未否除]"
)
_TURN_PHRASE = re.compile("[以之]外|[还還]是|、")
_ID = re.compile(
    r"\d\d\d|\d\W\d+\W\d|[A-Za-z]\d|\d[A-Za-z]|^[!-~]*\d[!-~]*$|\w@\w|://"  # 10442, AB12, A-7, addresses
    r"|^[A-Z]+(?:[-./:][A-Z]+)+$|^[A-Z_]*[B-DF-HJ-NP-TV-XZ]{5}[A-Z_]*$"  # GL-CASH, XKQZPA
)

# For each of five bits, a table that translates a byte into that binary digit.
_BIT_TABLES = [bytes(b"01"[byte >> bit & 1] for byte in range(256)) for bit in range(5)]

_ODDNESS_ALLOWED = {6: 2, 7: 2, 8: 3, 9: 4, 10: 5, 11: 5, 12: 5, 13: 6}  # by the length of the word
_VOWELS = "aeiouy"
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_CONFUSED = {
    frozenset(pair)
    for pairs in (
        combinations(_VOWELS, 2),
        ("cs", "ck", "sz", "st", "ct", "gj", "kq", "dt", "bp", "fv"),  # alike in sound
        *map(pairwise, _KEYBOARD),
    )
    for pair in pairs
}


class Matcher:
    """Fuzzy matching against one list. Safe to share between threads."""

    def __init__(self, spellings: Mapping[str, str]) -> None:
        """`spellings` maps every entry and alias, as typed, to its entry."""
        # The index is a separate object so that the cache does not refer back to its owner.
        self._read = lru_cache(_CACHED_VALUES)(_Index(spellings).read)

    def correct(self, value: str, modes: frozenset[str]) -> tuple[str, str] | None:
        """The one entry that these modes lead to, with the first of `MODES` that may correct to it."""
        if len(value) > _LONGEST_VALUE:
            return None
        claims = [claim for claim in self._read(value).claims if claim.mode in modes]
        if len({claim.entry for claim in claims}) != 1:
            return None
        return next(((claim.entry, claim.mode) for claim in claims if claim.safe), None)

    def suggest(self, value: str) -> tuple[str, ...]:
        """At most three near entries, nearest first. Never an ID, and never one with other numbers."""
        return self._read(value).suggestions if len(value) <= _LONGEST_VALUE else ()


class _Claim(NamedTuple):
    """An entry that a mode leads to. One that is not safe still makes the others ambiguous."""

    entry: str
    mode: str
    safe: bool


class _Reading(NamedTuple):
    claims: tuple[_Claim, ...] = ()
    suggestions: tuple[str, ...] = ()


class _Name:
    """A value or a spelling, taken apart. Too slow for a whole list, so made only for near matches."""

    def __init__(self, text: str) -> None:
        self.text = text = unicodedata.normalize("NFKC", visible(text)).strip()
        self.key = _key(text)
        self.is_id = bool(_ID.search(text))
        self.words = [key for word in _WORD.findall(_HUMP.sub(" ", text)) if (key := _key(word))]
        # Digits and signs, which no correction may change.
        self.marks: list[str] = _NUMBER_OR_SIGN.findall(text)
        if not self.key.isalpha() or not self.key.isascii():
            self.marks += filter(_is_mark, self.key)

    def boundaries(self) -> list[int]:
        """Where words end in the key. A capital ends none here: `JavaScript` is not a kind of `Java`."""
        return list(accumulate(len(_key(word)) for word in _WORD.findall(self.text)))

    def numbers(self) -> list[str]:
        return list(filter(_NUMBER_WORD.fullmatch, self.words))

    def turns(self) -> list[str]:
        return [*filter(_TURN.fullmatch, self.words), *_TURN_PHRASE.findall(self.text)]

    def agrees(self, other: "_Name") -> bool:
        """Whether the two have the same digits, signs, number words, conjunctions and negations, and no ID."""
        if self.is_id or other.is_id or self.marks != other.marks:
            return False
        return self.numbers() == other.numbers() and self.turns() == other.turns()


class _Sieve:
    """Keys of one length, and a way to rule out nearly all of them at once, whatever parts they share.

    A set of keys is an integer with one bit for each. `columns[i][c]` is the set whose character
    at position `i` has the code `c`, modulo 32.
    """

    def __init__(self, keys: list[str]) -> None:
        self.keys = keys
        self.everything = (1 << len(keys)) - 1
        self.columns: list[list[int]] = []
        if len(keys) < _WORTH_SIEVING:
            return
        length, codes = len(keys[0]), "".join(keys).encode("utf-32-le", "surrogatepass")[::4]
        for position in range(length):
            column, sets = codes[position::length], [self.everything]
            for table in _BIT_TABLES:
                ones = int(column.translate(table), 2)
                sets = [found & half for half in (self.everything ^ ones, ones) for found in sets]
            self.columns.append(sets)

    def candidates(self, key: str, edits: int) -> list[str]:
        """Every key within that many edits (two at most), and a few others.

        A character that `key` does not have at about the same position costs an edit.
        """
        if not self.columns:
            return self.keys
        surplus = len(key) - len(self.keys[0])
        swap = edits > abs(surplus)
        behind, ahead = min(surplus, 0) - swap, max(surplus, 0) + swap
        codes = [ord(char) % 32 for char in key]
        none = one = two = self.everything  # the keys with at most that many such characters so far
        for position, sets in enumerate(self.columns):
            fits = 0
            for code in codes[max(position + behind, 0) : position + ahead + 1]:
                fits |= sets[code]
            none, one, two = none & fits, one & fits | none, two & fits | one
        left = (none, one, two)[edits - max(surplus, 0)]
        if not left:
            return []
        return [self.keys[bit.start()] for bit in re.finditer("1", f"{left:0{len(self.keys)}b}")]


class _Index:
    def __init__(self, spellings: Mapping[str, str]) -> None:
        self.entries = dict(spellings)
        self.spellings: dict[str, str] = {}  # the first with each key
        self.twins: dict[str, list[str]] = {}  # the others; apart, since a list for each key is slow to build
        for key, spelling in zip(map(_key, spellings), spellings, strict=True):
            if self.spellings.setdefault(key, spelling) is not spelling:
                self.twins.setdefault(key, []).append(spelling)
        self.keys = sorted(self.spellings)
        by_length = defaultdict(list)
        for key in self.spellings:
            by_length[len(key)].append(key)
        self.sieves = {length: _Sieve(keys) for length, keys in by_length.items() if length <= _LONGEST_VALUE}

    def read(self, text: str) -> _Reading:
        value = _Name(text)
        key = value.key
        if not 0 < len(key) <= _LONGEST_VALUE or value.is_id:
            return _Reading()
        if key in self.spellings:  # only punctuation differs, so nothing else comes close
            claims = tuple(
                _Claim(entry, "typo", len(key) > 1 and value.marks == name.marks and not name.is_id)
                for name, entry in self.named([key])
            )
            return _Reading(claims, self.suggestions(value, [key]))
        near = self.near(key)
        completions = self.completions(key) if _width(key) >= _SHORTEST_PART else []
        starts = [key[:end] for end in value.boundaries() if key[:end] in self.spellings]
        starts = [start for start in starts if _width(start) >= _SHORTEST_PART]
        distances = {other: abs(len(other) - len(key)) for other in completions + starts} | near
        return _Reading(
            (*self.typo(value, near), *self.prefix(value, completions), *self.longer(value, starts)),
            self.suggestions(value, sorted(distances, key=lambda other: (distances[other], other))),
        )

    def near(self, key: str) -> dict[str, int]:
        """The keys within an edit or two, with their distances. Two characters are near nothing."""
        if len(key) < 3:
            return {}
        edits = 1 if len(key) <= _SHORT_WORD else _MOST_EDITS
        candidates = []
        for length in range(len(key) - edits, len(key) + edits + 1):
            if length in self.sieves:
                candidates += self.sieves[length].candidates(key, edits)
        matches = process.extract(key, candidates, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return {other: int(distance) for other, distance, _ in matches}

    def completions(self, key: str) -> list[str]:
        start = bisect_left(self.keys, key)
        end = bisect_left(self.keys, key + "\U0010ffff", start)
        return self.keys[start : min(end, start + _MOST_COMPLETIONS)]

    def typo(self, value: _Name, near: dict[str, int]) -> Iterator[_Claim]:
        least = min(near.values(), default=0)
        nearest = sorted(key for key in near if near[key] == least)
        if len(nearest) > _MOST_EXAMINED:
            return
        for key in nearest:
            for name, entry in self.named([key]):
                if _is_typo(value, name):
                    yield _Claim(entry, "typo", safe=True)
                    for rival in self.owners(_rivals(value.key, key, near)):
                        yield _Claim(rival, "typo", safe=False)
                    return

    def prefix(self, value: _Name, completions: list[str]) -> Iterator[_Claim]:
        owners = self.owners(completions)
        yield from (_Claim(entry, "prefix", safe=False) for entry in owners[:2])
        if len(owners) == 1 and len(completions) < _MOST_COMPLETIONS:
            for name, entry in self.named(completions):
                if 3 * len(value.key) >= len(name.key) and value.agrees(name):
                    yield _Claim(entry, "prefix", safe=True)
                    return

    def longer(self, value: _Name, starts: list[str]) -> Iterator[_Claim]:
        for name, entry in self.named(starts):
            rest = value.key[len(name.key) :]
            safe = (
                0 < _width(rest) <= _LONGEST_REST
                and not unicodedata.category(rest[0]).startswith("M")  # a vowel sign ends no word
                and value.agrees(name)
                and set(self.mentioned(value, after=len(name.key))) <= {entry}
            )
            yield _Claim(entry, "longer", safe)

    def suggestions(self, value: _Name, keys: list[str]) -> tuple[str, ...]:
        found: dict[str, None] = {}
        numerals = _NUMERAL.findall(value.key)
        for name, entry in self.named(keys[:_MOST_EXAMINED]):
            same_numbers = not numerals or numerals == _NUMERAL.findall(name.key)
            if same_numbers and not name.is_id and not _ID.search(narrow(entry)):
                found[entry] = None
                if len(found) == _SUGGESTIONS:
                    break
        return tuple(found)

    def mentioned(self, value: _Name, after: int) -> list[str]:
        """The entries that whole words of the value name, from a position in its key onwards."""
        cuts = [cut for cut in value.boundaries() if cut >= after]
        return self.owners(value.key[start:end] for start, end in combinations(cuts, 2))

    def owners(self, keys: Iterable[str]) -> list[str]:
        return sorted({self.entries[spelling] for spelling in self.spelt(keys)})

    def named(self, keys: Iterable[str]) -> Iterator[tuple[_Name, str]]:
        return ((_Name(spelling), self.entries[spelling]) for spelling in self.spelt(keys))

    def spelt(self, keys: Iterable[str]) -> Iterator[str]:
        for key in keys:
            if key in self.spellings:
                yield from sorted([self.spellings[key], *self.twins.get(key, ())])


def _key(text: str) -> str:
    """The text without letter case, width, spaces, invisible characters or punctuation. Signs stay."""
    if text.isascii():
        return text.encode().translate(None, _ASCII_PUNCTUATION).decode().lower()
    text = unicodedata.normalize("NFKC", text).casefold().replace(" ", "")
    return text if text.isalpha() else _PUNCTUATION.sub("", visible(text))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) == "W" else 1 for char in text)


def _is_mark(char: str) -> bool:
    return bool(_NUMERAL.match(char)) or unicodedata.category(char)[0] not in "LM"


def _rivals(typed: str, best: str, near: dict[str, int]) -> Iterator[str]:
    """The keys that are as near as the best one, or an edit further but in a likelier way.

    People leave letters out more often than they add them, and seldom get the last letter wrong:
    `containg` is `containing` rather than `contain`.
    """

    def only_omits(key: str) -> bool:
        return near[key] == len(key) - len(typed)

    for key, distance in near.items():
        if distance == near[best] or only_omits(key) > only_omits(best) or key[-1] == typed[-1] != best[-1]:
            yield key


def _is_typo(value: _Name, name: _Name) -> bool:
    """Whether the value is the name with one long word misspelt, and no word added."""
    if len(value.words) > len(name.words) or not value.agrees(name):
        return False
    for word, end in zip(name.words, accumulate(map(len, name.words)), strict=True):
        before, after = name.key[: end - len(word)], name.key[end:]
        if value.key.startswith(before) and value.key[len(before) :].endswith(after):
            typed = value.key[len(before) : len(value.key) - len(after)]
            if _is_misspelling(typed, word):
                return True
    return False


def _is_misspelling(typed: str, word: str) -> bool:
    """The longer a word, the fewer real words lie near it, and the more unusual the slips that it can bear."""
    if min(len(typed), len(word)) <= _SHORT_WORD or typed[0] != word[0] or _SYLLABIC.search(typed + word):
        return False
    allowed = _ODDNESS_ALLOWED.get(len(word), max(_ODDNESS_ALLOWED.values()))
    return _oddness(typed, word) <= allowed


def _oddness(typed: str, word: str, i: int = 1, j: int = 1, edits: int = _MOST_EDITS) -> float:
    """How unlike a slip it is to write `typed[i:]` for `word[j:]`; infinite if that takes too many edits.

    Swapping or doubling letters counts 1; adding, dropping or confusing one counts 2. Two edits side by
    side count 2 more in a word's opening, where they tend to make another word (`hyper`, `hypo`).
    """
    start = i
    while i < len(typed) and j < len(word) and typed[i] == word[j]:
        i, j = i + 1, j + 1
    got, meant = typed[i : i + 1], word[j : j + 1]
    if not got and not meant:
        return 0
    steps = []  # letters typed, letters meant, oddness
    if got:
        steps.append((1, 0, 1 if got == typed[i - 1] else 2))
    if meant:
        steps.append((0, 1, 1 if meant == word[j - 1] and j < len(word) - 1 else 2))
    if got and meant:
        steps.append((1, 1, _substitution(got, meant, last=j == len(word) - 1)))
        if typed[i : i + 2] == word[j : j + 2][::-1]:
            steps.append((2, 2, 1))
    costs = (cost + _oddness(typed, word, i + di, j + dj, edits - 1) for di, dj, cost in steps if edits)
    side_by_side = edits < _MOST_EDITS and i == start <= _SHORT_WORD
    return min(costs, default=float("inf")) + 2 * side_by_side


def _substitution(got: str, meant: str, *, last: bool) -> int:
    if unicodedata.normalize("NFD", got)[0] == unicodedata.normalize("NFD", meant)[0]:
        return 1  # an accent
    if last and (got in _VOWELS or meant in _VOWELS):
        return 4  # endings tell words apart: employer, employee
    return 2 if frozenset((got, meant)) in _CONFUSED else 3
