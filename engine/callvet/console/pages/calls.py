"""Searching the decision log, and one call in plain words."""

from contextlib import suppress
from datetime import UTC, date, datetime
from typing import NamedTuple

from starlette.responses import Response

from callvet.console.calls import VERDICTS, CallIndex, Described, Search, describe, verdict_of
from callvet.console.calls.terms import LONGEST_SEARCH
from callvet.console.sentences import rule_sentence
from callvet.console.visit import Page, Refusal, Visit
from callvet.reading.text import normalized
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.rows import Row

_PAGE_SIZE = 50


class Shown(NamedTuple):
    """All that a template sees of a call. The row itself may hold what the present rules mask."""

    id: int
    time: datetime
    verdict: str
    is_dry_run: bool
    words: Described


def _shown(visit: Visit, id_: int, row: Row) -> Shown:
    time = row.time.astimezone(visit.rules.timezone or UTC)
    return Shown(id_, time, verdict_of(row), row.dry_run, describe(row, visit.rules, visit.language))


def _id(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 19 and int(text) < 2**63 else None


def _day(text: str) -> date | None:
    """A browser with no date picker sends what was typed."""
    for form in "%Y-%m-%d", "%Y/%m/%d", "%Y年%m月%d日":
        with suppress(ValueError):
            return datetime.strptime(normalized("NFKC", text), form).date()
    return None


def search_calls(visit: Visit) -> Response:
    index: CallIndex | None = visit.console.calls
    if index is None:
        return visit.page("calls_no_log.html")
    query, progress = visit.query, index.progress()
    search = Search(query("caller"), query("tool"), query("value"), query("verdict"), _day(query("day")))
    mistake = ""
    if query("day") and search.day is None:
        mistake = visit.say("ui_calls_bad_day")
    elif len(search.value) > LONGEST_SEARCH:
        mistake = visit.say("ui_calls_too_long", most=LONGEST_SEARCH)
    before = _id(query("before"))
    rows, left, is_more = ([], 0, False) if mistake else index.search(search, _PAGE_SIZE, before)
    as_caller = search._replace(
        caller=search.value, value=""
    )  # people type a caller's id into the first box too
    if search.value and not (rows or mistake or search.caller or before) and index.search(as_caller, 1).calls:
        return visit.redirect(visit.url_with(caller=search.value, value=None))
    tools = {name: name for name in sorted(visit.rules.tools)} | {UNKNOWN: visit.say("ui_calls_other_tools")}
    return visit.page(
        "calls.html",
        400 if mistake else 200,
        search=search,
        is_filtered=any(search) or bool(mistake),
        is_first_page=before is None,
        mistake=mistake,
        calls=[_shown(visit, *each) for each in rows],
        left=left,
        is_more=is_more,
        tools=tools | ({search.tool: search.tool} if search.tool and search.tool not in tools else {}),
        verdicts=VERDICTS,
        progress=progress,
        failure=index.failure,
    )


def show_call(visit: Visit) -> Response:
    index: CallIndex | None = visit.console.calls
    id_ = _id(visit.request.path_params["id"])
    if index is None or id_ is None:
        raise Refusal(404, "ui_not_found")
    progress = index.progress()
    if (row := index.get(id_)) is None:
        if progress is None:
            raise Refusal(404, "ui_calls_gone")
        return visit.page("calls_waiting.html", progress=progress)
    call = _shown(visit, id_, row)
    unlisted = dict.fromkeys((each.lists[0], each.unlisted) for each in call.words.details if each.unlisted)
    return visit.page(
        "call.html",
        call=call,
        sentences={
            found: rule_sentence(visit.rules, visit.rules.tools[found[0]], found[1], visit.language)
            for found in {each.rule for each in call.words.details if each.rule}
        },
        is_of_other_rules=row.revision != visit.rules.revision,
        refused=[found for each in list(unlisted)[:3] if (found := index.refused(*each))],
    )


PAGES = [Page("GET", "/calls", "viewer", search_calls), Page("GET", "/calls/{id}", "viewer", show_call)]
