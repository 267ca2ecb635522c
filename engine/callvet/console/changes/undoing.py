"""Putting the opposite of a past change into a draft, where it is reviewed like any other."""

from callvet.console.changes.differences import Difference
from callvet.console.changes.edits import Edit, Replacement, ValueChange, texts_of
from callvet.console.changes.staff_files import StaffFiles
from callvet.console.database import digest_or_none
from callvet.console.editing import RowChange


class DraftInTheWay(Exception):
    """The whole file would have to be put back, and the draft has edits to it that would be lost."""


def can_undo(files: StaffFiles, past: Difference) -> bool:
    is_kept = past.before is None or files.is_stored(past.before)
    return files.is_staff(past.file) and past.before != past.after and is_kept


def undone(files: StaffFiles, past: Difference, edit: Edit) -> Edit:
    """A file that has not changed since goes back byte for byte. Otherwise later changes to it are kept."""
    base = files.base(files.scan(), past.file, edit)
    is_unchanged = not edit.size and digest_or_none(base) == past.after
    if is_unchanged or _needs_whole_file(files, past, base):
        if edit.size:
            raise DraftInTheWay
        return Edit(Replacement(past.after, past.before))
    if past.kind == "values":
        opposite = [ValueChange(path, after, before) for path, before, after in past.values]
        return edit.with_values(opposite, texts_of(files.values(past.file, base)))
    mine = files.merged(past.file, base, edit)
    return edit.with_rows(mine, mine.table.merge([RowChange(after, before) for before, after in past.rows]))


def _needs_whole_file(files: StaffFiles, past: Difference, base: bytes | None) -> bool:
    """Whether the change cannot be undone row by row, or value by value."""
    if not (past.is_readable and past.before and past.after):
        return True
    if past.kind == "values":
        return bool(past.added or past.removed)  # the console only sets the values that are there
    return files.table(past.file, base).locked is not None
