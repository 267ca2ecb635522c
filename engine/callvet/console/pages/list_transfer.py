"""Bringing rows into a list from a paste or a file, and downloading it."""

import secrets
from pathlib import PurePosixPath
from typing import Literal, NamedTuple
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.responses import Response

from callvet.console.changes.drafts import replacing
from callvet.console.changes.edits import Edit, Replacement
from callvet.console.changes.importing import imported
from callvet.console.database import digest_or_none
from callvet.console.editing import EditError, download, guess_columns, read_pasted, read_upload, rows_from
from callvet.console.pages.list_view import ListView
from callvet.console.rendering import url
from callvet.console.visit import Page, Refusal, Visit, whole_number
from callvet.data import limits
from callvet.wording import Phrase

_MOST_COLUMNS = 100
_CHECKED_ROWS = 200  # while the columns are chosen. The review checks them all
_SHOWN_ROWS = 8
_TYPES = {".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".csv": "text/csv"}


class Upload(NamedTuple):
    """Kept in memory while its columns are chosen, one for each person."""

    id: str
    sheets: dict[str, list[list[str]]]


def start(visit: Visit, mistake: Phrase | None = None) -> Response:
    return visit.page("list_import.html", 422 if mistake else 200, view=ListView(visit), mistake=mistake)


def receive(visit: Visit) -> Response:
    view, file = ListView(visit), visit.form.get("file")
    try:
        if not (isinstance(file, UploadFile) and file.filename):
            sheets = {"": read_pasted(visit.field("pasted"))}
        elif len(content := file.file.read()) > limits.FILE_BYTES:
            raise Refusal(413, "ui_too_large")
        elif view.locked:
            return _replace_file(visit, view, file.filename, content)
        else:
            sheets = read_upload(file.filename, content)
    except EditError as error:
        return start(visit, error.phrase)
    sheets = {name: grid for name, grid in sheets.items() if any(map(any, grid))}
    if not sheets or view.locked:
        return start(visit, view.locked or Phrase("ui_import_nothing"))
    upload = visit.console.uploads[visit.user.key] = Upload(secrets.token_hex(8), sheets)
    return visit.redirect(url("lists", view.name, "import", upload.id))


def _replace_file(visit: Visit, view: ListView, filename: str, content: bytes) -> Response:
    if not filename.lower().endswith(ending := PurePosixPath(view.file).suffix.lower()):
        return start(visit, Phrase("ui_import_ending", ending=ending))
    before = digest_or_none(view.content)
    edit = Edit(Replacement(before, visit.console.database.keep(content)))
    visit.console.drafts.change(visit.user, {view.file: replacing(edit)})
    return visit.redirect("/review")


def choose_columns(visit: Visit) -> Response:
    view, upload = ListView(visit), visit.console.uploads.get(visit.user.key)
    if not isinstance(upload, Upload) or upload.id != visit.request.path_params["upload"]:
        return visit.redirect(url("lists", view.name, "import"), visit.say("ui_import_again"), "warn")
    sheet = list(upload.sheets)[min(whole_number(visit.field("sheet")), len(upload.sheets) - 1)]
    grid = upload.sheets[sheet]
    skip, names = guess_columns(view.table, view.about.settings, grid)
    names = names[:_MOST_COLUMNS]
    if visit.field("chosen_for") == visit.field("sheet") != "":
        skip = whole_number(visit.field("skip"))
        posted = [visit.field(f"column-{index}") for index in range(len(names))]
        names = [name if name in view.titles else None for name in posted]
    chosen = [name for name in names if name]
    mistake = None
    if "entry" not in chosen:
        mistake = Phrase("ui_import_no_entry", column=view.titles.get("entry", ""))
    elif len(set(chosen)) < len(chosen):
        mistake = Phrase("ui_import_twice")
    elif visit.field("action") == "import":
        try:
            return _import(visit, view, grid, skip, names)
        except EditError as error:
            mistake = error.phrase
    try:
        first = rows_from(view.table, grid[: skip + _CHECKED_ROWS], skip, names) if "entry" in chosen else []
    except EditError as error:
        first, mistake = [], error.phrase
    changes = imported(view.table, first, chosen, replaces=False)
    checked = [(each, view.mistakes_in(each.after or {})) for each in changes]
    return visit.page(
        "list_columns.html",
        view=view,
        sheets=list(upload.sheets),
        sheet=sheet,
        grid=grid,
        skip=skip,
        names=names,
        mistake=mistake,
        sample=sorted(checked, key=lambda each: not each[1])[:_SHOWN_ROWS],
    )


def _import(
    visit: Visit, view: ListView, grid: list[list[str]], skip: int, names: list[str | None]
) -> Response:
    if not (rows := rows_from(view.table, grid, skip, names)):
        raise EditError(Phrase("ui_import_nothing"))
    changes = imported(view.table, rows, set(filter(None, names)), replaces=visit.field("replace") == "yes")
    merged = view.table.merge(changes)
    if merged.conflicts:
        entries = [
            (each.change.after or each.change.before or {}).get("entry", "") for each in merged.conflicts
        ]
        raise EditError(Phrase("ui_import_repeated", entries=list(dict.fromkeys(entries))[:5]))
    view.add_to_draft(changes)
    visit.console.uploads.pop(visit.user.key, None)
    if not merged.changes:
        return visit.redirect(url("lists", view.name), visit.say("ui_import_same"))
    return visit.redirect(
        url("lists", view.name, show="draft"), visit.say("ui_import_done", count=len(merged.changes))
    )


def send_file(visit: Visit) -> Response:
    view, wanted = ListView(visit), visit.request.query_params.getlist("column")
    if visit.query("format") == "original" and view.content is not None:
        return _attachment(PurePosixPath(view.file).name, view.content)
    if visit.query("format") not in ("xlsx", "csv"):
        return visit.page("list_download.html", view=view, mistake=None)
    format: Literal["xlsx", "csv"] = "csv" if visit.query("format") == "csv" else "xlsx"
    columns = [
        column._replace(header=view.titles[column.name])
        for column in view.table.columns
        if column.name in wanted or column.name == "entry"
    ]
    try:
        return _attachment(
            f"{view.name}.{format}", download(columns, (row.cells for row in view.table.rows), format)
        )
    except EditError as error:
        return visit.page("list_download.html", 422, view=view, mistake=error.phrase)


def _attachment(filename: str, content: bytes) -> Response:
    kind = _TYPES.get(PurePosixPath(filename).suffix.lower(), "application/octet-stream")
    disposition = f"attachment; filename*=UTF-8''{quote(filename, safe='', errors='replace')}"
    return Response(content, headers={"content-type": kind, "content-disposition": disposition})


PAGES = [
    Page("GET", "/lists/{name}/import", "editor", start),
    Page("POST", "/lists/{name}/import", "editor", receive),
    Page("GET", "/lists/{name}/import/{upload}", "editor", choose_columns),
    Page("POST", "/lists/{name}/import/{upload}", "editor", choose_columns),
    Page("GET", "/lists/{name}/download", "viewer", send_file),
]
