"""Settings and short ways to edit, for the tests in this folder."""

from callvet.console.editing import RowChange, read_table, write_changes
from callvet.loading.list_settings import Column, ListSettings

PLAIN = ListSettings("payees")
CAPS = ListSettings(
    "payees",
    columns={
        "entry": Column("id", "text", None),
        "cap": Column("cap", "number", None),
        "until": Column("until", "date", None),
    },
)
FULL = ListSettings(
    "payees",
    columns={
        "entry": Column("账号", "text", None),
        "aliases": Column("简称", "text", None),
        "from": Column("生效日期", "date", None),
        "until": Column("有效期至", "date", None),
        "cap": Column("单笔限额", "number"),
    },
)


def add(entry, **cells):
    return lambda table: RowChange(None, {"entry": entry, **cells})


def remove(entry):
    return lambda table: RowChange(row_of(table, entry), None)


def change(old, **cells):
    """A cell that is given as "" is emptied."""

    def made(table):
        before = row_of(table, old)
        return RowChange(before, {name: text for name, text in (before | cells).items() if text})

    return made


def note(text, header=""):
    return {f"note:{header}": text}


def row_of(table, entry):
    return table.rows[table.index[entry][0]].cells


def cells_of(table):
    return [row.cells for row in table.rows]


def edited(name, content, settings, *edits):
    """Text gives text, and bytes give bytes."""
    if isinstance(content, str):
        return edited(name, content.encode(), settings, *edits).decode()
    table = read_table(name, content, settings)
    merged = table.merge([edit(table) for edit in edits])
    assert not merged.conflicts
    return write_changes(name, content, settings, merged.changes)
