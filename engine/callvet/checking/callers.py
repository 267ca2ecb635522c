"""Who is calling, and the digests that tie an approval to one caller's one call."""

import hashlib
import json
from typing import Any, NamedTuple

from callvet.checking.decision import Decision


class CallDigests(NamedTuple):
    owner: str
    call: str  # of the owner, the tool and the final arguments
    is_anonymous: bool


def caller_of(decision: Decision) -> dict[str, Any]:
    """The values that the context has for the keys in `settings.caller`, as numbers or text."""
    context = decision.request.context
    found = {} if context is None else {key: context.get(key) for key in decision.rules.caller}
    return {key: v if type(v) is int else str(v) for key, v in found.items() if v is not None and v != ""}


def digests(decision: Decision, *, with_conversation: bool = True) -> CallDigests:
    """A call belongs to its caller. Where the context does not wholly say who that is, also to its conversation."""
    caller, conversation = caller_of(decision), decision.request.conversation
    if len(caller) == len(decision.rules.caller) or not (with_conversation and conversation):
        conversation = None
    owner = _digest({key: str(value) for key, value in caller.items()}, conversation and str(conversation))
    tool = decision.known_tool.name if decision.known_tool else None
    return CallDigests(owner, _digest(owner, tool, decision.corrected), not (caller or conversation))


def _digest(*data: Any) -> str:
    # A call that went through JavaScript or a JSON column may come back with 5 for 5.0.
    same = json.loads(json.dumps(data), parse_float=whole_as_int)
    return hashlib.sha256(json.dumps(same, sort_keys=True).encode()).hexdigest()


def whole_as_int(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
