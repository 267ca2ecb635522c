"""A list's rows as staff see them, and changes to them."""

from typing import NamedTuple

from callvet.sources.cells import CellPlace
from callvet.sources.mistakes import Mistake
from callvet.wording import Phrase

# By column name, without the blank ones. Dates are 2027-06-30, booleans are true and false, and aliases are joined
# by "; ". What cannot be read is as it was typed.
Cells = dict[str, str]

NOTE = (
    "note:"  # starts the name of a column that the engine does not read. Alone, it is a YAML line's comment
)


class Column(NamedTuple):
    name: str  # entry, aliases, from, until, a data column's name, or "note:" and its header
    header: str  # "" where the file has none
    type: str  # text, number, date or boolean
    required: bool


class TableRow(NamedTuple):
    cells: Cells
    line: int  # as in a Diagnostic; 0 for a row that is not yet in the file


class RowChange(NamedTuple):
    before: Cells | None  # None adds a row
    after: Cells | None  # None removes one


class Conflict(NamedTuple):
    change: RowChange
    found: Cells | None  # the row as it is now, if it is there


class RowEdits(NamedTuple):
    """Changes by the row's position in the table."""

    changed: dict[int, Cells]
    removed: set[int]
    added: list[Cells]


class EditError(Exception):
    def __init__(self, phrase: Phrase) -> None:
        super().__init__(phrase.render("en"))
        self.phrase = phrase


class _Placed(Phrase):
    """A mistake after the name of its place, with the mistake's own hint."""

    def render(self, language: str, form: str = "text", /, **more: object) -> str:
        inner = self.parameters["message"]
        assert isinstance(inner, Phrase)
        return inner.render(language, form) if form == "hint" else super().render(language, form, **more)


def placed(mistake: Mistake) -> Phrase:
    place, phrase = mistake
    if place[1:] == (1, 1) and not isinstance(place, CellPlace):  # it is about the whole file
        return phrase
    if isinstance(place, CellPlace):
        key = "in_sheet" if place.sheet else "in_cell"
        return _Placed(key, sheet=f'"{place.sheet}"', cell=place.cell, message=phrase)
    return _Placed("edit_on_line", line=place.line, message=phrase)


def entry_of(cells: Cells) -> str:
    """The entry as the engine has it: without the double quotes that say "just as it stands"."""
    text = cells.get("entry", "")
    return text[1:-1] if text[:1] == '"' and len(text) > 2 and text.find('"', 1) == len(text) - 1 else text


def differing(one: Cells, other: Cells) -> list[str]:
    return [name for name in one | other if one.get(name) != other.get(name)]


def content_of(cells: Cells) -> frozenset[tuple[str, str]]:
    """Equal for two rows that differ at most in the quotes around the entry."""
    return frozenset((cells | {"entry": entry_of(cells)}).items())
