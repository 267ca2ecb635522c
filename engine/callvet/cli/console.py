"""`callvet console`."""

import ipaddress
import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from callvet.cli.common import Broken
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
from callvet.runtime.state import default_state

if TYPE_CHECKING:
    from callvet.console.accounts import Accounts


@click.command()
@engine_options
@host_option
@click.option("--port", type=click.IntRange(0, 65535), default=8700, show_default=True)
@allow_host_option
@click.option(
    "--records",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for accounts, drafts and history. By default, beside RULES.",
)
@click.option(
    "--add-user", metavar="NAME", help="Make an account, or change its role and password, and exit."
)
@click.option("--role", type=click.Choice(["viewer", "editor", "approver"]), help="For --add-user.")
@click.option("--remove-user", metavar="NAME", help="Remove an account, and exit.")
@click.option("--trust-header", metavar="NAME", help="The header in which a sign-on proxy names the person.")
@click.option(
    "--trust-address",
    "networks",
    type=ipaddress.ip_network,
    multiple=True,
    default=["127.0.0.1", "::1"],
    metavar="ADDRESS",
    help="Where that proxy connects from, such as 10.0.0.0/24. By default, this machine.",
)
def console(
    options: EngineOptions,
    host: str,
    port: int,
    allowed_hosts: Sequence[str],
    records: Path | None,
    add_user: str | None,
    role: Any,
    remove_user: str | None,
    trust_header: str | None,
    networks: Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network],
) -> None:
    """Serve the web pages where staff edit lists and limits, look up calls, and decide on approvals.

    Give it the RULES, --state, --log, --tools and --plugin that the services have.
    """
    with needing_extra("console"):
        from callvet.console.accounts import Accounts
        from callvet.console.app import SignOn, application
        from callvet.console.console import Console
        from callvet.console.database import Database, DatabaseError
        from callvet.servers.web import server, url_of

    if (add_user is None) != (role is None):
        raise click.UsageError("--add-user and --role go together")
    root = Path(os.path.abspath(options.rules[0]))
    if not root.exists():
        raise Broken(printable(f"there are no rules at {root}"))
    records = records or default_state(root).with_suffix(".console")
    try:
        with closing(Database(records)) as database:
            if add_user is not None:
                return _add_user(Accounts(database), add_user, role, has_password=trust_header is None)
            if remove_user is not None:
                return _remove_user(Accounts(database), remove_user)
            log_to_stderr()
            # The services write the log, and the console only reads it.
            engine = replace(options, log=None).open()
            with (
                engine,
                open_port(host, port) as listener,
                closing(Console(engine, database, records, options.log)) as running,
            ):
                address = url_of(listener)
                if not (trust_header or running.accounts.exist()):
                    address += f"/sign-in?token={running.accounts.link_token}"
                click.echo(f"The console is at {address}")
                sign_on = SignOn(trust_header, networks) if trust_header else None
                web = server(application(running, allowed_hosts, sign_on))
                # --trust-address goes by where a connection really comes from.
                web.config.proxy_headers = False
                with suppress(KeyboardInterrupt):
                    web.run([listener])
    except DatabaseError as error:
        raise Broken(printable(str(error))) from None
    return None


def _add_user(accounts: "Accounts", name: str, role: Any, has_password: bool) -> None:
    password = None
    if has_password and sys.stdin.isatty():
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    elif has_password:
        password = sys.stdin.buffer.readline().decode(errors="replace").rstrip("\r\n")
    try:
        accounts.add(name, role, password)
    except ValueError as error:
        raise Broken(str(error)) from None
    click.echo(f"{name.strip()} can now sign in, with the role {role}.")


def _remove_user(accounts: "Accounts", name: str) -> None:
    if accounts.get(name) is None:
        raise Broken(printable(f"there is no account called {name}"))
    accounts.remove(name)
    click.echo(f"{printable(name)} no longer has an account.")
