"""Mistakes in a list or in `values` that show only beside the expression that looks something up in it.

A table may serve several fields, so an entry that one field cannot take is not in itself a mistake.
"""

import ast
import re
from collections.abc import Iterator
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import OSA

from callvet.data.quoting import quote
from callvet.expressions.checks import named, shown
from callvet.expressions.environment import Environment, Gap, Uses
from callvet.expressions.syntax import ExpressionError
from callvet.expressions.types import Cells, Kinds, Type
from callvet.expressions.values import MISSING, kind
from callvet.reading.dates import read_iso
from callvet.reading.entries import Entries, as_number
from callvet.reading.numbers import EXACT, exact, spelled
from callvet.reading.text import misspelt
from callvet.wording import Phrase


def lookup_in(node: ast.AST, key: Type, table: Type, environment: Environment) -> None:
    """Refuse a table with an entry that looks like a slip. For `key in table`, `table[key]` and `get(table, key)`."""
    members = table.constant
    if len(table.origin) > 1 and isinstance(members, dict | list | Entries):
        for member, hint in _slips(key, members, environment):
            error = ExpressionError("table_slip", member=quote(member), part=shown(node), hint=hint)
            error.place = environment.locate(table.origin, member)
            raise error


def cells(parent: Type, key: Type, environment: Environment) -> Cells:
    """What `parent[key]` may be, where the parent is a table under `values` or a member of one."""
    if isinstance(parent.constant, Entries):  # where no type is declared, a wrong one is the list's mistake
        rows = parent.constant.rows[:1] if set(parent.origin[1:]) & set(environment.undeclared) else ()
        return tuple(((*parent.origin, row.entry), row.data) for row in rows)
    is_table = parent.origin[:1] == ("values",) and parent.origin[1:] and isinstance(parent.constant, dict)
    keys = [key.constant] if isinstance(key.constant, str) else _options(key, environment)
    return tuple(
        ((*origin, name), table[name])
        for origin, table in (((parent.origin, parent.constant),) if is_table else parent.cells)
        if isinstance(table, dict)
        for name in (table if keys is None else map(_as_key, keys))
        if name in table
    )


def gaps(node: ast.AST, parent: Type, key: Type, environment: Environment) -> Iterator[Gap]:
    """Each value that `key` may have and the table lacks. Whether the rule guards against it is checked later."""
    is_table = parent.origin[1:] and isinstance(parent.constant, dict | Entries)
    for origin, table in ((parent.origin, parent.constant),) if is_table else parent.cells:
        if isinstance(key.constant, str) and isinstance(table, dict):
            slips = (name for name in table if key.constant not in table and misspelt(name, key.constant))
            if slip := next(slips, None):
                hint = Phrase("meant", name=quote(key.constant))
                error = ExpressionError("table_slip", member=quote(slip), part=shown(node), hint=hint)
                error.place = environment.locate(origin, slip)
                raise error
        elif isinstance(table, dict) or (isinstance(table, Entries) and table.columns):
            wanted = _options(key, environment) if key.constant is MISSING else [key.constant]
            for value in wanted or ():
                if not (_as_key(value) in table if isinstance(table, dict) else table.record(_as_key(value))):
                    yield Gap(key.origin, value, environment.locate(origin, None))


def _options(key: Type, environment: Environment) -> list[Any] | None:
    options = environment.choices.get(key.origin) or (key.shape and key.shape.options)
    return [option for option in options if type(option) in (str, int, float)] if options else None


def _as_key(value: Any) -> str:
    return value if isinstance(value, str) else spelled(exact(value).normalize(EXACT))


def usable(node: ast.AST, found: Type, wanted: Kinds, uses: Uses, environment: Environment) -> None:
    """Refuse a table with a cell of the wrong kind, such as `USD: 七百` among numbers, on which calls would fail."""
    spelt = wanted == {"number"} and found.kinds == {"number", "text"}  # such text is read as its number
    for origin, value in found.cells:
        if value is None and wanted == {"number"} and origin[0] == "values":
            uses.nulls[origin] = environment.locate(origin, None)
        if value is None or kind(value) in wanted:
            continue
        if not (
            isinstance(value, str) and (value in uses.compared or (spelt and as_number(value) is not None))
        ):
            error = ExpressionError("table_cell", value=quote(value), part=shown(node), wanted=named(wanted))
            error.place = environment.locate(origin, None)
            raise error


def against(node: ast.AST, operand: Type, other: Type, environment: Environment) -> None:
    """Refuse a constant that is compared with a date and is not written as one, since dates compare as text."""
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
