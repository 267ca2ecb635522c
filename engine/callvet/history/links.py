"""Finding the links in a text that is about to be sent. Where a link's end is in doubt, the longer link is taken."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from callvet.history.tokens import UNSPACED
from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import narrow, visible
from callvet.reading.typography import unescaped

if TYPE_CHECKING:
    import regex

# Endings of file names that are not also top-level domains, as `md`, `py` and `zip` are.
_FILE_TYPES = frozenset(
    "bak bat bin bmp cfg conf cpp css csv dat doc docx exe gif go gz htm html ics ini ipynb jpeg jpg js json jsx "  # noqa: SIM905
    "lock log odt pdf php png ppt pptx rar rb rtf sql svg tar tmp toml ts tsv tsx txt wav webp xls xlsx xml yaml "
    "yml".split()
)
# Words that start a sentence which lacks its space, as in `Thanks.see you`. No stranger can have a domain under them.
_SENTENCE_STARTS = frozenset(
    "after all also and any are before but can could did does don each for from had has have he hello her hi "  # noqa: SIM905
    "his hope however if its just let next note of ok on or our please regards see she should some sorry thank "
    "thanks that the their then there these they this those was we were what when where which why will with would "
    "yes your".split()
)
_TITLES = frozenset(("Dr", "Mr", "Mrs", "Ms", "Prof"))
_DOT_NET = lazy_pattern(rf"[{UNSPACED}]+\.NET")  # the product, after Chinese words
_LETTER = rf"[^\W_{UNSPACED}]"
_LABEL = rf"[^\W{UNSPACED}](?:[^\W{UNSPACED}]|-)*+"
_START = rf"""
    (?P<sure> (?:[a-z][a-z0-9+]{{1,20}}+:[/\\]{{2}} | https?: | www\.) (?=[^\s.,;!?])
            | (?:mailto|tel|sms|javascript|data):(?=[\w+]) )
  | {_LABEL}(?:[.+']{_LABEL})*+ (?P<address>@{_LABEL}(?:\.{_LABEL})*+)?
  | [{UNSPACED}]++ (?:\.{_LABEL})*+
"""
_END_OF_RUN = lazy_pattern(r'[\s<>"`，。；！？、（）【】《》「」『』“”‘’…—]|\]\(|\Z')
_AFTER_HOST = lazy_pattern(rf"(?P<path>[/?#\\])|[()\[\],;'*|]|(?<=[A-Za-z0-9])[{UNSPACED}]")
_IN_PATH = lazy_pattern(r"[()'|]|(?P<next>[,;和或与及](?=https?://|www\.))")
_CLOSERS = {"](": ")", "='": "'", "<": "|"}  # of a link in Markdown, in HTML and in Slack
_END_OF_HOST = lazy_pattern(r"[/?#]|\Z")
_NEXT_LINK = lazy_pattern(r"https?:|www\.|\Z", re.IGNORECASE)
_PATH = lazy_pattern(r"(?::[0-9]{1,5})?/|\?\w{1,64}=")
_IP_ADDRESS = lazy_pattern(r"(?:[0-9]{1,3}\.){3}[0-9]{1,3}")
_WIDE_IN_LINK = lazy_pattern(r"[０-９Ａ-Ｚａ-ｚ．／＠－]+|：(?=[/／])")
_DOT_IN_HOST = lazy_pattern(r"(?<=[A-Za-z0-9])。(?=[a-z])")  # which browsers read as a dot
_ESCAPED_BREAK = lazy_pattern(r"\\n(?=www\.|https?:)")  # as a model may write a line break
_LONGEST_HOST = 500


@cache
def _start_pattern() -> "regex.Pattern[str]":
    import regex

    return regex.compile(_START, regex.VERBOSE | regex.IGNORECASE)


def links(text: str) -> Iterator[str]:
    """Each link, with or without a scheme. An e-mail address, a number or a file's name is not one."""
    text = _ESCAPED_BREAK.sub("\n", unescaped(visible(text)))
    if not text.isascii():
        text = _DOT_IN_HOST.sub(".", _WIDE_IN_LINK.sub(lambda run: narrow(run[0]), text))
    position, end, search = 0, 0, _start_pattern().search
    while start := search(text, position):
        position = start.end()
        has_path = bool(_PATH.match(text, position))
        if start["sure"] or _is_host(start["address"] or start[0], has_path):
            if start["address"] and not has_path:
                continue
            if end < position:
                end = _first(_END_OF_RUN, text, position)
            position, path_follows = _end_of_host(text, position, end, bool(start["sure"]))
            if path_follows:
                position = _end_of_path(text, start.start(), position, end)
            yield _trimmed(text[start.start() : position])


def _is_host(name: str, has_path: bool) -> bool:
    first, _, ending = name.partition("'")[0].rpartition(".")
    if not first or _IP_ADDRESS.fullmatch(name):
        return bool(first)
    if len(ending) < 2 or not (ending.isalpha() or ending.lower().startswith("xn--")):
        return False
    if has_path:
        return True
    is_name = first in _TITLES and ending.istitle()
    is_word = ending.lower() in _FILE_TYPES or ending.lower() in _SENTENCE_STARTS
    return not (is_name or is_word or _DOT_NET.fullmatch(name))


def _end_of_host(text: str, position: int, end: int, host_follows: bool) -> tuple[int, bool]:
    """Where the host ends, and whether a path follows it.

    In `https://a.com,x@b.com` the comma ends nothing: the host is `b.com`.
    """
    if host_follows:
        host = text[position : _first(_END_OF_HOST, text, position, min(end, position + _LONGEST_HOST))]
        if len(host) == _LONGEST_HOST:
            return end, False
        if "@" in host:
            position += host.rindex("@")
        elif not host.isascii():  # `a.com和www.b.com` is two links, but `a.com和b.com` may be one host
            position += max(host[: _first(_NEXT_LINK, host, 1)].rstrip(".").rfind("."), 0)
    if not (mark := _AFTER_HOST.search(text, position, end)):
        return end, False
    is_bracketed = host_follows and text.startswith("[", position)  # `http://[::1]/x`
    return mark.start(), is_bracketed or bool(mark["path"])


def _end_of_path(text: str, start: int, position: int, end: int) -> int:
    """A path may hold any mark or script, so only another link, or the markup around this one, ends it early."""
    closer = next((c for opener, c in _CLOSERS.items() if text.endswith(opener, 0, start)), None)
    depth = 0
    for mark in _IN_PATH.finditer(text, position, end):
        if mark["next"] or (mark[0] == closer and depth <= 0):
            return mark.start()
        depth += (mark[0] == "(") - (mark[0] == ")")
    return end


def _trimmed(link: str) -> str:
    """The link without the sentence's punctuation. A bracket that it opened, as in `/Mercury_(planet)`, is kept."""
    bare = link.rstrip(".,;:!?_~*'|)]")
    unclosed = sum(map(bare.count, "([")) - sum(map(bare.count, ")]"))
    return bare + "".join(mark for mark in link[len(bare) :][: max(unclosed, 0)] if mark in ")]")


def _first(pattern: re.Pattern[str], text: str, start: int, end: int = 2**62) -> int:
    found = pattern.search(text, start, end)
    assert found is not None
    return found.start()
