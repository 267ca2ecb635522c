"""Staff files as tables and values, and edits written back so that each file keeps its format. No web in here."""

from callvet.console.editing.downloads import download
from callvet.console.editing.list_files import read_table, write_changes
from callvet.console.editing.rows import (
    NOTE,
    Cells,
    Column,
    Conflict,
    EditError,
    RowChange,
    TableRow,
    entry_of,
)
from callvet.console.editing.table import Merged, Table, diff
from callvet.console.editing.typed_rows import check_cells, tidy_cells
from callvet.console.editing.uploads import guess_columns, read_pasted, read_upload, rows_from
from callvet.console.editing.values import (
    Value,
    check_value,
    limits_on,
    read_values,
    tidy_value,
    value_bounds,
    write_values,
)

__all__ = [
    "NOTE",
    "Cells",
    "Column",
    "Conflict",
    "EditError",
    "Merged",
    "RowChange",
    "Table",
    "TableRow",
    "Value",
    "check_cells",
    "check_value",
    "diff",
    "download",
    "entry_of",
    "guess_columns",
    "limits_on",
    "read_pasted",
    "read_table",
    "read_upload",
    "read_values",
    "rows_from",
    "tidy_cells",
    "tidy_value",
    "value_bounds",
    "write_changes",
    "write_values",
]
