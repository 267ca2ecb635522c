"""`callvet check`."""

import asyncio
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import click
from rich.cells import cell_len

from callvet.checking.lookups import AsyncLookupError
from callvet.cli.common import json_option, open_engine, rules_options
from callvet.cli.lines import LineError, numbered_lines
from callvet.data import feedback
from callvet.data.findings import Status
from callvet.data.limits import LimitError
from callvet.data.quoting import clip, quote, safe_json
from callvet.data.verdict import Verdict
from callvet.history.history import History
from callvet.reading.dates import read_iso
from callvet.reading.jsontext import object_of
from callvet.reading.plain import NotJSONError, plain
from callvet.runtime.engine import Engine

_COLOURS = {"pass": "green", "warn": "yellow", "corrected": "cyan", "confirm": "magenta", "reject": "red"}
_BAD = "bad row"
_MOST_DETAILS = 5


@click.command()
@rules_options
@click.argument("calls", type=click.File("rb"), required=False)
@click.option("--tool", help="Check one call to this tool, instead of a file.")
@click.option("--arguments", default="{}", metavar="JSON", help="That call's arguments.")
@click.option(
    "--context", default="{}", metavar="JSON", help="The context, for calls that have none of their own."
)
@click.option("--now", metavar="TIME", help="The time, for calls that have none of their own.")
@json_option
def check(
    rules: list[Path],
    calls: IO[bytes] | None,
    tools: Sequence[Path],
    plugins: Sequence[str],
    tool: str | None,
    arguments: str,
    context: str,
    now: str | None,
    as_json: bool,
) -> None:
    """Check the calls in a JSON Lines file (- for standard input). No budget is spent.

    Each row has `tool` and `arguments` (text or an object), and may have `id`, `context`, `now`, `conversation`
    and `history`.
    """
    if (calls is None) == (tool is None):
        raise click.UsageError("give either a file of calls, or --tool and --arguments")
    counts: Counter[str] = Counter()
    with open_engine(rules, tools, plugins) as engine:
        try:
            shared = {"context": _parse(context), "now": now}
            _settings(engine, shared)
        except LineError as error:
            raise click.UsageError(f"--context or --now: {error}") from None
        rows = _rows(calls) if calls else iter([(1, {"tool": tool, "arguments": arguments})])
        table = None if as_json else _Table(engine)
        for line, row in rows:
            name, result = _check_row(engine, line, row, shared)
            counts[result.status.value if isinstance(result, Verdict) else _BAD] += 1
            if table:
                table.add(name, line, result)
            elif isinstance(result, Verdict):
                print(safe_json({"id": name, **result.to_dict()}), flush=calls is sys.stdin.buffer)
            else:
                print(safe_json({"id": name, "line": line, "ok": False, "error": str(result)}))
    summary = ", ".join(f"{counts[status]:,} {status}" for status in (*Status, _BAD) if counts[status])
    if calls:
        click.echo(f"{counts.total():,} checked{': ' if summary else ''}{summary}", err=as_json)
    sys.exit(1 if counts["reject"] or counts["confirm"] or counts[_BAD] else 0)


def _rows(calls: IO[bytes]) -> Iterator[tuple[int, dict[str, Any] | LineError]]:
    for number, line in numbered_lines(calls, "checking"):
        try:
            yield number, line if isinstance(line, LineError) else _parse(line)
        except LineError as error:
            yield number, error


def _parse(line: str) -> dict[str, Any]:
    try:
        line.encode()
        row = json.loads(line, parse_float=Decimal, object_pairs_hook=object_of)
    except UnicodeError:
        raise LineError("the line is not UTF-8: save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise LineError(f"not JSON at column {error.colno} ({error.msg}); write one object a line") from None
    except NotJSONError:
        raise LineError("a key is given twice, with different values") from None
    except (ValueError, ArithmeticError, RecursionError):
        raise LineError("a number is too long, or the nesting too deep") from None
    if not isinstance(row, dict):
        raise LineError("not a JSON object; write one object a line, with no brackets around them")
    return row


def _settings(engine: Engine, row: dict[str, Any]) -> dict[str, Any]:
    """A row's `context` and `now`, as `check` takes them."""
    try:
        context = plain(row["context"] or {})
    except (NotJSONError, LimitError):
        context = None
    if not isinstance(context, dict):
        raise LineError('"context" must be an object of plain JSON')
    if row["now"] is None:
        return {"context": context}
    found = read_iso(row["now"]) if isinstance(row["now"], str) else None
    now = datetime.combine(found, time(12)) if found and not isinstance(found, datetime) else found
    if (
        not isinstance(now, datetime)
        or not (now.tzinfo or engine.rules.timezone)
        or not 1000 < now.year < 9000
    ):
        raise LineError('"now" must be a time with its offset, such as 2026-06-01T09:30:00+08:00')
    return {"context": context, "now": now if now.tzinfo else now.replace(tzinfo=engine.rules.timezone)}


def _conversation(engine: Engine, row: dict[str, Any]) -> dict[str, Any]:
    """A row's `conversation` and `history`, as `check` takes them. Rules that need neither ignore both."""
    id = row.get("conversation") if engine.rules.counts_by_conversation else None
    events = row.get("history") if engine.rules.uses_history else None
    if type(id) not in (str, int, type(None)):
        raise LineError('"conversation" must be text')
    try:
        stored = History.from_json(json.dumps(events)) if isinstance(events, dict) else None
        history = stored or (None if events is None else History.from_messages(events))
    except (TypeError, ValueError) as error:
        raise LineError(f'"history" cannot be read: {error}') from None
    return {"conversation": None if id is None else str(id), "history": history}


def _check_row(
    engine: Engine, line: int, row: dict[str, Any] | LineError, shared: dict[str, Any]
) -> tuple[Any, Verdict | LineError]:
    if isinstance(row, LineError):
        return line, row
    name = row["id"] if type(row.get("id")) in (str, int) else line
    try:
        if missing := [key for key in ("tool", "arguments") if key not in row]:
            raise LineError(f'the row has no "{missing[0]}"')
        options = _settings(engine, shared | {key: row[key] for key in shared if row.get(key) is not None})
        options |= _conversation(engine, row)
    except LineError as error:
        return name, error
    try:
        return name, engine.check(row["tool"], row["arguments"], dry_run=True, **options)
    except AsyncLookupError:
        return name, asyncio.run(engine.acheck(row["tool"], row["arguments"], dry_run=True, **options))


class _Table:
    """Printed row by row, so a long file needs no memory."""

    def __init__(self, engine: Engine) -> None:
        self._widths = [12, min(32, max(map(cell_len, [*engine.rules.tools, "tool"]))), 9]
        self._started = False

    def add(self, name: Any, line: int, result: Verdict | LineError) -> None:
        name = clip(str(name), 48)
        self._widths[0] = max(self._widths[0], cell_len(name))
        if not self._started:
            self._started = True
            self._print(["id", "tool", "verdict"], "why", bold=True)
        if isinstance(result, LineError):
            self._print([name, "", _BAD], f"line {line}: {result}", fg="red")
            return
        details = [
            f"{c.path or c.reason}: {quote(c.before)} → {quote(c.after)}"
            for c in result.corrections[: _MOST_DETAILS + 1]
            if result.status is not Status.REJECT
        ]
        details += [feedback.line(p.path, p.message).removeprefix("- ") for p in result.problems]
        first, *rest = details[:_MOST_DETAILS] + ["…"] * (len(details) > _MOST_DETAILS) or [""]
        self._print([name, clip(result.tool, 32), result.status.value], first, fg=_COLOURS[result.status])
        for detail in rest:
            self._print(["", "", ""], detail)

    def _print(self, cells: list[str], detail: str, **style: Any) -> None:
        cells = [
            cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, self._widths, strict=True)
        ]
        if style.get("bold"):
            click.secho("  ".join([*cells, detail]), **style)
        else:
            click.echo("  ".join([*cells[:2], click.style(cells[2], **style), clip(detail, 1000)]).rstrip())
