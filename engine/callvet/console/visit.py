"""One request, as a page sees it: who asks, in which language, with what form, and the ways to answer."""

import hmac
import secrets
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from callvet.checking.ruleset import RuleSet
from callvet.console.accounts import Role, User
from callvet.console.console import Console
from callvet.console.rendering import as_sentence, local_time, sentence, templates
from callvet.console.titles import Titles
from callvet.data.diagnostics import Diagnostic
from callvet.wording import LANGUAGES, Phrase

LANGUAGE_COOKIE = "callvet_language"

T = TypeVar("T")
Tone = Literal["good", "warn", "bad"]


class Refusal(Exception):
    """Ends a request with a page that says why. The key's entry has a `text`, and may have a `hint`."""

    def __init__(self, status: int, key: str, /, **parameters: object) -> None:
        self.status = status
        self.phrase = Phrase(key, **parameters)


class Paged(NamedTuple, Generic[T]):
    items: Sequence[T]
    number: int  # from 1
    last: int
    total: int


class Visit:
    def __init__(self, console: Console, request: Request) -> None:
        self.console = console
        self.request = request
        self.rules: RuleSet = console.engine.rules  # one revision for the whole page
        self.form = FormData()
        self.signed_in: User | None = None
        # A browser that has not signed in has one too, which protects the sign-in form.
        self.session = request.cookies.get(console.cookie_name) or secrets.token_urlsafe(32)

    @property
    def user(self) -> User:
        assert self.signed_in is not None
        return self.signed_in

    @cached_property
    def language(self) -> str:
        """The one that the person chose, else their browser's, else that of the rules."""
        accepted = self.request.headers.get("accept-language", "").lower().split(",")
        wanted = [self.request.cookies.get(LANGUAGE_COOKIE), *(each.strip()[:2] for each in accepted)]
        return next((each for each in wanted if each in LANGUAGES), None) or self.rules.language

    @property
    def csrf_token(self) -> str:
        owner = f"{self.session}\n{self.signed_in and self.signed_in.key}".encode(errors="replace")
        return hmac.new(self.console.database.secret, owner, "sha256").hexdigest()

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def field(self, name: str) -> str:
        """Text from the posted form, with the line breaks of a text file."""
        value = self.form.get(name)
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def paged(self, items: Sequence[T], size: int = 50) -> Paged[T]:
        """The part that `?page=` asks for."""
        last = max(1, -(-len(items) // size))
        number = min(last, max(1, whole_number(self.query("page"))))
        return Paged(items[(number - 1) * size : number * size], number, last, len(items))

    def url_with(self, **query: Any) -> str:
        """This page's address, with these options changed. None takes one away."""
        address = self.request.url.remove_query_params(list(query))
        address = address.include_query_params(**{k: v for k, v in query.items() if v is not None})
        path = self.request.scope["raw_path"].decode("latin-1")
        return f"{path}?{address.query}" if address.query else str(path)

    def say(self, key: str, /, **parameters: Any) -> str:
        return sentence(self.language, key, **parameters)

    def words(self, message: Phrase | Diagnostic) -> tuple[str, str]:
        """The text and the hint, in the reader's language."""
        if isinstance(message, Diagnostic):
            phrase: Phrase | None = vars(message)["phrase"]
            return self.words(phrase) if phrase else (message.message, message.hint)
        return as_sentence(message, self.language, "text"), as_sentence(message, self.language, "hint")

    @cached_property
    def titles(self) -> Titles:
        return Titles(self.rules, self.console.engine.live.good.values_files, self.language)

    def list_title(self, name: str) -> str:
        return self.titles.of_list(name)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        """Every template also has `visit`, `t` (which is `say`), `time` and `url`."""
        time = partial(local_time, timezone=self.rules.timezone)
        html = templates.get_template(template).render(visit=self, t=self.say, time=time, **values)
        return HTMLResponse(html.encode(errors="backslashreplace"), status)

    def redirect(self, address: str, notice: str = "", tone: Tone = "good") -> Response:
        """The notice is shown once, at the top of the next page."""
        if notice:
            self.console.notices[self.session] = notice, tone
        return RedirectResponse(address, 303)


def whole_number(text: str) -> int:
    """0 for anything else."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else 0


class Page(NamedTuple):
    """`show` runs in a thread. A POST reaches it only with the form's token. A role of None lets anyone in."""

    method: Literal["GET", "POST"]
    path: str
    role: Role | None
    show: Callable[[Visit], Response]
