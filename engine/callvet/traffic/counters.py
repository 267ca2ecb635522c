"""The live figures of one engine."""

from collections import Counter, defaultdict
from itertools import count
from typing import Any, Protocol

from callvet.data.findings import Status
from callvet.data.verdict import Verdict

UNKNOWN = "(unknown)"  # stands for every tool that the rules do not have, so that figures stay few


class Observer(Protocol):
    """Hears of what the counters count, as it happens."""

    def checked(self, verdict: Verdict, tool: str, seconds: float) -> None: ...

    def reloaded(self, refused: bool) -> None: ...

    def log_failed(self) -> None: ...


class Counters:
    """Counts that are exact under threads, since `next` on a `count` is atomic. A lock could be left held by a fork."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, ...], count[int]] = {}
        # Plain passes by tool. Most calls are those, and `next(passes[tool])` is the quickest way to count one.
        self.passes: defaultdict[str, count[int]] = defaultdict(count)

    def add(self, *key: str) -> None:
        next(self._counts.get(key) or self._counts.setdefault(key, count()))

    def snapshot(self) -> dict[str, Any]:
        counts = Counter({key: _value(counter) for key, counter in self._counts.copy().items()})
        counts.update(
            {("call", tool, "pass"): _value(counter) for tool, counter in self.passes.copy().items()}
        )
        tools: dict[str, dict[str, int]] = {}
        rules: dict[str, dict[str, int]] = {}
        statuses: Counter[str] = Counter()
        for (kind, *rest), number in sorted(counts.items()):
            if kind == "call":
                tools.setdefault(rest[0], {})[str(rest[1])] = number
                statuses[rest[1]] += number
            elif kind == "rule":
                rules.setdefault(rest[0], {})[rest[1]] = number
        return {
            "calls": statuses.total(),
            "statuses": {status.value: statuses[status] for status in Status},
            "tools": tools,
            "rules": rules,
            **{name: counts.get((name,), 0) for name in ("reloads", "reload_failures", "log_failures")},
        }


def _value(counter: "count[int]") -> int:
    return int(repr(counter)[len("count(") : -1])
