"""Text as whole tokens, so that `W12` is not found in `W123`, nor `b@x.com` in `a.b@x.com`.

A token is a word or an id with its inner punctuation, a number, an address, a link or a path. Any other mark is a
token of its own, and so is each character of a script that is written without spaces.
"""

import re
import unicodedata
from functools import cache

import regex

from callvet.reading.numbers import read_amount, spelled
from callvet.reading.text import narrow, normalized

# Thai and Lao, Myanmar, Khmer, kana, Han, and Hangul, whose particles are joined to the word before them.
UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    r"\uf900-\ufaff\U00020000-\U000323af"
)
_LETTER = rf"[^\W_{UNSPACED}]"
_WORD = rf"{_LETTER}++(?:[-_.+@]{{1,2}}{_LETTER}++)*+"
_NAME = r"a-z0-9_\-\u00c0-\u052f"  # what may come before the dot of a host or a file
_IN_LINK = rf"""[^\s<>"'`|\\()\[\]{{}},;*{UNSPACED}\u2010-\u206f\u3000-\u303f]"""
_TOKEN = rf"""
    (?:(?:https?|ftps?|wss?)://(?={_LETTER}) | \#(?=\w))?  # ignored
    (   [{UNSPACED}] | [a-z]++(?=[\s,]) | [^\w\s~./-]  # the commonest, which need none of the searching below
      | (?:(?<![\w.])-)? \d{{1,3}}(?:,\d{{3}}){{1,9}}(?:\.\d++)? (?![-_.+@,]?\d|{_LETTER}) [万萬亿億]?
      | (?:(?<![\w.])-)? \d++(?:\.\d++)? (?![-_.+@:/]?{_LETTER}|[-_]{{2}}{_LETTER}) [万萬亿億]?
      | {_LETTER}++'(?={_LETTER}{{1,64}}+@){_WORD}  # o'brien@x.com
      | (?=[{_NAME}@+]{{1,255}}+\.{_LETTER}){_WORD} (?::\d++)? (?:[/?\#]{_IN_LINK}*+)?  # a host, and its path
      | (?:(?<![\w/])[~.]{{0,2}}/ | (?<!/)(?=[{_NAME}/]{{1,255}}+\.{_LETTER}))
        {_WORD} (?:/\.?{_WORD})*+/?  # a file's path
      | \d++(?:[:/]\d++)++  # a time or a date
      | {_WORD}
      | \S
    )"""
_PLAIN_ID = re.compile(r"#?[a-z0-9]*[0-9]")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9,]*)(?:\.[0-9]+)?[万萬亿億]?")
# Chinese punctuation ends a token, though its narrow form might not. A comma among wide digits groups them.
_WIDE_MARK = re.compile(r"[：；？！]|(?<![０-９])，|，(?![０-９])")
# A sentence that starts with no space after an id or a link: `Post it to a.com.They know.`
_NEXT_SENTENCE = re.compile(r"\.(?:(?<=[0-9]\.)|(?<=\.(?:com|org|net|edu|gov)\.))(?=[A-Z][a-z]{2,30}[ ,])")
_HALF_WIDTH = re.compile(r"[\uff61-\uffee]{1,100}")
_CURRENCY = re.compile(r"(?<![a-z0-9_.@/-])(usd|eur|gbp|cny|rmb|jpy|hkd|chf)(?=\d)")
_CURRENCY_AFTER = re.compile(r"(?<=\d)(usd|eur|gbp|cny|rmb|jpy|hkd|chf)(?![a-z0-9_@/-]|\.[a-z0-9])")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


@cache
def _token_pattern() -> regex.Pattern[str]:
    return regex.compile(_TOKEN, regex.VERBOSE)


def tokens(text: str) -> list[str]:
    """In one spelling: lower case and narrow, with no leading `#`, and no scheme or trailing slash on a link."""
    if not text.isascii():
        text = _HALF_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        text = narrow(_WIDE_MARK.sub(r" \g<0> ", normalized("NFC", text))).replace("’", "'")
    text = (_NEXT_SENTENCE.sub(". ", text) if "." in text else text).lower()
    if _PLAIN_ID.fullmatch(text) and not _CURRENCY.search(text):
        return [text.removeprefix("#")]
    text = _CURRENCY_AFTER.sub(r" \1", _CURRENCY.sub(r"\1 ", text))
    found: list[str] = _token_pattern().findall(text)
    return [t if len(t) == 1 or (t.isalnum() and t.isascii()) else _respelled(t) for t in found]


def _respelled(token: str) -> str:
    """`1,200.00` as `1200`, and a link without the sentence's punctuation."""
    if _PLAIN_NUMBER.fullmatch(token) and (number := read_amount(token.replace(",", ""))) is not None:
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
