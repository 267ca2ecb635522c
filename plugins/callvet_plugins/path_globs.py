"""The globs of `path`'s `except`. They go by whole names, much as in a .gitignore file."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import translate
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from callvet_plugins.messages import mistake

_ANCHOR = re.compile(r"\.?[\\/]|[A-Za-z]:[\\/]")
_UNSUPPORTED = re.compile(r"\A[./\\]*\Z|\A(?:!|~[\\/]|\$[A-Z_]+[\\/])|\{.*,.*\}|(?:\A|[\\/])\.\.(?:[\\/]|\Z)")


class Glob(NamedTuple):
    steps: list[re.Pattern[str] | None]  # one for each name, and None for `**`
    is_anchored: bool


def read_glob(pattern: str) -> Glob:
    if _UNSUPPORTED.search(pattern):
        raise mistake(
            "except",
            f'"{pattern}" is not a glob for paths; write one such as "*.pem" or "private/**", '
            "with no !, ~, variable, .. or {a,b}",
            f'"{pattern}" 不是路径通配符；请写成 "*.pem" 或 "private/**"，不要使用 !、~、变量、.. 或 {{a,b}}',
        )
    steps = [None if name == "**" else re.compile(translate(name)) for name in _names(pattern)]
    return Glob(steps, bool(_ANCHOR.match(pattern)))


def any_matches(globs: Sequence[Glob], place: PurePath, below: int) -> bool:
    """Whether a glob matches the place or a folder above it. Its last `below` names are inside the root."""
    root = _names("/".join(place.parts[: len(place.parts) - below]))
    names = _names(str(place))
    for glob in globs:
        if glob.is_anchored:
            if _ends(glob, names, {0, len(root)}):
                return True
        # The root's own names are no reason to block: `.*` must not block all of /home/ann/.cache.
        elif max(_ends(glob, names, set(range(len(names)))), default=0) > len(root):
            return True
    return False


def _ends(glob: Glob, names: Sequence[str], positions: set[int]) -> set[int]:
    """The positions in `names` at which a match ends, if it starts at one of `positions`."""
    for step in glob.steps:
        if step is None:
            positions = set(range(min(positions), len(names) + 1)) if positions else positions
        else:
            positions = {at + 1 for at in positions if at < len(names) and step.match(names[at])}
    return positions


def decode(text: str) -> str:
    """The path as the loosest tool or file system would read it: decoded, trimmed, with no invisible characters."""
    text = unquote(text)
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    return text.replace("\\", "/").strip()


def _names(text: str) -> list[str]:
    names = map(str.strip, decode(text).casefold().split("/"))
    return [name for name in names if name not in ("", ".")]
