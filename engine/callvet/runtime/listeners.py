"""Everyone who hears of an engine's verdicts and reloads. None of them can change a verdict or stop the engine."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from callvet.checking.decision import Decision
from callvet.checking.failures import log_failure, logger
from callvet.data.verdict import Verdict
from callvet.runtime.live import EngineStatus
from callvet.traffic.counters import UNKNOWN, Counters, Observer
from callvet.traffic.logfile import LogFile


class Listeners:
    def __init__(
        self,
        log: LogFile | None,
        on_reload: Callable[[EngineStatus], object] | None,
        on_verdict: Callable[[Verdict], object] | None,
    ) -> None:
        self.counters = Counters()
        self.log = log
        if log is not None:
            from callvet.traffic import recording  # only an engine that logs pays for importing it

            self._line = recording.line
        self.only_counting = log is None and on_verdict is None
        self._on_reload = on_reload
        self._on_verdict = on_verdict
        self._observers: tuple[Observer, ...] = ()

    def add(self, observer: Observer) -> None:
        self._observers += (observer,)
        self.only_counting = False

    def checked(self, decision: Decision, given: Verdict, started: float) -> None:
        """Count, log and announce a verdict. In observe mode, the counts and log get what enforcing would give."""
        seconds, verdict = perf_counter() - started, given if given.observed is None else given.observed
        tool = verdict.tool if decision.known_tool else UNKNOWN
        if decision.findings or decision.changes:
            self.counters.add("call", tool, verdict.status)
            for rule in {problem.rule for problem in verdict.problems}:
                self.counters.add("rule", tool, rule)
        else:
            next(self.counters.passes[tool])
        if self.log and not self._logged(self.log, decision, given, seconds):
            self.counters.add("log_failures")
            self._tell("log_failed")
        if self._observers:
            self._tell("checked", verdict, tool, seconds)
        if self._on_verdict is not None:
            try:
                self._on_verdict(given)
            except Exception as error:
                log_failure("on_verdict", error, [decision.corrected, [c.before for c in decision.changes]])

    def reloaded(self, status: EngineStatus) -> None:
        self.counters.add("reload_failures" if status.diagnostics else "reloads")
        self._tell("reloaded", bool(status.diagnostics))
        if self._on_reload is not None:
            try:
                self._on_reload(status)
            except Exception as error:
                log_failure("on_reload", error, None)

    def _logged(self, log: LogFile, decision: Decision, verdict: Verdict, seconds: float) -> bool:
        try:
            return log.append(self._line(decision, verdict, seconds))
        except Exception as error:  # the error's text may hold a secret, so only its type is logged
            logger.error("a line of the decision log could not be made: %s", type(error).__name__)
            return False

    def _tell(self, event: str, *details: Any) -> None:
        for observer in self._observers:
            try:
                getattr(observer, event)(*details)
            except Exception as error:
                log_failure("an observer", error, None)
