"""Characters that a reader cannot see, or that change the direction of writing, shown by their codes."""

from itertools import groupby

from callvet.reading.text import visible

Pieces = list[tuple[str, bool]]  # runs of text, each with whether it is the codes of such characters

_SPACING = "\t\n\xa0\u3000"


def pieces(text: str) -> Pieces:
    """For text that must be seen exactly. Unusual spaces become codes too, as do any at the ends."""
    inner = text.strip(" ")
    before = text.index(inner)
    ends = text[:before], text[before + len(inner) :]
    runs = [(_codes(ends[0]), True), *_runs(inner, kept="\n"), (_codes(ends[1]), True)]
    return [run for run in runs if run[0]]


def spelled_out(text: str) -> str:
    """For text that is only read, such as `a[U+200B]b`. Spaces of any width are kept."""
    return "".join(f"[{run}]" if is_codes else run for run, is_codes in _runs(text, kept=_SPACING))


def _runs(text: str, kept: str) -> Pieces:
    if text.isprintable() and visible(text) == text:
        return [(text, False)]
    unseen = {c for c in set(text) if c not in kept and not (c.isprintable() and visible(c))}
    runs = (("".join(run), is_unseen) for is_unseen, run in groupby(text, unseen.__contains__))
    return [(_codes(run) if is_unseen else run, is_unseen) for run, is_unseen in runs]


def _codes(text: str) -> str:
    return " ".join(f"U+{ord(c):04X}" for c in text)
