"""Observe mode: a call goes ahead as it was sent, whatever enforcing would have made of it."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from callvet.checking import intake, keys, visibility
from callvet.checking.run import Run
from callvet.data.findings import Status
from callvet.data.limits import LimitError
from callvet.data.verdict import Verdict
from callvet.reading import jsontext
from callvet.reading.plain import NotJSONError


def verdict_for(run: Run, observed: Verdict) -> Verdict:
    """A pass, unless the tool is hidden or the call is not whole. `observed` is what enforcing would give."""
    request, rules, tool = run.request, run.rules, run.known_tool
    meant = intake.find_tool(rules, request.tool) if rules.conditional else None
    is_hidden = meant is not None and not visibility.exists(run, meant)
    arguments = None if request.truncated or is_hidden else _parsed(request.arguments)
    if arguments is None or not isinstance(request.tool, str):
        verdict = copy.copy(observed)
    else:
        # Exported names are still turned back into the real ones: callvet chose them, and the host does not know
        # them.
        if tool and tool.shape.exported_keys:
            with suppress(LimitError, RecursionError):
                arguments = keys.applied(arguments, keys.real_names(tool.shape, arguments))
        name = rules.real_names.get(request.tool, request.tool)
        mask = tool.mask.within(arguments) if tool else rules.unknown_mask
        verdict = Verdict(Status.PASS, name, arguments, rules.revision, rules.language, mask)
    verdict.observed = observed
    return verdict


def _parsed(given: Any) -> dict[str, Any] | None:
    """The arguments as a host without callvet would read them, or failing that as callvet does."""
    if given is None or given in ("", b""):
        return {}
    if isinstance(given, str | bytes):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            with suppress(NotJSONError, LimitError):
                given = jsontext.parse(given, {}, 0)[0]
    return dict(given) if isinstance(given, Mapping) else None
