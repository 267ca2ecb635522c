"""The name that a tool goes by at each provider, whose rules for names differ."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Literal

from callvet.reading.lazy_pattern import lazy_pattern
from callvet.reading.text import squash

Format = Literal["openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp"]

# What providers and chat templates leave on a name: a namespace, a channel marker, a call's index or brackets.
_DEBRIS = lazy_pattern(r"^(?:functions|default_api)[.:/]|<\|.*|:[0-9]+$|\(\)$", re.DOTALL)
_LONGEST_SENT = 300
_PLAIN = re.compile("[^A-Za-z0-9_-]")
# What may not stand in a name, and its greatest length.
_RULES: dict[Format, tuple[re.Pattern[str], int]] = {
    "openai": (_PLAIN, 64),
    "openai-responses": (_PLAIN, 64),
    "anthropic": (_PLAIN, 128),
    "gemini": (re.compile("[^A-Za-z0-9_.:-]|^(?=[0-9.:-])"), 128),
    "bedrock": (_PLAIN, 64),
    "mcp": (re.compile("[^A-Za-z0-9_.-]"), 128),
}
FORMATS = tuple(_RULES)


def exported_names(names: Collection[str], format: Format) -> dict[str, str]:
    """`math.hypot` as `math_hypot`. Where that would be unclear, a digest of the real name is added."""
    forbidden, longest = _RULES[format]
    plain = {name: forbidden.sub("_", name) for name in names}
    # Counted in the strictest spelling, so that an exported name means the same tool at every provider.
    uses = Counter(_PLAIN.sub("_", text) for text in plain.values())
    for name, text in plain.items():
        if len(text) > longest or (text != name and (uses[_PLAIN.sub("_", text)] > 1 or not name.isascii())):
            stem = text[: longest - 9].strip("_")
            plain[name] = (
                f"{stem if stem[:1].isalpha() else 'tool'}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
            )
    return plain


def real_names(names: Collection[str]) -> dict[str, str]:
    """The real name for each exported name that differs from it, at any provider."""
    pairs = (pair for format in FORMATS for pair in exported_names(names, format).items())
    return {exported: name for name, exported in pairs if exported != name}


def without_debris(name: str) -> str:
    return _DEBRIS.sub("", name[:_LONGEST_SENT])


def meant_name(
    name: object, tools: Collection[str], real: Mapping[str, str], by_spelling: Mapping[str, list[str]]
) -> str | None:
    """The one tool with this name, but for a provider's spelling, letter case, separators and debris."""
    if not isinstance(name, str) or len(name) > _LONGEST_SENT:
        return None
    bare = without_debris(name.strip())
    for each in name, bare:
        if (found := real.get(each, each)) in tools:
            return found
    matches = by_spelling.get(squash(bare), ())
    return matches[0] if len(matches) == 1 else None
