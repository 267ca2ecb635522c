"""Which entries of a list a text is a spelling of. A blocklist takes more spellings than an allowlist does."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from callvet.reading.chinese import simplified
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import fold, minus_signs, normalized, visible
from callvet.reading.typography import unescaped

_Index = dict[str, tuple[str, ...]]  # a form, and the spellings that have it

_LONGEST_GROUPED = 8  # 1-23 is not 12-3, but a card's number is the same in any groups
# Accents, and the optional vowel points of Hebrew and Arabic. The marks of other scripts make other letters.
_ACCENTS = lazy_pattern("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u0591-\u05c7\u0640\u064b-\u065f\u0670]+")
# Letters whose accent Unicode does not take apart.
_LETTERS = dict(zip("øłđðħŧıæœþ", [*"olddhti", "ae", "oe", "th"], strict=True))
_LETTER = lazy_pattern(f"[{''.join(_LETTERS)}]")
# What is written out where it cannot be typed: Mueller, Birch and Sons.
_WRITTEN_OUT = {"&": "and", "ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"}
_WRITABLE = lazy_pattern(f"[{''.join(_WRITTEN_OUT)}]")
_MARK = r"""[()\[\]{}'"《》〈〉【】〔〕〖〗.,;:!?/\\&#·。、¡¿®©،؛؟।]"""
# Punctuation that only parts two groups of digits, as in (415)5550100. A lone . , : or / means more there.
_BETWEEN_GROUPS = lazy_pattern(rf"{_MARK}(?<=\d.)(?:(?<![.,:/])|{_MARK}+)(?=\d)")
_IDLE_PUNCTUATION = lazy_pattern(
    rf"""{_MARK}
    (?<! \d[.,:/](?=\d) )                 # 1.5 is not 15
    (?<! ^\.(?=\w) ) (?<! -\.(?=\d) )     # .NET is not NET, nor -.5 -5
    (?<! [^\W\d]\#(?!\d) )                # C# is not C
    """,
    re.VERBOSE,
)
# A tax or telephone number in groups, such as 12.345.678/0001-95, but no IP address.
_LONG_NUMBER = lazy_pattern(r"(?!(?:\d{1,3}\.){3})\+?\d+(?:[ ./]\d+){2,}")
_GAP_IN_NUMBER = lazy_pattern(r"[ ./]")
_PADDING = lazy_pattern(r"[\W_]+")


def blocklist_form(text: str) -> str:
    """One form for all the spellings that a blocklist takes for the same text.

    Budget totals are stored under it, so a change here changes the stores' format.
    """
    form = _loose(fold(_shown(text)))
    bare = form.replace(" ", "")
    return bare if len(bare) > _LONGEST_GROUPED else form


def _shown(text: str) -> str:
    """The text as a reader would see it: with HTML entities decoded, and without invisible characters."""
    return text if text.isascii() and text.isalnum() else visible(unescaped(text))


def _loose(folded: str) -> str:
    """Folded text without accents, or punctuation that means nothing, and in simplified Chinese."""
    text = folded
    is_address = "@" in text or "://" in text or text[:1] in "/\\~"  # a.b@example.com is not ab@example.com
    if not is_address and not text.isalnum():
        text = _IDLE_PUNCTUATION.sub("", _BETWEEN_GROUPS.sub(" ", text))
        if text[-1:].isdigit() and _LONG_NUMBER.fullmatch(text):
            digits = _GAP_IN_NUMBER.sub("", text)
            text = digits if len(digits) > _LONGEST_GROUPED else text
    if not text.isascii():
        text = _ACCENTS.sub("", normalized("NFD", text))
    if not text.isascii():
        text = simplified(_LETTER.sub(lambda letter: _LETTERS[letter[0]], text))
    return text or folded


def _loose_forms(folded: str) -> tuple[str, ...]:
    if folded.isascii() and folded.isalnum():
        return (folded,)
    if not _WRITABLE.search(folded):
        return (_loose(folded),)
    return _loose(folded), _loose(_WRITABLE.sub(lambda mark: _WRITTEN_OUT[mark[0]], folded))


def _indexed(pairs: Iterable[tuple[str, tuple[str, ...]]]) -> _Index:
    index: _Index = {}
    # Further spellings are gathered apart, because few forms have any and a list for each form is slow to build.
    shared: dict[str, list[str]] = {}
    for form, found in pairs:
        if index.setdefault(form, found) is not found:
            shared.setdefault(form, []).extend(found)
    index.update({form: tuple(dict.fromkeys((*index[form], *more))) for form, more in shared.items()})
    return index


class Spellings:
    def __init__(self, spellings: Mapping[str, str]) -> None:
        """`spellings` maps every entry and alias, as typed, to its entry."""
        self._entries = spellings
        self._folded = _indexed((fold(_shown(spelling)), (spelling,)) for spelling in spellings)
        self._longest = 4 * max(map(len, self._folded), default=0) + 64  # no longer text folds to an entry
        self._before_plus = {folded.partition("+")[0] for folded in self._folded if "+" in folded}

    def respelled(self, value: str) -> str | None:
        """The one entry that differs from the value only in letter case, width, typography or separators."""
        value = unescaped(value)
        found = self._folded.get(folded := fold(value), ()) if len(value) <= self._longest else ()
        entries = {self._entries[spelling] for spelling in found if self._same_signs(value, spelling, folded)}
        return entries.pop() if len(entries) == 1 else None

    def _same_signs(self, value: str, spelling: str, folded: str) -> bool:
        """Whether both have the same minus signs. `fold` ignores them, but no correction may add or drop one."""
        if value.isalnum() and spelling.isalnum():
            return True
        # Where `T+1` is listed, the `-` of `T-1` is a sign too.
        dashes = folded.rstrip("0123456789:.") in self._before_plus
        return minus_signs(value, dashes) == minus_signs(spelling, dashes)

    def prepare_blocking(self) -> None:
        """Build the index that `blocking` needs now, so that no check has to."""
        _ = self._loose

    @cached_property
    def _loose(self) -> tuple[_Index, _Index]:
        """Two indexes of the spellings: by loose form, and by loose form with its groups of digits joined."""
        pairs = [(form, found) for folded, found in self._folded.items() for form in _loose_forms(folded)]
        return _indexed(pairs), _indexed(
            (form.replace(" ", ""), found) for form, found in pairs if " " in form
        )

    def blocking(self, value: str, loosely: bool = True) -> tuple[str, ...]:
        """Every entry that would block the value.

        It ignores invisible characters and how digits are grouped and, if `loosely`, punctuation, accents and script.
        """
        value = _shown(value)
        if len(value) > self._longest and len(_PADDING.sub("", value)) > self._longest:
            return ()
        loose, ungrouped = self._loose
        found: tuple[str, ...] = ()
        for form in _loose_forms(fold(value)):
            bare = form.replace(" ", "")
            found += loose.get(form, ()) + loose.get(bare, ())
            if bare == form or len(bare) > _LONGEST_GROUPED:
                found += ungrouped.get(bare, ())
        if found and not loosely:
            bare = fold(value).replace(" ", "")
            found = tuple(spelling for spelling in found if fold(_shown(spelling)).replace(" ", "") == bare)
        return found and tuple(dict.fromkeys(self._entries[spelling] for spelling in found))
