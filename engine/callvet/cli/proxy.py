"""`callvet proxy`."""

import click

from callvet.cli.serving import EngineOptions, engine_options


@click.command()
@engine_options
def proxy(options: EngineOptions) -> None:
    raise NotImplementedError
