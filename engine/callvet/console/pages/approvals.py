"""Approvals: the calls that wait in the inbox, and deciding on them."""

from collections.abc import Iterable
from typing import NamedTuple

from starlette.responses import Response

from callvet.checking.ruleset import Rule
from callvet.console.accounts import key_of
from callvet.console.exact_values import Shown, shown
from callvet.console.sentences import rule_sentence
from callvet.console.sentences.messages import translated
from callvet.console.sentences.rules import declared_context
from callvet.console.sentences.words import Words, path_label
from callvet.console.visit import Page, Tone, Visit
from callvet.data.approvals import Approval
from callvet.data.store import StoreError
from callvet.wording import LANGUAGES, Phrase

_OWN_REASONS = (
    "needs_approval",
    "not_met_confirm",
    "approval_repeat",
    "approval_declined",
    "approval_changed",
)
_PAGE_SIZE = 20
_LONGEST_REASON = 500  # the most that the caller is told


class Waiting(NamedTuple):
    approval: Approval
    description: str
    arguments: Shown
    caller: Shown
    reasons: list[str]
    rules: list[Words]  # those that asked, as they stand now and in the reader's language
    is_own: bool


def inbox(visit: Visit) -> Response:
    try:
        paged = visit.paged(visit.console.engine.approvals.waiting(), _PAGE_SIZE)
    except StoreError:
        return visit.page("approvals.html", 503, paged=None)
    visit.console.inbox_size = paged.total
    requests = [_waiting(visit, each) for each in paged.items]
    return visit.page("approvals.html", paged=paged, requests=requests, longest_reason=_LONGEST_REASON)


def _waiting(visit: Visit, approval: Approval) -> Waiting:
    tool, context = visit.rules.tools.get(approval.tool), declared_context(visit.rules)
    asking = {r.name: r for r in (tool.rules if tool else ()) if r.fingerprint in approval.rules}
    return Waiting(
        approval,
        tool.description if tool else "",
        shown(approval.arguments, tool.shape if tool else None),
        shown({path_label(context, (key,)): value for key, value in approval.caller.items()}),
        [_in_language(reason, asking.values(), visit.language) for reason in approval.reasons],
        [rule_sentence(visit.rules, tool, name, visit.language) for name in asking if tool],
        _is_own(visit, approval),
    )


def _in_language(reason: str, asking: Iterable[Rule], language: str) -> str:
    """A reason is stored in the rules' language, after its field's name if it has one. Not all can be translated."""
    for phrase in map(Phrase, _OWN_REASONS):
        if reason in (phrase.render(each, "user") for each in LANGUAGES):
            return phrase.render(language, "user")
    for rule in asking:
        field, colon, message = reason.partition(": ") if rule.field and ": " in reason else ("", "", reason)
        if found := translated(rule, message, language):
            return field + colon + found
    return reason


def _is_own(visit: Visit, approval: Approval) -> bool:
    """Whichever of the caller's keys holds the name, and in any letter case."""
    return any(key_of(str(value).strip()) == visit.user.key for value in approval.caller.values())


def approve(visit: Visit) -> Response:
    return _decide(visit, None)


def deny(visit: Visit) -> Response:
    reason = " ".join(visit.field("reason").split())
    if not 0 < len(reason) <= _LONGEST_REASON:
        return _back(visit, "needs_reason", "bad", longest=_LONGEST_REASON)
    return _decide(visit, reason)


def _decide(visit: Visit, reason: str | None) -> Response:
    """With a reason, deny."""
    approvals, id, by = visit.console.engine.approvals, visit.request.path_params["id"], visit.user.name
    try:
        found = approvals.get(id)
        if found and found.in_inbox and found.state == "waiting":
            if reason is None and _is_own(visit, found):
                return _back(visit, "own", "bad")
            if approvals.approve(id, by=by) if reason is None else approvals.deny(id, by=by, reason=reason):
                return _back(visit, "approved" if reason is None else "denied", "good", tool=found.tool)
            found = approvals.get(id)
    except StoreError:
        return _back(visit, "not_saved", "bad")
    if found is None or not found.in_inbox or found.state == "waiting":
        return _back(visit, "gone", "warn")
    return _back(visit, f"already_{found.state}", "warn", by=found.by, reason=found.reason or "—")


def _back(visit: Visit, key: str, tone: Tone, **parameters: object) -> Response:
    return visit.redirect("/approvals", visit.say(f"ui_approvals_{key}", **parameters), tone)


PAGES = [
    Page("GET", "/approvals", "viewer", inbox),
    Page("POST", "/approvals/{id}/approve", "approver", approve),
    Page("POST", "/approvals/{id}/deny", "approver", deny),
]
