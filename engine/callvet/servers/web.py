"""What callvet's web servers share: the check of `Host` and `Origin`, and listening on a port."""

import ipaddress
import socket
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

import uvicorn
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from callvet.wording import say

SHUTDOWN_SECONDS = 10
# Longer than most clients and load balancers keep an idle connection, so that they close it first. A request that
# is sent just as the server closes is lost, and a check is not safe to send again.
IDLE_SECONDS = 75


class HostCheck:
    """Refuses requests that a page on another site has a browser send.

    Such a page can point its own name at this machine, so a `Host` must be `localhost`, an IP address or one of
    `names`. An `Origin`, where there is one, must be this very server or one of `names`.
    """

    def __init__(self, app: ASGIApp, names: Collection[str] = (), language: str = "en") -> None:
        self._app = app
        self._language = language
        self._names = frozenset(name.lower() for name in names)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = dict(scope["headers"])
            if refusal := _refusal(headers.get(b"host", b""), headers.get(b"origin"), self._names):
                return await PlainTextResponse(say(self._language, refusal), 403)(scope, receive, send)
        return await self._app(scope, receive, send)


@lru_cache(64)
def _refusal(host_header: bytes, origin_header: bytes | None, names: frozenset[str]) -> str | None:
    """The key of the sentence that says why the request is refused, if it is."""
    host = host_header.decode("latin-1").lower()
    name = _hostname(f"//{host}")
    if name != "localhost" and name not in names and not _is_address(name):
        return "web_host_refused"
    if origin_header is not None:
        origin = origin_header.decode("latin-1").lower()
        if origin not in (f"http://{host}", f"https://{host}") and _hostname(origin) not in names:
            return "web_origin_refused"
    return None


def _hostname(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name).version)
    return False


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 takes any free port. Raises OSError."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # Connections inherit this. asyncio does not set it on such a socket, and each reply's body would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "localhost" if ipaddress.ip_address(host).is_unspecified else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server(app: ASGIApp) -> uvicorn.Server:
    """A server whose `run` or `serve` takes the listener. It keeps no access log, since a URL may hold a secret."""
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_keep_alive=IDLE_SECONDS,
        )
    )
