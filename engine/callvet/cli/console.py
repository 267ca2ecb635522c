"""`callvet console`."""

import click

from callvet.cli.serving import EngineOptions, engine_options


@click.command()
@engine_options
def console(options: EngineOptions) -> None:
    raise NotImplementedError
