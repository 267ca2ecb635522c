"""The forms that an id can be said to have, as regular expressions."""

import re
from functools import lru_cache
from itertools import product
from typing import NamedTuple

_ID = re.compile(r"[#A-Za-z0-9][A-Za-z0-9#_.:/-]{0,63}")
_PREFIX = re.compile(r"#?[A-Za-z]{1,4}(?=[0-9_-])")  # a longer one could be a name
_RUNS = re.compile(r"[0-9]+|[A-Z]+|[a-z]+|.")
_PARTS = re.compile(r"[A-Za-z0-9]+|.")
_LENGTH = re.compile(r"\{[0-9]+\}")

ANY_LETTER = "A-Za-z"


class Level(NamedTuple):
    """How closely a form follows its id."""

    prefix: bool  # keeps `INV` in `INV-0042` as it is
    runs: bool  # tells letters from digits within one part
    lengths: bool


LEVELS = tuple(Level(prefix, runs, lengths) for prefix, lengths, runs in product((True, False), repeat=3))


@lru_cache(1024)
def _forms(text: str) -> tuple[str, ...]:
    return tuple(_form(text, level) for level in LEVELS)


def forms(text: str) -> tuple[str | None, ...]:
    """The text's form at each level, the closest first; None if it is no id."""
    return _forms(text) if _ID.fullmatch(text) else (None,) * len(LEVELS)


def _form(text: str, level: Level) -> str:
    prefix = found[0] if level.prefix and (found := _PREFIX.match(text)) else ""
    pieces = [prefix]
    for piece in (_RUNS if level.runs else _PARTS).findall(text, len(prefix)):
        if not piece.isalnum():
            pieces.append(piece.replace(".", "[.]"))
            continue
        kind = "0-9" if piece.isdigit() else "A-Z" if piece.isupper() else "a-z"
        # Lower-case letters are words, whose length means nothing.
        counted = level.lengths and not (level.runs and piece.islower())
        pieces += [
            f"[{kind}]" if level.runs else f"[{ANY_LETTER}0-9]",
            f"{{{len(piece)}}}" if counted else "+",
        ]
    return "".join(pieces)


def prefix_of(form: str) -> str:
    return form.partition("[")[0]


def differ_only_in_length(some: list[str]) -> bool:
    """Whether two forms differ only in a length. Such ids come from a counter, so longer ones will follow."""
    return len({_LENGTH.sub("", form) for form in some}) < len(some)
