"""The `require` rules."""

from collections.abc import Iterable

from callvet.checking.ruleset import Rule
from callvet.checking.run import Run
from callvet.data import paths
from callvet.data.plugins import Fail
from callvet.kinds.structural import Requirement
from callvet.wording import Phrase

_NOT_MET = Fail(Phrase("not_met"), code="not_met"), Fail(Phrase("not_met_confirm"), code="not_met")


def check(run: Run, rules: Iterable[Rule]) -> None:
    """Add a finding for each `require` rule that does not hold. The arguments must have passed the schema."""
    for rule in rules:
        body: Requirement = rule.body  # type: ignore[assignment]
        if not body.over:
            holds = body.holds  # slightly quicker than calling `body.holds(run)`
            try:
                if (rule.when is not None and not rule.when(run)) or holds(run):
                    continue
            except Exception as error:
                run.add_rule_error(rule, rule.field, error)
            else:
                run.item = None
                run.fail(rule, rule.field, _NOT_MET[rule.severity == "confirm"])
        else:
            _check_each_item(run, rule, body)


def _check_each_item(run: Run, rule: Rule, body: Requirement) -> None:
    items, rest = (
        paths.select(run.with_defaults, body.over, rule.single_item_types),
        rule.field[len(body.over) :],
    )
    for path, _, run.item in items:
        try:
            if (rule.when is not None and not rule.when(run)) or body.holds(run):
                continue
        except Exception as error:
            run.add_rule_error(rule, (*path, *rest), error)
        else:
            run.fail(rule, (*path, *rest), _NOT_MET[rule.severity == "confirm"])
