"""An engine's counts in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterator

from callvet.runtime.engine import Engine
from callvet.runtime.live import EngineStatus

CONTENT_TYPE = b"text/plain; version=0.0.4; charset=utf-8"

Counts = Counter[tuple[str, ...]]  # by a metric's name and the values of its labels

# Each name with its labels and its help. The values of labels are names from the rules, never a model's words.
_COUNTERS = {
    "calls": (("tool", "status"), "Tool calls checked."),
    "rule_hits": (("tool", "rule"), "Calls in which a rule found a problem."),
    "reloads": ((), "Edits put in force, counted by each worker."),
    "reload_failures": ((), "Edits refused, counted by each worker."),
    "log_failures": ((), "Decision log lines lost."),
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def counts_of(engine: Engine) -> Counts:
    """The engine's counts, in a form that can be added to another worker's."""
    stats = engine.stats()
    counts: Counts = Counter({(name,): stats[name] for name, (labels, _) in _COUNTERS.items() if not labels})
    for name, table in ("calls", stats["tools"]), ("rule_hits", stats["rules"]):
        counts.update({(name, tool, label): n for tool, row in table.items() for label, n in row.items()})
    return counts


def exposition(counts: Counts, status: EngineStatus) -> bytes:
    return "".join(f"{line}\n" for line in _lines(counts, status)).encode("utf-8", "backslashreplace")


def _lines(counts: Counts, status: EngineStatus) -> Iterator[str]:
    for name, (labels, about) in _COUNTERS.items():
        yield from _heading(f"{name}_total", "counter", about)
        # One with no labels shows even at zero, since an alert on an increase needs that to start from.
        for key in sorted(key for key in counts if key[0] == name) if labels else [(name,)]:
            yield f"callvet_{name}_total{_labels(dict(zip(labels, key[1:], strict=True)))} {counts[key]}"
    yield from _heading("rule_mistakes", "gauge", "Mistakes in an edit that is refused and not yet mended.")
    yield f"callvet_rule_mistakes {len(status.diagnostics)}"
    yield from _heading("rules_info", "gauge", "The revision in force.")
    yield f"callvet_rules_info{_labels({'revision': status.revision})} 1"


def _heading(name: str, kind: str, about: str) -> tuple[str, str]:
    return f"# HELP callvet_{name} {about}", f"# TYPE callvet_{name} {kind}"


def _labels(labels: dict[str, str]) -> str:
    pairs = ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels.items())
    return f"{{{pairs}}}" if pairs else ""
