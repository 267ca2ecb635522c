"""What publishing a draft would write: its edits, merged into the files as they now are."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from callvet.console.changes.edits import Edit, ValueChange, is_conflict, texts_of
from callvet.console.changes.staff_files import StaffFiles
from callvet.console.database import digest_or_none
from callvet.console.editing import Conflict, EditError, Merged, RowChange, write_changes, write_values
from callvet.data.quoting import printable
from callvet.loading.files import NOT_READ, Snapshot, Unreadable
from callvet.wording import Phrase

MOST_MISTAKES = 1000


class ValueConflict(NamedTuple):
    change: ValueChange
    found: str | None


class Plan(NamedTuple):
    """For one file. `after` means nothing unless `is_sound`."""

    file: str
    before: bytes | None
    after: bytes | None
    row_conflicts: Sequence[Conflict] = ()
    value_conflicts: Sequence[ValueConflict] = ()
    replaces_other: bool = False  # the file is no longer the one that the draft's replacement was made for
    error: Phrase | None = None
    row_mistakes: Sequence[tuple[str, Phrase]] = ()  # each with its entry
    headers: Mapping[str, str] = {}  # of a list, by column

    @property
    def has_conflicts(self) -> bool:
        return bool(self.row_conflicts or self.value_conflicts or self.replaces_other)

    @property
    def is_sound(self) -> bool:
        return not (self.has_conflicts or self.error or self.row_mistakes)


def plans(files: StaffFiles, snapshot: Snapshot, edits: Mapping[str, Edit]) -> list[Plan]:
    """A file that is linked under several names changes under all of them, so each name gets a plan."""
    found = {file: _plan(files, snapshot, file, edit) for file, edit in edits.items()}
    for each in [each for each in found.values() if each.is_sound and each.after is not None]:
        for other in files.same_files(snapshot, each.file):
            if found.setdefault(other, Plan(other, each.before, each.after)).after != each.after:
                found[each.file] = each._replace(error=Phrase("ui_same_file", other=printable(other)))
    return list(found.values())


def _plan(files: StaffFiles, snapshot: Snapshot, file: str, edit: Edit) -> Plan:
    before, base = files.content(snapshot, file), files.base(snapshot, file, edit)
    found = Plan(file, before, base)
    if not files.is_staff(file):  # an engineer has since put rules in it
        return found._replace(error=Phrase("ui_not_staff_file"))
    if isinstance(content := snapshot.get(file), Unreadable) and (content != NOT_READ or before is None):
        return found._replace(error=Phrase("ui_file_unreadable"))
    if edit.replacement and digest_or_none(before) not in edit.replacement:
        return found._replace(replaces_other=True)
    if not (edit.rows or edit.values):
        return found
    if base is None:
        return found._replace(error=Phrase("ui_file_gone"))
    try:
        return _with_rows(files, found, base, edit) if edit.rows else _with_values(files, found, base, edit)
    except EditError as error:
        return found._replace(error=error.phrase)


def _with_rows(files: StaffFiles, found: Plan, base: bytes, edit: Edit) -> Plan:
    merged = files.merged(found.file, base, edit)
    found = found._replace(headers={column.name: column.header for column in merged.table.columns})
    if merged.table.locked and (merged.changes or merged.conflicts):
        return found._replace(error=merged.table.locked)
    if merged.conflicts or not merged.changes:
        return found._replace(row_conflicts=merged.conflicts)
    if mistakes := list(islice(_row_mistakes(files, found.file, merged), MOST_MISTAKES + 1)):
        return found._replace(row_mistakes=mistakes)
    return found._replace(after=write_changes(found.file, base, files.settings(found.file), merged.changes))


def _row_mistakes(files: StaffFiles, file: str, merged: Merged) -> Iterator[tuple[str, Phrase]]:
    """Those in the cells that the draft changes. Loading the result would not find them all.

    A blocklist refuses `A #late`, but YAML must save that in quotes, and the loader takes a quoted entry as meant.
    """
    for before, after in merged.changes:
        if after is None:
            continue
        for name, mistake in files.mistakes_in(file, merged.table, after).items():
            if before is None or before.get(name) != after.get(name):
                yield after.get("entry", ""), mistake


def _with_values(files: StaffFiles, found: Plan, base: bytes, edit: Edit) -> Plan:
    texts = texts_of(files.values(found.file, base))
    if conflicts := [
        ValueConflict(each, texts.get(each.path)) for each in edit.values if is_conflict(each, texts)
    ]:
        return found._replace(value_conflicts=conflicts)
    changes = {each.path: each.after or "" for each in edit.values if texts.get(each.path) != each.after}
    return found._replace(
        after=write_values(found.file, base, changes, files.numbers_in_force(found.file)) if changes else base
    )


def with_conflict_decided(
    files: StaffFiles, snapshot: Snapshot, file: str, edit: Edit, which: int | None, mine: bool
) -> Edit:
    """The edit with one of its conflicts decided, by position, or with all of them."""
    base = files.base(snapshot, file, edit)
    if edit.replacement and _plan(files, snapshot, file, Edit(edit.replacement)).replaces_other:
        now = files.content(snapshot, file)
        replacement = edit.replacement._replace(before=digest_or_none(now))
        return edit._replace(replacement=replacement if mine else None)
    if edit.values:
        texts = texts_of(files.values(file, base))
        conflicts = [each for each in edit.values if is_conflict(each, texts)]
        decided = {each.path: each for index, each in enumerate(conflicts) if which in (None, index)}
        kept = [each._replace(before=texts[path]) for path, each in decided.items() if mine and path in texts]
        return edit._replace(values=[*(each for each in edit.values if each.path not in decided), *kept])
    merged = files.merged(file, base, edit)
    others = [each for index, each in enumerate(merged.conflicts) if which not in (None, index)]
    insisted = [each for index, each in enumerate(merged.conflicts) if mine and which in (None, index)]
    more = merged.table.merge([_over_theirs(each) for each in insisted if each.found or each.change.after])
    return edit.with_rows(merged._replace(conflicts=others), more)


def _over_theirs(conflict: Conflict) -> RowChange:
    """The cells that the draft changed win. The other person's changes to other cells of the row are kept."""
    (before, after), found = conflict
    if before is None or after is None or found is None:
        return RowChange(found, after)
    cells = found | {
        name: after.get(name, "") for name in before | after if before.get(name) != after.get(name)
    }
    return RowChange(found, {name: text for name, text in cells.items() if text})
