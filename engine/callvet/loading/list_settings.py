"""What engineers say about a staff list, under `lists` in a rule file."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from callvet.data.diagnostics import Place
from callvet.data.quoting import quote
from callvet.expressions.checks import meant
from callvet.expressions.values import MISSING
from callvet.loading.cell_values import CellError, ColumnReader
from callvet.reading.text import fold, misspelt, visible
from callvet.schemas.patterns import PatternError, whole_matcher
from callvet.sources.mistakes import Mistake, Mistakes
from callvet.sources.nodes import Node
from callvet.wording import Phrase

# The columns that callvet itself reads, with their types. Any other is data for rules.
OWN_COLUMNS = {"entry": "text", "aliases": "text", "from": "date", "until": "date"}


class Column(NamedTuple):
    header: str
    type: str
    default: Any = MISSING  # what a blank cell means


@dataclass(frozen=True)
class ListSettings:
    """The settings that bear on how a list's file is read. An unchanged file is read again if these change."""

    name: str
    titles: dict[str, str] = field(default_factory=dict)  # by language
    public: bool = False
    pattern: str | None = None
    sheet: str | None = None
    columns: dict[str, Column] = field(default_factory=dict)  # by our name for each

    @property
    def data_columns(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if name not in ("entry", "aliases")}

    @property
    def data_types(self) -> dict[str, str]:
        return {name: column.type for name, column in self.data_columns.items()}


def header_form(text: str) -> str:
    """The form in which headers are compared: without letter case, spacing, or a `*` or colon at either end."""
    return fold(visible(text).strip().strip("*＊:：").strip())


def titles_of(node: Node) -> dict[str, str]:
    title = node.take("title", {})
    return {"en": title} if isinstance(title, str) else title


def list_settings(name: str, node: Node, mistakes: Mistakes) -> ListSettings:
    pattern = node.get("pattern")
    try:
        if pattern:
            whole_matcher(pattern.value)
    except PatternError:
        assert pattern
        mistakes.add(pattern.place, "bad_pattern", pattern=quote(pattern.value))
        pattern = None
    columns: dict[str, Column] = {}
    headers: dict[str, Place] = {}
    for key, place, about in node.pairs("columns"):
        if not about.damaged:
            columns[key] = column = _column(key, place, about, mistakes)
            if (first := headers.setdefault(header_form(column.header), place)) is not place:
                mistakes.add(place, "defined_twice", name=quote(column.header), other=first)
    sheet, title = node.get("sheet"), node.get("title")
    return ListSettings(
        name,
        titles_of(node) if title and not title.damaged else {},
        node.take("reveal", False),
        pattern.value if pattern else None,
        sheet.text if sheet else None,
        columns,
    )


def _column(name: str, place: Place, node: Node, mistakes: Mistakes) -> Column:
    header = (node.get("header") or node).text or name
    if name in OWN_COLUMNS:
        if node.get("default") or node.take("type", OWN_COLUMNS[name]) != OWN_COLUMNS[name]:
            mistakes.add(place, "column_own", name=name)
        return Column(header, OWN_COLUMNS[name], None)
    if not node.get("type") and (slip := misspelt_column(name, place)):
        mistakes.append(slip)
    column = Column(header, node.take("type", "text"))
    if (default := node.get("default")) is None:
        return column
    try:
        value = None if default.value is None else ColumnReader(column.type, (), ".").read(default.text or "")
    except CellError as error:
        mistakes.append(Mistake(default.place, error.phrase))
        value = None
    return column._replace(default=value)


def misspelt_column(name: str, place: Place) -> Mistake | None:
    """The mistake for a name such as `untill`, which would be data that nothing reads, so no entry would expire."""
    for own in OWN_COLUMNS:
        if misspelt(name, own):
            return Mistake(place, Phrase("column_misspelt", name=quote(name), hint=meant(own, [own])))
    return None
