"""Parsing a model's JSON text, and the repairs to it that have one reading."""

import ast
import json
import re
from decimal import Decimal
from typing import Any

import jiter
import jsonschema_rs

from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.plain import NotJSONError, plain, same

# Text that matches one of these is parsed with exact numbers and then checked by `plain`, since jiter alone would let
# the fault through. A needless match, inside a string, costs only time.
_SUSPECTS = (
    "[0-9.]{16}|[0-9.][eE]",  # a number that a float may change
    r"\\u0000",
    rf"^(?:[^\[{{]*[\[{{]){{{limits.DEPTH + 1}}}",  # enough brackets for too much nesting
)
# The validator's regular expressions are several times as quick as Python's.
_is_suspect = jsonschema_rs.Draft4Validator(
    {"pattern": "|".join(_SUSPECTS)}, pattern_options=jsonschema_rs.RegexOptions()
).is_valid
_FEW_ENOUGH_VALUES = limits.ARGUMENT_VALUES * 2  # bytes: a value and its comma take two
_WITHIN_LIMIT = slice(limits.ARGUMENT_BYTES + 1)

_FENCE = lazy_pattern(r"```(?:json5?|python|javascript|js)?(.*)```", re.DOTALL | re.IGNORECASE)
_STRAY_OBJECT = lazy_pattern(r"\{\s*\}\s*(?=\{)")
# A string with no closing quote runs to the end, so that no text is scanned twice.
_TOKEN = lazy_pattern(
    r""" "[^"\\]*(?:\\.[^"\\]*)*"? | '[^'\\]*(?:\\.[^'\\]*)*(?P<closed>')?
       | [\[{]\s*, | ,\s*(?P<end>[\]}]) | \b(?:True|False|None)\b """,
    re.DOTALL | re.VERBOSE,
)
_PYTHON_ESCAPES = lazy_pattern(r"""\\[\\'"bfnrtxuU]""")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def parse(text: str | bytes, digits: dict[float, Decimal], depth: int = 0) -> tuple[Any, bool]:
    """The value, and whether the text had to be repaired. Raises NotJSONError or LimitError."""
    try:
        data = text[_WITHIN_LIMIT].encode() if isinstance(text, str) else text
    except UnicodeError:
        raise NotJSONError("json_character") from None
    try:
        if len(data) <= _FEW_ENOUGH_VALUES and not (
            _is_suspect(text if type(text) is str else data.decode("latin-1"))
            or (depth and data.count(b"[") + data.count(b"{") + depth > limits.DEPTH)
        ):
            value = jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")
            return value, False
        if len(data) > limits.ARGUMENT_BYTES:
            raise LimitError("bytes", limits.ARGUMENT_BYTES)
        value = jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True, float_mode="decimal")
    except (ValueError, ArithmeticError):
        return plain(_repair(data), digits, depth), True
    return plain(value, digits, depth), False


def _repair(data: bytes) -> Any:
    try:
        text = data.decode().strip()
    except UnicodeError:
        raise NotJSONError("json_character") from None
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1].strip()
    if stray := _STRAY_OBJECT.match(text):
        text = text[stray.end() :]
    try:
        # Text that is JSON already needs no scan, and some refusals show without one.
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or error.pos == len(text) or error.msg.startswith("Unterminated"):
            raise _refusal(error) from None
    if text.count(",") > limits.ARGUMENT_VALUES:
        raise LimitError("values", limits.ARGUMENT_VALUES)
    try:
        return _DECODER.decode(_TOKEN.sub(_as_json, text))
    except json.JSONDecodeError as error:
        raise _refusal(error) from None


def _refusal(error: json.JSONDecodeError) -> NotJSONError:
    if error.msg == "Extra data":
        return NotJSONError("json_extra")
    cut = error.pos == len(error.doc) > 0 or error.msg.startswith("Unterminated")
    return NotJSONError("json_cut" if cut else "json_syntax")


def _as_json(token: re.Match[str]) -> str:
    if not token[0].startswith("'"):
        return token["end"] or _PYTHON_WORDS.get(token[0], token[0])
    if not token["closed"]:
        raise NotJSONError("json_cut")
    if "\\" not in token[0]:
        return '"' + token[0][1:-1].replace('"', '\\"') + '"'
    if "\\" in _PYTHON_ESCAPES.sub("", token[0]):
        raise NotJSONError("json_syntax")
    try:
        return json.dumps(ast.literal_eval(token[0].replace("\n", "\\n").replace("\r", "\\r")))
    except (SyntaxError, ValueError):
        raise NotJSONError("json_syntax") from None


def object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object from its pairs. Raises NotJSONError if a key is repeated with another value."""
    result = dict(pairs)
    if len(result) < len(pairs) and not all(same(value, result[key]) for key, value in pairs):
        raise NotJSONError("json_repeated_key")
    return result


class _Decoder(json.JSONDecoder):
    def decode(self, s: str, *_: Any) -> Any:
        try:
            return super().decode(s)
        except RecursionError:
            raise LimitError("levels", limits.DEPTH) from None
        except (json.JSONDecodeError, NotJSONError):
            raise
        except (ValueError, ArithmeticError):
            raise LimitError("digits", limits.NUMBER_DIGITS) from None


_DECODER = _Decoder(strict=False, parse_float=Decimal, object_pairs_hook=object_of)
