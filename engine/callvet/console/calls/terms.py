"""What a call can be found by, as terms of one full-text index, and the query that finds them.

Values are indexed as their single characters and their pairs of neighbours. Any part of a value is then a phrase of
pairs, in any script: SQLite's own tokenizers find neither `网络` in `网络组` nor `P2`. The tool, the verdict and the
caller are longer terms in the same index, so that any mix of filters is one intersection.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from operator import add
from typing import Any

from callvet.console.calls.lines import Call, verdict_of
from callvet.data.findings import MASKED
from callvet.reading.chinese import HAN_TEXT, simplified
from callvet.reading.text import normalized
from callvet.traffic.counters import UNKNOWN

TOKENIZER = "ascii tokenchars '._'"
MOST_INDEXED = 10_000  # characters of one call's values, the short values first
LONGEST_SEARCH = 200

_IGNORED = re.compile(r"[^\w.\0]+|_+")
_NEEDLESS_ZEROS = re.compile(r"(\d+)\.0+|(\d+\.\d*[1-9])0+")
_simplified = lru_cache(maxsize=4096)(simplified)


def terms_of(call: Call) -> str:
    """The call must have been masked."""
    values = list(_texts([call.arguments, *(c.get("after") for c in call.corrections if c["path"])]))
    labels = [_label("tool", call.tool), _label("verdict", verdict_of(call))]
    if call.problems and call.is_unknown_tool:
        values.append(call.tool)
        labels.append(_label("tool", UNKNOWN))
    callers = (*call.caller.values(), call.conversation)
    labels += [_caller_label(str(each)) for each in callers if each not in (None, "", MASKED)]
    text = "\0".join(sorted(dict.fromkeys(values), key=len))[:MOST_INDEXED]
    text = _plain(text).replace("\0", "_")  # no search holds a `_`, so none runs from one value into the next
    return " ".join([*map(add, text, text[1:]), *set(text), *labels])


def match(*, caller: str = "", tools: tuple[str, ...] = (), verdict: str = "", value: str = "") -> str:
    """The full-text query for calls that pass all these filters; empty if there are none."""
    parts = [_label("verdict", verdict)] if verdict else []
    if caller:
        parts.append(_caller_label(caller))
    if tools:
        parts.append("({})".format(" OR ".join(_label("tool", tool) for tool in tools)))
    if value:
        words = dict.fromkeys(map(_plain, value[:LONGEST_SEARCH].replace("\0", "").split()))
        parts += [_phrases(word) for word in words if word] or [_label("nothing", "")]
    return " AND ".join(parts)


def _phrases(word: str) -> str:
    """`12.50` also finds the number 12.5."""
    number = _NEEDLESS_ZEROS.fullmatch(word)
    spellings = (word, number[1] or number[2]) if number else (word,)
    return "({})".format(" OR ".join('"{}"'.format(" ".join(map(add, s, s[1:])) or s) for s in spellings))


def _plain(text: str) -> str:
    """Letters, digits and full stops alone, in one letter case, one width and one Chinese script."""
    if not text.isascii():
        text = HAN_TEXT.sub(lambda han: "".join(map(_simplified, han[0])), normalized("NFKC", text))
    return _IGNORED.sub("", text.casefold())


def _caller_label(caller: str) -> str:
    return _label("caller", normalized("NFKC", caller).casefold().strip())


def _label(kind: str, name: str) -> str:
    return kind[0] + hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()


def _texts(pending: list[Any]) -> Iterator[str]:
    for value in pending:
        if type(value) is str:
            yield value[:MOST_INDEXED]
        elif type(value) is dict:
            pending += value.values()
        elif type(value) is list:
            pending += value
        elif type(value) in (int, float):
            yield str(value)
