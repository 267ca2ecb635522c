"""A request's body as a JSON object. The service judges the body, and leaves a call's arguments to the engine."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import jiter

from callvet.data.quoting import quote
from callvet.servers.service.errors import RequestError
from callvet.servers.service.exact_numbers import read_exactly

BODY_VALUES = 1_000_000  # counted by commas and opening brackets, before any is parsed

_SPACE = re.compile(r"[ \t\r\n]*([{,:}]?)[ \t\r\n]*")


def parse(body: bytes, floats_suffice: bool) -> dict[str, Any]:
    """The body's members. The value of `arguments` is always JSON text. Raises RequestError.

    `floats_suffice` says that no number in the body needs its spelling kept, which allows a quicker parser.
    """
    if len(body) > BODY_VALUES and sum(map(body.count, b",[{")) > BODY_VALUES:
        raise RequestError(413, "too_many_values", limit=f"{BODY_VALUES:,}")
    if not floats_suffice:
        return _one_by_one(body)
    try:
        data = jiter.from_json(body, allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError:
        return _one_by_one(body)  # which says what is wrong, unless the mistake is inside the arguments
    if type(data) is not dict:
        raise RequestError(400, "not_an_object")
    if type(arguments := data.get("arguments", "")) is not str:
        data["arguments"] = jiter.to_json(arguments).decode()
    return data


def _one_by_one(body: bytes) -> dict[str, Any]:
    """The slower way, which keeps every digit, and cuts the arguments out of the body as they were written.

    So a NaN or a repeated key in them gets a verdict that the model can act on, and anywhere else an error.
    """
    try:
        return _object(list(_scan(body.decode("utf-8-sig"))))
    except UnicodeError:
        raise RequestError(400, "not_utf8") from None
    except json.JSONDecodeError as error:
        raise RequestError(400, "not_json", line=error.lineno, column=error.colno) from None
    except RecursionError:
        raise RequestError(400, "too_deep") from None
    except (ValueError, ArithmeticError):
        raise RequestError(400, "bad_number") from None


def _scan(text: str) -> Iterator[tuple[str, Any]]:
    def punctuation(at: int, *allowed: str) -> tuple[str, int]:
        found = _SPACE.match(text, at)
        assert found
        if found[1] not in allowed:
            raise json.JSONDecodeError("", text, found.start(1))
        return found[1], found.end()

    if not text.lstrip().startswith("{"):
        raise RequestError(400, "not_an_object")
    mark, at = punctuation(0, "{")
    if text.startswith("}", at):
        mark, at = punctuation(at, "}")
    while mark != "}":
        if not text.startswith('"', at):
            raise json.JSONDecodeError("", text, at)
        key, at = _STRICT.raw_decode(text, at)
        _, start = punctuation(at, ":")
        if key == "arguments" and not text.startswith('"', start):
            _, at = _SKIPPING.raw_decode(text, start)
            value = text[start:at]
        else:
            value, at = _STRICT.raw_decode(text, start)
        yield key, value
        mark, at = punctuation(at, ",", "}")
    if at < len(text):
        raise json.JSONDecodeError("", text, at)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise RequestError(
            400, "repeated_key", key=quote(Counter(key for key, _ in pairs).most_common(1)[0][0])
        )
    return found


_STRICT = json.JSONDecoder(parse_float=read_exactly, parse_constant=read_exactly, object_pairs_hook=_object)
_SKIPPING = json.JSONDecoder(
    parse_float=len, parse_int=len, object_pairs_hook=len
)  # only finds a value's end
