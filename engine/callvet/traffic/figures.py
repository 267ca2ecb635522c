"""The counts behind the report, taken in one pass over the log."""

import re
from collections import Counter
from datetime import datetime
from typing import Any

from callvet.data.feedback import FAILURES
from callvet.data.findings import MASKED
from callvet.traffic.counters import UNKNOWN
from callvet.traffic.retries import Refused, Rejection, Retries, final_value
from callvet.traffic.rows import Row
from callvet.traffic.tally import Tally

_POSITION = re.compile(r"(?<![^.])[0-9]+(?![^.])")
_WIDTH = 80  # of a name or value that is kept as a key
_MOST_KEPT = 5  # rules and values of one rejection, while it waits for its retry
_MOST_ENUMS = 200


class Figures:
    """In every tally, a call counts once for a key, however many problems it has there."""

    def __init__(self) -> None:
        self.total: Counter[str] = Counter()
        self.first: datetime | None = None
        self.last: datetime | None = None
        self.language = "en"
        self.hours: Tally[str] = Tally(50_000)
        self.tools: Tally[str] = Tally()
        self.fields: Tally[tuple[str, str]] = Tally()
        self.rules: Tally[tuple[str, str]] = Tally()
        self.causes: Tally[tuple[str, str, str]] = Tally()  # by code, tool, and field, rule or made-up name
        self.refused: Tally[Refused] = Tally(20_000)
        self.replaced: Tally[tuple[Refused, str]] = Tally(20_000)  # by what the retry used instead
        self.enums: dict[tuple[str, str], list[str]] = {}
        self._retries = Retries()

    @property
    def exact(self) -> bool:
        return self._retries.exact and all(t.exact for t in vars(self).values() if isinstance(t, Tally))

    def add(self, row: Row) -> None:
        tool, time = UNKNOWN if row.problems and row.is_unknown_tool else row.tool[:128], row.time
        self.first, self.last = min(self.first or time, time), max(self.last or time, time)
        self.language = row.language
        self.total[row.status] += 1
        if row.observed:
            self.total.update(("observed", f"observed {row.status}"))
        if row.observed or row.status not in ("reject", "confirm"):
            self.total["logged"] += any(problem["severity"] == "log" for problem in row.problems)
        self.hours.add(time.isoformat()[:13], row.status)
        self.tools.add(tool, "calls", row.status)
        carried = [
            r for rejection in self._retries.answered_by(row, tool) for r in self._retried(rejection, row)
        ]
        if row.problems or row.corrections:
            self._blame(row, tool)
        if row.status == "reject":
            self.total["untraced"] += not (row.conversation or row.observed)
            rejections = [problem for problem in row.problems if problem["severity"] == "reject"]
            rules = tuple(dict.fromkeys(problem["rule"][:_WIDTH] for problem in rejections))
            refused = tuple(dict.fromkeys([*self._causes(row, tool, rejections), *carried]))
            if not row.observed:  # the model was told nothing, so its next call is no retry
                self._retries.wait(row, Rejection(time, tool, rules[:_MOST_KEPT], refused[:_MOST_KEPT]))

    def _blame(self, row: Row, tool: str) -> None:
        items = [(p, p["severity"][:10]) for p in row.problems] + [(c, "corrected") for c in row.corrections]
        for field, outcome in {(_field(item["path"]), outcome) for item, outcome in items if item["path"]}:
            self.fields.add((tool, field), outcome)
        for rule, outcome in {(item["rule"][:_WIDTH], outcome) for item, outcome in items}:
            self.rules.add((tool, rule), outcome)
        for correction in row.corrections:
            if correction["reason"] == "alias" and type(before := correction.get("before")) is str:
                self.causes.add(("aliased", tool, f"{_field(correction['path'])}={before[:_WIDTH]}"), "count")

    def _causes(self, row: Row, tool: str, problems: list[dict[str, Any]]) -> list[tuple[str, Refused]]:
        causes, refused = set(), {}
        for problem in problems:
            code, field, value = problem["code"], _field(problem["path"]), problem.get("value")
            if code in ("missing", "unknown_argument"):
                causes.add((code, tool, field))
            elif code in FAILURES:
                causes.add(("failure", tool, problem["rule"][:_WIDTH]))
            elif tool == UNKNOWN:
                causes.add(("unknown_tool", tool, row.tool[:_WIDTH]))
            elif _is_word(value) and ("list" in problem or self._note_enum(tool, field, problem)):
                refused[Refused(tool, field, str(value), str(problem.get("list", ""))[:200])] = problem[
                    "path"
                ][:200]
        for cause in causes:
            self.causes.add(cause, "count")
        for key in refused:
            self.refused.add(key, "count")
        return [(path, key) for key, path in refused.items()]

    def _note_enum(self, tool: str, field: str, problem: dict[str, Any]) -> bool:
        choices = problem.get("choices")
        if problem["rule"] != "schema" or type(choices) is not list or not all(map(_is_word, choices)):
            return False
        if (tool, field) in self.enums or len(self.enums) < _MOST_ENUMS:
            self.enums[tool, field] = choices[:100]
        return (tool, field) in self.enums

    def _retried(self, rejection: Rejection, row: Row) -> tuple[tuple[str, Refused], ...]:
        """Count a retry. If it was rejected too, give back the values that still wait for a replacement."""
        names = ("retried",) if row.status == "reject" else ("retried", "recovered")
        self.total.update(names)
        self.tools.add(rejection.tool, *names)
        for rule in rejection.rules:
            self.rules.add((rejection.tool, rule), *names)
        if row.status == "reject":
            return rejection.refused
        for path, refused in rejection.refused:
            if _is_word(used := final_value(row, path)):
                self.replaced.add((refused, used), "count")
        return ()


def _field(path: str) -> str:
    return _POSITION.sub("*", path[:_WIDTH])


def _is_word(value: Any) -> bool:
    """Whether it could be a list's entry."""
    return (
        type(value) is str
        and 0 < len(value.strip()) == len(value) <= _WIDTH
        and value.isprintable()
        and MASKED not in value
    )
