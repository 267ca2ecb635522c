"""The service as an ASGI application: its routes, who may use each, and how a failure is answered."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from callvet.checking.failures import logger
from callvet.data.store import StoreError
from callvet.runtime.engine import Engine
from callvet.servers.service import checks, metrics
from callvet.servers.service.answers import encode
from callvet.servers.service.endpoints import Endpoints
from callvet.servers.service.errors import CODES, RequestError
from callvet.servers.service.tokens import Access, Tokens
from callvet.servers.web import HostCheck

BODY_BYTES = 16 * 2**20  # room for the largest arguments, written as escaped text, and a history

_JSON = b"application/json"


def application(
    engine: Engine,
    tokens: Tokens,
    allowed_hosts: Collection[str] = (),
    counts: Callable[[], metrics.Counts] | None = None,
) -> ASGIApp:
    """`counts` is for a service of several workers, whose metrics are the sum of them all."""
    endpoints = Endpoints(engine, counts or partial(metrics.counts_of, engine))
    handler = partial(_Handler, engine, tokens)
    check = handler("agent", partial(checks.check, engine))
    routes = [
        Route("/v1/check", check, methods=["POST"]),
        Route("/v1/release", handler("agent", endpoints.release), methods=["POST"]),
        Route("/v1/tools", handler("agent", endpoints.tools), methods=["POST"]),
        Route("/v1/approvals", handler("either", endpoints.approvals), methods=["GET"]),
        Route("/v1/approvals/{id}", handler("approver", endpoints.decide), methods=["POST"]),
        Route("/v1/status", handler("agent", endpoints.status), methods=["GET"]),
        Route("/healthz", handler("anyone", endpoints.health), methods=["GET"]),
        Route("/metrics", handler("agent", endpoints.metrics, metrics.CONTENT_TYPE), methods=["GET"]),
        Route("/openapi.json", handler("agent", endpoints.openapi), methods=["GET"]),
    ]

    async def no_route(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        key = "wrong_method" if error.status_code == 405 else "not_found"
        return _response(engine, RequestError(error.status_code, key), error.headers)

    app = Starlette(routes=routes, exception_handlers={HTTPException: no_route})
    app.router.redirect_slashes = False

    def dispatch(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Nearly every request is a check, so it skips the router."""
        is_check = scope.get("path") == "/v1/check" and scope["method"] == "POST"
        return (check if is_check else app)(scope, receive, send)

    return HostCheck(dispatch, allowed_hosts, engine.rules.language)


class _Handler:
    """One route. It speaks ASGI itself, since a Request and a Response would cost about as much as a check."""

    def __init__(
        self,
        engine: Engine,
        tokens: Tokens,
        access: Access,
        endpoint: Callable[..., Awaitable[bytes]],
        content_type: bytes = _JSON,
    ) -> None:
        self._engine = engine
        self._tokens = tokens
        self._access = access
        self._endpoint = endpoint
        self._content_type = b"content-type", content_type

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            headers = dict(scope["headers"])
            self._tokens.require(self._access, headers.get(b"authorization", b""))
            body = b""
            if scope["method"] == "POST":
                if scope["query_string"]:  # if it were ignored, a call sent with `?dry_run=true` would spend
                    raise RequestError(400, "query")
                body = await _body(receive, headers)
            path_params = scope.get("path_params")
            answer = await (self._endpoint(body, **path_params) if path_params else self._endpoint(body))
        except ClientDisconnect:
            return
        except Exception as error:
            await _response(self._engine, _explained(error))(scope, receive, send)
            return
        # Let the other requests that are ready be judged before any answer is written. Under load, doing the
        # checks together and then the writes takes less processor time than alternating between them.
        await asyncio.sleep(0)
        sent_headers = [self._content_type, (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": sent_headers})
        await send({"type": "http.response.body", "body": answer})


async def _body(receive: Receive, headers: Mapping[bytes, bytes]) -> bytes:
    """The whole body. Starlette's own `max_body_size` would answer in plain text, without saying what the limit is."""
    body = bytearray()
    while len(body) <= BODY_BYTES and int(headers.get(b"content-length", 0)) <= BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        if len(body) <= BODY_BYTES and not message.get("more_body"):
            return bytes(body)
    raise RequestError(413, "too_large", limit=f"{BODY_BYTES:,}")


def _explained(error: Exception) -> RequestError:
    if isinstance(error, RequestError):
        return error
    if isinstance(error, StoreError):
        logger.error("the state store failed: %s", error)
        return RequestError(503, "store_unavailable")
    # The exception's own text is left out, since it may quote the request.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("a request failed with %s:\n%s", type(error).__name__, frames)
    return RequestError(500, "internal")


def _response(engine: Engine, error: RequestError, headers: Mapping[str, str] | None = None) -> Response:
    body = {"error": CODES[error.status], "message": error.phrase.render(engine.rules.language)}
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else headers
    return Response(encode(body), error.status, headers, _JSON.decode())
