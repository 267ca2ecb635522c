"""What a cell says: the text that a person sees in it, or a number, a date, or yes or no."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from callvet.data.quoting import quote
from callvet.reading.dates import day_readings
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.numbers import readings, spelled
from callvet.reading.text import narrow, visible
from callvet.sources import typing_slips
from callvet.sources.cells import Cell, Formatted, Unusable
from callvet.wording import Phrase

_EXACT_DIGITS = 15  # how many digits of a number a spreadsheet keeps
_ERROR = re.compile(r"#(?:N/A|NV|[A-Z]+(?:/0)?[!?]|#{3,})|Err:5[0-9]{2}")
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+E\+?|E\+)[0-9]{2}", re.IGNORECASE)
# Exponents up to E+10 are read as numbers. From E+11 on, a spreadsheet has rounded a number too long to show.
_SMALL_EXPONENT = re.compile(r"-?[0-9](?:\.[0-9]{1,20})?[Ee](?:-[0-9]{1,2}|\+?(?:0?[0-9]|10))")
_CURRENCY = re.compile(r"[A-Z]{0,2}[$¥￥€£]|元|\b(?:CNY|RMB|USD|EUR|GBP|HKD|JPY|CHF)\b")
_FORMAT_PART = lazy_pattern(r'"([^"]*)"|\\(.)|[_*].|\[[^\]$]*\]|(.)')
_DAY_NUMBERS = range(32874, 73416)  # 1990 to 2100, as a spreadsheet counts days
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1", "是", "✓", "✔", "√", "wahr", "vrai"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "0", "否", "✗", "✘", "×", "falsch", "faux"), False)


class CellError(Exception):
    def __init__(self, phrase: Phrase) -> None:
        super().__init__(phrase.key)
        self.phrase = phrase


def damage(text: str) -> Phrase | None:
    """The mistake, if the text shows that a formula failed, a long number was rounded, or a character was lost."""
    if _ERROR.fullmatch(text):
        return Phrase("cell_error", value=quote(text))
    if _ROUNDED.fullmatch(text):
        return Phrase("cell_rounded", value=quote(text))
    if "\ufffd" in text or "??" in text:
        return Phrase("cell_garbled", value=quote(text))
    return None


def is_blank(cell: Cell) -> bool:
    return type(cell) is str and not (cell and ("!" <= cell[0] <= "~" or visible(cell).strip()))


def shown(cell: Cell) -> str:
    """The text that a person sees, but with a date as 2026-06-01. Raises CellError."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Unusable):
        raise CellError(Phrase(cell.cause, value=quote(cell.shown)))
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, date):
        return str(cell).removesuffix(" 00:00:00")
    number = _exact(cell)
    if abs(number) >= 10**_EXACT_DIGITS:
        raise CellError(Phrase("cell_rounded", value=quote(f"{number:.5E}")))
    return _formatted(number, cell.format) if isinstance(cell, Formatted) else spelled(number)


def _exact(cell: float | Formatted) -> Decimal:
    """The cell's number, rounded to the digits that a spreadsheet keeps. Raises CellError."""
    number = Decimal(f"{cell.value if isinstance(cell, Formatted) else cell:.{_EXACT_DIGITS}g}")
    if not number.is_finite():
        raise CellError(Phrase("cell_error", value=quote("#NUM!")))
    return number


def _formatted(number: Decimal, format: str) -> str:
    """The number as a simple format shows it: `000`, `"BJ-"0000` or `0.00`. Raises CellError for other formats."""
    parts = _FORMAT_PART.findall(format.split(";")[0])
    signs = "".join(sign for _, _, sign in parts)
    places = len(signs.partition(".")[2]) if re.fullmatch(r"0+\.0+", signs.strip()) else 0
    whole = number.scaleb(places)
    if (
        whole < 0
        or whole != int(whole)
        or not re.fullmatch(r"[-+ ()#0]*0[-+ ()#0]*", signs.replace(".", "", places))
    ):
        raise CellError(Phrase("cell_format", value=spelled(number)))
    digits, text = list(str(int(whole)).zfill(signs.count("0"))), []
    left = signs.count("0") + signs.count("#")
    for quoted, escaped, sign in reversed(parts):
        if sign in ("0", "#"):
            left -= 1
            taken = 1 if left else len(digits)  # the first placeholder takes all that remain
            text.append("".join(digits[-taken:]))
            del digits[-taken:]
        else:
            text.append(quoted or escaped or sign)
    return "".join(reversed(text)).strip()


class ColumnReader:
    """Reads the cells of one column. Where a cell has two readings, the others may show which the file uses."""

    def __init__(
        self, type: str, cells: Iterable[Cell], decimal_mark: str | None, day_zero: date | None = None
    ) -> None:
        """`decimal_mark` is what the kind of file suggests. `day_zero` is the day that a sheet counts dates from."""
        self._day_zero = day_zero
        self._read: Callable[[Cell], Any] = getattr(self, f"_{type}")
        self._cells = cells
        self._decimal_mark = decimal_mark
        self.currency: str | None = None  # the first sign that was read

    def read(self, cell: Cell) -> Any:
        """Raises CellError."""
        return self._read(visible(cell).strip() if type(cell) is str else cell)

    @cached_property
    def _texts(self) -> set[str]:
        return {_CURRENCY.sub("", cell).strip() for cell in self._cells if type(cell) is str}

    def _text(self, cell: Cell) -> str:
        if phrase := damage(text := shown(cell)):
            raise CellError(phrase)
        return text

    def _boolean(self, cell: Cell) -> bool:
        if (found := _BOOLEANS.get(narrow(text := self._text(cell)).lower())) is None:
            raise CellError(Phrase("cell_boolean", value=quote(text)))
        return found

    def _number(self, cell: Cell) -> int | Decimal:
        if type(cell) is str and cell.isascii() and cell.isdigit() and len(cell) < 100:
            return int(cell)
        if isinstance(cell, float | Formatted):
            number = _exact(cell)
        elif type(cell) is str and _SMALL_EXPONENT.fullmatch(cell):
            number = Decimal(cell)
        else:
            number = self._spelt_number(self._text(cell))
        return int(number) if number == int(number) else number

    def _spelt_number(self, text: str) -> Decimal:
        bare = _CURRENCY.sub("", text, count=1).strip()
        if not (found := readings(bare)):
            raise CellError(Phrase("cell_number", value=quote(text)))
        if sign := _CURRENCY.search(text.replace("￥", "¥").replace("元", "¥")):
            self.currency = self.currency or sign[0]
            if sign[0] != self.currency:
                raise CellError(Phrase("cell_currency", value=quote(text), other=self.currency))
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        # `5,000` or `5.000`. It is read as a fraction only where the column or the last digit bears that out.
        marks, three_places = self.marks
        mark = next(iter(marks)) if len(marks) == 1 else None if marks else self._decimal_mark
        if mark and (mark not in bare or three_places or not bare.endswith("0")):
            return found[mark]
        raise CellError(typing_slips.number_unclear(bare))

    @cached_property
    def marks(self) -> tuple[set[str], bool]:
        """The decimal marks that other cells prove, and whether one of those has three decimals."""
        proofs = {text: mark for text in self._texts if (mark := _only(readings(text)))}
        return set(proofs.values()), any(text[-4:-3] == mark for text, mark in proofs.items())

    def _date(self, cell: Cell) -> date:
        if type(cell) is date:
            return cell
        if isinstance(cell, datetime) and (cell.time() == time() or cell.time() >= time(23, 59)):
            return cell.date()
        if self._day_zero and (number := _day_number(cell)) and self._has_day_numbers:
            return self._day_zero + timedelta(number)
        text = spelled(_exact(cell)) if isinstance(cell, Formatted) else self._text(cell)
        if not (found := day_readings(text)):
            raise CellError(Phrase("cell_date", value=quote(text)))
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if len(self._orders) == 1:
            return found[next(iter(self._orders))]
        raise CellError(
            Phrase("cell_date_unclear", value=quote(text), first=found["dmy"], second=found["mdy"])
        )

    @cached_property
    def _has_day_numbers(self) -> bool:
        """Whether dates have lost their format. A round number alone is more likely an amount in the wrong column."""
        return any(number % 100 for number in map(_day_number, self._cells))

    @cached_property
    def _orders(self) -> set[str]:
        return {order for text in self._texts if (order := _only(day_readings(text)))}


def _day_number(cell: Cell) -> int:
    """The count of days in a cell that may be a date without its format, or 0 for any other cell."""
    if isinstance(cell, str) and re.fullmatch("[0-9]{5}", cell.strip()):
        cell = float(cell)
    return int(cell) if isinstance(cell, float) and cell.is_integer() and int(cell) in _DAY_NUMBERS else 0


def _only(found: Mapping[str, Any]) -> str | None:
    return next(iter(found)) if len(found) == 1 else None
