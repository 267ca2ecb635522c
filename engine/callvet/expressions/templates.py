"""An author's message: text with `{expression}` holes. `{{` and `}}` are plain braces."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

from callvet.data.quoting import clip, quote
from callvet.expressions import values
from callvet.expressions.compiler import Compiler
from callvet.expressions.program import Evaluate
from callvet.expressions.syntax import ExpressionError
from callvet.expressions.values import Scope
from callvet.reading.numbers import EXACT, spelled

_PIECE = re.compile(r"""\{\{|\}\}|\{(?P<hole>(?:'[^']*'|"[^"]*"|[^{}'"])*)\}|[{}]|[^{}]+""")

Scrub = Callable[[Any], Any]  # replaces whatever in a value may not be shown
Template = Callable[[Scope, Scrub], str]


def template(text: str, compiler: Compiler) -> Template:
    pieces: list[str | Evaluate] = []
    for piece in _PIECE.finditer(text.strip()):
        if piece["hole"] is not None:
            pieces.append(compiler.value(piece["hole"]).evaluate)
        elif piece[0] in "{}":
            raise ExpressionError("message_brace")
        else:
            pieces.append(piece[0][0] if piece[0] in ("{{", "}}") else piece[0].replace("\n", " "))

    def fill(scope: Scope, scrub: Scrub) -> str:
        return "".join(p if isinstance(p, str) else _show(scope, p(scope), scrub) for p in pieces)

    return fill


def _show(scope: Scope, value: Any, scrub: Scrub) -> str:
    if isinstance(value, datetime):
        value = value.replace(microsecond=0)
    shown = scrub(values.as_json(scope, value))
    if isinstance(value, Decimal | Fraction) and not isinstance(shown, str):
        return clip(spelled(value.normalize(EXACT) if isinstance(value, Decimal) else round(shown, 6)))
    if isinstance(shown, list) and shown and all(isinstance(item, str) for item in shown):
        return clip(", ".join(shown[:100]), 300)
    return clip(shown) if isinstance(shown, str) else quote(shown, 300)
