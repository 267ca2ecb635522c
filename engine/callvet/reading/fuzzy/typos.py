"""Whether one spelling is a slip for another, or more likely a different word."""

import unicodedata
from collections.abc import Iterator
from itertools import accumulate, combinations, pairwise

from callvet.reading.fuzzy.names import SYLLABIC, Name

SHORT_WORD = 5
MOST_EDITS = 2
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


def rivals(typed: str, best: str, near: dict[str, int]) -> Iterator[str]:
    """The keys that are as near as the best one, or an edit further but in a likelier way.

    People leave letters out more often than they add them, and seldom get the last letter wrong:
    `containg` is `containing` rather than `contain`.
    """

    def only_omits(key: str) -> bool:
        return near[key] == len(key) - len(typed)

    for key, distance in near.items():
        if distance == near[best] or only_omits(key) > only_omits(best) or key[-1] == typed[-1] != best[-1]:
            yield key


def is_typo(value: Name, name: Name) -> bool:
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
    if min(len(typed), len(word)) <= SHORT_WORD or typed[0] != word[0] or SYLLABIC.search(typed + word):
        return False
    allowed = _ODDNESS_ALLOWED.get(len(word), max(_ODDNESS_ALLOWED.values()))
    return _oddness(typed, word) <= allowed


def _oddness(typed: str, word: str, i: int = 1, j: int = 1, edits: int = MOST_EDITS) -> float:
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
    side_by_side = edits < MOST_EDITS and i == start <= SHORT_WORD
    return min(costs, default=float("inf")) + 2 * side_by_side


def _substitution(got: str, meant: str, *, last: bool) -> int:
    if unicodedata.normalize("NFD", got)[0] == unicodedata.normalize("NFD", meant)[0]:
        return 1  # an accent
    if last and (got in _VOWELS or meant in _VOWELS):
        return 4  # endings tell words apart: employer, employee
    return 2 if frozenset((got, meant)) in _CONFUSED else 3
