"""Writing a date, a number or a yes in the way that the other cells of its column are written."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import islice, product
from typing import Any

from callvet.console.editing.cell_text import clear_digits, digits, value_text
from callvet.loading.cell_values import CellError, ColumnReader
from callvet.reading.numbers import EXACT

Spelling = Callable[[Any], str]

_SAMPLES = 50
_MONTHS = "January February March April May June July August September October November December"
_DATES = [
    template.replace("-", mark).format(y="{y:04}", m=month, d=day)
    for month, day in (("{m:02}", "{d:02}"), ("{m}", "{d}"))
    for template in ("{y}-{m}-{d}", "{y}年{m}月{d}日", "{d}-{m}-{y}", "{m}-{d}-{y}")
    for mark in "-/."
] + [
    "{y:04}{m:02}{d:02}",
    *(f"{d}{gap}{m}{gap}{{y}}" for d in ("{d}", "{d:02}") for m in ("{name:.3}", "{name}") for gap in " -"),
    "{name:.3} {d}, {y}",
    "{name} {d}, {y}",
]
_BOOLEANS = [
    (case(yes), case(no))
    for yes, no in map(
        str.split, ("true false", "yes no", "y n", "1 0", "是 否", "✓ ✗", "✔ ✘", "√ ×", "wahr falsch")
    )
    for case in (str.lower, str.upper, str.title)
]
_AROUND_NUMBER = re.compile(r"([^\d+−-]*).*\d([^\d万萬亿億]*)")
_TIME = re.compile(r"(?:[T ][0-9]{1,2}:[0-9].*)?$")


def read_typed(type: str, text: str) -> Any:
    """The value of a table's cell, or None if it is a mistake that stays as it was typed."""
    with suppress(CellError):
        value = ColumnReader(type, (), None).read(text)
        return value if value_text(value) == text else None
    return None


class Notation:
    def __init__(self, type: str, cells: Iterable[str], reader: ColumnReader, decimal_mark: str) -> None:
        """`decimal_mark` is for a column that shows none."""
        self._reader = reader
        samples = {
            text: value
            for text in islice(dict.fromkeys(map(str.strip, cells)), _SAMPLES)
            if (value := self._read(text)) is not None
        }
        self._plain: Spelling = value_text
        if type == "number":
            proven = reader.marks[0]
            mark = next(iter(proven)) if len(proven) == 1 else decimal_mark
            self._plain = lambda number: clear_digits(number).replace(".", mark)
            spellings = _number_spellings(samples, mark if len(proven) == 1 else mark + ".,")
        elif type == "date":
            time = _commonest((found[0] for text in samples if (found := _TIME.search(text))), "")
            # With the day or the month first, only a way that the column already proves can be read back.
            spellings = [partial(_date, template, time) for template in _DATES]
            spellings = [each for each in spellings if self._read(each(date(2027, 3, 4))) == date(2027, 3, 4)]
        else:
            spellings = [partial(_boolean, *pair) for pair in _BOOLEANS]
        self._usual = max(spellings, key=lambda each: sum(each(v) == text for text, v in samples.items()))

    def _read(self, text: str) -> Any:
        with suppress(CellError):
            return self._reader.read(text)
        return None

    def write(self, value: Any) -> str:
        text = self._usual(value)
        return text if self._read(text) == value else self._plain(value)


def _commonest(found: Iterable[Any], default: Any) -> Any:
    counts = Counter(found)
    return max(counts, key=counts.__getitem__, default=default)


def _boolean(yes: str, no: str, value: bool) -> str:
    return yes if value else no


def _date(template: str, time: str, day: date) -> str:
    return template.format(y=day.year, m=day.month, d=day.day, name=_MONTHS.split()[day.month - 1]) + time


def _number_spellings(samples: Iterable[str], marks: str) -> list[Spelling]:
    before, after = _commonest(
        (found.groups() for text in samples if (found := _AROUND_NUMBER.fullmatch(text))), ("", "")
    )
    return [
        partial(_number, before, after, mark, group, places)
        for mark, group, places in product(dict.fromkeys(marks), ["", *",. '’\xa0\u202f"], range(5))
        if group != mark
    ]


def _number(before: str, after: str, mark: str, group: str, places: int, number: int | Decimal) -> str:
    scaled = EXACT.scaleb(Decimal(number), 2) if "%" in after else Decimal(number)
    whole, _, fraction = digits(scaled.copy_abs()).partition(".")
    fraction = fraction.ljust(places, "0")
    text = f"{int(whole):,}".replace(",", group) + (mark + fraction if fraction else "")
    return f"{before}{'-' * (number < 0)}{text}{after}"
