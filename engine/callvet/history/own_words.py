"""Telling callvet's own sentences, which quote the model's values, from what a user or a tool said."""

import re
from functools import cache
from typing import NamedTuple

from callvet.reading.lazy_pattern import lazy_pattern
from callvet.wording import LANGUAGES, catalogue

# Keys, or the starts of keys, in the wording catalogue.
_FOR_THE_MODEL = ("model_", "toolbox_", "adapter_")
_HEADINGS = ("model_", "toolbox_given_up")  # a list follows these
_NOTES = ("model_corrected", "model_warned")  # these follow a result
_NO_RESULT = ("toolbox_no_result", "toolbox_unshowable")  # these stand in for one
# These report, in a user message, on a call that waited for a person.
_NEWS = ("toolbox_news_pending", "toolbox_news_card")
_LAYOUT = ("toolbox_about",)
_HOLE = lazy_pattern(r"\\\{\w+\\\}")


class _Patterns(NamedTuple):
    anywhere: re.Pattern[str]
    note: re.Pattern[str]
    no_result: re.Pattern[str]
    refusal: re.Pattern[str]
    news: re.Pattern[str]
    changed: re.Pattern[str]


def _pattern(keys: list[str] | tuple[str, ...], *, after_name: bool = False) -> re.Pattern[str]:
    """Matches the first line of any of these sentences, in any language."""
    choices = []
    for language in LANGUAGES:
        for key in keys:
            line = catalogue(language)[key]["text"].split("\n")[0]
            line = line.removeprefix("{tool}") if after_name else line
            choices.append(_HOLE.sub("(.{0,1100}?)", re.escape(line)) + r"\n- " * key.startswith(_HEADINGS))
    return re.compile("|".join(choices))


@cache
def _patterns() -> _Patterns:
    keys = [key for key in catalogue("en") if key.startswith(_FOR_THE_MODEL) and key not in _LAYOUT]
    others = [key for key in keys if key not in _NEWS]
    # A report is recognised by its opening tag alone. Matching all of it would be slow on a message with many tags.
    marks = (re.escape(catalogue(each)[_NEWS[0]]["text"].partition("]")[0]) for each in LANGUAGES)
    return _Patterns(
        re.compile("|".join([*marks, _pattern(others, after_name=True).pattern])),
        _pattern(_NOTES, after_name=True),
        _pattern(_NO_RESULT),
        _pattern([key for key in others if key not in (*_NOTES, *_NO_RESULT)]),
        _pattern(_NEWS),
        re.compile(f"^- (?:{_pattern(['changed']).pattern})$", re.MULTILINE),
    )


def users_own(message: str) -> str:
    """A user message, up to the line with the first of callvet's sentences."""
    return _before(_patterns().anywhere.search(message), message)


def tools_own(reply: str) -> str:
    """A reply without callvet's notes on the call. It is empty if callvet wrote the whole reply."""
    if is_refusal(reply) or _patterns().no_result.match(reply):
        return ""
    return _before(_patterns().note.search(reply), reply)


def corrected_values(reply: str) -> list[str]:
    """What callvet's note after a result says that the call's values became."""
    note = _patterns().note.search(reply)
    changes = _patterns().changed.finditer(reply, note.start()) if note else ()
    return [change[change.lastindex or 0] for change in changes]


def is_refusal(reply: str) -> bool:
    """Whether callvet wrote this reply, to say that the tool did not run or that it failed."""
    return _patterns().refusal.match(reply) is not None


def calls_reported(message: str) -> list[tuple[str, str]]:
    """The tool and the arguments of each call that a message from `resume` or `submit` says has run."""
    found = []
    for paragraph in message.split("\n\n") if users_own(message) is not message else ():
        if (report := _patterns().news.match(paragraph)) and not is_refusal(paragraph[report.end() + 1 :]):
            tool, arguments = (group for group in report.groups() if group is not None)
            found.append((tool, arguments))
    return found


def _before(sentence: re.Match[str] | None, text: str) -> str:
    return text if sentence is None else text[: text.rfind("\n", 0, sentence.start()) + 1].rstrip()
