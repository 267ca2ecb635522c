"""Reading facts back out of a logged message, which was written for the model and in the rules' language."""

import re
import string
from functools import cache

from callvet.wording import LANGUAGES, catalogue


@cache
def _pattern(language: str, key: str) -> re.Pattern[str]:
    pieces = list(string.Formatter().parse(catalogue(language)[key]["text"]))
    pattern = "".join(re.escape(text) + (f"(?P<{hole}>.*?)" if hole else "") for text, hole, *_ in pieces)
    return re.compile(pattern + ("$" if pieces[-1][1] else ""))


def holes(message: str, key: str) -> dict[str, str] | None:
    """What filled the holes, if the message starts with this catalogue sentence in any language."""
    found = (_pattern(language, key).match(message[:1000]) for language in LANGUAGES)
    return next((match.groupdict() for match in found if match), None)


def which(text: str, *keys: str) -> tuple[str, dict[str, str]]:
    """The first of these sentences that the text starts with, and what filled its holes. The key is empty for none."""
    return next(((key, found) for key in keys if (found := holes(text, key)) is not None), ("", {}))


def own_words(message: str) -> str:
    """An author's or a plugin's message, less the repeat of the value that was added for the model."""
    found = holes(message, "with_sent")
    return found["message"] if found else message
