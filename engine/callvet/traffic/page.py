"""The report as one HTML page. It has no script and fetches nothing, and all text in it is escaped."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files
from typing import Any

from callvet.traffic import report
from callvet.wording import say

_STACK = ("reject", "confirm", "corrected", "warn", "pass")  # from the foot of a bar
_COLOURS = {
    "rejected": "reject",
    "corrected": "corrected",
    "held": "confirm",
    "warned": "warn",
    "logged": "warn",
    "retries": "good",
}
_NAMES = ("tool", "field", "rule")


def page(data: dict[str, Any], notes: list[str]) -> str:
    language = data["language"]
    title = say(language, "report_title")
    body = [_tag("h1", title), _tag("p", report.period(data), "quiet")]
    if data["calls"]:
        body += [_tag("p", note) for note in report.not_enforced(data)]
        body += [*_cards(data), *_advice(data), *_timeline(data)]
        body += [part for table in report.tables(data) for part in _table(table)]
    body += [_tag("p", note, "quiet") for note in notes]
    style = (files("callvet.traffic") / "page.css").read_text("utf-8")
    return "\n".join(
        [
            f'<!doctype html>\n<html lang="{language}">\n<head>\n<meta charset="utf-8">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"{_tag('title', title)}\n<style>\n{style}</style>\n</head>\n<body>",
            *body,
            "</body>\n</html>\n",
        ]
    )


def _tag(name: str, text: str, classes: str = "") -> str:
    return (
        f'<{name} class="{classes}">{escape(text)}</{name}>'
        if classes
        else f"<{name}>{escape(text)}</{name}>"
    )


def _cards(data: dict[str, Any]) -> Iterator[str]:
    language, calls, retries = data["language"], data["calls"], data["retries"]
    cards = [(name, data["statuses"][_COLOURS[name]], calls) for name in ("rejected", "corrected", "held")]
    yield '<div class="cards">'
    for name, part, whole in [*cards, ("retries", retries["retry_succeeded"], retries["retried"])]:
        yield f'<div class="card {_COLOURS[name]}">{_tag("span", say(language, f"report_{name}"))}'
        yield _tag("b", report.percent(part, whole) if whole else "-")
        yield (
            _tag("span", say(language, "report_of", part=f"{part:,}", whole=f"{whole:,}"), "quiet") + "</div>"
        )
    yield "</div>"


def _advice(data: dict[str, Any]) -> Iterator[str]:
    language = data["language"]
    yield f"<section>{_tag('h2', say(language, 'report_advice'))}<ol>"
    for advice in data["advice"]:
        yield f"<li>{_tag('span', format(advice['count'], ','), 'count')}<div>{_sentence(advice['text'])}"
        if "paste" in advice:
            yield f'<div class="quiet">{_sentence(advice["how"])}</div>{_tag("pre", advice["paste"])}'
        yield "</div></li>"
    note = report.more(data, "advice") if data["advice"] else say(language, "report_no_advice")
    yield f"</ol>{_tag('p', note, 'quiet') if note else ''}</section>"


def _sentence(text: str) -> str:
    """A sentence as HTML, with backticked names as code. With an odd number of backticks, it is left as text."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    return "".join(_tag("code", part) if index % 2 else escape(part) for index, part in enumerate(parts))


def _timeline(data: dict[str, Any]) -> Iterator[str]:
    language, bars = data["language"], data["timeline"]
    names = {status: say(language, f"report_status_{status}") for status in _STACK}
    tallest = max(sum(bar[status] for status in _STACK) for bar in bars)
    title = say(language, "report_timeline")
    yield f'<section>{_tag("h2", title)}<div class="legend">'
    yield from (_tag("span", name, status) for status, name in names.items())
    yield f"</div>{_tag('div', format(tallest, ','), 'quiet scale')}"
    yield f'<div class="chart" role="img" aria-label="{title}">'
    for bar in bars:
        shown = [status for status in _STACK if bar[status]]
        about = "\n".join([bar["start"], *(f"{names[status]} {bar[status]:,}" for status in shown)])
        parts = "".join(f'<i class="{s}" style="height:{bar[s] / tallest:.2%}"></i>' for s in shown)
        yield f'<div title="{escape(about)}">{parts}</div>'
    ends = dict.fromkeys(bar["start"] for bar in (bars[0], bars[-1]))
    yield f'</div><div class="axis quiet">{"".join(_tag("span", end) for end in ends)}</div></section>'


def _table(table: report.Table) -> Iterator[str]:
    yield f"<section>{_tag('h2', table.title)}<table><thead><tr>"
    yield from (
        _tag("th", head, "" if c in _NAMES else "number")
        for c, head in zip(table.columns, table.heads, strict=True)
    )
    yield "</tr></thead><tbody>"
    for row in table.rows:
        yield "<tr>"
        for column, cell in zip(table.columns, row, strict=True):
            if cell.share:
                bar = f'<div class="bar"><i class="{_COLOURS[column]}" style="width:{cell.share:.1%}"></i></div>'
                yield f'<td class="number">{escape(cell.text)}{bar}</td>'
            else:
                yield _tag("td", cell.text, "" if column in _NAMES else "number")
        yield "</tr>"
    yield f"</tbody></table>{_tag('p', table.note, 'quiet') if table.note else ''}</section>"
