"""Pending calls in format 1 have no record in the state store. Each is given one when it is first decided on."""

import hashlib
import json
import time
from dataclasses import replace

from callvet.checking.approvals import new_approval
from callvet.checking.callers import digests
from callvet.checking.decision import Decision
from callvet.data.store import Store, new_id
from callvet.toolbox.tickets import Pending, Sealer


def is_format_1(pending: Pending) -> bool:
    """Format 1 holds a digest in `approval`, where later formats hold the pending call's own id."""
    return pending._approval != pending.id


def migrated(pending: Pending, decision: Decision, sealer: Sealer, store: Store) -> Pending:
    """Store an approval record for the pending call, and return the call in today's format.

    `decision` is from a dry run of the call. If the call or its reasons for approval have changed since it was held,
    the record does not cover them.
    """
    own, tool = digests(decision), decision.known_tool.name if decision.known_tool else None
    approval = new_approval(decision, own, pending.id, max(pending.expires - int(time.time()), 1))
    token = json.dumps([tool, decision.corrected, list(decision.needs_approval_for)], sort_keys=True)
    if hashlib.sha256(token.encode()).hexdigest() != pending._approval:
        approval = replace(approval, rules=())
    if sealer.digest(tool, decision.corrected) != pending._digest:
        approval = replace(approval, call="")
    store.commit(new_id(), (), [approval.written_over(None)])  # does nothing if a record exists by now
    return replace(pending, _approval=pending.id, _digest=own.call)
