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
    """It held a digest in `approval`, where later ones hold their own id."""
    return pending._approval != pending.id


def migrated(pending: Pending, decision: Decision, sealer: Sealer, store: Store) -> Pending:
    """`decision` is from a dry run of its call. The record covers that call only as far as the pending call did."""
    own, tool = digests(decision), decision.known_tool.name if decision.known_tool else None
    approval = new_approval(decision, own, pending.id, max(pending.expires - int(time.time()), 1))
    token = json.dumps([tool, decision.corrected, list(decision.needs_approval_for)], sort_keys=True)
    if hashlib.sha256(token.encode()).hexdigest() != pending._approval:
        approval = replace(approval, rules=())
    if sealer.digest(tool, decision.corrected) != pending._digest:
        approval = replace(approval, call="")
    store.commit(new_id(), (), [approval.written_over(None)])  # which does nothing if it has a record by now
    return replace(pending, _approval=pending.id, _digest=own.call)
