"""A sheet as rows of cells, whichever kind of file it came from."""

from datetime import date
from typing import NamedTuple

from callvet.data.diagnostics import Place


class CellPlace(Place):
    """The place of a cell, where `line` is the row. A message about a cell starts with its name, such as B7."""

    sheet = ""  # a CSV file's only sheet has no name

    @property
    def cell(self) -> str:
        letters, number = "", self.column
        while number:
            number, letter = divmod(number - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.line}"


class Formatted(NamedTuple):
    """A number with a format, which may show 7 as 007."""

    value: float
    format: str


class Unusable(NamedTuple):
    """A cell that does not hold what it seems to. It is a mistake if its column is read."""

    cause: str  # a catalogue key
    shown: str = ""


Cell = str | float | bool | date | Formatted | Unusable


class Sheet(NamedTuple):
    file: str
    name: str
    rows: list[list[Cell]]
    delimiter: str = ""  # for a text file
    day_zero: date = date(1899, 12, 30)  # a date without its format shows as the number of days since
    encoding: str = ""  # of a text file

    def place(self, row: int, column: int) -> CellPlace:
        """The place of the cell at this row and column, which both count from 0."""
        place = CellPlace(self.file, row + 1, column + 1)
        if self.name:
            place.sheet = self.name
        return place
