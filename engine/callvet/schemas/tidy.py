"""A quick test that a value holds no unknown key and no `5.0` for an integer, as nearly all do.

It is a second schema, in draft 4, where `5.0` is not an integer. It may say no needlessly, never yes wrongly.
"""

from typing import Any

import jsonschema_rs

from callvet.data.plugins import JSON_TYPES
from callvet.schemas.document import Test
from callvet.schemas.shape import Shape

_MOST_SHAPES = 2000
_UNSURE = {"not": {"type": "null"}}


def tidy_test(shape: Shape) -> Test:
    tests = shape.document.derived
    if "tidy" not in tests:
        tests["tidy"] = jsonschema_rs.Draft4Validator(_schema(shape, (), [])).is_valid
    test: Test = tests["tidy"]
    return test


def _schema(shape: Shape, above: tuple[Shape, ...], seen: list[Shape]) -> dict[str, Any]:
    if not shape.may_need_tidying:
        return {}
    seen.append(shape)
    if shape in above or len(seen) > _MOST_SHAPES or len(above) > 30:
        return _UNSURE
    above = (*above, shape)
    schema: dict[str, Any] = {"type": sorted(JSON_TYPES - {"number"})} if shape.integer_only else {}
    if "array" in shape.types:
        schema |= {"items": _UNSURE if shape.positions else _schema(shape.item, above, seen)}
    if "object" in shape.types:
        patterned = any("patternProperties" in part.raw for part in shape.everything)
        schema["properties"] = {name: _schema(shape.child(name), above, seen) for name in shape.names}
        schema["additionalProperties"] = not (shape.closed or shape.required or patterned) and _schema(
            shape.other, above, seen
        )
    return schema
