"""Refusing call markup, callvet's mask and placeholders, wherever they stand in a call."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import jsonschema_rs

from callvet.checking.ruleset import FieldCheck, ToolRules
from callvet.checking.run import Finding, Run
from callvet.data import paths
from callvet.data.paths import Path
from callvet.data.plugins import Fail
from callvet.data.quoting import clip
from callvet.expressions.values import MISSING
from callvet.kinds.structural import ToolCall
from callvet.reading import markup
from callvet.schemas.document import Test
from callvet.schemas.shape import CONTAINERS, Shape
from callvet.wording import Phrase

_GUIDED_SHAPES = 500
_GUIDED_DEPTH = 20
_ANYTHING = {"$ref": "#/definitions/anything"}
_TEXT = {"not": {"type": "string", "pattern": markup.SIGN.pattern}}


def shows_no_sign(tool_rules: ToolRules, arguments: Any) -> bool:
    """A quick test for valid arguments with no unknown key. It may say no needlessly, never yes wrongly.

    It is a second schema, so it runs in Rust, and it looks only where the tool takes free text.
    """
    tests = tool_rules.schema.derived
    test: Test = tests.get("debris") or tests.setdefault("debris", _quick_test(tool_rules.shape))
    return test(arguments)


def _quick_test(shape: Shape) -> Test:
    anything = _TEXT | {"items": _ANYTHING, "additionalProperties": _ANYTHING, "propertyNames": _TEXT}
    schema = _schema(shape, (), count()) | {"definitions": {"anything": anything}}
    return jsonschema_rs.Draft7Validator(schema, pattern_options=jsonschema_rs.RegexOptions()).is_valid


def _schema(shape: Shape, above: tuple[Shape, ...], seen: Iterator[int]) -> dict[str, Any]:
    if not shape.types & CONTAINERS:
        fixed = shape.options is not None or shape.is_date
        return _TEXT if "string" in shape.types and not fixed else {}
    if shape in above or len(above) > _GUIDED_DEPTH or next(seen) > _GUIDED_SHAPES:
        return _ANYTHING
    above, types = (*above, shape), shape.types - {"null"}
    if any(_has_alternatives(union) for union in shape.unions):
        return _ANYTHING  # what one branch says of a key need not hold in another
    if types == {"array"} and not shape.positions:
        return {"items": _schema(shape.item, above, seen)}
    if types == {"object"} and shape.closed:
        children = {name: _schema(shape.child(name), above, seen) for name in shape.names}
        return {"properties": {name: child for name, child in children.items() if child}}
    return _ANYTHING


def _has_alternatives(union: tuple[Shape, ...]) -> bool:
    """Whether it is more than one thing or null."""
    branches = [branch for branch in union if branch.types != {"null"}]
    return len(branches) > 1 or any(
        _has_alternatives(inner) for branch in branches for inner in branch.unions
    )


def refuse(run: Run) -> None:
    """Add a finding for each key and each text that is debris."""
    _search(run, run.corrected, (), "")


def _search(run: Run, container: Any, path: Path, field: str) -> None:
    """An array's items go by the array's own name, which is `field`."""
    for step, value in paths.members(container):
        name = field
        if type(step) is str:
            name = step
            if (
                ("<" in step or "[" in step)
                and markup.holds_markup(step)
                and step not in run.shape_at(path).names
            ):
                _add(run, (*path, step), Phrase("debris_key"), MISSING)
                continue
        if type(value) is str:
            if markup.SIGN.search(value) and (phrase := _judge(run, value, name)):
                _add(run, (*path, step), phrase, value)
        elif type(value) is dict or type(value) is list:
            _search(run, value, (*path, step), name)


def _judge(run: Run, text: str, field: str) -> Phrase | None:
    if markup.is_mask(text):
        return Phrase("debris_mask")
    if markup.is_placeholder(text, field):
        return Phrase("debris_placeholder")
    found = markup.stray_markup(text, field, run.tool_rules.schema.key_names)
    return None if found is None else Phrase("debris_markup", markup=clip(found))


def _add(run: Run, path: Path, phrase: Phrase, value: Any) -> None:
    if value is not MISSING and type(paths.at(run.with_defaults, path)) is not str:
        return  # in a replay, rules see a stand-in where the log has the mask, and what was sent is not known
    tool_rules = run.tool_rules
    # The arguments of a call inside this one are searched under their own tool's rules.
    inner_calls = [
        (*rule.field, rule.body.arguments)
        for rule in tool_rules.field_rules
        if isinstance(rule.body, ToolCall) and rule.when is None
    ]
    exempt = any(
        paths.fits(path[: len(pattern)], pattern) for pattern in (*tool_rules.any_text, *inner_calls)
    )
    if not exempt and (value is MISSING or not _is_offered(run, path, value)):
        run.add(Finding(path, Fail(phrase, code="debris"), value, source=tool_rules.source, name="debris"))


def _is_offered(run: Run, path: Path, value: str) -> bool:
    """Whether the schema or a list names this very text, as a rating of `***` may be named."""
    if any(
        value in (part.options or ()) or value == part.raw.get("default")
        for part in run.shape_at(path).everything
    ):
        return True
    checks = (rule.body for rule in run.tool_rules.field_rules if paths.fits(path, rule.field))
    lists = (check.checker.allowed for check in checks if isinstance(check, FieldCheck))
    return any(entries and (value in entries.names or value in entries.aliases) for entries in lists)
