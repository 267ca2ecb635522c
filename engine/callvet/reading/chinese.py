"""Traditional and simplified Chinese as one spelling. OpenCC is imported when Han text is first seen."""

import re
from collections.abc import Callable
from functools import cache

from callvet.reading.lazy_pattern import lazy_pattern

HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # for a character class
HAN_TEXT = lazy_pattern(f"[{HAN}]+")


@cache
def _converter(name: str) -> Callable[[str], str]:
    from opencc import OpenCC

    return OpenCC(name).convert


class _Variants(dict[int, str]):
    """A table for `str.translate`, filled as it is used: one form for all the variants of a character."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        for name in ("tw2s", "hk2s", "s2t", "t2s") * 2:  # twice, since one variant can lead to another
            character = _converter(name)(character)
        self[code] = character
        return character


_VARIANTS = _Variants()


def simplified(text: str) -> str:
    """One form for Taiwan's, Hong Kong's and the mainland's spellings. It is for comparing, not for showing.

    OpenCC goes by phrase, and so leaves 乾 in 乾隆 but not elsewhere. The table then folds each character alone.
    """
    return HAN_TEXT.sub(_simplified, text)


def _simplified(han: re.Match[str]) -> str:
    return _converter("t2s")(han[0]).translate(_VARIANTS)
