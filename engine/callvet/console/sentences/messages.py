"""An author's message in the reader's language. The log and the inbox hold it in the rules' language alone."""

import re
from collections.abc import Mapping

from callvet.checking.ruleset import Rule
from callvet.loading.written import WrittenRule

PIECE = re.compile(r"""\{\{|\}\}|\{(?P<hole>(?:'[^']*'|"[^"]*"|[^{}'"])*)\}|[^{}]+""")


def translated(rule: Rule | None, message: str, language: str) -> str | None:
    """None unless the rule has a message in this language, and what filled each of its holes is certain."""
    written = rule.written.get("message") if isinstance(rule, WrittenRule) else None
    if not isinstance(written, Mapping) or language not in written:
        return None
    texts, holes = _split(written[language])
    for other_texts, other_holes in map(_split, written.values()):
        if set(holes) <= set(other_holes) and (values := _between(other_texts, message)) is not None:
            by_hole = dict(zip(other_holes, values, strict=True))
            return texts[0] + "".join(by_hole[h] + text for h, text in zip(holes, texts[1:], strict=True))
    return None


def _split(template: str) -> tuple[list[str], list[str]]:
    """`a {x} b` as the texts `a ` and ` b`, and the hole `x` between them."""
    texts, holes = [""], []
    for piece in PIECE.finditer(template.strip()):
        if piece["hole"] is None:
            texts[-1] += piece[0][0] if piece[0] in ("{{", "}}") else piece[0].replace("\n", " ")
        else:
            holes.append(piece["hole"].strip())
            texts.append("")
    return texts, holes


def _between(texts: list[str], message: str) -> list[str] | None:
    """What stands between these texts in the message. None if it can be cut at them in no way, or in several."""
    if len(texts) == 1:
        return [] if message == texts[0] else None
    first, *inner, last = texts
    if not (message.startswith(first) and message[len(first) :].endswith(last) and all(inner)):
        return None
    from_left = [message[len(first) :].removesuffix(last)]
    from_right = from_left.copy()
    for text, mirrored in zip(inner, reversed(inner), strict=True):
        from_left[-1:] = from_left[-1].split(text, 1)
        from_right[:1] = from_right[0].rsplit(mirrored, 1)
    return from_left if from_left == from_right and len(from_left) == len(inner) + 1 else None
