"""Whole lines of a log that may grow, shrink or be replaced, and the call that each one holds."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from callvet.traffic.rows import LogReader, Row

VERDICTS = ("reject", "confirm", "observed", "corrected", "warn", "pass")

_LONGEST_LINE = 2**25  # in bytes; a longer one is skipped
_COMPARED = 1024  # bytes at each end of what was read


def verdict_of(row: Row) -> str:
    """The status, or `observed` for a call that went ahead though the rules would have stopped it."""
    return "observed" if row.observed and row.status in ("reject", "confirm") else row.status


def read_call(number: int, line: bytes) -> Row | None:
    """None for a torn or foreign line, and for one of a later format."""
    try:
        text = line.decode().removeprefix("\ufeff")
    except UnicodeError:
        return None
    return next(LogReader().rows([(number, text)]), None)


def open_log(path: Path) -> BinaryIO:
    """Raises OSError, also for a pipe or a device, which could not be read twice."""
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file")
    return path.open("rb")


def whole_lines(file: BinaryIO, start: int) -> Iterator[tuple[bytes, int]]:
    """Each line from there on, with the offset of its end. A last line with no line break is still being written."""
    file.seek(start)
    is_too_long = False
    while line := file.readline(_LONGEST_LINE):
        start += len(line)
        if line.endswith(b"\n"):
            yield b"" if is_too_long else line, start
            is_too_long = False
        elif len(line) == _LONGEST_LINE:
            is_too_long = True
        else:
            return


def fingerprint(file: BinaryIO, end: int) -> int:
    """Of the log up to this offset. It stays as lines are appended, and changes on rotation or truncation."""
    size = min(end, _COMPARED)
    file.seek(0)
    head = file.read(size)
    file.seek(end - size)
    return zlib.crc32(head + file.read(size))
