"""Finding the links in a text that is about to be sent. Where a link may go on, it is taken to."""

import re
from collections.abc import Iterator
from functools import cache

import regex

from callvet.history.tokens import UNSPACED
from callvet.reading.text import narrow, visible
from callvet.reading.typography import unescaped

# Endings of file names that are not also top-level domains, as `md`, `py` and `zip` are.
_FILE_TYPES = frozenset(
    "bak bat bin bmp cfg conf cpp css csv dat doc docx exe gif go gz htm html ics ini ipynb jpeg jpg js json jsx "  # noqa: SIM905
    "lock log odt pdf php png ppt pptx rar rb rtf sql svg tar tmp toml ts tsv tsx txt wav webp xls xlsx xml yaml "
    "yml".split()
)
# With any other ending, a capital shows a sentence that lacks its space: `Done.Next`.
_COMMON_DOMAINS = frozenset(
    "app biz club com dev edu gov info link net online org shop site store top vip xyz zip".split()  # noqa: SIM905
)
_LETTER = rf"[^\W_{UNSPACED}]"
_LABEL = rf"[^\W{UNSPACED}](?:[^\W{UNSPACED}]|-)*+"
_START = rf"""
    (?P<sure> (?:[a-z][a-z0-9+]{{1,20}}+:[/\\]{{2}} | https?: | www\.) (?=[^\s.,;!?])
            | (?:mailto|tel|sms|javascript|data):(?=[\w+]) )
  | {_LABEL}(?:[.+']{_LABEL})*+ (?P<address>@{_LABEL}(?:\.{_LABEL})*+)?
  | [{UNSPACED}]++ (?:\.{_LABEL})*+
"""
_END_OF_RUN = re.compile(r'[\s<>"`，。；！？、（）【】《》「」『』“”‘’…—]|\]\(|\Z')
_MAY_END = re.compile(rf"[()\[\],;'*|]|(?<=[A-Za-z0-9])[{UNSPACED}]")
_END_OF_HOST = re.compile(r"[/?#]|\Z")
_NEXT_LINK = re.compile(r"https?:|www\.|\Z", re.IGNORECASE)
_IP_ADDRESS = re.compile(r"(?:[0-9]{1,3}\.){3}[0-9]{1,3}")
_WIDE_IN_LINK = re.compile(r"[０-９Ａ-Ｚａ-ｚ．／＠－]+|：(?=[/／])")
_DOT_IN_HOST = re.compile(r"(?<=[A-Za-z0-9])。(?=[a-z])")  # which browsers read as a dot
_ESCAPED_BREAK = re.compile(r"\\n(?=www\.|https?:)")  # as a model may write a line break
_LONGEST_HOST = 500


@cache
def _start_pattern() -> regex.Pattern[str]:
    return regex.compile(_START, regex.VERBOSE | regex.IGNORECASE)


def links(text: str) -> Iterator[str]:
    """Each link, with or without a scheme. An e-mail address, a number or a file's name is not one."""
    text = _ESCAPED_BREAK.sub("\n", unescaped(visible(text)))
    if not text.isascii():
        text = _DOT_IN_HOST.sub(".", _WIDE_IN_LINK.sub(lambda run: narrow(run[0]), text))
    position, end, search = 0, 0, _start_pattern().search
    while start := search(text, position):
        position = start.end()
        has_path = text.startswith("/", position)
        if start["sure"] or _is_host(start["address"] or start[0], has_path):
            if start["address"] and not has_path:
                continue
            if end < position:
                end = _first(_END_OF_RUN, text, position)
            position = _end_of_link(text, position, end, bool(start["sure"]))
            yield text[start.start() : position].rstrip(".:!?_~")


def _is_host(name: str, has_path: bool) -> bool:
    first, _, ending = name.partition("'")[0].rpartition(".")
    if not first or _IP_ADDRESS.fullmatch(name):
        return bool(first)
    if len(ending) < 2 or not (ending.isalpha() or ending.lower().startswith("xn--")):
        return False
    if has_path or ending.lower() in _COMMON_DOMAINS:
        return True
    return ending.lower() not in _FILE_TYPES and not (ending.istitle() and len(ending) > 2)


def _end_of_link(text: str, position: int, end: int, host_follows: bool) -> int:
    """The first mark that ends the link. In `https://a.com,x@b.com` the comma does not: the host is `b.com`."""
    if host_follows:
        host = text[position : _first(_END_OF_HOST, text, position, min(end, position + _LONGEST_HOST))]
        if len(host) == _LONGEST_HOST:
            return end
        if "@" in host:
            position += host.rindex("@")
        elif not host.isascii():  # `a.com和www.b.com` is two links, but `a.com和b.com` may be one host
            position += max(host[: _first(_NEXT_LINK, host, 1)].rstrip(".").rfind("."), 0)
    return _first_mark(text, position, end)


def _first_mark(text: str, position: int, end: int) -> int:
    """Brackets that open inside a link, as in `/wiki/Mercury_(planet)`, are part of it."""
    depth = 0
    for mark in _MAY_END.finditer(text, position, end):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if depth < 0 or (depth == 0 and mark[0] not in ")]"):
            return mark.start()
    return end


def _first(pattern: re.Pattern[str], text: str, start: int, end: int = 2**62) -> int:
    found = pattern.search(text, start, end)
    assert found is not None
    return found.start()
