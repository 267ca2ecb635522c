"""The one way in which a table spells each kind of cell, whichever way the file or the person spelt it."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from callvet.console.editing.rows import NOTE
from callvet.data.diagnostics import Place
from callvet.loading import blocklists
from callvet.loading.cell_values import CellError, ColumnReader, is_blank, shown
from callvet.loading.listing import Listing, cleaned, without_invisible
from callvet.loading.sheets import CUT_NUMBER, is_no_bound, read_aliases, read_entry
from callvet.reading.entries import Row
from callvet.reading.numbers import readings, spelled
from callvet.reading.text import normalized
from callvet.sources.cells import Cell, Formatted, Unusable
from callvet.wording import Phrase

_SIMPLE = re.compile("[A-Za-z0-9\u4e00-\u9fff]+(?:[ -][A-Za-z0-9\u4e00-\u9fff]+)*")


def trimmed(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text.strip()
    return normalized("NFC", re.sub("\r\n?", "\n", text)).strip()


def digits(number: int | Decimal) -> str:
    text = spelled(number or 0)
    return text.rstrip("0").rstrip(".") if "." in text else text


def clear_digits(number: int | Decimal) -> str:
    """With one reading in any file: `7.125` is thousands in much of the world, and `7.1250` is not."""
    text = digits(number)
    return f"{text}0" if text[-4:-3] == "." and len(readings(text)) > 1 else text


def value_text(value: Any) -> str:
    """For what a ColumnReader gave."""
    if isinstance(value, bool):
        return str(value).lower()
    return clear_digits(value) if isinstance(value, int | Decimal) else trimmed(str(value))


def as_typed(cell: Cell) -> str:
    """For a note, or a cell with a mistake."""
    if isinstance(cell, str):
        return trimmed(without_invisible(cell))
    if isinstance(cell, Unusable):
        return trimmed(cell.shown) or "#VALUE!"
    try:
        return shown(cell)
    except CellError as error:
        if error.phrase.key == "cell_format" and isinstance(cell, Formatted):
            return clear_digits(Decimal(shown(cell.value)))
        return str(error.phrase.parameters["value"]).strip('"')


def join_aliases(aliases: Iterable[str]) -> str:
    return "; ".join(alias if _stands_alone(alias) else f'"{alias}"' for alias in aliases)


def _stands_alone(alias: str) -> bool:
    if _SIMPLE.fullmatch(alias) or '"' in alias:
        return True
    with suppress(CellError):
        return list(read_aliases(alias)) == [cleaned(alias)]
    return False


def wide_mistake(entry: str) -> Phrase | None:
    if entry.isascii():
        return None
    mistakes = Listing(False, [Row(entry, (), {}, Place(""))]).allowlist_mistakes
    return mistakes[0].phrase if mistakes else None


def needs_quotes(entry: str) -> bool:
    """Whether it would be changed or refused in some list, without quotes. Only then does a table show them."""
    if '"' in entry:
        return False
    if (
        cleaned(entry) != entry
        or not entry.isprintable()
        or CUT_NUMBER.fullmatch(entry)
        or wide_mistake(entry)
    ):
        return True
    # Codes of the same series as those in it, which may or may not be in the list, make the check stricter.
    codes = [
        re.sub("[0-9]", lambda digit: str(9 - int(digit[0])), code)
        for code in re.findall("[A-Za-z0-9_-]+", entry[:500])
        if not code.isalpha()
    ]
    return entry in blocklists.slips([entry, *codes], codes)


def quoted_if_needed(entry: str) -> str:
    return f'"{entry}"' if needs_quotes(entry) else entry


def entry_text(cell: Cell) -> str:
    try:
        entry, is_quoted = read_entry(cell)
    except CellError:
        return as_typed(cell)
    return quoted_if_needed(entry) if is_quoted else entry


def aliases_text(cell: Cell) -> str:
    try:
        return join_aliases(read_aliases(cell))
    except CellError:
        return as_typed(cell)


def column_text(name: str, reader: ColumnReader) -> Callable[[Cell], str]:
    """How the cells of one column of a sheet are spelt."""
    if name in ("entry", "aliases") or name.startswith(NOTE):
        return {"entry": entry_text, "aliases": aliases_text}.get(name, as_typed)

    known: dict[tuple[type, Cell], str] = {}  # most cells repeat another. Without the type, TRUE would be 1

    def text(cell: Cell) -> str:
        if (key := (type(cell), cell)) not in known:
            try:
                known[key] = (
                    "" if is_blank(cell) or is_no_bound(name, cell) else value_text(reader.read(cell))
                )
            except CellError:
                known[key] = as_typed(cell)
        return known[key]

    return text
