"""The templates, and how they show numbers, times and users' text."""

from datetime import datetime, tzinfo
from typing import Any
from urllib.parse import quote, urlencode

import jinja2

from callvet.console.invisible import spelled_out
from callvet.wording import Phrase, catalogue


def sentence(language: str, key: str, /, **parameters: Any) -> str:
    """From the catalogue. Whole numbers get separators, and `{s}` makes an English plural of `count`."""
    plural = "" if parameters.get("count") == 1 else "s"
    shown = {name: f"{value:,}" if type(value) is int else value for name, value in parameters.items()}
    return Phrase(key, **shown).render(language, s=plural)


def as_sentence(phrase: Phrase, language: str, form: str) -> str:
    """With a capital, which a message for the terminal lacks. One that starts with a user's value is left alone."""
    text = phrase.render(language, form)
    starts_with_value = catalogue(language)[phrase.key].get(form, "").startswith("{")
    return text if starts_with_value else text[:1].upper() + text[1:]


def visible(text: Any) -> str:
    return spelled_out(str(text))


def url(*segments: Any, **query: Any) -> str:
    """`url("lists", name, q=words)`. Options that are None or empty are left out."""
    path = "/" + "/".join(quote(str(segment), safe="", errors="replace") for segment in segments)
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def local_time(time: datetime | float, timezone: tzinfo | None) -> str:
    moment = (
        time.astimezone(timezone) if isinstance(time, datetime) else datetime.fromtimestamp(time, timezone)
    )
    return f"{moment:%Y-%m-%d %H:%M}"


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("callvet.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {"visible": visible, "number": "{:,}".format}
templates.globals["url"] = url
