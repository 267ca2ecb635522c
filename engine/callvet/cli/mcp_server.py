"""How `proxy` and `init` are told which MCP server to reach: a command after `--`, or `--url`."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, cast

import click

from callvet.cli.common import Command
from callvet.cli.serving import needing_extra

if TYPE_CHECKING:
    from callvet.servers.proxy.peers import Connect

_HEADER = re.compile(r"([-\w]+):[ \t]*([!-~][ -~]*)", re.ASCII)


@dataclass(frozen=True)
class ServerOptions:
    command: Sequence[str]
    url: str | None
    headers: dict[str, str]

    def connect(self) -> "Connect":
        if self.url is None:
            from callvet.servers.proxy.child import Child

            return partial(Child, self.command)
        with needing_extra("proxy"):
            from callvet.servers.proxy.remote import Remote, is_usable
        if not is_usable(self.url):
            raise click.BadParameter("it must be an http:// or https:// address", param_hint="--url")
        return partial(Remote, self.url, self.headers)


def server_options(function: Command) -> Command:
    """The command gets them as `server`, which is None if no server is named."""

    @click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
    @click.option("--url", help="The Streamable HTTP server to reach, in place of COMMAND.")
    @click.option(
        "--header",
        "headers",
        multiple=True,
        metavar="'NAME: VALUE'",
        help="A header to send to --url. Put a bearer token in CALLVET_SERVER_TOKEN instead.",
    )
    @wraps(function)
    def with_server(
        *first: Any, command: Sequence[str], url: str | None, headers: Sequence[str], **rest: Any
    ) -> Any:
        if command and url is not None:
            raise click.UsageError("Give either a COMMAND after --, or --url, but not both.")
        if headers and url is None:
            raise click.UsageError("--header needs --url.")
        named = command or url is not None
        server = ServerOptions(command, url, _headers(headers) if url else {}) if named else None
        return function(*first, server=server, **rest)

    return cast(Command, with_server)


def _headers(given: Sequence[str]) -> dict[str, str]:
    token = os.environ.get("CALLVET_SERVER_TOKEN")
    headers = {}
    for line in [*([f"Authorization: Bearer {token}"] if token else []), *given]:
        if not (found := _HEADER.fullmatch(line.strip())):
            raise click.UsageError(
                "A header must be NAME: VALUE, in ASCII. See --header and CALLVET_SERVER_TOKEN."
            )
        headers[found[1].lower()] = found[2]
    return headers
