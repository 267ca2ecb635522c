"""The `callvet` command. It exits with 0 if all is well, 1 if a call or example failed, 2 for broken rules or usage."""

import io
import sys
from importlib import import_module

import click

# Each command, with the module of this folder that defines it.
_COMMANDS = {
    "accept": "accept",
    "approvals": "approvals",
    "check": "check",
    "console": "console",
    "export": "export",
    "init": "init",
    "learn": "learn",
    "proxy": "proxy",
    "replay": "replay",
    "report": "report",
    "schema": "init",
    "serve": "serve",
    "test": "test",
}


class _LazyGroup(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For an unknown name, click suggests the nearest of the commands that were added, so it needs them all.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            self.add_command(getattr(import_module(f"{__name__}.{_COMMANDS[name]}"), name))
        return super().get_command(ctx, cmd_name)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="callvet")
def main() -> None:
    """Check an LLM's tool calls against business rules."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
