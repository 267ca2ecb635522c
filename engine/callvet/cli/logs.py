"""Reading a decision log for a command: a long file in parts, on every core, and anything else as a stream."""

import gc
import os
import stat
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import IO, Any, TypeVar

import click

from callvet.cli.common import Broken
from callvet.cli.lines import Part, encoding_of, lines_from, numbered_lines, parts_of, progress
from callvet.cli.workers import WorkerError, cores, in_workers
from callvet.traffic.report import skipped_notes
from callvet.traffic.rows import LogReader, Row, Skipped, each_call_once
from callvet.wording import say

Item = TypeVar("Item")
Extract = Callable[[Iterator[Row]], Iterable[Item]]

_BYTES_FOR_A_WORKER = 12 * 2**20  # with less to do, it would not make up for the time that it takes to start

jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1),
    help="The most processes to share a long log among. By default, one for each core.",
)


def read_log(
    log: IO[bytes], label: str, digest: Callable[[Iterator[Row]], dict[str, Any]]
) -> tuple[dict[str, Any], Skipped]:
    """What `digest` makes of the log's rows."""
    reader = LogReader()
    return _checked(digest(each_call_once(reader.rows(numbered_lines(log, label)))), reader)


def read_log_in_parts(
    log: IO[bytes],
    label: str,
    jobs: int | None,
    extract: Extract[Item],
    prepare: Callable[[], Extract[Item]],
    digest: Callable[[Iterable[Item]], dict[str, Any]],
) -> tuple[dict[str, Any], Skipped]:
    """As `digest(extract(rows))`, but workers may each `extract` from some of the rows. `prepare` gives them theirs.

    `digest` gets the items in the log's order, so its result does not depend on how the log was shared out.
    """
    if (workers := min(jobs or cores(), _size_to_share(log) // _BYTES_FOR_A_WORKER)) < 2:
        return read_log(log, label, lambda rows: digest(extract(rows)))
    reader = LogReader()

    def items() -> Generator[Item, None, None]:
        with progress(log, label) as advance, closing(_results(log, workers, extract, prepare)) as results:
            for part, found, its_reader in results:
                reader.include(its_reader)
                yield from found
                advance(part.last_line, part.end)

    with closing(items()) as stream, _collecting_seldom():
        return _checked(digest(stream), reader)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Each part's items arrive at once, and would set the garbage collector going through them many times."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _checked(data: dict[str, Any], reader: LogReader) -> tuple[dict[str, Any], Skipped]:
    """A file in which no line can be read is a mistake."""
    skipped = reader.skipped
    if not reader.read and (skipped.newer or skipped.unreadable > 1):  # one may be a first line, torn
        raise Broken(
            "\n".join(["no line of this file can be read as a decision log", *skipped_notes(skipped, "en")])
        )
    return data | {"skipped": asdict(skipped)}, skipped


def _size_to_share(log: IO[bytes]) -> int:
    """0 unless other processes can open it by name, and start at any line."""
    try:
        status = os.fstat(log.fileno())
        is_named_file = stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(log.name))
    except OSError:
        return 0
    return status.st_size if is_named_file and encoding_of(log).startswith("utf-8") else 0


def _results(
    log: IO[bytes], workers: int, extract: Extract[Item], prepare: Callable[[], Extract[Item]]
) -> Generator[tuple[Part, list[Item], LogReader], None, None]:
    done = None
    in_worker = partial(_prepare_worker, os.path.realpath(log.name), os.fstat(log.fileno()), prepare)
    try:
        with closing(in_workers(in_worker, parts_of(log), workers)) as results:
            for result in results:
                done = result[0]
                yield result
    except WorkerError:
        click.echo(say("en", "log_worker_stopped"), err=True)
        yield from map(partial(_read_part, log, extract), parts_of(log, after=done))


def _prepare_worker(
    path: str, status: os.stat_result, prepare: Callable[[], Extract[Item]]
) -> Callable[[Part], tuple[Part, list[Item], LogReader]]:
    log = open(path, "rb")  # noqa: SIM115 (for as long as the worker lives)
    if not os.path.samestat(status, os.fstat(log.fileno())):
        raise WorkerError("the log has been rotated")
    return partial(_read_part, log, prepare())


def _read_part(log: IO[bytes], extract: Extract[Item], part: Part) -> tuple[Part, list[Item], LogReader]:
    reader = LogReader()
    with lines_from(log, part) as (own, following):
        rows = each_call_once(reader.rows(own), LogReader().rows(following))
        return part, list(extract(_read_ahead(rows))), reader


def _read_ahead(rows: Iterator[Row]) -> Iterator[Row]:
    """Reading a few rows and then working on them is a tenth quicker than changing jobs at each row."""
    while few := list(islice(rows, 64)):
        yield from few
