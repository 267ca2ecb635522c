"""A quick test that a value holds no unknown key, no `5.0` for an integer and no sign of debris, as is usual.

It is a second schema, in draft 4, where `5.0` is not an integer. It may say no needlessly, never yes wrongly.
"""

from typing import Any

import jsonschema_rs

from callvet.data.plugins import JSON_TYPES
from callvet.reading.markup import SIGN
from callvet.schemas.document import Test
from callvet.schemas.shape import CONTAINERS, Shape

_MOST_SHAPES = 2000
_UNSURE = {"type": "null"}  # so that anything else gets the full search
_TEXT = {"not": {"type": "string", "pattern": SIGN.pattern}}
_KEYS: dict[str, Any] = {"patternProperties": {SIGN.pattern: {"not": {}}}}
_ANYTHING = {"$ref": "#/definitions/anything"}
_DEFINITIONS = {
    "definitions": {"anything": _TEXT | _KEYS | {"items": _ANYTHING, "additionalProperties": _ANYTHING}}
}


def tidy_test(shape: Shape) -> Test:
    tests = shape.document.derived
    if "tidy" not in tests:
        schema = {"allOf": [_schema(shape, (), [])]} | _DEFINITIONS
        tests["tidy"] = jsonschema_rs.Draft4Validator(
            schema, pattern_options=jsonschema_rs.RegexOptions()
        ).is_valid
    test: Test = tests["tidy"]
    return test


def _schema(shape: Shape, above: tuple[Shape, ...], seen: list[Shape]) -> dict[str, Any]:
    free_text = "string" in shape.types and shape.options is None and not shape.is_date
    schema: dict[str, Any] = dict(_TEXT) if free_text else {}
    if not shape.may_need_tidying:
        return _ANYTHING if shape.types & CONTAINERS else schema
    seen.append(shape)
    if shape in above or len(seen) > _MOST_SHAPES or len(above) > 30:
        return _UNSURE
    above = (*above, shape)
    if shape.integer_only:
        schema["type"] = sorted(JSON_TYPES - {"number"})
    if any(map(_has_alternatives, shape.unions)):  # a key that one branch fixes may be free text in another
        schema["allOf"] = [_ANYTHING]
    if "array" in shape.types:
        schema["items"] = _UNSURE if shape.positions else _schema(shape.item, above, seen)
    if "object" in shape.types:
        patterned = any("patternProperties" in part.raw for part in shape.everything)
        schema["properties"] = {name: _schema(shape.child(name), above, seen) for name in shape.names}
        if shape.closed or shape.required or patterned:
            schema["additionalProperties"] = False
        else:
            schema |= _KEYS | {"additionalProperties": _schema(shape.other, above, seen)}
    return schema


def _has_alternatives(union: tuple[Shape, ...]) -> bool:
    """Whether it is more than one thing or null."""
    branches = [branch for branch in union if branch.types != {"null"}]
    return len(branches) > 1 or any(
        _has_alternatives(inner) for branch in branches for inner in branch.unions
    )
