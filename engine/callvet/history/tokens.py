"""Text as whole tokens, so that `W12` is not found in `W123`, nor `b@x.com` in `a.b@x.com`.

A token is a word or an id with its inner punctuation, a number, an address, a link or a path. Any other mark is a
token of its own, and so is each character of a script that is written without spaces.
"""

import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

from callvet.history.digits import CHINESE_DIGIT, UNIT, number_in, ungrouped
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.numbers import spelled
from callvet.reading.text import narrow, normalized

if TYPE_CHECKING:
    import regex

# Thai and Lao, Myanmar, Khmer, kana, Han, and Hangul, whose particles are joined to the word before them.
UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    r"\uf900-\ufaff\U00020000-\U000323af"
)
_LETTER = rf"[^\W_{UNSPACED}]"
_WORD = rf"{_LETTER}++(?:[-_.+@]{{1,2}}{_LETTER}++)*+"
_NAME = r"a-z0-9_\-\u00c0-\u052f"  # what may come before the dot of a host or a file
_IN_LINK = rf"""[^\s<>"'`|\\()\[\]{{}},;*{UNSPACED}\u2010-\u206f\u3000-\u303f]"""
_AMOUNT = r"\d++(?:,\d{3}(?!\d))*+(?:\.\d++)?"
_UNITS = rf"(?:{UNIT}++(?:零?(?:{_AMOUNT}|{CHINESE_DIGIT}){UNIT}*+){{0,9}})?"  # the rest of 3千 or 1万5
_CHINESE_NAME = rf"\d*+[{UNSPACED}][\w-]{{0,255}}+"  # of a folder or a file
_TOKEN = rf"""
    (?:(?:https?|ftps?|wss?)://(?={_LETTER}) | \#(?=\w))?  # ignored
    (   (?:{CHINESE_DIGIT}{UNIT}{{1,3}}){{1,9}} 零? {_AMOUNT} {_UNITS}  # 两千5
      | [{UNSPACED}] | [a-z]++(?=[\s,]) | [^\w\s~./-]  # the commonest, which need none of the searching below
      | (?:(?<![\w.])-)?
        (?: \d{{1,3}} (?:(?:,\d{{3}}){{1,9}} | (?:'\d{{3}}){{1,9}} | (?:,\d\d){{1,9}},\d{{3}}) (?:\.\d++)?
          | \d{{1,3}} (?:[.' ]\d{{3}}){{1,9}} ,\d\d?
          | \d++,\d\d?(?=[ ]?(?:€|eur)) | (?<=(?:€|eur)[ ]?)\d++,\d\d?
        ) (?![-_.+@,]?\d|{_LETTER}) {_UNITS}
      | (?:(?<![\w.])-)? \d++(?:\.\d++)? (?![-_.+@:/]?{_LETTER}|[-_]{{2}}{_LETTER}) {_UNITS}
      | {_LETTER}++'(?={_LETTER}{{1,64}}+@){_WORD}  # o'brien@x.com
      | (?=[{_NAME}@+]{{1,255}}+\.{_LETTER}){_WORD} (?::\d++)? (?:[/?\#]{_IN_LINK}*+)?  # a host, and its path
      | (?: (?<![\w/])[~.]{{0,2}}/ | (?<=[{UNSPACED}])[~.]{{0,2}}/(?=[{_NAME}]{{1,255}}+[/.]{_LETTER}|[a-z]++/)
          | (?<!/)(?=[{_NAME}/]{{1,255}}+\.{_LETTER}) )
        {_WORD} (?:/(?:{_CHINESE_NAME}(?:\.{_WORD}|(?=/)) | \d*+[{UNSPACED}] | \.?{_WORD}))*+/?  # a file's path
      | \d++(?:[:/]\d++)++  # a time or a date
      | {_WORD}
      | \S
    )"""
_PLAIN_ID = lazy_pattern(r"#?[a-z0-9]*[0-9]")
# Chinese punctuation ends a token, though its narrow form might not.
_WIDE_MARK = lazy_pattern(r"[：；？！，]")
_WIDE_GROUPS = lazy_pattern(
    r"(?<![\d.])([¥￥$]?)\d{1,3}(?:，\d{3}(?!\d)){1,9}(?=(\.\d|\s?[元块圆万亿]|[美欧日港]元)?)"
)
_LIST_OF_IDS = lazy_pattern(r"[0-9]{3}(?:，[1-9][0-9]{2})+")
_SPACE_IN_NUMBER = lazy_pattern(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")
_ID_LABEL = lazy_pattern(r"\.(?<=(?<![\w.@/-])(?:no|nr)\.)(?=[a-z]{0,9}\d[\w-]{0,64}+(?!@|\.\w))", re.ASCII)
# A sentence that starts with no space after an id or a link: `Post it to a.com.They know.`
_NEXT_SENTENCE = lazy_pattern(r"\.(?:(?<=[0-9]\.)|(?<=\.(?:com|org|net|edu|gov)\.))(?=[A-Z][a-z]{2,30}[ ,])")
_HALF_WIDTH = lazy_pattern(r"[\uff61-\uffee]{1,100}")
_CURRENCY = lazy_pattern(r"(?<![a-z0-9_.@/-])(usd|eur|gbp|cny|rmb|jpy|hkd|chf)(?=\d)")
_CURRENCY_AFTER = lazy_pattern(r"(?<=\d)(usd|eur|gbp|cny|rmb|jpy|hkd|chf)(?![a-z0-9_@/-]|\.[a-z0-9])")
_NOT_ALPHANUMERIC = lazy_pattern(r"[\W_]+")


@cache
def _token_pattern() -> "regex.Pattern[str]":
    import regex

    return regex.compile(_TOKEN, regex.VERBOSE)


def tokens(text: str) -> list[str]:
    """The text's tokens, in lower case and half width, with no leading `#`, nor a link's scheme or last slash."""
    if not text.isascii():
        text = _HALF_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        text = _SPACE_IN_NUMBER.sub("'", _WIDE_GROUPS.sub(_with_narrow_commas, text))
        text = narrow(_WIDE_MARK.sub(r" \g<0> ", normalized("NFC", text))).replace("’", "'")
    text = (_NEXT_SENTENCE.sub(". ", text) if "." in text else text).lower()
    if _PLAIN_ID.fullmatch(text) and not _CURRENCY.search(text):
        return [text.removeprefix("#")]
    text = _CURRENCY_AFTER.sub(r" \1", _CURRENCY.sub(r"\1 ", text))
    text = ungrouped(_ID_LABEL.sub(". ", text))
    found: list[str] = _token_pattern().findall(text)
    return [t if len(t) == 1 or (t.isalnum() and t.isascii()) else _respelled(t) for t in found]


def _with_narrow_commas(number: re.Match[str]) -> str:
    """`1，200` and `101，102元` are amounts, but `101，102` is how a list is written."""
    is_list = not (number[1] or number[2]) and _LIST_OF_IDS.fullmatch(number[0])
    return number[0] if is_list else number[0].replace("，", ",")


def _respelled(token: str) -> str:
    """`1,200.00` as `1200`, and a link without the sentence's punctuation."""
    if not "a" <= token[0] <= "z" and (number := number_in(token)) is not None:
        return _without_zeros(spelled(number))
    return token.rstrip(".:!?/")


def text_of(value: str | float) -> str:
    """A number in the spelling that its token has."""
    return value if isinstance(value, str) else _without_zeros(spelled(value))


def _without_zeros(digits: str) -> str:
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def pieces(found: list[str]) -> list[str]:
    """The runs of letters and digits in these tokens."""
    return _NOT_ALPHANUMERIC.sub(" ", " ".join(found)).split()
