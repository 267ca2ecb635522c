"""The `require` rules."""

from collections.abc import Iterable
from typing import Any

from callvet.checking.ruleset import Rule
from callvet.checking.run import Run
from callvet.data import paths
from callvet.data.plugins import Fail
from callvet.kinds.structural import Requirement
from callvet.wording import Phrase

_WHOLE_CALL: list[tuple[paths.Path, Any, Any]] = [((), None, None)]
_NOT_MET = Fail(Phrase("not_met"), code="not_met"), Fail(Phrase("not_met_confirm"), code="not_met")


def check(run: Run, rules: Iterable[Rule]) -> None:
    """The arguments must have passed the schema."""
    for rule in rules:
        body: Requirement = rule.body  # type: ignore[assignment]
        items = (
            paths.select(run.with_defaults, body.over, rule.single_item_types) if body.over else _WHOLE_CALL
        )
        for path, _, run.item in items:
            try:
                if (rule.when is not None and not rule.when(run)) or body.holds(run):
                    continue
            except Exception as error:
                run.add_rule_error(rule, (*path, *rule.field[len(body.over) :]), error)
            else:
                run.fail(rule, (*path, *rule.field[len(body.over) :]), _NOT_MET[rule.severity == "confirm"])
