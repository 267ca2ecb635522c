"""One list as one person sees it: the file, with their draft laid over it."""

from collections.abc import Sequence

from callvet.console.changes.edits import Edit
from callvet.console.editing import Cells, RowChange
from callvet.console.visit import Refusal, Visit
from callvet.wording import Phrase


class ListView:
    def __init__(self, visit: Visit) -> None:
        """Of the list that the address names. One whose file is gone is shown as it stays in force."""
        self._visit, self._files = visit, visit.console.files
        self.name: str = visit.request.path_params["name"]
        if self.name not in visit.rules.staff_lists:
            raise Refusal(404, "ui_not_found")
        self.about = visit.rules.staff_lists[self.name]
        self.file, self.title = self.about.file, visit.list_title(self.name)
        self.edit = visit.console.drafts.edit_of(visit.user, self.file)
        self._snapshot = self._files.scan()
        self.content = self._files.content(self._snapshot, self.file)
        base = self._files.base(self._snapshot, self.file, self.edit)
        self.merged = self._files.merged(
            self.file, self._files.in_force(self.file) if base is None else base, self.edit
        )
        self.table = self.merged.table
        self.locked = Phrase("ui_file_gone") if base is None else self.table.locked
        self.may_edit = visit.user.may("editor") and not self.locked
        self.titles = {
            each.name: visit.titles.of_column(each.name, each.header) for each in self.table.columns
        }

    def mistakes_in(self, cells: Cells) -> dict[str, Phrase]:
        return self._files.mistakes_in(self.file, self.table, cells)

    def add_to_draft(self, changes: Sequence[RowChange]) -> None:
        """One that does not fit the list as it now is stays in the draft, as a conflict to be decided in the review."""
        if self.locked:
            raise Refusal(409, self.locked.key, **self.locked.parameters)

        def with_changes(edit: Edit) -> Edit:
            mine = self._files.merged(self.file, self._files.base(self._snapshot, self.file, edit), edit)
            return edit.with_rows(mine, mine.table.merge(changes))

        self._visit.console.drafts.change(self._visit.user, {self.file: with_changes})
