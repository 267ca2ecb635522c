"""Secrets that show by their form, under any key and in any text: a URL's password, and card numbers."""

import re
from collections.abc import Iterator
from typing import Any

from callvet.data.findings import MASKED
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import narrow

# What follows `://user:` up to the `@` before the host. Digits and then a slash are a port.
_URL_PASSWORD = lazy_pattern(
    r"""://[^\s/:?#"\[]*+:(?!\d++[/?,"])((?:(?!://)[^\s@"])++(?:@[^\s@/?#",]*+(?=@))*+)@"""
)
_GAP = r"[ \xa0\u3000-]"
_MANY_DIGITS = re.compile(r"\d[\d \xa0\u3000-]{13}")
# As typed or printed on a card, and not as part of a longer word or a fraction. A last short group may be a CVV.
_CARD_LAYOUT = lazy_pattern(
    rf"""(?<![\da-zA-Z])(?<!\d\.)(?=
        (\d{{14,19}} | \d{{4}}(?:{_GAP}\d{{4}}){{3}} | \d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}} | \d{{6}}{_GAP}\d{{13}})
        (?![\da-zA-Z]) ({_GAP}\d{{1,3}}(?!\d))? )""",
    re.VERBOSE,
)
_ISSUED = lazy_pattern(
    r"""(?=\d{16}$) (4                                          # Visa
        | 5[1-5] | 222[1-9] | 22[3-9] | 2[3-6] | 27[01] | 2720  # Mastercard
        | 6011 | 64[4-9] | 65 | 352[89] | 35[3-8] | 220[0-4])   # Discover, JCB, Mir
    | (?=\d{15}$) 3[47]                                         # American Express
    | (?=\d{14}$) (30[0-5] | 3[68])                             # Diners Club
    | (?=\d{16,19}$) 62                                         # UnionPay""",
    re.VERBOSE,
)
_STARTS_WITH_A_DATE = lazy_pattern(
    r"2\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
)  # as order numbers do: 260601...
_DOUBLED = str.maketrans("0123456789", "0246813579")
SMALLEST_CARD = 3 * 10**13


def is_card_number(number: float) -> bool:
    """Whether a JSON number, as opposed to text, is a card number."""
    return SMALLEST_CARD <= number < 10**19 and number == int(number) and _is_card(str(int(number)))


def are_plain_numbers(items: list[Any]) -> bool:
    """A quick look at an array: whether it holds only numbers that are too small to be a card's."""
    return set(map(type, items)) <= {int, float} and max(items, default=0) < SMALLEST_CARD


def _is_card(written: str) -> bool:
    digits = narrow(re.sub(_GAP, "", written))
    if not (digits.isascii() and _ISSUED.match(digits)) or _STARTS_WITH_A_DATE.match(written):
        return False
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0  # the Luhn check


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each URL password and card number in the text. They may overlap."""
    if "@" in text:
        yield from (url.span(1) for url in _URL_PASSWORD.finditer(text))
    if _MANY_DIGITS.search(text):
        for card in _CARD_LAYOUT.finditer(text):
            if card[2] and not card[1].isdigit() and _is_card(card[1] + card[2]):
                yield card.start(1), card.end(2)
            elif _is_card(card[1]):
                yield card.span(1)


def hide_by_value(text: str, hidden: list[str] | None = None) -> str:
    """The text with MASKED in place of each such secret. The secrets are added to `hidden`."""
    if "@" not in text and not _MANY_DIGITS.search(text):
        return text
    spans = list(secret_spans(text))
    if hidden is not None:
        hidden += [text[start:end] for start, end in spans]
    return hide_spans(text, spans)


def hide_spans(text: str, spans: list[tuple[int, int]]) -> str:
    """The text with one MASKED for each run of spans that touch or overlap."""
    kept, done = [], -1
    for start, end in sorted(spans):
        if start > done:
            kept.append(text[max(done, 0) : start])
        done = max(done, end)
    return MASKED.join([*kept, text[max(done, 0) :]])
