"""Ordering the findings of the schema and the field rules, and removing those that repeat another."""

from callvet.checking import blocking, explain
from callvet.checking.run import Run

# For the code of a field rule's finding, the schema's findings at the same path that it replaces.
_SUPERSEDED: dict[str, tuple[str, ...]] = {
    "needs_correction": ("not_allowed", "wrong_format", "wrong_type"),
    "not_allowed": ("not_allowed",),
    "invalid_date": ("wrong_format",),
    "invalid_amount": ("wrong_type",),
}


def arrange(run: Run) -> None:
    """Put the schema's findings first and the rules' in file order, and say each thing once."""
    for finding in run.findings:
        if finding.fail.code == "not_allowed":
            finding.fail = explain.narrowed(run, finding)
    if len(run.findings) == 1:
        return
    findings = blocking.without_ways_round(run.findings)
    debris = {finding.path for finding in findings if finding.fail.code == "debris"}
    findings = [f for f in findings if f.path not in debris or f.fail.code in ("debris", blocking.BLOCKED)]
    findings.sort(key=lambda finding: finding.rule.position if finding.rule else -1)
    by_schema = {(f.path, f.fail.code): f for f in findings if f.rule is None}
    dropped = set()
    for finding in findings:
        if finding.rule and finding.severity == "reject":
            codes = _SUPERSEDED.get(finding.fail.code, ())
            dropped |= {
                id(by_schema[finding.path, code]) for code in codes if (finding.path, code) in by_schema
            }
            if not codes and (finding.path, "wrong_type") in by_schema:
                dropped.add(id(finding))
    run.findings[:] = [finding for finding in findings if id(finding) not in dropped]
