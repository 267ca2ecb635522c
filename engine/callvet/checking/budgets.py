"""Running totals: what a call would spend, and whether that passes a cap."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal, Inexact
from typing import Any

from callvet.checking.decision import Demand
from callvet.checking.ruleset import Rule
from callvet.checking.run import Finding, Run
from callvet.data.plugins import Fail
from callvet.data.store import Spend
from callvet.expressions import values
from callvet.kinds.structural import Budget, Period
from callvet.reading.numbers import EXACT, as_decimal, spelled
from callvet.reading.spellings import blocklist_form
from callvet.wording import Phrase

# How long a total is kept after its last spend: the longest such period, and as much again for clock skew.
_KEEP = {"minute": 3600, "hour": 3 * 3600, "day": 2 * 86400, "week": 14 * 86400, "month": 62 * 86400}
_KEEP["conversation"] = 30 * 86400


def demands(run: Run) -> list[Demand]:
    """What the call would add to each of its budgets."""
    found = []
    for rule in run.tool_rules.budgets:
        try:
            if (rule.when is None or rule.when(run)) and (spend := _spend(run, rule)):
                found.append(Demand(rule, spend))
        except Exception as error:
            run.add_rule_error(rule, rule.field, error)
    return found


def judge(run: Run, totals: Sequence[Decimal]) -> None:
    """Add a finding for each cap that the call would pass, given the totals as they stand."""
    run.totals = totals
    for demand, total in zip(run.demands, totals, strict=True):
        if demand.exceeds(total):
            rule, budget = demand.rule, demand.rule.body
            assert isinstance(budget, Budget)
            key = "over_budget" if budget.amount else "over_count"
            phrase = Phrase(
                f"private_{key}" if budget.private else key,
                cap=spelled(demand.spend.cap or 0),
                left=spelled(max(demand.left(total), Decimal(0)).normalize(EXACT)),
                per=Phrase(f"per_{budget.per}"),
            )
            run.fail(rule, rule.field, Fail(phrase, code="over_budget"))


def spends(run: Run, approved: Collection[str] = ()) -> list[Spend]:
    """The spends to send to the store. A budget that cannot stop a call, or is `approved`, is sent with no cap."""
    return [
        replace(spend, cap=None) if not rule.can_stop or rule.fingerprint in approved else spend
        for rule, spend in run.demands
    ]


def _spend(run: Run, rule: Rule) -> Spend | None:
    budget = rule.body
    assert isinstance(budget, Budget)
    number = values.number(budget.amount(run)) if budget.amount else 1
    try:
        amount = values.decimal(number)
    except Inexact:
        raise values.EvaluationError("a budget's sum has no end of decimals: use round()") from None
    cap = (
        budget.cap
        if isinstance(budget.cap, Decimal)
        else max(as_decimal(values.number(budget.cap(run))), Decimal(0))
    )
    by = values.as_json(run, [part.evaluate(run) for part in budget.by])
    if amount < 0 or None in by:
        fail = Fail(Phrase("budget_negative" if amount < 0 else "budget_no_key"), code="invalid_spend")
        run.add(Finding(rule.field, fail, rule=rule, severity="reject" if rule.can_stop else rule.severity))
        return None
    folded = [
        _folded(value) if part.is_free_text else value for part, value in zip(budget.by, by, strict=True)
    ]
    if budget.per == "conversation":
        if run.request.conversation in (None, ""):
            raise values.EvaluationError("a budget per conversation needs `conversation=` with each check")
        folded = by = [str(run.request.conversation), *folded]
    # A store may also hold a total under the exact spelling of `by`, as release 0.1 wrote it. That counts too.
    as_spelt = key(rule.name, budget.per, run.now, by) if folded != by else None
    return Spend(key(rule.name, budget.per, run.now, folded), amount, cap, _KEEP[budget.per], as_spelt)


def _folded(value: Any) -> Any:
    """The value with its text in a normal form, so that respelling a name does not start a new total."""
    if isinstance(value, dict):
        return {name: _folded(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_folded, value))
    return blocklist_form(value) if isinstance(value, str) else value


def key(name: str, per: Period, now: datetime, by: list[Any]) -> str:
    """The name of one total. Stores outlive releases, so this is part of their format."""
    if per == "conversation":  # the conversation's id is in `by`, so no time is needed
        period = ""
    elif per in ("minute", "hour"):  # in UTC, since a local hour can come twice
        start = now.replace(minute=now.minute if per == "minute" else 0, second=0, microsecond=0)
        period = start.astimezone(UTC).isoformat()
    else:
        period = (
            now.date() - timedelta({"day": 0, "week": now.weekday(), "month": now.day - 1}[per])
        ).isoformat()
    # One customer has one total, whether their number comes as 7 or "7".
    parts = [value if isinstance(value, str) else json.dumps(value, sort_keys=True) for value in by]
    return hashlib.sha256(json.dumps([name, per, period, parts]).encode()).hexdigest()[:32]
