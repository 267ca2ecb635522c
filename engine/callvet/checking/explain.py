"""Schema faults and unknown keys as findings: what is wrong, and what would be accepted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from callvet.checking import keys, nested_keys
from callvet.checking.repairs import EXACT_INTEGERS, LIST_MARKS, Repairer
from callvet.checking.ruleset import FieldCheck, Rule
from callvet.checking.run import Finding, Run
from callvet.data import paths
from callvet.data.paths import Path, dotted
from callvet.data.plugins import Fail
from callvet.data.quoting import clip, listed, quote
from callvet.expressions.values import MISSING
from callvet.kinds.lists import MOST_CHOICES, not_allowed
from callvet.reading.dates import read_spelling
from callvet.reading.numbers import spelled
from callvet.schemas.faults import Fault
from callvet.schemas.shape import Shape
from callvet.wording import Phrase

_BOUNDS = {
    "minimum": "at_least",
    "exclusiveMinimum": "more_than",
    "maximum": "at_most",
    "exclusiveMaximum": "less_than",
}
_CODES = {
    **dict.fromkeys(("minLength", "minItems", "minProperties"), "too_short"),
    **dict.fromkeys(("maxLength", "maxItems", "maxProperties"), "too_long"),
    "pattern": "wrong_format",
    "uniqueItems": "repeated_item",
}
_EXAMPLES = {
    "date": "{now:%Y-%m-%d}",
    "date-time": "{now:%Y-%m-%d}T09:30:00",
    "time": "09:30:00",
    "duration": "P1DT2H",
    "email": "name@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/page",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
}


def describe(run: Run, fault: Fault) -> tuple[Fail, Any]:
    """What to say about a fault, and the value to quote."""
    path, keyword, expected, schema = fault
    if keyword == "required":
        phrase, options = _missing(run, path)
        return Fail(_with_stand_ins(run, phrase, path[:1]), code="missing", choices=options), MISSING
    value = paths.at(run.with_defaults, path)
    if keyword == "false":
        if not path or not isinstance(path[-1], str):
            return Fail(Phrase("no_place"), code="schema"), value
        return _unknown(run, path), MISSING
    if keyword == "type":
        return _wrong_type(run, fault, value), value
    if keyword == "enum":
        if value == "null" and None in expected:
            return Fail(Phrase("null_as_text"), code="not_allowed"), value
        near = schema.entries.matcher.suggest(value) if type(value) is str else ()
        return not_allowed(expected[: MOST_CHOICES + 1], len(expected), near), value
    if keyword in _BOUNDS:
        code = "too_small" if "inimum" in keyword else "too_large"
        wanted = [
            Phrase(key, limit=schema.limits[name]) for name, key in _BOUNDS.items() if name in schema.limits
        ]
        return Fail(Phrase(code, wanted=wanted), code=code), value
    if keyword == "format":
        return Fail(_format(run, fault, value), code="wrong_format"), value
    size = len(value) if isinstance(value, str | list | dict) else 0
    limit = clip(expected, 200) if isinstance(expected, str) else quote(expected, 200)
    phrase = Phrase(f"schema_{keyword}", limit=limit, size=size)
    if keyword == "pattern" and schema.raw.get("examples"):
        phrase = Phrase("with_example", problem=phrase, example=quote(schema.raw["examples"][0]))
    return Fail(phrase, code=_CODES.get(keyword, "schema")), value


def _format(run: Run, fault: Fault, value: Any) -> Phrase:
    """What to say about a value that fails its `format`, with an example.

    A model copies the UTC offset in an example, so an example has one only if the settings give a time zone.
    """
    name = fault.expected
    example = _EXAMPLES.get(name, "").format(now=run.now)
    if name not in ("date-time", "time") or run.shape_at(fault.path).takes_local_time:
        return Phrase("format_like" if example else "format", name=name, example=example)
    if run.zone is None:
        return Phrase("format_own_offset", name=name, example=example)
    sent = read_spelling(f"{run.today} {value}" if name == "time" else str(value), run.today) or run.now
    day = sent if isinstance(sent, datetime) else datetime(sent.year, sent.month, sent.day, 9, 30)
    offset = day.replace(tzinfo=run.zone).strftime("%z")
    # The example keeps today's date, since the one that was sent may be a secret.
    return Phrase("format_local_offset", name=name, example=f"{example}{offset[:3]}:{offset[3:5]}")


def unknown_keys(run: Run, untidy: list[keys.Untidy]) -> Iterator[Finding]:
    """Findings for the keys and the floats that a schema would let through."""
    warnings, source = 0, run.tool_rules.source
    for path, shape, value in untidy:
        if type(value) is float:
            if abs(value) >= EXACT_INTEGERS:
                yield Finding(path, Fail(Phrase("rounded_integer"), code="wrong_type"), value, source=source)
            # A fraction that rounding to a float hid.
            elif (digits := run.digits.get(value)) and digits != int(digits):
                yield Finding(path, wrong_type(shape.types), spelled(digits), source=source)
        elif shape.closed and (path or run.tool_rules.risk.unknown_arguments != "allow"):
            rejects = not path or nested_keys.must_be_known(run, path, shape, value)
            whole = run.shape_at(path)
            for key in keys.unknown(shape, whole, value):
                place = (*path, key)
                if rejects or keys.meant(whole, key, value) is not None:
                    yield Finding(place, _unknown(run, place, shape), source=source)
                elif (warnings := warnings + 1) <= 100:
                    yield Finding(place, _unknown(run, place, shape), severity="warn", source=source)


def narrowed(run: Run, finding: Finding) -> Fail:
    """A `not_allowed` without the choices that another rule on the field would refuse."""
    fail = finding.fail
    if not (run.explains and (fail.choices or fail.suggestions)):
        return fail
    choices, near = (_offerable(run, finding.path, v, finding.rule) for v in (fail.choices, fail.suggestions))
    if len(choices) < len(fail.choices):
        return not_allowed(choices, len(choices), near)
    return fail if len(near) == len(fail.suggestions) else replace(fail, suggestions=near)


def _offerable(run: Run, path: Path, values: Sequence[Any], source: Rule | None = None) -> Sequence[Any]:
    """Those of the values that no other rule on this field is sure to reject."""
    for rule in run.tool_rules.field_rules:
        applies = rule is not source and rule.always_rejects and paths.fits(path, rule.field)
        if applies and isinstance(rule.body, FieldCheck):
            values = [value for value in values if not rule.body.refuses(value)]
    return values


def unexplained(code: str) -> Fail:
    """A Fail with a code and no words, for a run whose `explains` is false. It is never shown."""
    return Fail("", code=code)


def _place(path: Path) -> Phrase:
    return Phrase("inside", path=clip(dotted(path))) if path else Phrase("top_level")


def _unknown(run: Run, path: Path, satisfied: Shape | None = None) -> Fail:
    """The Fail for an unknown key. `satisfied` is its object's shape, with only the branches that it matches."""
    if not run.explains:
        return unexplained("unknown_argument")
    key, shape = str(path[-1]), run.shape_at(path[:-1])
    if satisfied and shape.covers(key):
        return Fail(Phrase("other_form"), code="unknown_argument")
    near = keys.meant(shape, key, _sent(run, path[:-1]))
    if near is None and (home := keys.home(run, key, path[:-1])) is not None:
        return Fail(Phrase("misplaced", place=_place(home)), code="unknown_argument")
    names = list(islice((name for name in (satisfied or shape).names if name != key), MOST_CHOICES))
    phrase = Phrase("unknown_key" if names else "no_keys", names=listed(names))
    phrase = phrase if path[:-1] else _with_stand_ins(run, phrase, names)
    return Fail(phrase, code="unknown_argument", suggestions=[] if near is None else [near])


def _with_stand_ins(run: Run, phrase: Phrase, arguments: Sequence[Any]) -> Phrase:
    """Add the exported name of each of these arguments, since the model may know it only by that name."""
    exported = run.tool_rules.shape.exported_keys
    pairs = [
        Phrase("stand_in", name=quote(name), key=quote(exported[name]))
        for name in arguments
        if name in exported
    ]
    return Phrase("with_stand_ins", problem=phrase, pairs=pairs) if pairs else phrase


def _sent(run: Run, path: Path) -> Any:
    return paths.at(run.corrected, path) if paths.exists(run.corrected, path) else {}


def _missing(run: Run, path: Path) -> tuple[Phrase, Sequence[Any]]:
    """What to say about a missing argument, and the values to offer for it."""
    name = clip(dotted(path))
    untidy: list[keys.Untidy] = [((), run.tool_rules.shape, run.corrected)]
    untidy += [((key,), run.tool_rules.shape.child(key), v) for key, v in islice(run.corrected.items(), 100)]
    for place, shape, value in untidy:
        if type(value) is dict and path[-1] in value and path[-1] not in shape.names and place != path[:-1]:
            key = "missing_inside" if path[:-1] else "missing_top"
            return Phrase(key, name=name, place=_place(path[:-1]), found=clip(dotted(place))), ()
    shape = run.shape_at(path)
    options = _offerable(run, path, (shape.options or [])[: MOST_CHOICES + 1])
    if 0 < len(options) <= MOST_CHOICES:
        return Phrase("missing_choice", name=name, choices=listed(options)), options
    return Phrase("missing", name=name, kinds=_kinds(shape.types - {"null"})), ()


def _kinds(types: frozenset[str]) -> Phrase:
    names = sorted(types - {"integer"} if "number" in types else types)
    if not 0 < len(names) <= 4:
        return Phrase("type_any")
    phrase = Phrase(f"type_{names.pop()}")
    for name in reversed(names):
        phrase = Phrase("either", first=Phrase(f"type_{name}"), second=phrase)
    return phrase


def wrong_type(types: frozenset[str]) -> Fail:
    return Fail(Phrase("wrong_type", kinds=_kinds(types)), code="wrong_type")


def _wrong_type(run: Run, fault: Fault, value: Any) -> Fail:
    types = fault.expected
    fail = wrong_type(types)
    if "array" in types and type(value) is str and len(value) < 1000 and value.lstrip()[:1] not in "[{":
        items = [item.strip() for item in re.split(f"[{LIST_MARKS}]", value) if item.strip()]
        if len(items) > 1:
            array = Repairer(run, may_correct=True).mend(fault.schema, items, fault.path)
            return Fail(fail.message, code=fail.code, suggestions=[array])
    return fail
