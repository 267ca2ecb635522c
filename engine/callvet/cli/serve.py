"""`callvet serve`."""

import click

from callvet.cli.serving import EngineOptions, engine_options


@click.command()
@engine_options
def serve(options: EngineOptions) -> None:
    raise NotImplementedError
