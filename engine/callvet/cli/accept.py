"""`callvet accept`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from callvet.cli.common import (
    import_plugins,
    read_tools,
    reporting_broken_rules,
    rules_options,
    services_store,
    state_option,
)
from callvet.data.quoting import printable
from callvet.data.store import Store
from callvet.loading.loader import Loader
from callvet.runtime.holdback import Holdback, Outcome
from callvet.runtime.keeper import archive_of
from callvet.runtime.last_good import Archive, LastGood, set_accepted
from callvet.wording import say


@click.command()
@rules_options
@state_option
def accept(rules: list[Path], tools: Sequence[Path], plugins: Sequence[str], state: str | None) -> None:
    """Say that a blocklist was meant to lose most of its entries, or that a rule file was meant to go.

    Running engines then put the files into force as they stand. A file with a mistake stays held back.
    """
    with reporting_broken_rules():
        loader = Loader(rules, read_tools(tools), import_plugins(plugins))
    with services_store(rules[0], state) as store, reporting_broken_rules():
        outcome = _accept(loader, archive_of(loader, state is None), store)
    if outcome.diagnostics:
        click.echo("\n".join(map(str, outcome.diagnostics)), err=True)
        held = list(map(printable, outcome.held_back))
        click.secho(say(outcome.rules.language, "still_held", files=held), fg="red", err=True)
        sys.exit(1)


def _accept(loader: Loader, archive: Archive, store: Store) -> Outcome:
    """Record the files as accepted. That goes by their content, so it reaches engines that have them elsewhere."""
    snapshot = loader.scan()
    good = archive.read(store, [content for content in snapshot.values() if isinstance(content, bytes)])
    outcome = Holdback(loader, good or LastGood(), lambda key: True).load(snapshot)
    set_accepted(store, outcome.acceptances, True)
    if good:
        archive.save(store, outcome.good)
    language = outcome.rules.language
    for loss in outcome.accepted:
        click.echo(say(language, "accepted_loss", file=loss.file, loss=loss.message))
    click.secho(say(language, "accepted_files"), fg="green")
    return outcome
