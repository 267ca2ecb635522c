"""The `callvet` command. It exits with 0 if all is well, 1 if a call or example failed, 2 for broken rules or usage."""

import io
import sys

import click

from callvet.cli.accept import accept
from callvet.cli.approvals import approvals
from callvet.cli.check import check
from callvet.cli.console import console
from callvet.cli.export import export
from callvet.cli.init import init, schema
from callvet.cli.learn import learn
from callvet.cli.proxy import proxy
from callvet.cli.replay import replay
from callvet.cli.report import report
from callvet.cli.serve import serve
from callvet.cli.test import test


@click.group(
    commands=[
        check,
        test,
        init,
        export,
        schema,
        replay,
        report,
        learn,
        approvals,
        accept,
        proxy,
        serve,
        console,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="callvet")
def main() -> None:
    """Check an LLM's tool calls against business rules."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
