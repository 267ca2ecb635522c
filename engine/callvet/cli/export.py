"""`callvet export`."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from callvet.cli.common import open_engine, rules_options
from callvet.schemas.tool_names import FORMATS, Format


@click.command()
@rules_options
@click.option("--format", required=True, type=click.Choice(FORMATS))
@click.option("--strict", is_flag=True, help="Keep to the provider's strict subset of JSON Schema.")
def export(rules: Path, tools: Sequence[Path], plugins: Sequence[str], format: Format, strict: bool) -> None:
    """Print the tool definitions to send to the model."""
    with open_engine(rules, tools, plugins) as engine:
        click.echo(json.dumps(engine.tools(format, strict=strict), ensure_ascii=False, indent=2))
