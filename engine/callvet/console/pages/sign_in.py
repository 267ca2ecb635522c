"""Signing in and out, and choosing a language."""

import re

from starlette.responses import Response

from callvet.console.accounts import ATTEMPT_SECONDS, TooManyAttempts
from callvet.console.visit import LANGUAGE_COOKIE, Page, Visit
from callvet.wording import LANGUAGES

_YEAR = 365 * 24 * 3600


def _next(visit: Visit) -> str:
    """Only a page of this console. A browser takes `//host` and `/\\host` for another site."""
    wanted = visit.query("next")
    return wanted if re.fullmatch(r"/(?![/\\])[!-~]*", wanted) else "/"


def _form(visit: Visit, status: int = 200, problem: str = "") -> Response:
    return visit.page("sign_in.html", status, problem=problem, has_accounts=visit.console.accounts.exist())


def show(visit: Visit) -> Response:
    token = visit.query("token")
    if token and (session := visit.console.accounts.sign_in_by_link(token)):
        visit.session = session
    elif visit.signed_in is None:
        return _form(visit, 403, visit.say("ui_old_link")) if token else _form(visit)
    return visit.redirect(_next(visit))


def sign_in(visit: Visit) -> Response:
    try:
        session = visit.console.accounts.sign_in(visit.field("name"), visit.field("password"))
    except TooManyAttempts:
        return _form(visit, 429, visit.say("ui_too_many_attempts", minutes=ATTEMPT_SECONDS // 60))
    if session is None:
        return _form(visit, 403, visit.say("ui_wrong_password"))
    visit.session = session
    return visit.redirect(_next(visit))


def sign_out(visit: Visit) -> Response:
    visit.console.accounts.sign_out(visit.session)
    return visit.redirect("/sign-in")


def choose_language(visit: Visit) -> Response:
    response = visit.redirect(_next(visit))
    if (language := visit.request.path_params["language"]) in LANGUAGES:
        response.set_cookie(LANGUAGE_COOKIE, language, max_age=_YEAR, httponly=True)
    return response


PAGES = [
    Page("GET", "/sign-in", None, show),
    Page("POST", "/sign-in", None, sign_in),
    Page("POST", "/sign-out", "viewer", sign_out),
    Page("GET", "/language/{language}", None, choose_language),
]
