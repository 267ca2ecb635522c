"""`callvet report`."""

import os
import stat
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import click
from rich.cells import cell_len

from callvet.cli.common import Broken, json_option
from callvet.cli.logs import Extract, jobs_option, read_log_in_parts
from callvet.data.quoting import safe_json
from callvet.traffic import report as reports
from callvet.traffic.facts import Facts, facts_of
from callvet.traffic.page import page
from callvet.wording import LANGUAGES, say


@click.command()
@click.argument("log", type=click.File("rb"))
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Write a page too."
)
@click.option("--language", type=click.Choice(LANGUAGES), help="By default, that of the logged rules.")
@click.option("--top", type=click.IntRange(1), default=20, show_default=True, help="Rows in each table.")
@click.option(
    "--min-count", type=click.IntRange(1), default=3, show_default=True, help="Advise on nothing rarer."
)
@jobs_option
@json_option
def report(
    log: IO[bytes],
    html: Path | None,
    language: str | None,
    top: int,
    min_count: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Show what fails most in a decision log (- for standard input), and what to do about it."""
    if html and html.exists() and Path(log.name).exists() and html.samefile(log.name):
        raise click.UsageError("--html would overwrite the log")
    summary = partial(reports.summary, language=language, top=top, least=min_count)
    data, skipped = read_log_in_parts(log, "reading", jobs, _extractor(), _extractor, summary)
    if html:
        notes = [*reports.notes(data), *reports.skipped_notes(skipped, data["language"])]
        try:
            _write_private(html, page(data, notes))
        except OSError as error:
            raise Broken(f"--html: {error}") from None
    click.echo(safe_json(data, indent=2) if as_json else "\n".join(_lines(data)))
    for note in reports.skipped_notes(skipped, data["language"]):
        click.echo(note, err=True)


def _write_private(path: Path, text: str) -> None:
    """The page quotes the log, so only its owner may read it. A file that cannot be made so is left as it was."""
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # and not a pipe or a terminal
            path.chmod(0o600)
            file.truncate(0)
        file.write(text.encode(errors="backslashreplace"))


def _extractor() -> Extract[Facts]:
    return partial(map, facts_of)


def _lines(data: dict[str, Any]) -> Iterator[str]:
    language, calls, retries = data["language"], data["calls"], data["retries"]
    yield reports.period(data)
    if not calls:
        return
    yield say(language, "comma").join(
        f"{say(language, f'report_status_{status}')} {count:,} ({reports.percent(count, calls)})"
        for status, count in data["statuses"].items()
        if count
    )
    yield from reports.not_enforced(data)
    if retried := retries["retried"]:
        part = retries["retry_succeeded"]
        yield say(
            language,
            "report_retried",
            part=f"{part:,}",
            whole=f"{retried:,}",
            rate=reports.percent(part, retried),
        )
    yield from reports.notes(data)
    for table in reports.tables(data):
        yield "\n" + click.style(table.title, bold=True)
        rows = [table.heads, *([cell.text for cell in row] for row in table.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = (text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
            yield "  " + "  ".join(cells).rstrip()
        yield from [f"  {table.note}"] if table.note else []
    yield "\n" + click.style(say(language, "report_advice"), bold=True)
    for number, advice in enumerate(data["advice"], 1):
        yield f"{number:>3}. {advice['text']}"
        if "paste" in advice:  # at the margin, since YAML minds what is copied with it
            yield f"     {advice['how']}\n{click.style(advice['paste'], fg='green')}"
    if note := reports.more(data, "advice") if data["advice"] else say(language, "report_no_advice"):
        yield f"  {note}"
