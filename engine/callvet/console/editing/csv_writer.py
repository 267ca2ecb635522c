"""Edits to a CSV file. Rows and cells that do not change keep their bytes."""

import re
from collections.abc import Iterator

from callvet.console.editing.sheet_edits import SheetEdits, Written
from callvet.console.editing.text_files import TextFile
from callvet.sources.cells import Sheet
from callvet.sources.csv_reader import written_rows

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_NEEDS_QUOTES = re.compile('["\t\r\n]')


def as_text(text: str) -> str:
    """After a tab, no spreadsheet takes it for a formula. The loader passes over the tab."""
    return f"\t{text}" if text.startswith(_FORMULA_STARTS) else text


def write_csv(content: bytes, sheet: Sheet, header: int | None, edits: SheetEdits) -> Iterator[bytes]:
    file = TextFile(content, _encoding(content, sheet.encoding))
    start, rows = written_rows(file.text, sheet.delimiter)
    # Where no header shows the delimiter, any of these could be taken for it.
    writer = _RowWriter(sheet.delimiter, ",;" if header is None else "")
    model = writer.fields(rows[edits.after])
    width = len(model if header is None else writer.fields(rows[header]))
    model = (model + [""] * width)[:width]
    added = [writer.row([""] * width, cells, model) + file.newline for cells in edits.added]
    for line, cells in edits.changed.items():
        fields, text = writer.fields(rows[line]), rows[line]
        row = writer.row(fields, cells, fields)
        if len(fields) > width:  # cells beyond the headers that were emptied to mend the row
            row = row[
                : max(len(row.rstrip(sheet.delimiter)), len(sheet.delimiter.join(writer.fields(row)[:width])))
            ]
        rows[line] = row + text[len(text.rstrip("\r\n")) :]
    for line in edits.removed:
        rows[line] = ""
    rows[edits.after + 1 : edits.after + 1] = added
    text = start + "".join(rows)
    saved = file.saved(text)
    if content.isascii() and "\0" not in file.text + content[:4].decode() and not text.isascii():
        next(saved)  # without a byte order mark, Excel would show the new characters garbled
    return saved


def _encoding(content: bytes, detected: str) -> str:
    """Excel's Chinese CSV is GBK, which lacks some of the characters of the encoding that it is read in."""
    if content.isascii() and b"\0" not in content:
        return "utf-8"
    is_gbk = detected == "gb18030" and content.decode("gbk", "replace") == content.decode(detected)
    return "gbk" if is_gbk else detected


class _RowWriter:
    def __init__(self, delimiter: str, also_quoted: str) -> None:
        self._delimiter = delimiter
        self._marks = re.compile(f"[{re.escape(delimiter + also_quoted)}]|{_NEEDS_QUOTES.pattern}")
        mark = re.escape(delimiter)
        self._field = re.compile(f'( *"(?:[^"]|"")*+"|[^{mark}]*){mark}')

    def fields(self, row: str) -> list[str]:
        """As they are written."""
        return self._field.findall(row.rstrip("\r\n") + self._delimiter)

    def row(self, fields: list[str], cells: dict[int, Written], model: list[str]) -> str:
        fields = fields + [""] * (max(cells, default=0) + 1 - len(fields))
        for at in cells if any(fields) else range(len(fields)):
            fields[at] = self._spell(str(cells.get(at, "")), model[at] if at < len(model) else "", model)
        return self._delimiter.join(fields)

    def _spell(self, text: str, like: str, model: list[str]) -> str:
        """With quotes if it needs them, or if the cell that it is modelled on has them without need."""
        bare = like.lstrip(" ")
        by_habit = self._quoted_by_habit(bare) or (
            bare.startswith('"') and any(map(self._quoted_by_habit, model))
        )
        if by_habit or self._marks.search(text):
            text = '"' + text.replace('"', '""') + '"'
        return like[: len(like) - len(bare)] + text

    def _quoted_by_habit(self, field: str) -> bool:
        return field.startswith('"') and not self._marks.search(field[1:-1])
