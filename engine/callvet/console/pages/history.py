"""The history of changes, and undoing one."""

from functools import partial

from starlette.responses import Response

from callvet.console.changes.history import Change
from callvet.console.changes.undoing import DraftInTheWay, can_undo, undone
from callvet.console.database import digest_or_none
from callvet.console.rendering import url
from callvet.console.visit import Page, Refusal, Visit, whole_number

_CHANGES_A_PAGE = 20
_ROWS_A_PAGE = 100


def _change(visit: Visit) -> Change:
    change = visit.console.history.get(whole_number(visit.request.path_params["id"]))
    if change is None:
        raise Refusal(404, "ui_not_found")
    return change


def overview(visit: Visit) -> Response:
    history = visit.console.history
    paged = visit.paged(history.ids(), _CHANGES_A_PAGE)
    return visit.page(
        "history.html", paged=paged, changes=[history.get(id, in_brief=True) for id in paged.items]
    )


def show(visit: Visit) -> Response:
    files, change = visit.console.files, _change(visit)
    paged = visit.paged(range(max(each.total for each in change.differences)), _ROWS_A_PAGE)
    is_loading = files.settled() is None
    in_force = [files.in_force(each.file) for each in change.differences]
    return visit.page(
        "change.html",
        change=change,
        paged=paged,
        start=(paged.number - 1) * _ROWS_A_PAGE,
        most=_ROWS_A_PAGE,
        is_loading=is_loading,
        is_in_force=[digest_or_none(each) for each in in_force]
        == [each.after for each in change.differences],
        can_undo=any(can_undo(files, each) for each in change.differences),
    )


def undo(visit: Visit) -> Response:
    files, change = visit.console.files, _change(visit)
    undoing = {
        each.file: partial(undone, files, each) for each in change.differences if can_undo(files, each)
    }
    try:
        visit.console.drafts.change(visit.user, undoing)
    except DraftInTheWay:
        return visit.redirect(url("history", change.id), visit.say("ui_draft_in_the_way"), "warn")
    if not any(visit.console.drafts.edit_of(visit.user, file).size for file in undoing):
        return visit.redirect(url("history", change.id), visit.say("ui_nothing_to_undo"), "warn")
    return visit.redirect("/review", visit.say("ui_undo_drafted"))


PAGES = [
    Page("GET", "/history", "viewer", overview),
    Page("GET", "/history/{id}", "viewer", show),
    Page("POST", "/history/{id}/undo", "editor", undo),
]
