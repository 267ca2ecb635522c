"""`callvet accept`."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from callvet.cli.common import Broken, import_plugins, read_tools, reporting_broken_rules, rules_options
from callvet.data.quoting import printable
from callvet.data.store import Store, StoreError
from callvet.loading.loader import Loader
from callvet.runtime.holdback import Holdback, Outcome
from callvet.runtime.keeper import archive_of
from callvet.runtime.last_good import Archive, LastGood, set_accepted
from callvet.runtime.state import default_state
from callvet.stores import check_state, open_store
from callvet.wording import say


@click.command()
@rules_options
@click.option("--state", metavar="PATH|URL", help="The service's `state`, if it sets one.")
def accept(rules: list[Path], tools: Sequence[Path], plugins: Sequence[str], state: str | None) -> None:
    """Say that a blocklist was meant to lose most of its entries, or that a rule file was meant to go.

    Running engines then put the files into force as they stand. A file with a mistake stays held back.
    """
    with reporting_broken_rules():
        loader = Loader(rules, read_tools(tools), import_plugins(plugins))
    assert loader.root is not None
    where = str(default_state(loader.root)) if state is None else state
    try:
        check_state(where)
        if "://" not in where and not os.path.isfile(where):
            raise StoreError(
                f"there is no state store at {where}: give the service's own RULES, or its --state"
            )
        with closing(open_store(where)) as store, reporting_broken_rules():
            outcome = _accept(loader, archive_of(loader, state is None), store)
    except StoreError as error:
        raise Broken(printable(str(error))) from None
    if outcome.diagnostics:
        click.echo("\n".join(map(str, outcome.diagnostics)), err=True)
        held = list(map(printable, outcome.held_back))
        click.secho(say(outcome.rules.language, "still_held", files=held), fg="red", err=True)
        sys.exit(1)


def _accept(loader: Loader, archive: Archive, store: Store) -> Outcome:
    """Acceptances go by content alone, so they also reach an engine that has the same files at another path."""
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
