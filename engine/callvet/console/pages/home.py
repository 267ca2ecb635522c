"""Whether the files are in force, what waits for someone, and how calls are going."""

from collections import Counter

from starlette.responses import Response

from callvet.console.changes.drafts import replacing
from callvet.console.changes.edits import Edit, Replacement
from callvet.console.database import digest_or_none
from callvet.console.rendering import visible
from callvet.console.visit import Page, Refusal, Visit
from callvet.data.quoting import printable

_DAYS = 14
_FEW = 5


def show(visit: Visit) -> Response:
    console, calls = visit.console, visit.console.calls
    is_loading = console.files.settled() is None
    status = console.engine.live.status
    latest = calls.latest() if calls else None
    days = calls.daily_counts(_DAYS) if calls else []
    for _, counts in days:
        counts["pass"] += counts.pop("warn", 0)
    held_back = [file for file in status.held_back if console.files.is_staff(file)]
    return visit.page(
        "home.html",
        status=status,
        is_loading=is_loading,
        latest=latest,
        # A service may have another revision for good reasons, such as tools of its own, but not an earlier one.
        is_behind=latest is not None
        and latest.revision in console.past_revisions - {status.revision}
        and (latest.time - status.loaded_at).total_seconds() > 10,
        held_back=held_back,
        others=[each for each in status.diagnostics if each.file not in map(printable, held_back)],
        days=days,
        busiest=max((counts.total() for _, counts in days), default=0),
        totals=sum((counts for _, counts in days), Counter[str]()),
        often_refused=calls.often_refused(_FEW) if calls else [],
        sent=console.drafts.sent(),
        changes=[console.history.get(id, in_brief=True) for id in console.history.ids()[:3]],
    )


def mend(visit: Visit) -> Response:
    """For a file that is held back: draft putting back what is in force, or keeping the file as it now is."""
    console = visit.console
    file = {visible(each): each for each in console.engine.live.status.held_back}.get(visit.field("file"))
    if file is None or not console.files.is_staff(file):
        raise Refusal(404, "ui_not_found")
    if console.drafts.edit_of(visit.user, file).size:
        return visit.redirect("/review", visit.say("ui_draft_in_the_way"), "warn")
    now = console.files.content(console.files.scan(), file)
    wanted = now if visit.field("keep") == "yes" else console.files.in_force(file)
    replacement = Replacement(digest_or_none(now), None if wanted is None else console.database.keep(wanted))
    console.drafts.change(visit.user, {file: replacing(Edit(replacement))})
    return visit.redirect("/review")


PAGES = [Page("GET", "/", "viewer", show), Page("POST", "/mend", "editor", mend)]
