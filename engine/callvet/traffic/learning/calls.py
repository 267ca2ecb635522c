"""What a logged call handed to its tool, field by field."""

from collections.abc import Iterator
from typing import Any

from callvet.checking.defaults import with_defaults
from callvet.checking.ruleset import ToolRules
from callvet.data import limits, paths
from callvet.data.limits import LimitError
from callvet.data.paths import EVERY, Pattern
from callvet.reading import jsontext
from callvet.reading.plain import JSON_TYPE, NotJSONError, plain
from callvet.schemas.shape import Shape
from callvet.traffic.rows import Row

_ACCEPTED = ("pass", "warn", "corrected")  # a held call is logged again once it is approved


def accepted_arguments(tool: ToolRules, row: Row) -> dict[str, Any] | None:
    """The arguments as a rule would see them: corrected, and with defaults. None if refused or unreadable.

    They are masked again, since a field may have been declared sensitive after it was logged.
    """
    if row.status not in _ACCEPTED:
        return None
    try:
        arguments = plain(row.arguments or {})
        for _ in range(2):  # JSON text may have been encoded twice
            arguments = jsontext.parse(arguments, {})[0] if isinstance(arguments, str) else arguments
        for correction in row.corrections:
            arguments = _corrected(arguments, correction)
        if type(arguments) is not dict:
            return None
        masked = tool.mask(with_defaults(tool.shape, arguments, limits.ARGUMENT_VALUES))
    except (NotJSONError, LimitError, LookupError, TypeError, ValueError):
        return None
    return masked if type(masked) is dict else None


def _corrected(arguments: Any, correction: dict[str, Any]) -> Any:
    """Apply one logged correction to the arguments.

    A dropped item leaves null in its place, because later corrections count items as they were sent.
    """
    path, reason, after = correction["path"], correction["reason"], plain(correction.get("after"))
    if not path:
        return after if reason in ("wrapper", "no_arguments") else arguments
    parent, steps = arguments, path.split(".")
    while len(steps) > 1 and not (type(parent) is dict and ".".join(steps) in (*parent, after)):
        step = steps.pop(0)
        parent = parent[int(step) if type(parent) is list else step]
    last = ".".join(steps)
    if type(parent) is not dict:
        parent[int(last)] = after
    elif reason == "key":
        parent[last] = parent.pop(correction["before"])
    elif after is None:
        parent.pop(last, None)
    else:
        parent[last] = after
    return arguments


def declared_values(shape: Shape, value: Any, field: Pattern = ()) -> Iterator[tuple[Pattern, Shape, Any]]:
    """Each value under a declared key, with `*` for an array's items. Other keys may be users' own text."""
    is_array = "array" in shape.types and "object" not in shape.types and not shape.positions
    if is_array and type(value) is list:
        for item in value:
            yield from declared_values(shape.item, item, (*field, EVERY))
    elif is_array and JSON_TYPE[type(value)] in shape.single_item_types:
        yield (*field, EVERY), shape.item, value
    elif value is not None:
        yield field, shape, value
        for key, member in paths.members(value):
            if key in shape.names and key != EVERY:
                yield from declared_values(shape.child(key), member, (*field, key))
