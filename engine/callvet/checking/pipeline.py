"""The path of a call, from its name and text to a decision. It has no side effects but lookups."""

from typing import Any

from callvet.checking import budgets, fields, intake
from callvet.checking.decision import Ask, Decision
from callvet.checking.items import Dropper
from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.checking.run import Change, Finding, Run, past_limit
from callvet.data import paths
from callvet.data.limits import LimitError
from callvet.data.plugins import Fail
from callvet.data.quoting import clip
from callvet.data.request import Request
from callvet.kinds.structural import Requirement
from callvet.schemas import patterns
from callvet.wording import Phrase

_WHOLE_CALL: list[tuple[paths.Path, Any, Any]] = [((), None, None)]
_CONFIRM = Fail(Phrase("needs_approval"), code="needs_approval")
_NOT_MET = Fail(Phrase("not_met"), code="not_met"), Fail(Phrase("not_met_confirm"), code="not_met")


def decide(rules: RuleSet, request: Request, ask: Ask) -> Decision:
    """Judge a call as far as can be done without the state store. No output of a model makes this raise."""
    return judge(Run(rules, request, ask))


def judge(run: Run) -> Run:
    request = run.request
    tool, truncated = request.tool, request.truncated
    if timed := patterns.Pattern.in_use:  # they share one allowance of time for the whole call
        patterns.clock.left = patterns.SECONDS
    try:
        tool_rules = run.rules.tools.get(tool) if type(tool) is str and not truncated else None
        if (tool_rules := tool_rules or _open(run, tool, truncated)) is None:
            return run
        run.begin(tool_rules)
        if intake.read_arguments(run, request.arguments):
            _check(run)
            if run.findings and tool_rules.droppable and run.correct:
                dropper = Dropper(run)
                while dropper.drop():
                    _check(run)
            if tool_rules.budgets and not run.rejected:
                run.demands = budgets.demands(run)
            if tool_rules.risk.confirm and not run.rejected:
                run.findings.append(
                    Finding((), _CONFIRM, severity="confirm", source=tool_rules.source, name="risk")
                )
    except LimitError as error:
        run.abandon(Finding((), past_limit(error), name="limits"))
    except Exception as error:
        run.give_up(error)
    finally:
        if timed:
            patterns.clock.left = None
    return run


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
