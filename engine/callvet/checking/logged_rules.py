"""The `otherwise: log` rules. They run last and on a copy of the check, so that they can change nothing else."""

import copy
from dataclasses import replace

from callvet.checking import budgets, fields, requirements
from callvet.checking.ruleset import Rule, ToolRules
from callvet.checking.run import Run, past_limit
from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.kinds.structural import Budget, Requirement


def check(run: Run, logged: ToolRules) -> None:
    """Add to a finished check what these rules would have refused. What they would have corrected is left out."""
    trial = copy.copy(run)
    trial.begin(logged)
    trial.changes, trial.asker = list(run.changes), lambda lookup, arguments: run.asker(lookup, arguments)
    trial.set_arguments(run.corrected)
    for rule in [each for each in (*logged.field_rules, *logged.requirements) if _would_run(run, each)]:
        trial.findings = []
        try:
            if isinstance(rule.body, Requirement):
                requirements.check(trial, [rule])
            else:
                fields.apply(trial, rule)
        except LimitError as error:
            trial.findings = []
            trial.fail(rule, (), past_limit(error))
        _keep_findings(run, trial)
    if not run.rejected:
        trial.findings = []
        run.demands = [*run.demands, *budgets.demands(trial)]
        _keep_findings(run, trial)
    run.context_with_defaults = trial.context_with_defaults


def _would_run(run: Run, rule: Rule) -> bool:
    """As for enforced rules: no lookup for a rejected call, and no `require` where a field is at fault."""
    rejections = [finding.rule for finding in run.findings if finding.severity == "reject"]
    if rule.uses_lookups:
        return not rejections
    fields_pass = all(other and isinstance(other.body, Requirement | Budget) for other in rejections)
    return fields_pass or not isinstance(rule.body, Requirement)


def _keep_findings(run: Run, trial: Run) -> None:
    room = max(limits.PROBLEMS - len(run.findings), 1)
    run.findings += [replace(finding, severity="log") for finding in trial.findings[:room]]
