"""`callvet export`."""

from collections.abc import Sequence
from pathlib import Path

import click

from callvet.cli.common import open_engine, rules_options
from callvet.data.quoting import safe_json
from callvet.schemas.tool_names import FORMATS, Format


@click.command()
@rules_options
@click.option("--format", required=True, type=click.Choice(FORMATS))
@click.option("--strict", is_flag=True, help="Keep to the provider's strict subset of JSON Schema.")
def export(
    rules: list[Path], tools: Sequence[Path], plugins: Sequence[str], format: Format, strict: bool
) -> None:
    """Print the tool definitions to send to the model."""
    with open_engine(rules, tools, plugins) as engine:
        click.echo(safe_json(engine.tools(format, strict=strict), indent=2))
