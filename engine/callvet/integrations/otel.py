"""An engine's figures as OpenTelemetry metrics. It needs the `otel` extra."""

from importlib.metadata import version

from callvet.data.verdict import Verdict
from callvet.runtime.engine import Engine

try:
    from opentelemetry.metrics import MeterProvider, get_meter
except ImportError as error:
    raise ImportError("this needs the `otel` extra: pip install 'callvet[otel]'") from error

__all__ = ["instrument"]

# A check takes microseconds, or as long as its lookups. The SDK's own buckets start at 5 seconds.
_BUCKETS = [step / 10**places for places in range(5, -1, -1) for step in (1, 2.5, 5)]


def instrument(engine: Engine, meter_provider: MeterProvider | None = None) -> None:
    """Report the engine's checks and reloads from now on, to this provider or else the global one."""
    engine.observe(_Metrics(meter_provider))


class _Metrics:
    """Attributes are names from the rules and never a model's words, so the series are few."""

    def __init__(self, provider: MeterProvider | None) -> None:
        meter = get_meter("callvet", version("callvet"), provider)
        self._calls = meter.create_counter("callvet.calls", "{call}", "Tool calls checked")
        self._problems = meter.create_counter("callvet.problems", "{problem}", "Problems found")
        self._corrections = meter.create_counter("callvet.corrections", "{correction}", "Corrections made")
        self._reloads = meter.create_counter("callvet.reloads", "{reload}", "Edits put in force")
        self._refusals = meter.create_counter("callvet.reload.failures", "{reload}", "Edits refused")
        self._lost = meter.create_counter("callvet.log.failures", "{line}", "Decision log lines lost")
        self._duration = meter.create_histogram(
            "callvet.check.duration", "s", "Time to a verdict", explicit_bucket_boundaries_advisory=_BUCKETS
        )
        for counter in self._refusals, self._lost:  # an alert on an increase needs a zero to start from
            counter.add(0)

    def checked(self, verdict: Verdict, tool: str, seconds: float) -> None:
        named = {"tool": tool, "gen_ai.tool.name": tool}  # the second joins with other GenAI telemetry
        self._calls.add(1, {**named, "status": verdict.status.value})
        self._duration.record(seconds, named)
        for problem in verdict.problems:
            self._problems.add(1, {**named, "rule": problem.rule, "severity": problem.severity})
        if verdict.corrections:
            self._corrections.add(len(verdict.corrections), named)

    def reloaded(self, refused: bool) -> None:
        (self._refusals if refused else self._reloads).add(1)

    def log_failed(self) -> None:
        self._lost.add(1)
