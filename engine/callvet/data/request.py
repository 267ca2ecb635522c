"""All that a caller gives the engine about one call."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

DAY_SECONDS = 86400


class Request(NamedTuple):
    """The first fields are the parameters of `Engine.check`. The rest are for code that runs the tool itself."""

    tool: Any
    arguments: Any
    context: Mapping[str, Any] | None = None
    now: datetime | None = None
    truncated: bool = False
    dry_run: bool = False
    approved: str | None = None
    conversation: str | None = None
    history: Any = None  # a History, or a list of messages
    # The caller reports how the tool ends. Then `approved` means "this is the call that a person approved": it
    # runs on that approval or not at all, even if no rule asks for one any more.
    executing: bool = False
    lookup_seconds: float | None = None  # for all of the check's lookups together
    approval_seconds: int = DAY_SECONDS  # how long a request for approval lasts, outside the inbox
    # The digests of calls that need approval because a person declined them before.
    declined: Collection[str] = ()
