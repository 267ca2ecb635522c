"""An author's message: text with `{expression}` holes. `{{` and `}}` are plain braces."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

from callvet.data.findings import MASKED
from callvet.data.quoting import clip, quote
from callvet.expressions import values
from callvet.expressions.compiler import Compiler
from callvet.expressions.objects import as_data
from callvet.expressions.program import Evaluate
from callvet.expressions.syntax import ExpressionError
from callvet.expressions.values import Scope
from callvet.reading.numbers import EXACT, spelled

_PIECE = re.compile(r"""\{\{|\}\}|\{(?P<hole>(?:'[^']*'|"[^"]*"|[^{}'"])*)\}|[{}]|[^{}]+""")
_LAST_FIELD = re.compile(r"\.\s*([^\W\d]\w*)\s*$")

Scrub = Callable[[Any], Any]  # replaces whatever in a value may not be shown
Template = Callable[[Scope, Scrub], str]


def template(text: str, compiler: Compiler) -> Template:
    pieces: list[str | tuple[Evaluate, str]] = []  # a hole, with the name of the host's field that it ends in
    for piece in _PIECE.finditer(text.strip()):
        if piece["hole"] is not None:
            evaluate, found = compiler.value(piece["hole"])
            field = _LAST_FIELD.search(piece["hole"]) if found.origin[:1] in ((), ("context",)) else None
            pieces.append((evaluate, field[1] if field else ""))
        elif piece[0] in "{}":
            raise ExpressionError("message_brace")
        else:
            pieces.append(piece[0][0] if piece[0] in ("{{", "}}") else piece[0].replace("\n", " "))

    def fill(scope: Scope, scrub: Scrub) -> str:
        return "".join(p if isinstance(p, str) else _show(scope, p[0](scope), p[1], scrub) for p in pieces)

    return fill


def _show(scope: Scope, value: Any, field: str, scrub: Scrub) -> str:
    # An ORM may have fetched the field only now, after the host's secrets were gathered.
    if field and not isinstance(value, bool | None) and scrub({field: 0}) == {field: MASKED}:
        return MASKED
    if isinstance(value := as_data(value), datetime):
        value = value.replace(microsecond=0)
    shown = scrub(values.as_json(scope, value))
    if isinstance(value, Decimal | Fraction) and not isinstance(shown, str):
        return clip(spelled(value.normalize(EXACT) if isinstance(value, Decimal) else round(shown, 6)))
    if isinstance(shown, list) and shown and all(isinstance(item, str) for item in shown):
        return clip(", ".join(shown[:100]), 300)
    return clip(shown) if isinstance(shown, str) else quote(shown, 300)
