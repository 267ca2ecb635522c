"""What a call can be found by, as terms of one full-text index, and the query that finds them.

Values are indexed as their single characters and their pairs of neighbours. Any part of a value is then a phrase of
pairs, in any script: SQLite's own tokenizers find neither `网络` in `网络组` nor `P2`. The tool, the verdict and the
caller are longer terms in the same index, so that any mix of filters is one intersection.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import add
from typing import Any

from callvet.console.calls.lines import verdict_of
from callvet.data.findings import MASKED
from callvet.reading.chinese import HAN_TEXT, simplified
from callvet.reading.text import normalized
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.rows import Row

TOKENIZER = "ascii tokenchars '._'"
MOST_INDEXED = 10_000  # characters of one call's values, the short values first
LONGEST_SEARCH = 200
_PIECE = 6  # characters

Word = tuple[str, ...]  # its spellings, of which any one will do

_IGNORED = re.compile(r"[^\w.\0]+|_+")
_NEEDLESS_ZEROS = re.compile(r"(\d+)\.0+|(\d+\.\d*[1-9])0+")
_simplified = lru_cache(maxsize=4096)(simplified)


def text_of(call: Row) -> str:
    """The values of a masked call, as they are searched."""
    values = list(_texts([call.arguments, *(c.get("after") for c in call.corrections if c["path"])]))
    if call.problems and call.is_unknown_tool:
        values.append(call.tool)
    text = "\0".join(sorted(dict.fromkeys(values), key=len))[:MOST_INDEXED]
    return _plain(text).replace("\0", "_")  # no search holds a `_`, so none runs from one value into the next


def terms_of(call: Row) -> str:
    """The call must have been masked."""
    labels = [_label("tool", call.tool), _label("verdict", verdict_of(call))]
    if call.problems and call.is_unknown_tool:
        labels.append(_label("tool", UNKNOWN))
    callers = (*call.caller.values(), call.conversation)
    labels += [_caller_label(str(each)) for each in callers if each not in (None, "", MASKED)]
    text = text_of(call)
    return " ".join([*map(add, text, text[1:]), *set(text), *labels])


def words_of(search: str) -> list[Word]:
    """What must be in a call's text. `12.50` also finds the number 12.5."""
    words: list[Word] = []
    for word in filter(None, map(_plain, search[:LONGEST_SEARCH].replace("\0", "").split())):
        number = _NEEDLESS_ZEROS.fullmatch(word)
        words.append((word, number[1] or number[2]) if number else (word,))
    return list(dict.fromkeys(words))


def pieces_of(words: list[Word]) -> list[Word]:
    """Short parts of the words, and then the long words whole. A call has all of these if it has all the words."""
    pieces: list[Word] = [
        (word[0][start : start + _PIECE],)
        for word in words
        if len(word) == 1
        for start in range(0, max(len(word[0]) - 1, 1), _PIECE - 1)
    ]
    return list(dict.fromkeys(pieces + words))


def match(
    *, caller: str = "", tools: Sequence[str] = (), verdict: str = "", words: Sequence[Word] = ()
) -> str:
    """The full-text query for calls that pass all these filters; empty if there are none."""
    choices = [[_label("tool", tool) for tool in tools]]
    choices += [['"{}"'.format(" ".join(map(add, s, s[1:])) or s) for s in word] for word in words]
    choices += [[_label("verdict", verdict)] if verdict else [], [_caller_label(caller)] if caller else []]
    return " AND ".join("({})".format(" OR ".join(each)) for each in choices if each)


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
