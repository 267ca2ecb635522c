"""The path of a call, from its name and text to a decision. It has no side effects but lookups."""

from typing import Any

from callvet.checking import (
    budgets,
    fields,
    intake,
    logged_rules,
    long_decimals,
    refused_records,
    requirements,
    visibility,
)
from callvet.checking.decision import Ask, Decision
from callvet.checking.explain import unexplained
from callvet.checking.items import Dropper
from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.checking.run import Change, Finding, Run, past_limit
from callvet.data.limits import LimitError
from callvet.data.plugins import Fail
from callvet.data.quoting import clip
from callvet.data.request import Request
from callvet.schemas import patterns
from callvet.wording import Phrase

_CONFIRM = Fail(Phrase("needs_approval"), code="needs_approval")


def decide(rules: RuleSet, request: Request, ask: Ask) -> Decision:
    """Judge a call as far as can be done without the state store. No output of a model makes this raise."""
    return judge(Run(rules, request, ask))


def judge(run: Run) -> Run:
    request = run.request
    tool = request.tool
    if timed := patterns.Pattern.in_use:  # the timed patterns of a call share one time limit
        patterns.clock.left = patterns.SECONDS
    try:
        ordinary = run.rules.ordinary.get(tool) if type(tool) is str and not request.truncated else None
        if (tool_rules := ordinary or _open(run, tool)) is None:
            return run
        run.begin(tool_rules)
        if intake.read_arguments(run, request.arguments):
            fields.settle(run)
            if tool_rules.requirements and not (run.findings and run.rejected):
                requirements.check(run, tool_rules.requirements)
            if run.findings:
                _narrow_findings(run)
            if tool_rules.budgets and not run.rejected:
                run.demands = budgets.demands(run)
            if tool_rules.risk.confirm and not run.rejected:
                run.findings.append(
                    Finding((), _CONFIRM, severity="confirm", source=tool_rules.source, name="risk")
                )
            if tool_rules.logged:
                logged_rules.check(run, tool_rules.logged)
            if run.digits:
                long_decimals.check(run, judge)
    except LimitError as error:
        run.abandon(Finding((), past_limit(error), name="limits"))
    except Exception as error:
        run.give_up(error)
    finally:
        if timed:
            patterns.clock.left = None
    return run


def _open(run: Run, name: Any) -> ToolRules | None:
    """Find the rules for a call that is truncated, or whose tool is not in `RuleSet.ordinary` under this name.

    Returns None, with a finding added, if the check can go no further.
    """
    rules, request = run.rules, run.request
    tool_rules = intake.find_tool(rules, name)
    if rules.conditional and not (
        tool_rules and _is_exact(rules, tool_rules, name) and visibility.exists(run, tool_rules)
    ):
        rules = visibility.callers_rules(run)
        tool_rules = intake.find_tool(rules, name)
    exact = tool_rules is not None and _is_exact(rules, tool_rules, name)
    observed = rules.observes(tool_rules.name) if tool_rules and (exact or rules.mode == "observe") else None
    # A call that was held for approval under enforcing ends under it, so that it still runs only once.
    is_resumed = request.executing and request.approved
    run.observing = (rules.mode == "observe" if observed is None else observed) and not is_resumed
    if tool_rules is None or not (exact or tool_rules.risk.correct):
        run.tool = clip(name, 128) if isinstance(name, str) else ""
        fail = intake.unknown_tool(name, rules.tools) if run.explains else unexplained("unknown_tool")
        run.add(Finding((), fail, run.tool, name="name"))
        return None
    if not exact:
        run.change(Change((), clip(name, 128), tool_rules.name, "tool_name"))
    if not request.truncated:
        return tool_rules
    run.begin(tool_rules)
    run.add(Finding((), Fail(Phrase("json_cut"), code="truncated"), name="json"))
    return None


def _is_exact(rules: RuleSet, tool_rules: ToolRules, name: str) -> bool:
    return tool_rules.name in (name, rules.real_names.get(name))


def _narrow_findings(run: Run) -> None:
    """Drop invalid items where the tool allows it, and then findings that would describe a refused record."""
    if run.tool_rules.droppable and run.correct:
        dropper = Dropper(run)
        while dropper.drop():
            fields.settle(run)
            if not run.rejected:
                requirements.check(run, run.tool_rules.requirements)
    refused_records.drop_later_findings(run)
