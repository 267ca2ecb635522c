"""Deciding a call a second time, with no logging and no calls to the host.

The decision log does this to learn which parts of the context the rules read. Replay does it on logged calls.
"""

import json
import logging
from collections.abc import Callable, Mapping
from typing import Any, Protocol, cast

from callvet.checking import verdicts
from callvet.checking.conversation import ALREADY_ANSWERED
from callvet.checking.decision import Ask, Change, Decision, Finding
from callvet.checking.failures import LookupFailure
from callvet.checking.masked_rules import masked_rules
from callvet.checking.pipeline import judge
from callvet.checking.ruleset import Rule, RuleSet
from callvet.checking.run import Run, complete_context
from callvet.data import paths
from callvet.data.feedback import FAILURES
from callvet.data.findings import MASKED
from callvet.data.paths import Path, dotted
from callvet.data.plugins import Fail
from callvet.data.request import Request
from callvet.schemas.document import Document

__all__ = ["CannotJudge", "complete_context", "complete_request", "decide_again"]

# Repairs and problems that rest on a key or on the text's form, whatever the value.
_VALUE_BLIND = ("json", "wrapper", "key", "unknown_argument", "tool_name")
_SILENT = logging.Logger("callvet.silent", logging.CRITICAL)


class CannotJudge(BaseException):
    """Stops a replayed check. It is not an Exception, so that no rule takes it for its own failure."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Logged(Protocol):
    """What the log says of a call whose arguments it masked."""

    problems: list[dict[str, Any]]
    corrections: list[dict[str, Any]]
    truncated: bool
    guards: str


def decide_again(
    rules: RuleSet,
    request: Request,
    ask: Ask,
    *,
    masked: Logged | None = None,
    with_messages: bool = False,
    explains: bool = True,
    complete: Callable[[], Mapping[str, Any]] | None = None,
) -> Decision:
    """Decide a call whose lookups and history questions are all answered by `ask`.

    Either the request's context has been through `complete_context`, or `complete` returns the completed one.
    `masked` is the log's row, if its arguments were masked; a rule that needs a masked value raises CannotJudge.
    `with_messages` fills in the rules' messages too. Unless `explains`, findings may lack their words.
    """
    request = request._replace(history=ALREADY_ANSWERED)
    run = _MaskedRun(rules, request, ask) if masked else _SilentRun(rules, request, ask)
    run.complete, run.explains = complete, explains
    run.context_with_defaults = None if complete else request.context
    if isinstance(run, _MaskedRun) and masked:
        run.row, run.hidden = masked, set()
    judge(run)
    if isinstance(run, _MaskedRun):
        run.finish()
    if (
        with_messages
        and run.findings
        and any(finding.rule and finding.rule.message for finding in run.findings)
    ):
        verdicts.build(run)
    return run


def complete_request(decision: Decision) -> None:
    """Call this before a decision is put into words, so that a secret among the context's defaults is masked."""
    run = cast(Run, decision)
    run.request = run.request._replace(context=run.context)


class _SilentRun(Run):
    logger = _SILENT
    complete: Callable[[], Mapping[str, Any]] | None

    @property
    def context(self) -> Mapping[str, Any]:  # type: ignore[override]
        """The context, whose defaults are filled in only when a rule first reads it."""
        if self.context_with_defaults is None and self.complete:
            self.context_with_defaults = self.complete()
        return super().context


class _Secret:
    """What rules see in place of a masked value. It is not JSON data, so a rule that uses it breaks."""

    def __init__(self, run: "_MaskedRun") -> None:
        self._run = run

    def _used(self, *_: object) -> Any:
        if self._run.hidden:
            raise CannotJudge("masked")
        return MASKED

    __eq__ = __ne__ = __hash__ = __bool__ = __str__ = __repr__ = _used


class _MaskedRun(_SilentRun):
    """Replays a call in which the log has stars for some values.

    If the schema and the rules on those values are unchanged, their logged results stand. Anything else that depends
    on a masked value raises CannotJudge.
    """

    row: Logged
    hidden: set[str]  # the paths of masked values, until the call has been judged

    def set_arguments(self, arguments: Any) -> None:
        if not self.depth and masked_rules(self.rules, self.tool_rules).digest != self.row.guards:
            raise CannotJudge("masked")
        super().set_arguments(arguments)
        self.with_defaults = self._with_secrets(self.with_defaults, ())

    def _with_secrets(self, value: Any, path: Path) -> Any:
        if isinstance(value, str) and MASKED in value:
            self.hidden.add(dotted(path))
            return _Secret(self)
        if isinstance(value, dict) and any(MASKED in key for key in value):
            raise CannotJudge("masked")
        members = {step: self._with_secrets(member, (*path, step)) for step, member in paths.members(value)}
        return members if isinstance(value, dict) else list(members.values()) if members else value

    def add_rule_error(self, rule: Rule, path: Path, error: Exception) -> None:
        if isinstance(error, LookupFailure):
            super().add_rule_error(rule, path, error)
        elif not (dotted(path) in self.hidden and self._is_masked_rule(rule)):
            raise CannotJudge("masked")

    def add(self, finding: Finding) -> None:
        path, code, rule = dotted(finding.path), finding.fail.code, finding.rule
        from_form = isinstance(rule.body, Document) if rule else finding.name in ("schema", "json")
        said = any(p["path"] == path and p["code"] == code for p in self.row.problems)
        if finding.name == "json":
            said = self.row.truncated or any(p["rule"] == "json" for p in self.row.problems)
        if not from_form or said or code in _VALUE_BLIND:
            super().add(finding)
        elif path not in self.hidden:
            raise CannotJudge("masked")

    def change(self, change: Change) -> None:
        if change.reason in _VALUE_BLIND or MASKED not in json.dumps(change.before):
            super().change(change)

    def finish(self) -> None:
        """Carry over the logged rejections of masked values. Raises CannotJudge if a logged result is in doubt."""
        found = {(dotted(f.path), f.fail.code) for f in self.findings}
        unsure = refused = False
        for item in self.row.problems + self.row.corrections:
            path, cause = item["path"], item.get("code") or item["reason"]
            inside = any(path.startswith(f"{hidden}.") for hidden in self.hidden)
            if (path, cause) in found or (cause in _VALUE_BLIND and not inside):
                continue
            if not (inside or path in self.hidden):
                unsure |= item["rule"] == "schema" and "code" in item
            elif (
                item.get("severity") == "reject"
                and cause not in FAILURES
                and self._still_stands(item["rule"])
            ):
                self.findings.append(Finding((), Fail(item["message"], code=cause), name=item["rule"]))
                refused = True
            else:
                unsure = True
        if unsure and not refused:
            raise CannotJudge("masked")
        self.hidden.clear()

    def _still_stands(self, name: str) -> bool:
        """Whether the rule of this name is known to be unchanged. Rules with no id may share a name; all must be."""
        named = [rule for rule in self.tool_rules.rules if rule.name == name]
        return name == "schema" or (bool(named) and all(map(self._is_masked_rule, named)))

    def _is_masked_rule(self, rule: Rule) -> bool:
        return any(rule is other for other in masked_rules(self.rules, self.tool_rules).rules)
