"""Running totals: what a call would spend, and spending it."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal, Inexact
from typing import Any

from callvet.checking.failures import logger
from callvet.checking.ruleset import Rule
from callvet.checking.run import Finding, Run
from callvet.data.plugins import Fail
from callvet.data.store import Spend, Store, StoreError
from callvet.expressions import values
from callvet.kinds.structural import Budget, Period
from callvet.reading.numbers import EXACT, spelled
from callvet.wording import Phrase

# How long a total is kept after its last spend: the longest such period, and as much again for clock skew.
_KEEP = {"minute": 3600, "hour": 3 * 3600, "day": 2 * 86400, "week": 14 * 86400, "month": 62 * 86400}

Demand = tuple[Rule, Spend]


def demands(run: Run) -> list[Demand]:
    """What the call would add to each of its budgets."""
    found = []
    for rule in run.tool_rules.budgets:
        try:
            if (rule.when is None or rule.when(run)) and (spend := _spend(run, rule)):
                found.append((rule, spend))
        except Exception as error:
            run.add_rule_error(rule, rule.field, error)
    return found


def charge(run: Run, store: Store, wanted: list[Demand], waived: list[Rule], commit: bool) -> list[Spend]:
    """Add a finding for each cap that the call would pass. Return what was spent: all of it, or nothing."""
    spends = [
        Spend(spend.key, spend.amount, None, spend.keep_seconds)
        if rule.severity == "warn" or rule in waived
        else spend
        for rule, spend in wanted
    ]
    try:
        totals = store.spend(spends, commit=commit)
    except StoreError as error:
        logger.error("the budget store failed: %s", error)
        for rule, _ in sorted(wanted, key=lambda demand: demand[0].severity == "warn")[:1]:
            fail = Fail(Phrase("store_unavailable"), code="store_unavailable")
            run.add(Finding((), fail, rule=rule, severity="warn" if rule.severity == "warn" else "reject"))
        return []
    for (rule, spend), enforced, total in zip(wanted, spends, totals, strict=True):
        assert isinstance(rule.body, Budget)
        left = EXACT.subtract(rule.body.cap, total)
        if spend.amount > left:
            commit = commit and enforced.cap is None
            phrase = Phrase(
                "over_budget" if rule.body.amount else "over_count",
                cap=spelled(rule.body.cap),
                left=spelled(max(left, Decimal(0)).normalize(EXACT)),
                per=Phrase(f"per_{rule.body.per}"),
            )
            run.fail(rule, rule.field, Fail(phrase, code="over_budget"))
    return spends if commit else []


def _spend(run: Run, rule: Rule) -> Spend | None:
    budget = rule.body
    assert isinstance(budget, Budget)
    number = values.number(budget.amount(run)) if budget.amount else 1
    try:
        amount = values.decimal(number)
    except Inexact:
        raise values.EvaluationError("a budget's sum has no end of decimals: use round()") from None
    by = [part.evaluate(run) for part in budget.by]
    if amount < 0 or any(value is None for value in by):
        fail = Fail(Phrase("budget_negative" if amount < 0 else "budget_no_key"), code="invalid_spend")
        run.add(
            Finding(rule.field, fail, rule=rule, severity="warn" if rule.severity == "warn" else "reject")
        )
        return None
    return Spend(
        key(rule.name, budget.per, run.now, values.as_json(run, by)), amount, budget.cap, _KEEP[budget.per]
    )


def key(name: str, per: Period, now: datetime, by: list[Any]) -> str:
    """The name of one total. Stores outlive releases, so this is part of their format."""
    if per in ("minute", "hour"):  # by the instant, since a local hour can come twice
        start = now.replace(minute=now.minute if per == "minute" else 0, second=0, microsecond=0)
        period = start.astimezone(UTC).isoformat()
    else:
        period = (
            now.date() - timedelta({"day": 0, "week": now.weekday(), "month": now.day - 1}[per])
        ).isoformat()
    # One customer has one total, whether their number comes as 7 or "7".
    parts = [value if isinstance(value, str) else json.dumps(value, sort_keys=True) for value in by]
    return hashlib.sha256(json.dumps([name, per, period, parts]).encode()).hexdigest()[:32]
