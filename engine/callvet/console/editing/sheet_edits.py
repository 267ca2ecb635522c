"""Edits to a sheet's cells, whichever kind of file holds it."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

from callvet.console.editing.cell_text import digits

Written = str | bool | int | Decimal | date  # a CSV file is only given text. "" empties a cell


class SheetEdits(NamedTuple):
    """Rows and columns count from 0, as they stand before the edits."""

    changed: dict[int, dict[int, Written]]
    removed: set[int]
    added: list[dict[int, Written]]
    after: int  # the row that the added ones follow
    entries: list[int]  # the rows that hold entries, which new ones are to look like


def fits_a_number_cell(number: int | Decimal) -> bool:
    """A spreadsheet keeps 15 digits."""
    return len(digits(number).replace(".", "").lstrip("-0")) <= 15
