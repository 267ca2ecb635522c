"""`callvet learn`."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import click

from callvet.cli.common import import_plugins, read_tools, reporting_broken_rules, rules_options
from callvet.cli.logs import read_log
from callvet.traffic.learning import learner
from callvet.traffic.learning.counting import ENOUGH_CONVERSATIONS, SEVERAL
from callvet.traffic.report import skipped_notes
from callvet.traffic.rerun import load_rules


@click.command()
@rules_options
@click.argument("log", type=click.File("rb"))
@click.option(
    "--min-conversations",
    "enough",
    type=click.IntRange(SEVERAL + 1),
    default=ENOUGH_CONVERSATIONS,
    show_default=True,
    help="Draft nothing for a field that fewer conversations sent.",
)
def learn(
    rules: list[Path], log: IO[bytes], tools: Sequence[Path], plugins: Sequence[str], enough: int
) -> None:
    """Draft rules from the accepted calls in a decision log (- for standard input).

    It prints a rule file to put beside the others. Each draft only logs, and comes with its evidence.
    """
    with reporting_broken_rules():
        loaded, _ = load_rules(rules, read_tools(tools), import_plugins(plugins))
    data, skipped = read_log(log, "learning", lambda rows: {"file": learner.learn(loaded, rows, enough)})
    click.echo(data["file"], nl=False)
    for note in skipped_notes(skipped, loaded.language):
        click.echo(note, err=True)
