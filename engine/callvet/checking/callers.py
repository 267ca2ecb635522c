"""Who is calling, and the digests that tie an approval to one caller's one call."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from callvet.checking.decision import Decision
from callvet.checking.defaults import with_defaults
from callvet.expressions.objects import Record, as_data, record


class CallDigests(NamedTuple):
    owner: str
    call: str  # a digest of the owner, the tool and the final arguments
    is_anonymous: bool


def caller_of(decision: Decision) -> dict[str, Any]:
    """The values that the context has for the keys in `settings.caller`, as numbers or text."""
    context = decision.request.context
    found = {} if context is None else {key: _at(context, key) for key in decision.rules.caller}
    return {key: v if type(v) is int else _text(v) for key, v in found.items() if v is not None and v != ""}


def _at(data: Any, key: str) -> Any:
    """The value at a key, or else at a path such as `user.id`."""
    if not isinstance(data, Mapping) and (data := record(data)) is None:
        return None
    if (found := data.get(key)) is not None or "." not in key:
        return as_data(found)
    first, _, rest = key.partition(".")
    return _at(data.get(first), rest)


def _text(value: Any) -> str:
    """A caller's id as text. An object is written as its fields, since its `str` may be only a memory address."""

    def described(value: Any) -> Any:
        return dict(data) if isinstance(data := as_data(value), Record) else str(data)

    return (
        json.dumps(value, ensure_ascii=False, default=described) if isinstance(value, Record) else str(value)
    )


def digests(decision: Decision, *, with_conversation: bool = True) -> CallDigests:
    """A call belongs to its caller. Where the context does not wholly say who that is, also to its conversation."""
    caller, conversation = caller_of(decision), decision.request.conversation
    if len(caller) == len(decision.rules.caller) or not (with_conversation and conversation):
        conversation = None
    owner = _digest({key: str(value) for key, value in caller.items()}, conversation and str(conversation))
    tool = decision.known_tool
    # Defaults are filled in first, so sending one or omitting it gives one digest, and editing it gives another.
    call = tool and (tool.name, with_defaults(tool.shape, decision.corrected))
    return CallDigests(owner, _digest(owner, call), not (caller or conversation))


def _digest(*data: Any) -> str:
    return hashlib.sha256(canonical_json(data)).hexdigest()


def canonical_json(data: Any) -> bytes:
    """JSON that stays the same after JavaScript or a JSON column has reordered its keys and turned 5.0 into 5."""

    def number(text: str) -> float:
        return int(value) if (value := float(text)).is_integer() else value

    return json.dumps(json.loads(json.dumps(data), parse_float=number), sort_keys=True).encode()
