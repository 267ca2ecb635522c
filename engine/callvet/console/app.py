"""The web application: its routes, and the checks that every request passes before it reaches a page."""

import hmac
import ipaddress
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from callvet.console.accounts import User
from callvet.console.console import Console
from callvet.console.pages import PAGES
from callvet.console.rendering import url
from callvet.console.visit import Page, Refusal, Visit
from callvet.data import limits
from callvet.servers.web import HostCheck

_MOST_BODY_BYTES = limits.FILE_BYTES + 2**20  # a file, and the form around it
_MOST_SIGN_IN_BYTES = 2**14
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
_ERRORS = {404: "ui_not_found", 405: "ui_not_found", 413: "ui_too_large", 500: "ui_failed"}


class SignOn(NamedTuple):
    """A single-sign-on proxy: the header in which it names the person, and the addresses that it connects from."""

    header: str
    networks: Collection[ipaddress.IPv4Network | ipaddress.IPv6Network]

    def name_in(self, request: Request) -> str | None:
        names = request.headers.getlist(self.header)
        with suppress(ValueError):
            address = ipaddress.ip_address(request.client.host if request.client else "")
            if len(names) == 1 and any(address in network for network in self.networks):
                name = names[0].encode("latin-1").decode().strip()
                return name if name.isprintable() else None
        return None


def application(
    console: Console, allowed_hosts: Collection[str] = (), sign_on: SignOn | None = None
) -> ASGIApp:
    def start_visit(request: Request) -> Visit:
        visit = Visit(console, request)
        if sign_on is None:
            visit.signed_in = console.accounts.user_of(visit.session)
        elif name := sign_on.name_in(request):
            visit.signed_in = console.accounts.get(name) or User(name, "viewer")
        return visit

    def endpoint(page: Page) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            visit = await run_in_threadpool(start_visit, request)
            try:
                response = await _answer(page, visit, sign_on is not None)
            except Refusal as refusal:
                response = await run_in_threadpool(_refuse, visit, refusal)
            finally:
                await request.close()
            return _with_cookie(visit, response)

        return answer

    def on_error(request: Request, error: Exception) -> Response:
        status = error.status_code if isinstance(error, HTTPException) else 500
        return _refuse(start_visit(request), Refusal(status, _ERRORS.get(status, "ui_bad_form")))

    routes = [Route(page.path, endpoint(page), methods=[page.method]) for page in PAGES]
    static = Mount("/static", StaticFiles(packages=[("callvet.console", "static")]))
    app = Starlette(
        routes=[*routes, static],
        exception_handlers={HTTPException: on_error, 500: on_error},
        max_body_size=_MOST_BODY_BYTES,
    )
    return HostCheck(_with_headers(app), allowed_hosts)


async def _answer(page: Page, visit: Visit, has_sign_on: bool) -> Response:
    request, user = visit.request, visit.signed_in
    if user is None and has_sign_on:
        raise Refusal(403, "ui_no_sign_on")
    if user is None and page.role is not None:
        return visit.redirect(url("sign-in", next=visit.url_with() if page.method == "GET" else None))
    if user and page.role and not user.may(page.role):
        raise Refusal(403, f"ui_not_{page.role}")
    if page.method == "POST":
        length = request.headers.get("content-length", "")
        if user is None and not (
            length.isdecimal() and len(length) < 9 and int(length) <= _MOST_SIGN_IN_BYTES
        ):
            raise Refusal(413, "ui_too_large")
        visit.form = await request.form(max_files=1, max_fields=5000, max_part_size=limits.FILE_BYTES)
        if not hmac.compare_digest(visit.field("csrf").encode(errors="replace"), visit.csrf_token.encode()):
            raise Refusal(403, "ui_stale_form")
    return await run_in_threadpool(page.show, visit)


def _refuse(visit: Visit, refusal: Refusal) -> Response:
    return visit.page("refusal.html", refusal.status, phrase=refusal.phrase)


def _with_cookie(visit: Visit, response: Response) -> Response:
    request, name = visit.request, visit.console.cookie_name
    if request.cookies.get(name) != visit.session:
        schemes = request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", "")
        is_secure = any(scheme.startswith("https") for scheme in schemes)
        response.set_cookie(name, visit.session, httponly=True, samesite="lax", secure=is_secure)
    return response


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def with_headers(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"cache-control": caching})
            await send(message)

        await app(scope, receive, send_with_headers)

    return with_headers
