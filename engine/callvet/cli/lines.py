"""Streaming the lines of a JSON Lines file, whole or in parts, with progress."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, NamedTuple

import click
from rich.console import Console
from rich.progress import Progress

LONGEST_LINE = 32 * 2**20
_PART_BYTES = 2 * 2**20
_NOTE_EVERY = 50_000  # lines, where there is no terminal to draw a bar on


class LineError(ValueError):
    """One line cannot be used. The text says why, and quotes nothing from it."""


Numbered = Iterator[tuple[int, str | LineError]]


class Part(NamedTuple):
    """Some whole lines of a file, and the bytes at which they start and end."""

    start: int
    end: int
    first_line: int
    last_line: int


def _lines(text: IO[str]) -> Iterator[str | LineError]:
    try:
        while line := text.readline(LONGEST_LINE):
            if len(line) < LONGEST_LINE or line.endswith("\n"):
                yield line
                continue
            while line and not line.endswith("\n"):
                line = text.readline(LONGEST_LINE)
            yield LineError("the line is longer than 32 MiB")
    except UnicodeDecodeError:
        yield LineError("the file is cut off or garbled from here on: save it as UTF-8")


def _not_blank(lines: Numbered) -> Numbered:
    for number, line in lines:
        if isinstance(line, LineError) or (line := line.strip().lstrip("\ufeff\0")):
            yield number, line


def encoding_of(file: Any) -> str:
    """The file's encoding, as its byte order mark gives it."""
    return json.detect_encoding(file.peek(3)[:3])


def numbered_lines(file: IO[bytes], label: str) -> Numbered:
    """Each line that is not blank. Progress goes to standard error."""
    raw: Any = file if hasattr(file, "peek") else io.BufferedReader(file)
    text = io.TextIOWrapper(raw, encoding_of(raw), "surrogateescape")
    with progress(raw, label) as advance:
        due = step = min(500, _NOTE_EVERY)
        for number, line in _not_blank(enumerate(_lines(text), 1)):
            yield number, line
            if number >= due:
                advance(number, raw.tell() if raw.seekable() else 0)
                due += step


def parts_of(file: IO[bytes], after: Part | None = None) -> Iterator[Part]:
    """A UTF-8 file, or the rest of it, cut between lines. A line ends with CR, LF or both, as in any text file."""
    start, lines = (after.end, after.last_line) if after else (0, 0)
    position = start
    while True:
        file.seek(position)  # the caller may have read from it since
        if not (block := file.read(_PART_BYTES)):
            break
        # A CR at the very end may have an LF after it, so it is left for the next block.
        if not (length := max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1):
            position += max(len(block) - 1, 1)
            continue
        count = block.count(b"\n")
        if b"\r" in block:
            count += block.count(b"\r", 0, length) - block.count(b"\r\n")
        position += length
        yield Part(start, position, lines + 1, lines + count)
        start, lines = position, lines + count
    if start < position:
        yield Part(start, position, lines + 1, lines + 1)


@contextmanager
def lines_from(file: IO[bytes], part: Part) -> Iterator[tuple[Numbered, Numbered]]:
    """The part's lines that are not blank, and then those that follow it."""
    file.seek(part.start)
    text = io.TextIOWrapper(file, "utf-8" if part.start else "utf-8-sig", "surrogateescape")
    lines = enumerate(_lines(text), part.first_line)
    try:
        yield _not_blank(islice(lines, part.last_line - part.first_line + 1)), _not_blank(lines)
    finally:
        text.detach()  # or it would close the file


@contextmanager
def progress(file: IO[bytes], label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the number of lines and of bytes that are done."""
    size = os.fstat(file.fileno()).st_size if sys.stderr.isatty() and file.seekable() else 0
    bar = Progress(
        console=Console(stderr=True),
        transient=True,
        disable=size < 2**20,
        redirect_stdout=sys.stdout.isatty(),
    )
    task, noted = bar.add_task(label, total=size), 0

    def advance(lines: int, position: int) -> None:
        nonlocal noted
        bar.update(task, completed=position)
        while not size and lines >= noted + _NOTE_EVERY:
            noted += _NOTE_EVERY
            click.echo(f"{label}: {noted:,} lines", err=True)

    with bar:
        yield advance
