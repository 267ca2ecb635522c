"""A text file's encoding and line ends, and the list that is one entry a line."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from callvet.console.editing.rows import Column, EditError, RowEdits, TableRow, placed
from callvet.console.editing.table import FileTraits, Table
from callvet.loading import sources
from callvet.loading.listing import cleaned
from callvet.sources.mistakes import Mistakes

ENTRY = Column("entry", "", "text", True)
_MARKED = {
    "utf-8-sig": ("utf-8",),
    "utf-16": ("utf-16-le", "utf-16-be"),
    "utf-32": ("utf-32-le", "utf-32-be"),
}


class TextFile:
    """`text` always ends in a line break. If the file did not, then neither will what is saved."""

    def __init__(self, content: bytes, encoding: str) -> None:
        text = content.decode(encoding)
        self._mark, self._encoding = b"", encoding
        for plain in _MARKED.get(encoding, ()):
            if content.startswith(mark := "\ufeff".encode(plain)):
                self._mark, self._encoding = mark, plain
        self.newline = found[0] if (found := re.search("\r\n|\r|\n", text)) else "\n"
        self._open_ended = bool(text) and not text.endswith(("\n", "\r"))
        self.text = text + self.newline * self._open_ended

    @classmethod
    def of(cls, name: str, content: bytes) -> "TextFile":
        """A .txt or YAML file. Raises EditError."""
        if sources.text_of(name, content, mistakes := Mistakes()) is None:
            raise EditError(placed(mistakes[0]))
        return cls(content, json.detect_encoding(content))

    def saved(self, text: str) -> Iterator[bytes]:
        """In its own encoding if that has the characters, and then in the one that every program recognises."""
        if self._open_ended:
            text = text.removesuffix("\n").removesuffix("\r")
        with suppress(UnicodeEncodeError):
            yield self._mark + text.encode(self._encoding)
        yield text.encode("utf-8-sig")


class TextList:
    """A `.txt` list. It has no comments: every line that holds anything is an entry."""

    def __init__(self, name: str, content: bytes) -> None:
        self._file = TextFile.of(name, content)
        text = self._file.text
        self._lines = [] if text.strip() == "[]" else text.splitlines(keepends=True)
        entries = map(cleaned, sources.composed(text).splitlines() if self._lines else ())
        rows = [TableRow({"entry": entry}, line) for line, entry in enumerate(entries, 1) if entry]
        self.table = Table((ENTRY,), rows, None, FileTraits("txt"))

    def write(self, edits: RowEdits) -> Iterator[bytes]:
        lines, rows, newline = list(self._lines), self.table.rows, self._file.newline
        for position, cells in edits.changed.items():
            old = lines[at := rows[position].line - 1]
            lines[at] = (
                old[: len(old) - len(old.lstrip())] + cells.get("entry", "") + old[len(old.rstrip()) :]
            )
        for position in edits.removed:
            lines[rows[position].line - 1] = ""
        end = rows[-1].line if rows else 0
        lines[end:end] = [cells.get("entry", "") + newline for cells in edits.added]
        text = "".join(lines)
        return self._file.saved(text if text.strip() else f"[]{newline}")
