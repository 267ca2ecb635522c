"""The schema and the field rules: correct what fails and, if anything changed, check it all again."""

import copy
import json
from dataclasses import replace
from typing import Any

from callvet.checking import (
    blocking,
    debris,
    explain,
    intake,
    keys,
    ordering,
    refused_records,
    schema,
    visibility,
)
from callvet.checking.repairs import Repairer
from callvet.checking.ruleset import FieldCheck, Rule
from callvet.checking.run import Change, Finding, Run
from callvet.data import limits, paths
from callvet.data.feedback import FAILURES
from callvet.data.limits import LimitError
from callvet.data.paths import Path
from callvet.data.plugins import Alias, Fail, Fix
from callvet.expressions.values import MISSING, EvaluationError
from callvet.kinds.structural import ToolCall
from callvet.reading.plain import JSON_TYPE, plain, same
from callvet.schemas.document import Document
from callvet.schemas.faults import Faults
from callvet.wording import Phrase

Fixes = list[tuple[Path, Any]]  # new values for fields

_SPARE_ROUNDS = 16


def settle(run: Run) -> None:
    """Apply the schema and the field rules in rounds, until a round corrects nothing.

    Afterwards `run.corrected` holds the final arguments, and `run.findings` what is still wrong with them.
    """
    tool_rules, sent, fired = run.tool_rules, run.corrected, run.fired
    start = changes = len(run.changes)
    is_valid, needs_no_tidying, rounds = tool_rules.is_valid, tool_rules.needs_no_tidying, 0
    while True:
        if tool_rules.has_stand_in_keys:
            schema.restore_names(run)
        valid = is_valid(run.corrected)
        tidy = valid and needs_no_tidying(run.corrected)
        # After a repair to fit the schema, the next round starts at once. Field rules run when none is left to make.
        if tidy or not schema.repair_or_explain(run, valid):
            if not tidy:
                debris.refuse(run)
            for rule, key, types, check in tool_rules.shortcuts:
                value = run.with_defaults.get(key)
                if type(value) in types:
                    try:
                        if (result := check(value, run)) is not None:
                            _replace(run, rule, _judge(run, rule, rule.field, value, result))
                    except LimitError:
                        raise
                    except Exception as error:
                        run.add_rule_error(rule, rule.field, error)
                elif value is not None or not types:
                    apply(run, rule)
            if not (run.changes or run.findings):
                return
            if len(run.changes) == changes:  # this round corrected nothing
                if changes == start or not _freeze_blocked(run, run.changes[start:]):
                    if run.findings:
                        ordering.arrange(run)
                    return
                # A correction got round a block. Start again from what was sent, and leave that value as it is.
                del run.changes[start:]
                run.fired, rounds = fired, 0
                run.set_arguments(sent)
        run.findings.clear()
        changes, rounds = len(run.changes), rounds + 1
        if rounds > len(tool_rules.shortcuts) + _SPARE_ROUNDS:
            break
    run.logger.error(
        "%s: the corrections to a call keep undoing one another, or never end", tool_rules.source
    )
    fail = Fail(Phrase("rule_error"), code="rule_error")
    run.add(Finding((), fail, source=tool_rules.source, name="corrections"))


def _freeze_blocked(run: Run, changes: list[Change]) -> bool:
    """True if a correction got round a block, so that the call must be checked again without that correction."""
    frozen = set()
    for rule, path, value, fail in blocking.escapes(run, changes):
        if rule.severity == "warn":  # a warning stops nothing, not even a correction
            run.fail(rule, path, _checked(fail), value)
        else:
            frozen.add(path)
    frozen -= run.frozen
    run.frozen |= frozen
    return bool(frozen)


def apply(run: Run, rule: Rule) -> None:
    """Apply one field rule to every value that its field selects, and make the corrections that it asks for."""
    if rule.uses_lookups:
        if not run.rejected:
            refused_records.check_rules_above(run, rule)
        if run.rejected:
            return
    body, fixes = rule.body, []
    for path, value, item in paths.select(run.with_defaults, rule.field, rule.single_item_types):
        run.item = item
        try:
            if value is None or (rule.when is not None and not rule.when(run)):
                continue
            if type(body) is not FieldCheck:
                fixes += _inspect(run, rule, path, value)
            elif JSON_TYPE[type(value)] not in body.types:
                run.fail(rule, path, explain.wrong_type(body.types), value)
            elif (result := body.checker.check(value, run)) is not None:
                fixes += _judge(run, rule, path, value, result)
        except LimitError:
            raise
        except Exception as error:
            run.add_rule_error(rule, path, error)
    _replace(run, rule, fixes)


def _replace(run: Run, rule: Rule, fixes: Fixes) -> None:
    if fixes:
        run.fired += (rule,)
        run.set_arguments(
            keys.applied(run.corrected, [Change(path, None, value, "field") for path, value in fixes])
        )


def _judge(run: Run, rule: Rule, path: Path, value: Any, result: object) -> Fixes:
    """Record the Fail or Fix that a check returned. Return the new value to write, if the Fix is allowed."""
    if not isinstance(result, Fail | Fix):
        raise EvaluationError(f"a check must return None, Fail or Fix, not {type(result).__name__}")
    sent = not run.tool_rules.has_defaults or paths.exists(run.corrected, path)
    if isinstance(result, Fail):
        if value == "" and sent and run.correct and _may_go(run, rule, path):
            run.change(Change(path, value, None, "empty", rule=rule))
            return [(path, MISSING)]
        run.fail(rule, path, _checked(result), value)
        return []
    fixed = plain(result.value, depth=len(path))
    if same(fixed, value):
        return []
    # A default is never written into the call.
    if sent and (run.correct or isinstance(result, Alias)) and path not in run.frozen:
        run.change(Change(path, value, fixed, result.reason, result.private, rule))
        return [(path, fixed)]
    assert isinstance(rule.body, FieldCheck)
    if JSON_TYPE[type(fixed)] in rule.body.types and isinstance(
        worse := rule.body.checker.check(fixed, run), Fail
    ):
        run.fail(rule, path, _checked(worse), value)  # sending the correction would not help
        return []
    fail = Fail(Phrase("not_listed" if result.private else "not_as_written"), code="needs_correction")
    run.fail(rule, path, fail, value, MISSING if result.private else fixed)
    return []


def _may_go(run: Run, rule: Rule, path: Path) -> bool:
    """Whether this is an optional argument that is better left out than sent empty."""
    parent = run.shape_at(path[:-1])
    optional = path[-1] in parent.names and path[-1] not in parent.required
    assert isinstance(rule.body, FieldCheck)
    return optional and rule.body.checker.drops_empty and rule.severity == "reject"


def _checked(fail: Fail) -> Fail:
    """Find a malformed plugin result now, while it can still be reported as the plugin's failure."""
    if not isinstance(fail.message, Phrase):
        texts = [fail.message] if isinstance(fail.message, str) else list(fail.message.values())
        if not texts or not all(isinstance(text, str) for text in (*texts, fail.code)):
            raise EvaluationError("a Fail's message must be text, or a mapping from language to text")
        return Fail(
            fail.message,
            code=fail.code,
            suggestions=plain([*fail.suggestions]),
            choices=plain([*fail.choices]),
        )
    return fail


def _inspect(run: Run, rule: Rule, path: Path, value: Any) -> Fixes:
    """Apply a `schema` or `tool_call` rule. These see the field as it was sent, without defaults."""
    sent = paths.exists(run.corrected, path)
    value = paths.at(run.corrected, path) if sent else value
    if isinstance(rule.body, ToolCall):
        return _tool_call(run, rule, rule.body, path, value) if sent else []
    assert isinstance(rule.body, Document)
    if rule.body.root.valid(value):
        return []
    repairer = Repairer(run, run.correct)
    mended = repairer.mend(rule.body.root, value, path)
    shape = run.shape_at(path)
    if sent and repairer.changes and (shape.accepts(mended) or not shape.accepts(value)):
        for change in repairer.changes:
            run.change(replace(change, rule=rule))
        return [(path, mended)]
    withheld = {} if run.correct and sent else schema.withheld(run, rule.body, value, path)
    for fault in Faults().find(rule.body.root, value, path):
        run.fail(rule, fault.path, *explain.describe(run, fault), withheld.get(fault.path, MISSING))
    return []


def _tool_call(run: Run, rule: Rule, body: ToolCall, path: Path, value: Any) -> Fixes:
    """Check a call that is nested in an argument, by its own tool's schema and field rules."""
    if type(value) is not dict:
        run.fail(rule, path, explain.wrong_type(frozenset({"object"})), value)
        return []
    if run.depth >= limits.NESTED_CALLS:
        raise LimitError("calls", limits.NESTED_CALLS)
    name, given = value.get(body.name), value.get(body.arguments)
    rules = visibility.callers_rules(run)
    tool_rules = intake.find_tool(rules, name)
    if (
        tool_rules is None
        or tool_rules.name in body.excluded
        or (tool_rules.name != name and not run.correct)
    ):
        allowed = [tool for tool in rules.tools if tool not in body.excluded]
        run.fail(rule, (*path, body.name), intake.unknown_tool(name, allowed), name)
        return []
    if tool_rules.name != name:
        run.change(Change((*path, body.name), name, tool_rules.name, "tool_name", rule=rule))
        return [((*path, body.name), tool_rules.name)]
    if given is None or given == "":
        return []
    inner = copy.copy(run)
    inner.findings, inner.changes, inner.frozen, inner.depth = [], [], frozenset(), run.depth + 1
    inner.begin(tool_rules)
    inner.correct &= run.correct
    if intake.read_arguments(inner, given, depth=len(path) + 1):
        settle(inner)
    run.steps, place = inner.steps, (*path, body.arguments)
    for finding in inner.findings:
        finding.path = (*place, *finding.path)
        if (finding.severity == "reject" and finding.fail.code not in FAILURES) or rule.severity == "warn":
            finding.severity = rule.severity
        finding.rule = finding.rule or rule
        run.add(finding)
    for change in inner.changes:
        run.change(replace(change, path=(*place, *change.path), rule=rule))
    if not inner.changes:
        return []
    return [
        (place, json.dumps(inner.corrected, ensure_ascii=False) if type(given) is str else inner.corrected)
    ]
