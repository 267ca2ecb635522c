"""Keeping a blocked value from being corrected into one that passes."""

from collections.abc import Iterator
from typing import Any

from callvet.checking.ruleset import FieldCheck, Rule
from callvet.checking.run import Change, Finding, Run
from callvet.data import paths
from callvet.data.paths import Path
from callvet.data.plugins import Fail
from callvet.reading.plain import JSON_TYPE

BLOCKED = "blocked"

_NO_OTHER_VALUE = ("key", "json", "wrapper", "tool_name")  # corrections to a name or to the form of the call


def escapes(run: Run, changes: list[Change]) -> Iterator[tuple[Rule, Path, Any, Fail]]:
    """Each value that a rule blocks as it was sent, and no longer blocks after these changes.

    Call it once the corrections have settled, so that a rule's `when` sees the other arguments as they will run.
    """
    by_path: dict[Path, list[Change]] = {}
    for change in changes:
        if change.reason not in _NO_OTHER_VALUE and change.after is not None:
            by_path.setdefault(change.path, []).append(change)
    for rule in run.tool_rules.field_rules if by_path else ():
        if not isinstance(rule.body, FieldCheck) or (rule.uses_lookups and run.rejected):
            continue
        for path, value, item in paths.select(run.with_defaults, rule.field, rule.single_item_types):
            run.item = item
            for change in by_path.get(path, ()):
                fail = None if change.rule is rule else _block(run, rule.body, change.before)
                if fail and not _block(run, rule.body, value) and _applies(run, rule):
                    yield rule, path, change.before, fail
                    break


def without_ways_round(findings: list[Finding]) -> list[Finding]:
    """The findings, less any that would tell the model how to respell a blocked value."""
    blocks = [f for f in findings if f.fail.code == BLOCKED and f.severity != "warn"]
    rejected = {finding.path for finding in blocks if finding.severity == "reject"}
    blocked = {finding.path for finding in blocks}
    return [
        finding.without_suggestions() if finding.path in blocked and finding.fail.code != BLOCKED else finding
        for finding in findings
        if not (finding.path in rejected and finding.fail.code == "needs_correction")
    ]


def _block(run: Run, body: FieldCheck, value: Any) -> Fail | None:
    try:
        result = body.checker.check(value, run) if JSON_TYPE[type(value)] in body.types else None
    except Exception:  # the raw value may break a check that expects a corrected one
        return None
    return result if isinstance(result, Fail) and result.code == BLOCKED else None


def _applies(run: Run, rule: Rule) -> bool:
    try:
        return rule.when is None or rule.when(run)
    except Exception:  # the failure was reported when the rule itself ran
        return True
