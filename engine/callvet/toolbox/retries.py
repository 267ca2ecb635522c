"""When the model may try again, and which tools it is no longer offered."""

import threading
import time
from collections import Counter

from callvet.data.feedback import BEYOND_MENDING
from callvet.data.verdict import Verdict
from callvet.toolbox.tickets import Next

_SEVERAL_MISSING = 2
_SEVERAL_FAULTY = 3


def after_rejection(verdict: Verdict, on_reject: str | None) -> Next:
    """What follows a rejection while there are retries left."""
    problems = [problem for problem in verdict.problems if problem.severity == "reject"]
    if on_reject == "stop" or all(problem.code in BEYOND_MENDING for problem in problems):
        return "stop"
    if on_reject is not None:
        return "continue" if on_reject == "retry" else "ask_user"
    codes = Counter(problem.code for problem in problems)
    if codes["unknown_argument"]:  # what is missing may only be misnamed or misplaced
        problems = [problem for problem in problems if problem.code not in ("missing", "unknown_argument")]
    missing = {problem.path.partition(".")[0] for problem in problems if problem.code == "missing"}
    faulty = {problem.path.partition(".")[0] for problem in problems if problem.path}
    return "ask_user" if len(missing) >= _SEVERAL_MISSING or len(faulty) >= _SEVERAL_FAULTY else "continue"


class RetryCounter:
    """One session's count of failures. A response is one attempt, however many of its calls fail."""

    def __init__(self, retries: int, hide_after: int, hide_for: float) -> None:
        self._retries, self._hide_after, self._hide_for = retries, hide_after, hide_for
        self._lock = threading.Lock()
        self._attempts: list[
            set[str]
        ] = []  # for each attempt, the tools that failed and have not worked since
        self._streaks: Counter[str] = Counter()  # each tool's failures in a row, which `restart` keeps
        self._hidden_until: dict[str, float] = {}

    def record(self, failed: set[str], worked: set[str]) -> bool:
        """Count one attempt, and say whether the model may make another."""
        fixed = worked - failed
        with self._lock:
            self._attempts = [left for tools in (*self._attempts, failed) if (left := tools - fixed)]
            for tool in fixed:
                del self._streaks[tool]
                self._hidden_until.pop(tool, None)
            self._streaks.update(failed)
            for tool in failed:
                if self._streaks[tool] >= self._hide_after:
                    del self._streaks[tool]
                    self._hidden_until[tool] = time.monotonic() + self._hide_for
            return len(self._attempts) <= self._retries

    def restart(self) -> None:
        with self._lock:
            self._attempts = []

    def hidden(self) -> set[str]:
        with self._lock:
            return {tool for tool, until in self._hidden_until.items() if time.monotonic() < until}
