"""`callvet proxy`."""

import asyncio
import ipaddress
import json
import os
import secrets
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import closing
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource

from callvet.checking.failures import logger
from callvet.cli.common import Broken, reporting_broken_rules
from callvet.cli.mcp_server import ServerOptions, server_options
from callvet.cli.serving import (
    EngineOptions,
    allow_host_option,
    engine_options,
    host_option,
    log_to_stderr,
    needing_extra,
    open_port,
)
from callvet.data.quoting import printable
from callvet.loading.server_tools import ServerTools
from callvet.servers.proxy import limits

if TYPE_CHECKING:
    from callvet.servers.proxy.peers import Connect
    from callvet.servers.proxy.rules import Rules

Context = dict[str, Any] | None


class _Listening(NamedTuple):
    """The options that need --port."""

    host: str
    allowed_hosts: Sequence[str]
    no_token: bool
    max_sessions: int
    idle_timeout: float


def _read_context(_: click.Context, __: click.Parameter, text: str | None) -> Context:
    try:
        context = None if text is None else json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError, ArithmeticError):
        context = None
    if text is not None and not isinstance(context, dict):
        raise click.BadParameter('it must be a JSON object, such as {"user_id": "u1"}')
    return context


@click.command()
@engine_options
@server_options
@click.option("--context", metavar="JSON", callback=_read_context, help="The context of every call.")
@click.option("--port", type=click.IntRange(0, 65535), help="Listen for clients on HTTP, in place of stdio.")
@host_option
@allow_host_option
@click.option("--no-token", is_flag=True, help="Ask clients for no token, since something else checks them.")
@click.option("--max-sessions", type=click.IntRange(1), default=limits.SESSIONS, show_default=True)
@click.option(
    "--idle-timeout",
    type=click.FloatRange(0, min_open=True),
    default=limits.IDLE_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="End a session that has had no connection for this long.",
)
def proxy(
    options: EngineOptions, server: ServerOptions | None, context: Context, port: int | None, **listening: Any
) -> None:
    """Guard the MCP server that COMMAND starts, or the one at --url."""
    if server is None:
        raise click.UsageError("Name the server: a COMMAND after --, or --url.")
    given = click.get_current_context()
    for option in given.command.params if port is None else ():
        if option.name in listening and given.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[0]} needs --port.")
    connect = server.connect()
    log_to_stderr()
    if port is None:
        sys.exit(_on_stdio(options, connect, context))
    _on_port(options, server, connect, context, port, _Listening(**listening))


def _open_rules(options: EngineOptions, context: Context) -> "Rules":
    from callvet.servers.proxy.rules import Rules

    with reporting_broken_rules():
        return Rules(lambda on_reload: options.open(ServerTools(), on_reload=on_reload), context)


def _on_stdio(options: EngineOptions, connect: "Connect", context: Context) -> int:
    from callvet.servers.proxy import stdio
    from callvet.servers.proxy.rules import BrokenRules

    streams = stdio.Streams()
    try:
        rules = _open_rules(options, context)
    except Broken as error:
        error.show()
        asyncio.run(stdio.refuse(streams, BrokenRules(error.message)))
        return error.exit_code
    with closing(rules):
        return asyncio.run(stdio.serve(streams, rules, connect))


def _on_port(
    options: EngineOptions,
    server: ServerOptions,
    connect: "Connect",
    context: Context,
    port: int,
    listening: _Listening,
) -> None:
    with needing_extra("proxy"):
        from callvet.servers import web
        from callvet.servers.proxy import http
        from callvet.servers.proxy.pool import Pool

    async def run(rules: "Rules", listener: socket.socket) -> None:
        await _try_rules(rules, connect, must_answer=server.url is None)
        pool = Pool(rules, connect, listening.max_sessions, listening.idle_timeout)
        relays = server.url is not None and "authorization" not in server.headers
        endpoint = http.Endpoint(rules, pool, _token(listener, listening), relays)
        # The web server stops on these, and then raises them again.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        click.echo(f"Listening on {web.url_of(listener)}{http.PATH}", err=True)
        await http.serve(endpoint, pool, listener, listening.allowed_hosts)

    with closing(_open_rules(options, context)) as rules, open_port(listening.host, port) as listener:
        asyncio.run(run(rules, listener))


async def _try_rules(rules: "Rules", connect: "Connect", must_answer: bool) -> None:
    """Find any mistake before a client comes. A server at a URL may be down, or want the client's own credential."""
    from callvet.servers.proxy.messages import RpcError
    from callvet.servers.proxy.probe import tools_of
    from callvet.servers.proxy.rules import BrokenRules

    try:
        await rules.use(await tools_of(connect))
    except BrokenRules:  # which has been logged
        raise click.exceptions.Exit(Broken.exit_code) from None
    except RpcError as error:
        if must_answer:
            raise click.ClickException(printable(error.text())) from None
        logger.warning("the rules will be tried when a client lists the tools: %s", printable(error.text()))


def _token(listener: socket.socket, listening: _Listening) -> str | None:
    """One is made, if none is set, where other machines can reach the proxy."""
    if listening.no_token:
        return None
    is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback and not listening.allowed_hosts
    if not (token := os.environ.get("CALLVET_TOKEN", "").strip()) and not is_local:
        token = secrets.token_urlsafe(32)
        click.echo(f"CALLVET_TOKEN is not set, so clients must send  Authorization: Bearer {token}", err=True)
    return token or None
