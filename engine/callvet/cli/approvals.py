"""`callvet approvals`."""

import getpass
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from callvet.cli.common import Broken, json_option, rules_options, services_store, state_option
from callvet.data.approvals import Approval
from callvet.data.quoting import printable, quote, safe_json
from callvet.runtime.approvals import Approvals

_WHOLE = 2**23  # a person approves what they see, so no value is cut short


@click.command()
@rules_options
@click.argument("decision", type=click.Choice(["approve", "deny"]), required=False)
@click.argument("id", required=False)
@state_option
@click.option("--by", metavar="NAME", help="Who decides. By default, your login name.")
@click.option("--reason", default="", help="Why a call is denied. The model and the user are told.")
@json_option
def approvals(
    rules: list[Path],
    tools: Sequence[Path],
    plugins: Sequence[str],
    decision: str | None,
    id: str | None,
    state: str | None,
    by: str | None,
    reason: str,
    as_json: bool,
) -> None:
    """List the calls that wait in the inbox, or approve or deny one.

    RULES only says where the inbox is. They are not loaded, so a mistake in them holds up no approval.
    """
    if decision and not id:
        raise click.UsageError(f"give the id of the call to {decision}")
    if reason and decision != "deny":
        raise click.UsageError("--reason goes with deny")
    try:
        with services_store(rules[0], state) as store:
            inbox = Approvals(lambda: store)
            if decision and id:
                _decide(inbox, decision, id, getpass.getuser() if by is None else by, reason, as_json)
            elif as_json:
                click.echo(safe_json([each.to_dict() for each in inbox.waiting()], indent=2))
            else:
                click.echo(
                    "\n\n".join("\n".join(_lines(each)) for each in inbox.waiting()) or "Nothing is waiting."
                )
    except ValueError as error:
        raise Broken(printable(str(error))) from None


def _decide(inbox: Approvals, decision: str, id: str, by: str, reason: str, as_json: bool) -> None:
    decided = inbox.approve(id, by=by) if decision == "approve" else inbox.deny(id, by=by, reason=reason)
    if (found := inbox.get(id)) is None:
        raise click.ClickException(f"no call with the id {quote(id)} is waiting; it may have expired")
    if not decided:
        state = "approved, and has run" if found.state == "used" else found.state
        raise click.ClickException(
            f"that call has been {state} already" + f", by {quote(found.by)}" * bool(found.by)
        )
    done = "Approved" if decision == "approve" else "Denied"
    click.echo(safe_json(found.to_dict(), indent=2) if as_json else "\n".join([f"{done}:", *_lines(found)]))


def _lines(approval: Approval) -> Iterator[str]:
    caller = ", ".join(f"{printable(key)} {quote(value)}" for key, value in approval.caller.items())
    yield click.style(f"{approval.id}  {printable(approval.tool)}", bold=True)
    yield f"  asked at {approval.asked_at:%Y-%m-%d %H:%M %z} by {caller}"
    yield from (f"  why: {printable(reason)}" for reason in approval.reasons)
    yield from (f"  - {printable(key)}: {quote(value, _WHOLE)}" for key, value in approval.arguments.items())
