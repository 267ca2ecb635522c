"""Reviewing a draft, and publishing it or sending it to a second person."""

from concurrent.futures import wait
from functools import partial

from starlette.responses import Response

from callvet.checking.failures import logger
from callvet.console.calls import describe
from callvet.console.changes import effects
from callvet.console.changes.drafts import Draft, replacing
from callvet.console.changes.edits import Edit
from callvet.console.changes.plans import with_conflict_decided
from callvet.console.changes.previews import Preview
from callvet.console.changes.publishing import Outdated
from callvet.console.rendering import url
from callvet.console.visit import Page, Refusal, Visit, whole_number
from callvet.data.store import StoreError

LONGEST_REASON = 500
_PAGE_SECONDS = 0.2  # after which the page shows progress instead
_PUBLISH_SECONDS = 60


def _draft(visit: Visit) -> Draft:
    """The one that the address names. An open draft is its owner's alone."""
    draft = visit.console.drafts.get(whole_number(visit.request.path_params["id"]))
    if draft is None or (draft.state == "open" and not draft.belongs_to(visit.user)):
        raise Refusal(404, "ui_draft_gone")
    return draft


def _own(visit: Visit, is_open: bool) -> Draft:
    draft = _draft(visit)
    if not draft.belongs_to(visit.user) or (draft.state == "open") != is_open:
        raise Refusal(403, "ui_not_your_draft")
    return draft


def _address(draft: Draft) -> str:
    return "/review" if draft.state == "open" else url("review", draft.id)


def _finished(preview: Preview | None, seconds: float) -> bool:
    if preview and wait([preview.finished], seconds).done:
        preview.finished.result()
        return True
    return False


def _page(visit: Visit, draft: Draft | None, problem: str = "", status: int = 200) -> Response:
    console = visit.console
    preview = draft and console.previews.of(draft, patience=0, fresh=not problem)
    return visit.page(
        "review.html",
        status,
        draft=draft,
        preview=preview,
        is_ready=_finished(preview, _PAGE_SECONDS),
        sent=console.drafts.sent() if draft is None or draft.state == "open" else [],
        open_elsewhere=[file for file in draft.edits if console.files.is_open_elsewhere(file)]
        if draft
        else [],
        describe=describe,
        days=effects.DAYS,
        problem=problem,
        longest_reason=LONGEST_REASON,
    )


def show_own(visit: Visit) -> Response:
    return _page(visit, visit.console.drafts.open_for(visit.user))


def show_sent(visit: Visit) -> Response:
    return _page(visit, _draft(visit))


def publish(visit: Visit) -> Response:
    """The form holds the key of the preview that the person saw, so that nothing else is published in their name."""
    console, draft = visit.console, _draft(visit)
    is_own = draft.belongs_to(visit.user)
    if draft.state != ("open" if is_own else "submitted"):
        raise Refusal(403, "ui_needs_second_person" if draft.state == "submitted" else "ui_draft_gone")
    preview = console.previews.of(draft, patience=2)
    if preview is None or preview.key != visit.field("key") or not _finished(preview, _PUBLISH_SECONDS):
        return visit.redirect(_address(draft), visit.say("ui_review_outdated"), "warn")
    reason = visit.field("reason").strip()[:LONGEST_REASON] if is_own else draft.reason
    if preview.rules is None or preview.changes_nothing:
        return _page(visit, draft, visit.say("ui_cannot_publish"), 409)
    if not reason:
        return _page(visit, draft, visit.say("ui_reason_needed"), 422)
    if (preview.shrunk or preview.jumps) and visit.field("sure") != "yes":
        return _page(visit, draft, visit.say("ui_sure_needed"), 422)
    if preview.needs_review and is_own:
        console.drafts.submit(draft, reason)
        return visit.redirect("/review", visit.say("ui_submitted"))
    try:
        return visit.redirect(
            url("history", console.publisher.publish(draft, preview, visit.user, reason), new=1)
        )
    except Outdated:
        return visit.redirect(_address(draft), visit.say("ui_review_outdated"), "warn")
    except (OSError, StoreError) as error:
        logger.error("a change could not be published: %s", error)
        cause = "ui_cannot_write" if isinstance(error, OSError) else "ui_cannot_accept"
        return _page(visit, draft, visit.say(cause), 503)


def discard(visit: Visit) -> Response:
    draft = _own(visit, is_open=True)
    if draft.version != visit.field("version"):  # it has edits that the person did not see on that page
        return visit.redirect("/review", visit.say("ui_review_outdated"), "warn")
    files = [file for file in draft.edits if visit.field("file") in ("", file)]
    visit.console.drafts.change(visit.user, dict.fromkeys(files, replacing(Edit())))
    return visit.redirect("/review", visit.say("ui_discarded"))


def decide_conflict(visit: Visit) -> Response:
    console, draft, file = visit.console, _own(visit, is_open=True), visit.field("file")
    snapshot = console.files.scan()
    if file not in draft.edits or console.previews.key(draft, snapshot) != visit.field("key"):
        return visit.redirect("/review", visit.say("ui_review_outdated"), "warn")
    which = whole_number(visit.field("which")) if visit.field("which") else None
    decide = partial(
        with_conflict_decided, console.files, snapshot, file, which=which, mine=visit.field("keep") == "mine"
    )
    console.drafts.change(visit.user, {file: decide})
    return visit.redirect("/review")


def send_back(visit: Visit) -> Response:
    draft = _draft(visit)
    if draft.state != "submitted" or draft.belongs_to(visit.user):
        raise Refusal(403, "ui_draft_gone")
    visit.console.drafts.send_back(draft, visit.user, visit.field("reply").strip()[:LONGEST_REASON])
    return visit.redirect("/review", visit.say("ui_sent_back", name=draft.owner))


def take_back(visit: Visit) -> Response:
    if not visit.console.drafts.reopen(draft := _own(visit, is_open=False), visit.user):
        return visit.redirect(_address(draft), visit.say("ui_draft_in_the_way"), "warn")
    return visit.redirect("/review")


PAGES = [
    Page("GET", "/review", "viewer", show_own),
    Page("GET", "/review/{id}", "viewer", show_sent),
    Page("POST", "/review/{id}/publish", "editor", publish),
    Page("POST", "/review/{id}/discard", "editor", discard),
    Page("POST", "/review/{id}/conflict", "editor", decide_conflict),
    Page("POST", "/review/{id}/send-back", "editor", send_back),
    Page("POST", "/review/{id}/take-back", "editor", take_back),
]
