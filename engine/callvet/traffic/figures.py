"""The counts behind the report, taken in one pass over the log."""

from collections import defaultdict
from datetime import datetime

from callvet.traffic.facts import Facts, Sent, Unlisted, is_word
from callvet.traffic.retries import Refused, Rejection, Retries, corrected_value
from callvet.traffic.tally import Counts, Tally

_MOST_KEPT = 5  # rules and values of one rejection, while it waits for its retry
_MOST_ENUMS = 200


class Figures:
    """The report's counts. In each tally a call counts once for a key, however many problems it has there."""

    def __init__(self) -> None:
        self.total: Counts = defaultdict(int)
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

    def add(self, call: Facts) -> None:
        """Count one call. Calls must come in the log's order, which decides what is a retry and what is forgotten."""
        stamp, self.language, tool, status, conversation, observed, blame, sent = call
        logged, fields, rules, causes, unlisted = blame
        time = datetime.fromisoformat(stamp)
        if self.last is None or time > self.last:
            self.first, self.last = self.first or time, time
        elif self.first is None or time < self.first:
            self.first = time
        self.total[status] += 1
        if observed:
            self.total["observed"] += 1
            self.total[f"observed {status}"] += 1
        if logged:
            self.total["logged"] += 1
        self.hours.add(stamp[:13], status)
        self.tools.add(tool, "calls", status)
        carried: list[tuple[str, Refused]] = []
        for rejection in self._retries.take(conversation, tool, time) if conversation else ():
            carried += self._retried(rejection, sent)
        for field, outcome in fields:
            self.fields.add((tool, field), outcome)
        for rule, outcome in rules:
            self.rules.add((tool, rule), outcome)
        for cause in causes:
            self.causes.add(cause, "count")
        refused = self._refused(tool, unlisted) if unlisted else []
        if status != "reject" or observed:  # the model was told nothing, so its next call is no retry
            return
        if not conversation:
            self.total["untraced"] += 1
            return
        rejecting = [rule for rule, outcome in rules if outcome == "reject"]
        if carried:
            refused = list(dict.fromkeys(refused + carried))
        rejection = Rejection(time, tool, tuple(rejecting[:_MOST_KEPT]), tuple(refused[:_MOST_KEPT]))
        self._retries.hold(conversation, rejection)

    def _refused(self, tool: str, unlisted: list[Unlisted]) -> list[tuple[str, Refused]]:
        """Count the values that are not on a list, and give each with its path."""
        found = {}
        for path, field, value, place, choices in unlisted:
            if choices is not None:
                if (tool, field) not in self.enums and len(self.enums) >= _MOST_ENUMS:
                    continue
                self.enums[tool, field] = choices
            found[Refused(tool, field, value, place)] = path
        for refused in found:
            self.refused.add(refused, "count")
        return [(path, refused) for refused, path in found.items()]

    def _retried(self, rejection: Rejection, sent: Sent | None) -> tuple[tuple[str, Refused], ...]:
        """Count a retry. If it was rejected too (`sent` is None), give back the values that still wait."""
        names = ("retried",) if sent is None else ("retried", "recovered")
        for name in names:
            self.total[name] += 1
        self.tools.add(rejection.tool, *names)
        for rule in rejection.rules:
            self.rules.add((rejection.tool, rule), *names)
        if sent is None:
            return rejection.refused
        for path, refused in rejection.refused:
            if is_word(used := corrected_value(*sent, path)):
                self.replaced.add((refused, used), "count")
        return ()
