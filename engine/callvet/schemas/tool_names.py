"""The name that a tool goes by at each provider, whose rules for names differ."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from typing import Literal

Format = Literal["openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp"]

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
    uses = Counter(_PLAIN.sub("_", text) for text in plain.values())  # so no two providers' names cross
    for name, text in plain.items():
        if len(text) > longest or (text != name and (uses[_PLAIN.sub("_", text)] > 1 or not name.isascii())):
            stem = text[: longest - 9].strip("_")
            plain[name] = (
                f"{stem if stem[:1].isalpha() else 'tool'}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
            )
    return plain


def real_names(names: Collection[str]) -> dict[str, str]:
    """The way back, for each name that some provider is given in another form."""
    pairs = (pair for format in FORMATS for pair in exported_names(names, format).items())
    return {exported: name for name, exported in pairs if exported != name}
