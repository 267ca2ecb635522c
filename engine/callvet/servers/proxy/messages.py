"""JSON-RPC messages, and MCP's names and codes."""

from collections.abc import Mapping
from typing import Any

from callvet.wording import Phrase

Json = dict[str, Any]
Id = str | int

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION = -32020, -32021, -32022
URL_ELICITATION_REQUIRED = -32042

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSION = "2026-07-28"

META = "io.modelcontextprotocol/"
VERSION, CAPABILITIES = f"{META}protocolVersion", f"{META}clientCapabilities"
CLIENT_INFO, SUBSCRIPTION = f"{META}clientInfo", f"{META}subscriptionId"

CANCELLED = "notifications/cancelled"
INITIALIZED = "notifications/initialized"
TOOLS_CHANGED = "notifications/tools/list_changed"


class RpcError(Exception):
    """Ends a request with a JSON-RPC error. `status` and `headers` are for a client on HTTP.

    `not_run` says that the server is known not to have acted on the request.
    """

    def __init__(
        self,
        error: Json | tuple[int, Phrase],
        *,
        status: int | None = None,
        headers: Mapping[str, str] = {},
        not_run: bool = False,
    ) -> None:
        self._error = error
        self.status = status
        self.headers = headers
        self.not_run = not_run

    def error(self, language: str) -> Json:
        if isinstance(self._error, dict):
            return self._error
        return {"code": self._error[0], "message": self._error[1].render(language)}

    def text(self, language: str = "en") -> str:
        return str(self.error(language).get("message"))

    def reply(self, id: Id | None, language: str) -> Json:
        return {"jsonrpc": "2.0", "id": id, "error": self.error(language)}


def failure(code: int, key: str, /, status: int | None = None, **parameters: object) -> RpcError:
    """With a sentence of the catalogue."""
    return RpcError((code, Phrase(key, **parameters)), status=status)


def request(id: Id, method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def notification(method: str, params: Json | None = None) -> Json:
    return {"jsonrpc": "2.0", "method": method} | ({} if params is None else {"params": params})


def response(id: Id, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def is_id(value: object) -> bool:
    return type(value) in (str, int)


def is_request(message: object) -> bool:
    return isinstance(message, dict) and "method" in message and "id" in message


def part(value: Any, *keys: str) -> Json:
    """The object under these keys, or an empty one if anything else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def with_part(message: Json, *keys: str, changes: Json) -> Json:
    """A copy, with these changes to the object under these keys."""
    if not keys:
        return {**message, **changes}
    return {**message, keys[0]: with_part(part(message, keys[0]), *keys[1:], changes=changes)}


def meta_of(message: Json) -> Json:
    return part(message, "params", "_meta")


def result_of(reply: Json) -> Json:
    """Raises RpcError with the server's own error."""
    if not isinstance(result := reply.get("result"), dict):
        raise RpcError(part(reply, "error") or (INTERNAL_ERROR, Phrase("proxy_bad_reply")))
    return result
