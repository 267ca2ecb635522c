"""`callvet test`."""

import contextlib
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import click

from callvet.checking.ruleset import RuleSet
from callvet.cli import changes
from callvet.cli.common import import_plugins, read_tools, reporting_broken_rules, rules_options
from callvet.data.diagnostics import LoadError
from callvet.loading.files import Snapshot
from callvet.loading.loader import Loader
from callvet.runtime.examples import run_examples
from callvet.runtime.watcher import Watcher
from callvet.wording import say


@click.command()
@rules_options
@click.option("--watch", is_flag=True, help="Test again on each save, and say what changed.")
@click.option("--strict", is_flag=True, help="Fail if no example triggers some rule.")
def test(rules: list[Path], tools: Sequence[Path], plugins: Sequence[str], watch: bool, strict: bool) -> None:
    """Report every mistake in the files, run the examples, and name the rules that no example triggers."""
    with reporting_broken_rules():
        loader = Loader(rules, read_tools(tools), import_plugins(plugins))
    tester = _Tester(loader, strict)
    status = tester.test(loader.scan())
    if not watch:
        sys.exit(status)
    with contextlib.closing(Watcher(loader.locations, loader.scan, lambda: tester.snapshot, tester.retest)):
        click.echo(say(tester.language, "watching"))
        with contextlib.suppress(KeyboardInterrupt):
            while not threading.Event().wait(1):
                pass


class _Tester:
    def __init__(self, loader: Loader, strict: bool) -> None:
        self._strict = strict
        self.snapshot: Snapshot = {}
        self.language = "en"
        self._loader = loader
        self._last: RuleSet | None = None

    def retest(self, snapshot: Snapshot) -> None:
        click.echo()
        self.test(snapshot)

    def test(self, snapshot: Snapshot) -> int:
        self.snapshot = snapshot
        try:
            rules = self._loader.load(snapshot)
        except LoadError as error:
            self.language = error.diagnostics[0].language
            click.echo(str(error), err=True)
            click.secho(say(self.language, "mistakes", count=len(error.diagnostics)), fg="red", err=True)
            return 2
        self.language = rules.language
        if self._last is not None:
            click.secho("\n".join(changes.describe(self._last, rules)), bold=True)
        self._last = rules
        for unused in rules.unused:
            click.secho(str(unused), fg="yellow")
        return self._examples(rules)

    def _examples(self, rules: RuleSet) -> int:
        report = run_examples(rules, self._strict)
        for head, *feedback in map(str.splitlines, report.failures):
            click.echo("\n".join([click.style(head, fg="red"), *feedback]))
        if report.untriggered:
            click.secho(say(self.language, "untriggered"), fg="red" if self._strict else "yellow")
            click.echo("\n".join(f"  {rule}" for rule in report.untriggered))
        counts = {"tools": len(rules.tools), "rules": report.rules, "lists": len(rules.lists)}
        summary = say(self.language, "tested", passed=report.passed, failed=len(report.failures), **counts)
        click.secho(summary, fg="green" if report.ok else "red")
        return 0 if report.ok else 1
