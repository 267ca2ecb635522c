"""Once a rule that read a lookup's answer has rejected, later rules say nothing of the same answer.

The first rule is often that the record is the caller's own, and the later ones would describe a stranger's.
"""

import copy
from contextlib import suppress

from callvet.checking import requirements
from callvet.checking.lookups import answering_from
from callvet.checking.ruleset import FieldCheck, Rule
from callvet.checking.run import Finding, Run
from callvet.data import limits
from callvet.expressions.values import MISSING
from callvet.kinds.structural import Requirement


def check_rules_above(run: Run, rule: Rule) -> None:
    """Before a field rule that uses a lookup, run the rejecting `require` rules above it that use one too."""
    above = (other for other in run.tool_rules.requirements if other.position < rule.position)
    requirements.check(run, [other for other in above if other.uses_lookups and other.severity == "reject"])


def drop_later_findings(run: Run) -> None:
    readers = [(each.rule, each) for each in run.findings if each.rule and each.rule.uses_lookups]
    if len(readers) < 2 or not run.rejected:
        return
    refused_by: dict[tuple[str, str], Rule] = {}
    dropped = set()
    for rule, finding in sorted(readers, key=lambda reader: reader[0].position):
        read = _answers_read(finding.run or run, rule, finding)
        if any(refused_by.get(key, rule) is not rule for key in read):
            dropped.add(id(finding))
        elif finding.severity == "reject":
            refused_by |= dict.fromkeys(read, rule)
    run.findings[:] = [finding for finding in run.findings if id(finding) not in dropped]


def _answers_read(run: Run, rule: Rule, finding: Finding) -> list[tuple[str, str]]:
    """The keys of the lookup answers that a rule read.

    The rule is evaluated again with an empty memo, since a `let` value asks its lookup only on first use.
    """

    again, body = copy.copy(run), rule.body
    again.answers, again.memo, again.item = {}, {}, finding.item
    again.asker, again.steps = answering_from(run.answers), limits.EXPRESSION_STEPS
    with suppress(Exception):
        if rule.when:
            rule.when(again)
        if isinstance(body, Requirement):
            body.holds(again)
        elif isinstance(body, FieldCheck) and finding.value is not MISSING:
            body.checker.check(finding.value, again)
    with suppress(Exception):
        if rule.message:
            rule.message(again, lambda value: value)
    return list(again.answers)
