"""The first two steps of a call: which tool it names, and its arguments as one JSON object."""

from collections.abc import Collection
from typing import Any

from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.checking.run import Change, Finding, Run
from callvet.data.plugins import Fail
from callvet.data.quoting import listed
from callvet.kinds.lists import MOST_CHOICES
from callvet.reading import jsontext
from callvet.reading.plain import NotJSONError, plain
from callvet.reading.text import resembling
from callvet.schemas.tool_names import meant_name, without_debris
from callvet.wording import Phrase

_TEXT = (str, bytes)


def find_tool(rules: RuleSet, name: Any) -> ToolRules | None:
    """The tool that this name means, ignoring letter case, separators and prefixes such as `functions.`."""
    meant = meant_name(name, rules.tools, rules.real_names, rules.by_spelling)
    return None if meant is None else rules.tools[meant]


def unknown_tool(name: Any, allowed: Collection[str]) -> Fail:
    near = resembling(without_debris(name), allowed)[:3] if isinstance(name, str) else []
    few = 0 < len(allowed) <= MOST_CHOICES
    phrase = (
        Phrase("unknown_tool_among", choices=listed(allowed)) if few and not near else Phrase("unknown_tool")
    )
    return Fail(phrase, code="unknown_tool", suggestions=near, choices=list(allowed) if few else ())


def read_arguments(run: Run, given: Any, depth: int = 0) -> bool:
    """Give the run its own copy of the arguments, or a finding that says why there are none."""
    try:
        if type(given) is dict or not isinstance(given, _TEXT):
            value, repaired = plain(given, run.digits, depth), False
        else:
            value, repaired = jsontext.parse(given, run.digits, depth) if given else ("", False)
        if type(value) is dict and not repaired:
            run.set_arguments(value)
            return True
        if type(value) is str and value.lstrip().startswith("{"):
            value, repaired = jsontext.parse(value, run.digits, depth)[0], True
    except NotJSONError as error:
        code = "truncated" if error.cause == "json_cut" else "invalid_json"
        return _refuse(run, Fail(Phrase(error.cause), code=code))
    if type(value) is not dict:
        if value is not None and value != "":
            return _refuse(run, Fail(Phrase("not_an_object"), code="invalid_json"))
        run.change(Change((), value, value := {}, "no_arguments"))
    elif repaired and run.correct:
        run.change(Change((), given.decode() if isinstance(given, bytes) else given, value, "json"))
    elif repaired:
        run.add(Finding((), Fail(Phrase("json_not_strict"), code="invalid_json"), name="json", instead=value))
    run.set_arguments(value)
    return not run.findings


def _refuse(run: Run, fail: Fail) -> bool:
    run.add(Finding((), fail, name="json"))
    return False
