"""A call's arguments as a model may be told them, and as they are kept to be checked again."""

import contextlib
from collections.abc import Mapping
from typing import Any

from callvet.checking import lookups, pipeline
from callvet.checking.masking import CallScrubber
from callvet.checking.ruleset import RuleSet
from callvet.checking.run import Run
from callvet.data import paths
from callvet.data.findings import MASKED, Correction
from callvet.data.verdict import Verdict


def understood(rules: RuleSet, tool: str, arguments: Any, context: Mapping[str, Any] | None) -> Any:
    """A rejected call's arguments after corrections, which is what its problems' paths lead through."""
    run = Run(rules, context, None, lookups.defer)
    with contextlib.suppress(lookups.Unanswered):
        pipeline.judge(run, tool, arguments, False)
    return run.corrected


def for_model(verdict: Verdict, arguments: dict[str, Any]) -> dict[str, Any]:
    """Sensitive values are masked, and an entry of a private list reads as it was sent."""
    scrubber = CallScrubber(set(), {change.after: change.before for change in _private(verdict)})
    view: dict[str, Any] = scrubber.for_model(verdict._mask(arguments))
    return view


def kept(verdict: Verdict, arguments: dict[str, Any]) -> Any:
    """Real values, but an entry of a private list goes back to what was sent, so no later message quotes it."""
    sent = {(_place(change.path), change.after): change.before for change in _private(verdict)}

    def copy(value: Any, path: paths.Path) -> Any:
        if isinstance(value, dict):
            return {key: copy(member, (*path, key)) for key, member in value.items()}
        if isinstance(value, list):
            return [copy(item, (*path, index)) for index, item in enumerate(value)]
        return sent.get((_place(paths.dotted(path)), value), value)

    return copy(arguments, ()) if sent else arguments


def _private(verdict: Verdict) -> list[Correction]:
    return [
        change
        for change in verdict.corrections
        if change.private and not isinstance(change.after, dict | list) and MASKED not in str(change.before)
    ]


def _place(path: str) -> paths.Pattern:
    """Without positions, which change when items are dropped."""
    return tuple(step for step in paths.parse(path) if not step.isdecimal())
