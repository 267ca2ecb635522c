"""The lists, and one list's rows: searching, adding, changing and removing."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from starlette.responses import JSONResponse, Response

from callvet.console.changes.edits import row_key
from callvet.console.changes.name_clashes import name_clashes
from callvet.console.editing import Cells, RowChange, TableRow, tidy_cells
from callvet.console.pages.list_view import ListView
from callvet.console.rendering import url
from callvet.console.visit import Page, Refusal, Visit
from callvet.data.diagnostics import Diagnostic
from callvet.reading.chinese import simplified
from callvet.reading.text import narrow
from callvet.wording import Phrase

_REMOVED = -1  # in place of a line, for a row that the draft removes
_MOST_CHOICES = 20


class ShownRow(NamedTuple):
    cells: Cells
    id: str
    state: Literal["", "added", "changed", "removed"]
    before: Cells  # as in the file
    mistakes: dict[str, Phrase]  # by column
    diagnostics: Sequence[Diagnostic]  # those that the engine found in its line, and that are at no one cell


class Editor(NamedTuple):
    """The row that is open for typing."""

    before: Cells | None  # None for a new one
    typed: Cells
    mistakes: dict[str, Phrase]


def overview(visit: Visit) -> Response:
    draft = visit.console.drafts.open_for(visit.user)
    return visit.page(
        "lists.html", edits=draft.edits if draft else {}, status=visit.console.engine.live.status
    )


def show(visit: Visit) -> Response:
    return _table_page(visit, ListView(visit))


def _table_page(visit: Visit, view: ListView, editor: Editor | None = None) -> Response:
    by_line: dict[int, list[Diagnostic]] = defaultdict(list)
    for each in () if view.edit.replacement else visit.console.files.mistakes(view.file):
        by_line[each.line].append(each)
    changed = {row_key(each.after): each for each in view.merged.changes if each.after}
    rows = _rows(view)
    if visit.query("show") == "draft":
        entries = {each.after.get("entry") for each in changed.values() if each.after}
        rows = [
            r for r in rows if r.line < 1 or (r.cells.get("entry") in entries and row_key(r.cells) in changed)
        ]
    elif visit.query("show") == "mistakes":
        rows = [row for row in rows if row.line in by_line]
    if entry := visit.query("entry"):
        rows = [row for row in rows if row.cells.get("entry") == entry]
    paged = visit.paged(_matching(rows, visit.query("q")))
    shown = [
        _shown(view, row, changed.get(row_key(row.cells)), by_line.get(row.line, ())) for row in paged.items
    ]
    return visit.page(
        "list.html",
        422 if editor else 200,
        view=view,
        paged=paged,
        rows=shown,
        editor=editor or (_opened(visit, view, shown) if view.may_edit else None),
        has_mistakes=bool(by_line),
        today=datetime.now(visit.rules.timezone).date().isoformat(),
        status=visit.console.engine.live.status,
    )


def _rows(view: ListView) -> list[TableRow]:
    """Those that the draft adds or removes come first, where the person will see them."""
    added = [row for row in view.table.rows if not row.line]
    removed = [TableRow(before, _REMOVED) for before, after in view.merged.changes if before and not after]
    return [*reversed(added), *removed, *(row for row in view.table.rows if row.line)]


def _matching(rows: list[TableRow], search: str) -> list[TableRow]:
    """The rows that hold every word. An entry that is the very text comes first."""
    wanted = narrow(search).casefold()
    for word in list(dict.fromkeys(search.casefold().split()))[:8]:
        forms = {word, narrow(word), simplified(word)}
        is_in = re.compile("|".join(map(re.escape, forms))).search
        rows = [row for row in rows if is_in("\n".join(row.cells.values()).casefold())]
    return sorted(rows, key=lambda row: row.cells.get("entry", "").casefold() != wanted) if wanted else rows


def _shown(
    view: ListView, row: TableRow, change: RowChange | None, diagnostics: Sequence[Diagnostic]
) -> ShownRow:
    id = f"row-{zlib.crc32(json.dumps(sorted(row.cells.items())).encode()):x}"
    if row.line == _REMOVED:
        return ShownRow(row.cells, id, "removed", row.cells, {}, ())
    mistakes = view.mistakes_in(row.cells) if change or diagnostics else {}
    if change:
        return ShownRow(
            row.cells, id, "changed" if change.before else "added", change.before or {}, mistakes, ()
        )
    return ShownRow(row.cells, id, "", row.cells, mistakes, () if mistakes else diagnostics)


def _opened(visit: Visit, view: ListView, rows: Sequence[ShownRow]) -> Editor | None:
    """The editor that the address asks for: `add=ENTRY`, `edit=ROW`, or `alias=NAME` for the first row."""
    if "add" in visit.request.query_params:
        typed = {"entry": entry} if (entry := visit.query("add")) else {}
        return Editor(None, typed, {n: m for n, m in _mistakes(view, None, typed).items() if n in typed})
    alias = visit.query("alias")
    for row in (row for row in rows if row.state != "removed" and (alias or row.id == visit.query("edit"))):
        typed = dict(row.cells)
        if alias:
            alias = f'"{alias}"' if any(mark in alias for mark in ",，;；、|") else alias
            typed["aliases"] = "; ".join(filter(None, [typed.get("aliases"), alias]))
        return Editor(row.cells, typed, _mistakes(view, row.cells, typed))
    return None


def _mistakes(view: ListView, before: Cells | None, typed: Cells) -> dict[str, Phrase]:
    cells = _tidied(view, before, typed)
    mistakes = view.mistakes_in(cells)
    if "entry" not in mistakes and cells.get("entry") != (before or {}).get("entry"):
        merged = view.table.merge([RowChange(None, cells)])
        if merged.conflicts or not merged.changes:
            mistakes["entry"] = Phrase("ui_already_listed")
    if "entry" not in mistakes and (view.about.allows or not view.about.blocks):
        mistakes = dict(name_clashes(view.table, cells, before)) | mistakes
    return mistakes


def _tidied(view: ListView, before: Cells | None, typed: Cells) -> Cells:
    """A cell that the person left alone stays exactly as it was."""
    kept = {
        name: text for name, text in (before or {}).items() if typed.get(name) == text.replace("\r\n", "\n")
    }
    return tidy_cells(view.table, typed) | kept


def _posted(visit: Visit, view: ListView) -> tuple[Cells | None, Cells]:
    """The row as the page showed it, and as it was typed."""
    try:
        before = json.loads(visit.field("before") or "null")
    except (ValueError, RecursionError):
        raise Refusal(400, "ui_bad_form") from None
    if before is not None and not (
        before and isinstance(before, dict) and all(isinstance(text, str) for text in before.values())
    ):
        raise Refusal(400, "ui_bad_form")
    return before, {name: text for name in view.titles if (text := visit.field(f"cell:{name}"))}


def check(visit: Visit) -> Response:
    view = ListView(visit)
    mistakes = _mistakes(view, *_posted(visit, view))
    return JSONResponse({f"cell:{name}": visit.words(mistake) for name, mistake in mistakes.items()})


def save(visit: Visit) -> Response:
    view = ListView(visit)
    before, typed = _posted(visit, view)
    action, back = visit.field("action"), visit.url_with(add=None, edit=None, alias=None)
    if action in ("remove", "revert") and before:
        reverted = [
            RowChange(each.after, each.before)
            for each in view.merged.changes
            if before == (each.after or each.before)
        ]
        view.add_to_draft(reverted if action == "revert" else [RowChange(before, None)])
        return visit.redirect(back, visit.say(f"ui_row_{action}_done", entry=before.get("entry", "")))
    if mistakes := _mistakes(view, before, typed):
        return _table_page(visit, view, Editor(before, typed, mistakes))
    cells = _tidied(view, before, typed)
    if cells == before:
        return visit.redirect(back)
    clashes = view.table.merge([RowChange(before, cells)]).conflicts
    view.add_to_draft([RowChange(before, cells)])
    if clashes:
        return visit.redirect("/review")
    back = back if before else url("lists", view.name) + ("?add=" if action == "another" else "")
    return visit.redirect(back, visit.say("ui_row_saved", entry=cells["entry"]))


def new_row(visit: Visit) -> Response:
    return visit.redirect(url("lists", ListView(visit).name, add=visit.query("entry") or " "))


def choose_entry(visit: Visit) -> Response:
    """Which entry a refused value is another name for."""
    view = ListView(visit)
    search = visit.query("q") if "q" in visit.request.query_params else visit.query("entry")
    rows = _matching(list(view.table.rows), search)
    return visit.page("list_alias.html", view=view, search=search, rows=rows[:_MOST_CHOICES], total=len(rows))


PAGES = [
    Page("GET", "/lists", "viewer", overview),
    Page("GET", "/lists/{name}", "viewer", show),
    Page("POST", "/lists/{name}", "editor", save),
    Page("POST", "/lists/{name}/check", "editor", check),
    Page("GET", "/lists/{name}/row", "editor", new_row),
    Page("GET", "/lists/{name}/alias", "editor", choose_entry),
]
