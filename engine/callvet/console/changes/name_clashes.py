"""Whether a typed row uses a name that another entry of its allowlist already has."""

from collections.abc import Iterator, Sequence

from callvet.console.editing import Cells, Table, entry_of
from callvet.console.editing.merging import overlap
from callvet.data.quoting import quote
from callvet.loading.cell_values import CellError
from callvet.loading.sheets import read_aliases
from callvet.reading.text import fold
from callvet.wording import Phrase

_MOST_NAMES = 20


def name_clashes(table: Table, cells: Cells, before: Cells | None) -> Iterator[tuple[str, Phrase]]:
    """Each with its column. It is a quick look, for the page: loading the draft finds any that it misses."""
    entry = entry_of(cells)
    for column, name in [("entry", entry), *(("aliases", each) for each in _aliases(cells)[:_MOST_NAMES])]:
        rough = name.casefold()
        near = [row.cells for row in table.rows if rough in row.cells.get("aliases", "").casefold()]
        if column == "entry":
            owners = [other for other in near if name in _aliases(other)]
        else:
            owners = [other for other in near if fold(name) in map(fold, _aliases(other))]
            owners += [table.rows[position].cells for position in table.index.get(name, ())]
        for other in owners:
            if other != before and entry_of(other) != entry and overlap(cells, other):
                yield column, Phrase("ui_name_taken", name=quote(name), entry=quote(entry_of(other)))


def _aliases(cells: Cells) -> Sequence[str]:
    try:
        return read_aliases(cells.get("aliases", ""))
    except CellError:
        return ()
