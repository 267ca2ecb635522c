"""`callvet replay`."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, get_args

import click

from callvet.checking.failures import logger
from callvet.checking.ruleset import Mode
from callvet.cli.common import (
    Broken,
    import_plugins,
    json_option,
    read_tools,
    reporting_broken_rules,
    rules_options,
)
from callvet.cli.logs import Extract, jobs_option, read_log_in_parts
from callvet.cli.workers import WorkerError
from callvet.data.quoting import clip, quote, safe_json
from callvet.traffic import replay as replays
from callvet.traffic.report import skipped_notes
from callvet.traffic.rerun import load_rules
from callvet.wording import say


@click.command()
@rules_options
@click.argument("log", type=click.File("rb"))
@click.option(
    "--examples", type=click.IntRange(0), default=3, show_default=True, help="Examples for each rule."
)
@click.option(
    "--mode",
    type=click.Choice(get_args(Mode)),
    default="enforce",
    show_default=True,
    help="With observe, an observed call is compared with the verdict that it would have had, not with a pass.",
)
@click.option("--fail-on-change", is_flag=True, help="Exit with 1 if any verdict would change.")
@click.option("--fail-on-unjudged", is_flag=True, help="Exit with 1 if any call cannot be judged.")
@jobs_option
@json_option
def replay(
    rules: list[Path],
    log: IO[bytes],
    tools: Sequence[Path],
    plugins: Sequence[str],
    examples: int,
    mode: Mode,
    fail_on_change: bool,
    fail_on_unjudged: bool,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Show what these rules would change on the calls in a decision log (- for standard input).

    No budget is spent and no lookup is called, so --plugin is needed only for rule kinds.
    """
    with reporting_broken_rules():
        loaded, assumed = load_rules(rules, read_tools(tools), import_plugins(plugins))
    extract = partial(replays.outcomes, loaded, examples=examples, mode=mode)
    prepare = partial(_prepare_worker, rules, tools, plugins, loaded.revision, examples, mode)
    summary = partial(replays.summary, revision=loaded.revision, examples=examples)
    was_disabled, logger.disabled = logger.disabled, True  # it would speak of each old call again
    try:
        data, skipped = read_log_in_parts(log, "replaying", jobs, extract, prepare, summary)
    finally:
        logger.disabled = was_disabled
    data["assumed_lookups"] = assumed
    click.echo(_json(data) if as_json else "\n".join(_lines(data, loaded.language)))
    for note in skipped_notes(skipped, loaded.language):
        click.echo(note, err=True)
    unjudged = data["cannot_judge"] or skipped.newer
    sys.exit(1 if (fail_on_change and data["changed"]) or (fail_on_unjudged and unjudged) else 0)


def _prepare_worker(
    rules: list[Path], tools: Sequence[Path], plugins: Sequence[str], revision: str, examples: int, mode: Mode
) -> Extract[replays.Outcome]:
    """Compiled rules cannot be sent to another process, so each worker loads its own."""
    logger.disabled = True
    loaded, _ = load_rules(rules, read_tools(tools), import_plugins(plugins))
    if loaded.revision != revision:
        raise WorkerError("the rules have been edited since the command started")
    return partial(replays.outcomes, loaded, examples=examples, mode=mode)


def _json(data: dict[str, Any]) -> str:
    try:
        return safe_json(data, indent=2)
    except ValueError:  # an example quotes the log
        raise Broken("the log holds NaN or an infinite number, which callvet never writes") from None


def _lines(data: dict[str, Any], language: str) -> Iterator[str]:
    for change, count in data["changes"].items():
        if count:
            yield click.style(say(language, f"replay_{change}", count=f"{count:,}"), bold=True)
            for group in (group for group in data["groups"] if group["change"] == change):
                yield f"  {group['tool']}  {group['rule']}: {group['count']:,}"
                for example in group["examples"]:
                    yield from _example(example, language)
            yield ""
    if data["reasons"]:
        yield click.style(say(language, "replay_unjudged", count=f"{data['cannot_judge']:,}"), bold=True)
        for name, reason in data["reasons"].items():
            why = say(language, f"replay_why_{name}")
            yield "  " + say(
                language, "replay_reason", why=why, count=f"{reason['count']:,}", line=reason["first_line"]
            )
        yield ""
    if data["assumed_lookups"]:
        yield say(language, "replay_assumed", names=data["assumed_lookups"])
    counts = {name: f"{data[name]:,}" for name in ("rows", "unchanged", "changed", "cannot_judge")}
    yield say(language, "replay_summary", **counts)


def _example(example: dict[str, Any], language: str) -> Iterator[str]:
    arguments = example["arguments"]
    shown = clip(arguments, 160) if isinstance(arguments, str) else quote(arguments, 160)
    yield "    " + say(language, "replay_example", line=example["line"], arguments=shown)
    for name in "before", "after":
        side = example[name]
        details = [f"{p['path']}: {p['message']}".removeprefix(": ") for p in side["problems"]]
        details += [
            f"{c['path'] or c['rule']}: {quote(c['before'])} → {quote(c['after'])}"
            for c in side["corrections"]
        ]
        text = say(language, f"replay_{name}", status=say(language, f"report_status_{side['status']}"))
        yield f"      {text}  {clip('; '.join(details), 240)}".rstrip()
