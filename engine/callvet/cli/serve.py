"""`callvet serve`."""

import os
import sys
from functools import partial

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
from callvet.runtime.engine import Engine
from callvet.wording import say


@click.command()
@engine_options
@host_option
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 takes any free one."
)
@allow_host_option
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="How many processes.")
def serve(options: EngineOptions, host: str, port: int, allowed_hosts: tuple[str, ...], workers: int) -> None:
    """Check calls over HTTP, for agents in any language.

    Clients send the token in CALLVET_TOKEN; without it, one is made and printed. Deciding in the inbox takes the
    token in CALLVET_APPROVER_TOKEN.
    """
    with needing_extra("serve"):
        from callvet.servers.service.supervisor import Supervisor
        from callvet.servers.service.tokens import Tokens
        from callvet.servers.service.worker import Service, run_alone
        from callvet.servers.web import url_of
    try:
        tokens = Tokens.from_environment(os.environ)
    except ValueError as error:
        raise Broken(str(error)) from None
    if workers > 1 and options.state == ":memory:":
        raise Broken(say("en", "service_workers_in_memory"))
    log_to_stderr()
    # With several workers too the rules are loaded here first, so that a mistake is reported once.
    with options.open() as engine:
        language, listener = engine.rules.language, open_port(host, port)
        lines = [say(language, "service_listening", url=url_of(listener))]
        if tokens.is_made:
            lines.append(say(language, "service_made_token", token=tokens.agent.decode()))
        if options.inbox and tokens.approver is None:
            lines.append(say(language, "service_inbox_elsewhere"))
        announce = partial(click.echo, "\n".join(lines))
        service = Service(partial(_open_in_worker, options), tokens, allowed_hosts, listener)
        if workers == 1:
            run_alone(service, engine, announce)
            return
    del engine  # the supervisor needs no copy of the rules
    if not Supervisor(service, workers).run(announce):
        raise Broken(say(language, "service_worker_failed"))


def _open_in_worker(options: EngineOptions) -> Engine:
    log_to_stderr()
    try:
        return options.open()
    except Broken as error:
        error.show()
        sys.exit(error.exit_code)
