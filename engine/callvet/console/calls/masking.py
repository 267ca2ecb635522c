"""Masking a logged call again, since the present rules may hide more than those that logged it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from callvet.checking.masking import CallScrubber, Mask, shows_no_sign
from callvet.checking.ruleset import RuleSet
from callvet.data import paths
from callvet.data.findings import MASKED
from callvet.data.limits import LimitError
from callvet.reading import jsontext
from callvet.reading.plain import NotJSONError
from callvet.traffic.rows import Row

_NAME_CHANGES = ("key", "tool_name")  # their `before` and `after` are names, not values


def masking_digest(rules: RuleSet) -> str:
    """Of everything in the rules that bears on what `masked` gives. An edit to a list or a limit leaves it alone."""
    if "console_masking" not in rules.derived:
        tools = {
            name: [tool.mask.sensitive, tool.mask.calls, tool.mask.has_secrets and tool.schema.raw]
            for name, tool in rules.tools.items()
            if rules.unknown_mask.has_secrets or tool.mask.calls
        }
        text = json.dumps([sorted(tools.items()), rules.caller], default=str)
        rules.derived["console_masking"] = hashlib.sha256(text.encode()).hexdigest()
    return str(rules.derived["console_masking"])


def parsed(arguments: Any) -> Any:
    """Arguments that were sent as JSON text, as the object that the text holds. Other text stays text."""
    for _ in range(2):  # models also send the text inside a JSON string
        if isinstance(arguments, str):
            with suppress(NotJSONError, LimitError):
                arguments = jsontext.parse(arguments, {})[0]
    return arguments


def masked(row: Row, rules: RuleSet) -> Row:
    """A copy to show or to index, with its arguments parsed. It lacks the parts that only replay needs."""
    arguments, tool = parsed(row.arguments), rules.tools.get(row.tool)
    mask = tool.mask if tool else rules.unknown_mask
    name = row.tool if tool else mask.tool_name(row.tool)
    unshown: dict[str, Any] = {"context": {}, "lookups": [], "budgets": {}, "sent_tool": ""}
    call = replace(row, tool=name, arguments=arguments, caller=_caller(row, rules), **unshown)
    changed = [[c.get("before"), c.get("after")] for c in row.corrections]
    if not mask.has_secrets and not mask.calls and shows_no_sign([arguments, changed]):
        return call
    try:
        return _hide(call, mask.within(arguments))
    except RecursionError:  # deeper than any call that an engine logs
        return replace(call, arguments=MASKED, problems=[], corrections=[])


def _caller(row: Row, rules: RuleSet) -> dict[str, Any]:
    """A log from before there was a `caller` key has those values only where a rule read them."""
    found = row.caller or {key: row.context.get(key) for key in rules.caller}
    return {key: value for key, value in found.items() if type(value) in (str, int) and value != ""}


def path_of(item: dict[str, Any]) -> paths.Path:
    """The path of a logged problem or correction."""
    steps = item["path"].split(".") if item["path"] else ()
    return tuple(int(step) if step.isdecimal() and len(step) < 8 else step for step in steps)


def _hide(call: Row, mask: Mask) -> Row:
    values = [(call.arguments, paths.Path())]
    values += [(problem.get("value"), path_of(problem)) for problem in call.problems if problem["path"]]
    for change in call.corrections:
        if change["reason"] not in _NAME_CHANGES:
            values += [(change.get(key), path_of(change)) for key in ("before", "after")]
    secrets = {secret for value, path in values for secret in mask.secrets(value, path)}
    arguments = mask(call.arguments)
    if not secrets and arguments == call.arguments and all(mask(v, path) == v for v, path in values[1:]):
        return call
    scrubber = CallScrubber(secrets, {})

    def hidden(item: dict[str, Any], *keys: str) -> dict[str, Any]:
        path = path_of(item)
        shown = {key: scrubber.value(mask(item[key], path)) for key in keys if key in item}
        return item | shown | {"path": paths.dotted(scrubber.path(mask.path(path)))}

    # A message may hold a secret in any form, such as cut short or added up, so none of it is kept.
    problems = [hidden(p, "value") | {"message": "", "suggestions": [], "choices": []} for p in call.problems]
    corrections = [
        hidden(c) | {key: scrubber.value(c.get(key)) for key in ("before", "after")}
        if c["reason"] in _NAME_CHANGES
        else hidden(c, "before", "after")
        for c in call.corrections
    ]
    return replace(
        call,
        arguments=arguments,
        problems=problems,
        corrections=corrections,
        caller=scrubber.value(call.caller),
        conversation=call.conversation if scrubber.value(call.conversation) == call.conversation else None,
    )
