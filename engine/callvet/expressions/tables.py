"""The slips in a list or in `values` that show only when it is set beside what an expression looks for in it.

A table may well hold more than one field can take, so a stranger alone is no slip.
"""

import ast
import re
from collections.abc import Iterator
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import OSA

from callvet.data.quoting import quote
from callvet.expressions.checks import shown
from callvet.expressions.environment import Environment
from callvet.expressions.syntax import ExpressionError
from callvet.expressions.types import Type
from callvet.reading.dates import read_iso
from callvet.reading.entries import Entries, as_number
from callvet.wording import Phrase


def lookup_in(node: ast.AST, key: Type, table: Type, environment: Environment) -> None:
    """For `key in table`, `table[key]` and `get(table, key)`."""
    members = table.constant
    if len(table.origin) > 1 and isinstance(members, dict | list | Entries):
        for member, hint in _slips(key, members, environment):
            error = ExpressionError("table_slip", member=quote(member), part=shown(node), hint=hint)
            error.place = environment.locate(table.origin, member)
            raise error


def against(node: ast.AST, operand: Type, other: Type, environment: Environment) -> None:
    """Dates compare as text, so one that is spelt another way would compare wrongly."""
    if _is_dated(operand) and isinstance(other.constant, str) and read_iso(other.constant) is None:
        error = ExpressionError("expression_date", value=quote(other.constant))
        error.place = environment.locate(other.origin, None) if other.origin else None
        raise error


def _is_dated(found: Type) -> bool:
    declared = found.shape and found.kinds == {"text"} and found.shape.keyword("format")
    return found.kinds == {"date"} or declared in ("date", "date-time")


def _slips(
    key: Type, table: dict[str, Any] | list[Any] | Entries, environment: Environment
) -> Iterator[tuple[Any, Phrase]]:
    members = table.names if isinstance(table, Entries) else table
    texts = (member for member in members if isinstance(member, str))
    if _is_dated(key):
        yield from ((text, Phrase("how_date")) for text in texts if read_iso(text) is None)
    elif key.kinds == {"number"}:  # a table by number may have a key such as `default`, but not `1OO1`
        strays = (t for t in texts if isinstance(table, list) or (t[:1].isdigit() and as_number(t) is None))
        yield from ((text, Phrase("how_integer")) for text in strays)
    elif key.kinds == {"text"}:
        yield from ((m, Phrase("how_string")) for m in members if type(m) in (int, float, bool))
        options = environment.choices.get(key.origin) or (key.shape and key.shape.options) or []
        names = {option for option in options if isinstance(option, str)}
        strangers = [text for text in texts if text not in names] if names else []
        for name in sorted(names) if strangers else ():
            present = table.covers(name) if isinstance(table, Entries) else name in table
            if not present and (near := _near(name, strangers)):
                yield near, Phrase("meant", name=quote(name))


def _near(name: str, strangers: list[str]) -> str | None:
    """The same letters in another case or order; or, in a longer name, one slip that is not in a digit."""
    for text, _, _ in process.extract(
        name, strangers, scorer=OSA.distance, processor=str.casefold, score_cutoff=1
    ):
        same_digits = re.findall(r"\d", text) == re.findall(r"\d", name)
        if same_digits and (len(name) > 5 or sorted(text.casefold()) == sorted(name.casefold())):
            return str(text) if len(name) > 2 or text.casefold() == name.casefold() else None
    return None
