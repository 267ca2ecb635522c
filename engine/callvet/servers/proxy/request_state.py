"""What the proxy must remember between the rounds of a stateless call. The client carries it, signed."""

import base64
import hashlib
import hmac
import secrets
import time
from typing import Any, NamedTuple

from callvet.servers.proxy import wire
from callvet.servers.proxy.messages import INVALID_PARAMS, Json, failure

_SECONDS = 3600


class Round(NamedTuple):
    ticket: str | None  # of the request for approval, which the store lets run only once
    is_asking: bool  # whether `inputResponses` will answer the proxy's question, and not the server's
    for_server: Json  # its own `requestState`, and any `inputResponses` that it has yet to get


class Signer:
    """One session's, so that a state is of no use in another. It also holds only for the same call."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)

    def seal(self, round: Round, params: Json) -> str:
        body = base64.urlsafe_b64encode(wire.write([int(time.time()) + _SECONDS, *round])).decode()
        return f"{body}.{self._signature(body, params)}"

    def open(self, params: Json) -> Round:
        """Raises RpcError."""
        state = params["requestState"]
        if isinstance(state, str) and state.isascii():
            body, _, signature = state.partition(".")
            if hmac.compare_digest(signature, self._signature(body, params)):
                expires, *round = wire.read_client(base64.urlsafe_b64decode(body))
                if time.time() < expires:
                    return Round(*round)
        raise failure(INVALID_PARAMS, "proxy_bad_state")

    def _signature(self, body: str, params: Json) -> str:
        signed = wire.write([body, params["name"], _in_order(params.get("arguments") or {})])
        return hmac.new(self._key, signed, hashlib.sha256).hexdigest()


def _in_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    return [_in_order(item) for item in value] if isinstance(value, list) else value
