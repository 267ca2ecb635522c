"""Whether a refused value is another name for what the retry used, and the line that would say so."""

import json
import re
from typing import Literal, get_args

from callvet.loading.files import SHEETS
from callvet.reading.fuzzy import Matcher, Mode
from callvet.reading.text import fold, words

_EVERY_MODE = frozenset(get_args(Mode))
_MARKS = re.compile(r"\d+|[+#]|^-|-$")
_BARE = re.compile(r"(?!(?i:null|true|false)$)[^\W\d_]\w*(?:[ -]\w+)*")
_HAN = re.compile("[\u3400-\u9fff]+")

Form = Literal["list", "text", "sheet", "inline", "enum"]


def likeness(value: str, entry: str) -> Literal["same", "unsure", "other"]:
    """Whether a refused value is another name for the entry that the retry used.

    `网络运维组` and `网络组` give "same", and `P5` and `P1` give "other".

    `魔都` and `上海` give "unsure": only a person knows that `魔都` is a nickname and `广州` is not.
    """
    one, two = fold(value), fold(entry)
    if one == two:
        return "same"
    marks = _MARKS.findall(one), _MARKS.findall(two)
    if marks[0] != marks[1] and (all(marks) or _MARKS.sub("", one) == _MARKS.sub("", two)):
        return "other"
    if Matcher({entry: entry}).correct(value, _EVERY_MODE):
        return "same"
    if len(one) == len(two) and sum(a != b for a, b in zip(one, two, strict=True)) == 1:
        return "other"  # 南京 and 北京, Iran and Iraq
    short, long = sorted((one, two), key=len)
    rest = iter(long)
    shortened = (
        len(short) > 1 and _HAN.fullmatch(long) and short[0] == long[0] and all(c in rest for c in short)
    )
    initials = len(one) > 1 and one == "".join(word[0] for word in words(entry))
    return "same" if shortened or initials else "unsure"


def form_of(place: str) -> Form:
    """How a list is written, from where its first entry stands: `lists/teams.yaml:1:3`."""
    file = place.rsplit(":", 2)[0].lower()
    if not file.startswith("lists/"):
        return "inline" if place else "enum"
    if file.endswith(SHEETS):
        return "sheet"
    return "text" if file.endswith(".txt") else "list" if place.endswith(":3") else "inline"


def line(form: Form, entry: str, alias: str, field: str, choices: list[str]) -> str:
    """The text to paste to add an alias. A list may name an entry twice, so no existing line has to change."""
    if form == "sheet":
        # In quotes, a comma stays part of the alias, and a spreadsheet takes nothing for a formula or a number.
        return alias if _BARE.fullmatch(alias) else '"{}"'.format(" ".join(alias.replace('"', "'").split()))
    pair = f"{_scalar(entry)}: [{_scalar(alias)}]"
    if form == "enum":
        entries = ", ".join(f"{{{pair}}}" if choice == entry else _scalar(choice) for choice in choices)
        return f"- {{field: {_scalar(field)}, one_of: [{entries}]}}"
    return f"{{{pair}}}" if form == "inline" else f"- {pair}"


def _scalar(text: str) -> str:
    return text if _BARE.fullmatch(text) else json.dumps(text, ensure_ascii=False)
