"""What `proxy`, `serve` and `console` share: their options, their engine, and their extras."""

import logging
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any, cast

import click

from callvet.checking.ruleset import Mode
from callvet.cli.common import (
    Broken,
    Command,
    import_plugins,
    read_tools,
    reporting_broken_rules,
    rules_options,
    state_option,
)
from callvet.data.quoting import printable
from callvet.runtime.engine import Engine
from callvet.runtime.live import EngineStatus


@dataclass(frozen=True)
class EngineOptions:
    """The command line's description of an engine. It can be sent to a worker process."""

    rules: list[Path]
    tools: Sequence[Path]
    plugins: Sequence[str]
    log: Path | None
    state: str | None
    mode: Mode
    inbox: bool

    def open(self, *more_tools: object, on_reload: Callable[[EngineStatus], None] | None = None) -> Engine:
        """An engine that follows edits."""
        with reporting_broken_rules():
            return Engine(
                self.rules,
                tools=[*read_tools(self.tools), *more_tools],
                plugins=import_plugins(self.plugins),
                mode=self.mode,
                watch=True,
                state=self.state,
                inbox=self.inbox,
                log=self.log,
                on_reload=on_reload,
            )


def engine_options(command: Command) -> Command:
    """RULES and the engine's options, which the command gets first, as one `EngineOptions`."""

    @rules_options
    @click.option("--log", type=click.Path(dir_okay=False, path_type=Path), help="The decision log.")
    @state_option
    @click.option("--mode", type=click.Choice(["enforce", "observe"]), default="enforce", show_default=True)
    @click.option("--inbox", is_flag=True, help="Calls that need approval wait in the inbox.")
    @wraps(command)
    def with_options(rules: list[Path], **given: Any) -> Any:
        own = {field.name: given.pop(field.name) for field in fields(EngineOptions)[1:]}
        return command(EngineOptions(rules, **own), **given)

    return cast(Command, with_options)


host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
allow_host_option = click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A host name that clients may use, besides localhost and IP addresses.",
)


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Import a command's own modules inside this block, so that a missing package is reported with its extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Broken(f"{error.name} is not installed. Run: pip install 'callvet[{extra}]'") from None


def open_port(host: str, port: int) -> socket.socket:
    from callvet.servers.web import listen

    try:
        return listen(host, port)
    except OSError as error:
        cause = str(error.strerror).partition(" (while attempting")[0]  # the rest repeats the address
        raise Broken(printable(f"cannot listen on {host}, port {port}: {cause}")) from None


def log_to_stderr() -> None:
    """Show what the engine says of edits and failures."""
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("callvet").setLevel(logging.INFO)
