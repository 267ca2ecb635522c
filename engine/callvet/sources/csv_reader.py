"""A `.csv` or `.tsv` file as a sheet."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

from callvet.data.diagnostics import Place
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.names import NAME_ENDING
from callvet.sources.cells import Cell, Sheet
from callvet.sources.mistakes import Mistakes

_DELIMITERS = ("\t", ";", ",", "|")
_STATED = re.compile(r'"?sep=(.)"?(?:\r\n|\r|\n)')  # a first line that Excel obeys, and does not show
_HEADER_ROWS = 200
# Unicode, and what Excel's plain "CSV" is on Chinese and on Western Windows.
_READ = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
# Other countries' "CSV", offered so that it is refused instead of being taken for one of those above. Each has the
# share of its confidence that counts: Central European text is much like Western, and often scores a little higher.
_REFUSED = {"big5hkscs": 1, "cp932": 1, "shift_jis_2004": 1, "cp949": 1, "cp1251": 1, "cp1250": 0.4}
_LEAST_CONFIDENCE = 0.005
# Some Chinese names in GBK are also valid UTF-8, for a word like this: 鲁迅 gives ³Ѹ.
# The library looks no further than valid UTF-8, so it cannot tell these.
_SHORT_WORD = lazy_pattern("(?<![A-Za-z\xa1-\u07ff])[\xa1-\u07ff]{2,}(?![A-Za-z\xa1-\u07ff])")


def read_csv(
    name: str, content: bytes, is_header: Callable[[Sequence[Cell]], bool] | None, mistakes: Mistakes
) -> Sheet:
    """Read the file's rows. If columns are declared, `is_header` recognises their headers. Raises Abandon."""
    if (decoded := _decoded(content)) is None:
        raise mistakes.add(Place(name), "sheet_encoding")
    text, encoding = decoded
    if stated := _STATED.match(text):
        text, delimiter = text[stated.end() :], stated[1]
    else:
        delimiter = _delimiter(text, is_header)
    rows: list[list[Cell]] = []
    try:
        rows.extend(_rows(text, delimiter, strict=True))
    except csv.Error:
        mistakes.add(Place(name, len(rows) + 1), "sheet_quote")
        # The rest is read line by line, so that the stray quote does not swallow it.
        lines = text.replace('"', "").splitlines()
        rows += [list(line.split(delimiter)) for line in lines[len(rows) :]]
    return Sheet(name, "", rows, delimiter, encoding=encoding)


def written_rows(text: str, delimiter: str) -> tuple[str, list[str]]:
    """What stands before the first row, and each row of `read_csv` as it is written, with its line end."""
    start = stated.end() if (stated := _STATED.match(text)) else 0
    lines, reader = list(io.StringIO(text[start:], newline="")), _rows(text[start:], delimiter)
    ends = [reader.line_num for _ in reader]
    return text[:start], ["".join(lines[first:end]) for first, end in pairwise([0, *ends])]


def _decoded(content: bytes) -> tuple[str, str] | None:
    """The text and its encoding, or None where the library cannot tell."""
    import chardet

    # chardet judges by the start of its input, which may be all ASCII, so it is given only the other lines.
    telling = b"\n".join(line for line in content.splitlines() if not line.isascii())
    guesses = chardet.detect_all(
        telling, True, max_bytes=len(telling) + 1, compat_names=False, include_encodings=[*_READ, *_REFUSED]
    )
    scores = {guess["encoding"] or "": guess["confidence"] for guess in guesses}
    best = max(_READ, key=lambda encoding: scores.get(encoding, 0))
    try:
        text = content.decode(best)
    except UnicodeDecodeError:
        return None
    rivals = [
        other for other, share in _REFUSED.items() if scores.get(other, 0) * share > scores.get(best, 0)
    ]
    if scores.get(best, 0) < _LEAST_CONFIDENCE or any(content.decode(r, "replace") != text for r in rivals):
        return None
    if best == "utf-8" and _SHORT_WORD.search(text) and "\ufffd" not in content.decode("gb2312", "replace"):
        return None
    return None if "\0" in text else (text, best)


def _rows(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, strict=strict, skipinitialspace=True
    )


def _delimiter(text: str, is_header: Callable[[Sequence[Cell]], bool] | None) -> str:
    """The delimiter that reveals the headers, or else the one that splits most rows, or else a tab."""
    for delimiter in filter(text.__contains__, _DELIMITERS):
        rows = islice(_lenient_rows(text, delimiter), _HEADER_ROWS)
        if is_header and any(len(row) > 1 and is_header(row) for row in rows):
            return delimiter
    parted = {each: _parted_rows(text, each) for each in _DELIMITERS[:3] if each in text}
    return max(parted, key=parted.__getitem__) if any(parted.values()) else "\t"


def _lenient_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    with suppress(csv.Error):  # `read_csv` reports it later
        yield from _rows(text, delimiter)


def _parted_rows(text: str, delimiter: str) -> int:
    """How many rows the delimiter splits into cells, or 0 if it seems to be only punctuation inside names.

    Where Excel separates cells with semicolons, it puts no quotes around `Acme, Inc.`, which is still one cell.
    """
    rows = list(filter(None, _lenient_rows(text, delimiter)))
    count = sum(len(row) > 1 and not NAME_ENDING.fullmatch(row[-1]) for row in rows)
    is_tight = any(
        not NAME_ENDING.fullmatch(rest) for rest in re.findall(rf"{delimiter}(?! )([^\r\n]*)", text)
    )
    return count if is_tight or count == len(rows) > 1 else 0
