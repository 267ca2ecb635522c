"""The HTTP headers that repeat parts of a stateless request. The body is what counts: they are made from it."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from callvet.servers.proxy.messages import HEADER_MISMATCH, VERSION, Json, RpcError, failure, meta_of, part

PROTOCOL_VERSION, SESSION = "mcp-protocol-version", "mcp-session-id"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_ENCODED = re.compile(r"=\?base64\?(.*)\?=")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def routing(message: Json) -> dict[str, str]:
    """Those that name a stateless message's revision, method and tool. Other messages have none."""
    version = meta_of(message).get(VERSION)
    return {name: _encoded(value) for name, value in _routed(message).items()} if version else {}


def for_arguments(schema: Any, arguments: Any) -> dict[str, str]:
    """One for each argument that the tool's schema marks with `x-mcp-header`."""
    marked = _marked(schema, arguments)
    return {name: _encoded(text) for name, value in marked if (text := _text(value)) is not None}


def check_routing(message: Json, received: Mapping[str, str]) -> None:
    """Raises RpcError."""
    for name, value in _routed(message).items():
        if not _agrees(received.get(name), value) and not message["method"].startswith("tasks/"):
            raise _mismatch(name)


def mismatch_in_arguments(schema: Any, arguments: Any, received: Mapping[str, str]) -> RpcError | None:
    """A header may be missing, since the client may have been shown a schema without the marks."""
    for name, value in _marked(schema, arguments):
        if name in received and not _agrees(received[name], value):
            return _mismatch(name)
    return None


def _routed(message: Json) -> dict[str, str]:
    method = message.get("method", "")
    key = "taskId" if method.startswith("tasks/") else _NAMED_BY.get(method, "")
    found = {
        PROTOCOL_VERSION: meta_of(message).get(VERSION),
        "mcp-method": method,
        "mcp-name": key and part(message, "params").get(key),
    }
    return {name: value for name, value in found.items() if value and isinstance(value, str)}


def _marked(schema: Any, value: Any) -> Iterator[tuple[str, Any]]:
    for key, inner in part(schema, "properties").items():
        member = value.get(key) if isinstance(value, dict) else None
        name = part(inner).get("x-mcp-header")
        if isinstance(name, str) and _TOKEN.fullmatch(name):
            yield f"mcp-param-{name.lower()}", member
        yield from _marked(inner, member)


def _text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float | Decimal) else None


def _encoded(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not _ENCODED.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="


def _agrees(header: str | None, value: Any) -> bool:
    if header is None:
        return False
    if encoded := _ENCODED.fullmatch(header):
        with suppress(ValueError):
            return base64.b64decode(encoded[1], validate=True).decode() == _text(value)
        return False
    if type(value) in (int, Decimal) and _NUMBER.fullmatch(header):
        return bool(Decimal(header) == value)
    return header == _text(value)


def _mismatch(name: str) -> RpcError:
    return failure(HEADER_MISMATCH, "proxy_header_mismatch", 400, name=name)
