"""The report as JSON data, and its tables in words. The terminal and the page both show these."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from callvet.data.findings import Status
from callvet.data.quoting import clip
from callvet.traffic.advice import advise
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.facts import Facts
from callvet.traffic.figures import Figures
from callvet.traffic.rows import VERSION, Skipped
from callvet.traffic.tally import Counts
from callvet.wording import LANGUAGES, say

_MOST_BARS = 120
_COLUMNS = {
    "tools": ("tool", "calls", "rejected", "corrected", "retries"),
    "fields": ("tool", "field", "rejected", "corrected"),
    "rules": ("tool", "rule", "rejected", "corrected", "held", "warned", "logged", "retries"),
}
_COUNTS = {
    "rejected": "reject",
    "corrected": "corrected",
    "held": "confirm",
    "warned": "warn",
    "logged": "log",
}


class Cell(NamedTuple):
    text: str
    share: float | None = None


class Table(NamedTuple):
    title: str
    columns: tuple[str, ...]
    heads: list[str]
    rows: list[list[Cell]]
    note: str


def summary(calls_in_order: Iterable[Facts], language: str | None, top: int, least: int) -> dict[str, Any]:
    """The report as JSON data. Each list is cut to its `top` entries, and advice needs `least` occurrences.

    With no language given, that of the logged rules is used.
    """
    figures = Figures()
    for call in calls_in_order:
        figures.add(call)
    language = language or (figures.language if figures.language in LANGUAGES else "en")
    total = figures.total
    calls = sum(total[status] for status in Status)

    def rates(tool: str, counts: Counts) -> dict[str, Any]:
        of_tool = figures.tools.counts.get(tool)
        of = max(of_tool["calls"] if of_tool else 1, *(counts[s] for s in Status), 1)
        found = {name: counts[status] for name, status in _COUNTS.items()}
        return {
            "calls": of,
            **found,
            "failure_rate": counts["reject"] / of,
            "correction_rate": counts["corrected"] / of,
        }

    worst = ("reject", "corrected", "confirm", "warn", "log", "calls")
    lists = {
        "tools": [{"tool": t, **rates(t, c), **_retries(c)} for t, c in figures.tools.ranked(*worst)],
        "fields": [{"tool": t, "field": f, **rates(t, c)} for (t, f), c in figures.fields.ranked(*worst)],
        "rules": [
            {"tool": t, "rule": r, **rates(t, c), **_retries(c)} for (t, r), c in figures.rules.ranked(*worst)
        ],
        "advice": advise(figures, language, least),
    }
    return {
        "language": language,
        "calls": calls,
        "first": figures.first and figures.first.isoformat(),
        "last": figures.last and figures.last.isoformat(),
        "statuses": {status.value: total[status] for status in Status},
        "observed": {
            "calls": total["observed"],
            **{name: total[f"observed {_COUNTS[name]}"] for name in ("rejected", "held", "corrected")},
        },
        "logged": total["logged"],
        "retries": {**_retries(total), "without_conversation": total["untraced"]},
        "exact": figures.exact,
        **{name: items[:top] for name, items in lists.items()},
        "omitted": {name: max(len(items) - top, 0) for name, items in lists.items()},
        "timeline": _timeline(figures.hours.counts),
    }


def _retries(counts: Counts) -> dict[str, int]:
    return {"retried": counts["retried"], "retry_succeeded": counts["recovered"]}


def _timeline(hours: dict[str, Counts]) -> list[dict[str, Any]]:
    """Counts by the hour, the day or as many days as keep the bars few, quiet periods included."""
    if not hours:
        return []
    first, last = datetime.fromisoformat(min(hours)), datetime.fromisoformat(max(hours))
    step, width = timedelta(hours=1), len("2026-09-01 10:00")
    if last - first > timedelta(days=3):
        first, width = first.replace(hour=0), len("2026-09-01")
        step = timedelta(days=(last - first).days // _MOST_BARS + 1)
    bars: list[Counter[str]] = [Counter() for _ in range((last - first) // step + 1)]
    for hour, counts in hours.items():
        bars[(datetime.fromisoformat(hour) - first) // step].update(counts)
    return [
        {"start": (first + index * step).isoformat(" ")[:width], **{s.value: bar[s] for s in Status}}
        for index, bar in enumerate(bars)
    ]


def percent(part: int, whole: int) -> str:
    share = part / whole if whole else 0
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def period(data: dict[str, Any]) -> str:
    if not data["calls"]:
        return say(data["language"], "report_empty")
    first, last = (data[end][:16].replace("T", " ") for end in ("first", "last"))
    return say(data["language"], "report_period", calls=f"{data['calls']:,}", first=first, last=last)


def not_enforced(data: dict[str, Any]) -> list[str]:
    """What would have been stopped, by the tools that are observed and by the rules that only log."""
    language, observed = data["language"], {name: f"{count:,}" for name, count in data["observed"].items()}
    found = [say(language, "report_observed", count=observed.pop("calls"), **observed)] * bool(
        data["observed"]["calls"]
    )
    return found + [say(language, "report_logged_note", count=f"{data['logged']:,}")] * bool(data["logged"])


def tables(data: dict[str, Any]) -> list[Table]:
    language = data["language"]
    unused = () if any(rule["logged"] for rule in data["rules"]) else ("logged",)
    shown = {name: tuple(c for c in columns if c not in unused) for name, columns in _COLUMNS.items()}
    return [
        Table(
            say(language, f"report_by_{name}"),
            columns,
            [say(language, f"report_{column}") for column in columns],
            [[_cell(item, column, language) for column in columns] for item in data[name]],
            more(data, name),
        )
        for name, columns in shown.items()
        if data[name]
    ]


def more(data: dict[str, Any], name: str) -> str:
    count = data["omitted"][name]
    return say(data["language"], "report_more", count=f"{count:,}") if count else ""


def _cell(item: dict[str, Any], column: str, language: str) -> Cell:
    if column == "retries":
        part, whole = item["retry_succeeded"], item["retried"]
        return Cell(f"{part:,}/{whole:,} ({percent(part, whole)})", part / whole) if whole else Cell("-", 0)
    value = item[column]
    if column in _COUNTS:
        return Cell(f"{value:,} ({percent(value, item['calls'])})" if value else "-", value / item["calls"])
    if column == "calls":
        return Cell(f"{value:,}")
    return Cell(say(language, "report_unknown") if value == UNKNOWN else clip(value, 48))


def notes(data: dict[str, Any]) -> list[str]:
    """What a reader must know to trust the figures."""
    untraced, language = data["retries"]["without_conversation"], data["language"]
    found = [say(language, "report_untraced", count=f"{untraced:,}")] if untraced else []
    return found if data["exact"] else [*found, say(language, "report_inexact")]


def skipped_notes(skipped: Skipped, language: str) -> list[str]:
    found = []
    if skipped.unreadable:
        found.append(
            say(language, "log_unreadable", count=f"{skipped.unreadable:,}", line=skipped.first_unreadable)
        )
    if skipped.newer:
        found.append(
            say(
                language, "log_newer", count=f"{skipped.newer:,}", version=skipped.newest_version, own=VERSION
            )
        )
    return found
