"""The path of a call: `judge` has no side effects but lookups; `conclude` spends budgets and gives the verdict."""

import hashlib
import json
from collections.abc import Iterable
from functools import partial
from typing import Any

from callvet.checking import budgets, fields, intake, verdicts
from callvet.checking.failures import log_failure, logger
from callvet.checking.items import Dropper
from callvet.checking.ruleset import Rule, ToolRules
from callvet.checking.run import Change, Finding, Run, past_limit
from callvet.data import paths
from callvet.data.findings import Status
from callvet.data.limits import LimitError
from callvet.data.plugins import Fail
from callvet.data.quoting import clip
from callvet.data.store import Spend, Store, StoreError
from callvet.data.verdict import Verdict
from callvet.kinds.structural import Requirement
from callvet.wording import Phrase

_CONFIRM = Fail(Phrase("needs_approval"), code="needs_approval")
_NOT_MET = Fail(Phrase("not_met"), code="not_met"), Fail(Phrase("not_met_confirm"), code="not_met")


def judge(run: Run, tool: Any, arguments: Any, truncated: bool) -> list[budgets.Demand]:
    """Take the call as far as its budgets, and return what it would spend. Never raises on a model's output."""
    try:
        tool_rules = run.rules.tools.get(tool) if type(tool) is str and not truncated else None
        if (tool_rules := tool_rules or _open(run, tool, truncated)) is None:
            return []
        run.begin(tool_rules)
        if intake.read_arguments(run, arguments):
            _check(run)
            if run.findings and tool_rules.droppable and run.correct:
                dropper = Dropper(run)
                while dropper.drop():
                    _check(run)
            if tool_rules.budgets and not run.rejected:
                return budgets.demands(run)
    except LimitError as error:
        run.abandon(Finding((), past_limit(error), name="limits"))
    except Exception as error:
        _give_up(run, error)
    return []


def _give_up(run: Run, error: Exception) -> None:
    log_failure("a check", error, run.corrected)
    run.abandon(Finding((), Fail(Phrase("rule_error"), code="rule_error"), name="engine"))


def _open(run: Run, tool: Any, truncated: bool) -> ToolRules | None:
    """The tool's rules, for a name that is not exactly its own or a reply that was cut off."""
    tool_rules = intake.find_tool(run.rules, tool)
    exact = tool_rules is not None and tool_rules.name in (tool, run.rules.real_names.get(tool))
    if tool_rules is None or not (exact or tool_rules.risk.correct):
        run.tool = clip(tool, 128) if isinstance(tool, str) else ""
        run.add(Finding((), intake.unknown_tool(tool, run.rules.tools), run.tool, name="name"))
        return None
    if not exact:
        run.change(Change((), clip(tool, 128), tool_rules.name, "tool_name"))
    if not truncated:
        return tool_rules
    run.begin(tool_rules)
    run.add(Finding((), Fail(Phrase("json_cut"), code="truncated"), name="json"))
    return None


def _check(run: Run) -> None:
    fields.settle(run)
    if run.findings and run.rejected:
        return
    for rule in run.tool_rules.requirements:
        body: Requirement = rule.body  # type: ignore[assignment]
        if body.over:
            for path, _, item in paths.select(run.with_defaults, body.over, rule.single_item_types):
                run.item = item
                _require(run, rule, body, (*path, *rule.field[len(body.over) :]))
        else:
            _require(run, rule, body, rule.field)


def _require(run: Run, rule: Rule, body: Requirement, path: paths.Path) -> None:
    try:
        if (rule.when is not None and not rule.when(run)) or body.holds(run):
            return
    except Exception as error:
        run.add_rule_error(rule, path, error)
    else:
        run.fail(rule, path, _NOT_MET[rule.severity == "confirm"])


def conclude(
    run: Run, wanted: list[budgets.Demand], store: Store | None, dry_run: bool, approved: str | None
) -> Verdict:
    if not (run.findings or run.changes or wanted or run.tool_rules.risk.confirm):
        rules = run.rules
        return Verdict(
            Status.PASS, run.tool, run.corrected, rules.revision, rules.language, run.tool_rules.mask
        )
    spent: list[Spend] = []
    token = None
    if not run.rejected:
        if run.tool_rules.risk.confirm:
            run.findings.append(
                Finding((), _CONFIRM, severity="confirm", source=run.tool_rules.source, name="risk")
            )
        if wanted and store:
            spent = _charge(run, store, wanted, dry_run, approved)
        token = _token(run)
        if token is not None and token == approved and not run.rejected:
            run.findings[:] = [finding for finding in run.findings if finding.severity != "confirm"]
    try:
        verdict = verdicts.build(run, token)
    except Exception as error:
        run.findings.clear()
        _give_up(run, error)
        verdict = verdicts.build(run, None)
    if spent and store:
        verdict._refunds = [partial(_refund, store, spent)]
        if not verdict.ok:
            verdict.release()
    return verdict


def _charge(
    run: Run, store: Store, wanted: list[budgets.Demand], dry_run: bool, approved: str | None
) -> list[Spend]:
    waived: list[Rule] = []
    if approved and any(rule.severity == "confirm" for rule, _ in wanted):
        # The approval may cover budgets that are over, and only the store knows which those are.
        before = len(run.findings)
        budgets.charge(run, store, wanted, [], commit=False)
        if _token(run) == approved:
            waived = [f.rule for f in run.findings[before:] if f.rule and f.severity == "confirm"]
        del run.findings[before:]
    cleared = _token(run, waived) in (None, approved)
    spent = budgets.charge(run, store, wanted, waived, commit=cleared and not dry_run)
    if spent:  # nothing that was spent is left waiting for approval, even if a total fell meanwhile
        run.findings[:] = [finding for finding in run.findings if finding.severity != "confirm"]
    return spent


def _token(run: Run, more: Iterable[Rule] = ()) -> str | None:
    """A digest of exactly what a person would approve; None if nothing needs approval."""
    asking = {f.rule.fingerprint if f.rule else f.name for f in run.findings if f.severity == "confirm"}
    asking.update(rule.fingerprint for rule in more)
    if not asking:
        return None
    return hashlib.sha256(
        json.dumps([run.tool, run.corrected, sorted(asking)], sort_keys=True).encode()
    ).hexdigest()


def _refund(store: Store, spent: list[Spend]) -> None:
    try:
        store.release(spent)
    except StoreError as error:
        logger.error("a budget could not be released, so it stays spent: %s", error)
