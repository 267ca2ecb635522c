"""Streaming the lines of a JSON Lines file, with progress."""

import io
import json
import os
import sys
from collections.abc import Iterator
from typing import IO, Any

import click
from rich.console import Console
from rich.progress import Progress

LONGEST_LINE = 32 * 2**20
_NOTE_EVERY = 50_000  # lines, where there is no terminal to draw a bar on


class LineError(ValueError):
    """One line cannot be used. The text says why, and quotes nothing from it."""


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


def numbered_lines(file: IO[bytes], label: str) -> Iterator[tuple[int, str | LineError]]:
    """Each line that is not blank. Progress goes to standard error."""
    raw: Any = file if hasattr(file, "peek") else io.BufferedReader(file)
    text = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(3)[:3]), "surrogateescape")  # by a BOM alone
    size = os.fstat(raw.fileno()).st_size if sys.stderr.isatty() and raw.seekable() else 0
    bar = Progress(
        console=Console(stderr=True),
        transient=True,
        disable=size < 2**20,
        redirect_stdout=sys.stdout.isatty(),
    )
    with bar:
        task = bar.add_task(label, total=size)
        for number, line in enumerate(_lines(text), 1):
            if isinstance(line, LineError) or (line := line.strip().lstrip("\ufeff\0")):
                yield number, line
            if size and number % 500 == 0:
                bar.update(task, completed=raw.tell())
            elif not size and number % _NOTE_EVERY == 0:
                click.echo(f"{label}: {number:,} lines", err=True)
