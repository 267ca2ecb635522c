"""Reading what a client sends, so that no server can take it for another message than the proxy does."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from callvet.data.quoting import quote
from callvet.reading.plain import NotJSONError
from callvet.schemas.shape import Shape
from callvet.servers.proxy import limits, wire
from callvet.servers.proxy.messages import INVALID_REQUEST, PARSE_ERROR, Id, failure, is_id, part

_NOT_A_LETTER = re.compile(r"\x00.*|[\W_]", re.DOTALL)


def _loosely(name: str) -> str:
    """Some JSON readers ignore a key's case and separators, as Go's do, or stop at a NUL, as C's do."""
    return _NOT_A_LETTER.sub("", name.upper().casefold())


def _by_loose_name(*names: str) -> dict[str, str]:
    return {_loosely(name): name for name in names}


_KEYS = _by_loose_name("jsonrpc", "id", "method", "params", "result", "error")
_METHODS = _by_loose_name("tools/call", "tools/list")
_CALL_KEYS = _by_loose_name("name", "arguments", "task", "requestState", "inputResponses")


def parse(line: wire.Line) -> Any:
    """Raises RpcError."""
    if isinstance(line, wire.TooLong):
        raise failure(INVALID_REQUEST, "proxy_request_too_big", 413, limit=limits.CLIENT_MESSAGE_BYTES >> 20)
    try:
        return wire.read_client(line)
    except NotJSONError:
        raise failure(INVALID_REQUEST, "proxy_repeated_key", 400) from None
    except ValueError:
        raise failure(PARSE_ERROR, "proxy_not_json", 400) from None


def check(message: Any) -> None:
    """Raises RpcError unless this is one request, notification or response, with one reading."""
    if not (isinstance(message, dict) and message.get("jsonrpc") == "2.0" and _is_one_kind(message)):
        raise failure(INVALID_REQUEST, "proxy_not_jsonrpc", 400)
    _check_spelling(message, _KEYS)
    method = message.get("method", "")
    _check_spelling([method], _METHODS)
    if method in _METHODS.values() and "id" not in message:
        raise failure(INVALID_REQUEST, "proxy_needs_id", 400, method=method)
    if method == "tools/call":
        _check_spelling(part(message, "params"), _CALL_KEYS)


def keys_in_another_case(shape: Shape, value: Any) -> Iterator[tuple[str, str]]:
    """Each extra key in the arguments that Go's JSON reader would take for a declared one, with that one."""
    if isinstance(value, dict) and shape.names:
        for key, member in value.items():
            if key not in shape.names:
                yield from ((key, name) for name in shape.names if name.casefold() == key.casefold())
            elif isinstance(member, dict | list):
                yield from keys_in_another_case(shape.child(key), member)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, dict | list):
                yield from keys_in_another_case(shape.child(index), item)


def id_of(message: Any) -> Id | None:
    """The id under which to refuse a message. That of a response belongs to the server."""
    found = message.get("id") if isinstance(message, dict) and "method" in message else None
    return found if is_id(found) else None


def _is_one_kind(message: dict[str, Any]) -> bool:
    if "method" not in message:
        return ("result" in message) != ("error" in message)
    return (
        isinstance(message["method"], str)
        and is_id(message.get("id", 0))
        and isinstance(message.get("params"), dict | list | None)
    )


def _check_spelling(names: Iterable[str], known: dict[str, str]) -> None:
    for name in names:
        if name not in known and (meant := known.get(_loosely(name), name)) != name:
            raise failure(INVALID_REQUEST, "proxy_misspelt", 400, sent=quote(name), meant=quote(meant))
