"""A call's arguments as the log keeps them: as they were sent, as far as that can be done."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any

from callvet.checking.decision import Decision
from callvet.checking.masking import no_sign_test, shows_no_sign
from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.reading.plain import NotJSONError, plain

_KEPT_TEXT = 2**14  # of a call that is too big to check
_KEPT_VALUES = 500
_KEPT_DEPTH = 16


def as_logged(decision: Decision) -> tuple[Any, list[str]]:
    """The arguments, and each way in which they differ from what was sent."""
    given = decision.request.arguments
    if _has_nothing_to_mask(decision):
        if type(given) is str:
            return given, []
        if type(given) is dict:
            return decision.corrected, []
    value, altered = _as_json(given)
    masked = decision.mask(value)
    return masked, altered if masked == value else [*altered, "masked"]


def _has_nothing_to_mask(decision: Decision) -> bool:
    """Whether the check's own copy is just what was sent, and shows no secret. If so, nothing need be read again."""
    parsed, tool = decision.corrected, decision.known_tool
    if parsed is None or tool is None or tool.mask.has_secrets or decision.changes or decision.digits:
        return False
    if decision.findings and any(finding.name == "json" for finding in decision.findings):
        return False
    return no_sign_test(tool.schema)(parsed) or shows_no_sign(parsed)


def _as_json(given: Any) -> tuple[Any, list[str]]:
    if isinstance(given, bytes):
        try:
            given = given.decode()
        except UnicodeError:
            return given[:_KEPT_TEXT].decode(errors="backslashreplace"), ["not_json"]
    if isinstance(given, str):
        too_big = len(given) > limits.ARGUMENT_BYTES
        return (given[:_KEPT_TEXT], ["too_big"]) if too_big else (str.__str__(given), [])
    digits: dict[float, Decimal] = {}
    try:
        return plain(given, digits), ["rounded"] if digits else []
    except LimitError:
        return _sketcher()(given, ()), ["too_big"]
    except NotJSONError:
        return _sketcher()(given, ()), ["not_json"]


def _sketcher() -> Callable[[Any, tuple[int, ...]], Any]:
    room = _KEPT_VALUES

    def sketch(value: Any, above: tuple[int, ...]) -> Any:
        """The start of the value. What JSON has no word for is only named, since its repr may hold a secret."""
        nonlocal room
        room -= 1
        if isinstance(value, str):
            return value[:500]
        if not isinstance(value, Mapping | list | tuple):
            try:
                return plain(value)
            except (NotJSONError, LimitError):
                return f"<{value if isinstance(value, float) else type(value).__name__}>"
        if id(value) in above or len(above) > _KEPT_DEPTH or room < 0:
            return "<cycle>" if id(value) in above else "<more>"
        above = (*above, id(value))
        if isinstance(value, Mapping):
            return {str(sketch(k, above)): sketch(v, above) for k, v in islice(value.items(), room)}
        return [sketch(item, above) for item in value[:room]]

    return sketch
