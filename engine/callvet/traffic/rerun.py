"""Checking a logged call again, with the log standing in for the host. What it cannot tell raises CannotJudge."""

import json
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path as FilePath
from typing import Any

from callvet.checking import pipeline, verdicts
from callvet.checking.budgets import Demand
from callvet.checking.failures import LookupFailure
from callvet.checking.ruleset import Rule, RuleSet
from callvet.checking.run import Change, Finding, Run, answer_key
from callvet.data import paths
from callvet.data.feedback import FAILURES
from callvet.data.findings import MASKED
from callvet.data.paths import Path, dotted
from callvet.data.plugins import Fail, Lookup, lookup
from callvet.data.store import Spend
from callvet.data.verdict import Verdict
from callvet.loading.loader import Loader
from callvet.loading.registry import Registry
from callvet.loading.sources import Source
from callvet.reading.numbers import EXACT
from callvet.schemas.document import Document
from callvet.traffic.hostdata import CannotJudge, Decoder
from callvet.traffic.masked_rules import masked_rules
from callvet.traffic.rows import Row

# Repairs and problems that rest on a key or on the text's form, whatever the value.
_VALUE_BLIND = ("json", "wrapper", "key", "unknown_argument", "tool_name")


class _AnyLookup(Registry):
    """Takes a function that it does not know for one of the host's lookups."""

    def __init__(self, plugins: Iterable[object]) -> None:
        super().__init__(plugins)
        self.assumed: set[str] = set()

    def lookup(self, name: str) -> Lookup[..., Any] | None:
        if found := super().lookup(name):
            return found
        self.assumed.add(name)
        return lookup(name)(lambda *arguments: None)


def load_rules(root: FilePath, tools: list[Source], plugins: Iterable[object]) -> tuple[RuleSet, list[str]]:
    """The rules, and the lookups that they use though no plugin was given for them. Raises LoadError."""
    loader = Loader(root.absolute(), tools, ())
    loader.registry = registry = _AnyLookup(plugins)
    return loader.load(loader.scan()), sorted(registry.assumed)


def rerun(rules: RuleSet, row: Row) -> tuple[Run, Verdict | None]:
    """There is no verdict for a call that was rejected and still is: its words would be made for nothing."""
    masked = "masked" in row.altered
    if "rounded" in row.altered:
        raise CannotJudge("arguments")
    context, answers = Decoder("context"), _Answers(row)
    logged = {} if "$" in row.context else row.context  # too big to log: nothing is known of it
    context.paused = True
    run = (_MaskedRun if masked else Run)(rules, context.decode(logged), row.time, answers)
    context.paused = False
    arguments = row.arguments
    if isinstance(run, _MaskedRun):
        run.row, run.hidden = row, set()
        if isinstance(arguments, str) and any(
            item["rule"] == "json" for item in row.problems + row.corrections
        ):
            arguments = f"```{arguments}```"  # masking wrote it afresh, but it was not strict JSON as sent
    wanted = pipeline.judge(run, row.sent_tool or row.tool, arguments, row.truncated)
    if isinstance(run, _MaskedRun):
        run.finish()
        wanted = [] if run.rejected else wanted
    if row.status == "reject" and run.rejected:
        return run, None
    context.judged = answers.decoder.judged = True
    return run, _conclude(run, row, wanted)


def _conclude(run: Run, row: Row, wanted: list[Demand]) -> Verdict:
    verdict = pipeline.conclude(run, wanted, _Totals(row, wanted), True, None)
    if verdict.approval and all(p.rule in row.approved for p in verdict.problems if p.severity == "confirm"):
        run.findings[:] = [finding for finding in run.findings if finding.severity != "confirm"]
        return verdicts.build(run, None)
    return verdict


class _Answers:
    def __init__(self, row: Row) -> None:
        self._logged = row.lookups
        self.decoder = Decoder("lookup")

    def __call__(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        wanted = answer_key(lookup, arguments)
        for logged in self._logged:
            if logged["name"] == lookup.name and answer_key(lookup, logged.get("arguments", [])) == wanted:
                if "answer" in logged:
                    return self.decoder.decode(logged["answer"])
                timed_out = logged.get("failure") == "lookup_timeout"
                raise LookupFailure("lookup_timeout" if timed_out else "lookup_failed")
        raise self.decoder.not_logged()


class _Totals:
    """The totals as they stood. Under a cap that decides otherwise, other calls would have changed them."""

    def __init__(self, row: Row, wanted: list[Demand]) -> None:
        self._logged = row.budgets
        self._wanted = wanted

    def spend(self, spends: Sequence[Spend], *, commit: bool) -> list[Decimal]:
        return [self._total(rule, spend) for rule, spend in self._wanted]

    def _total(self, rule: Rule, spend: Spend) -> Decimal:
        assert spend.cap is not None
        if spend.amount > spend.cap:
            return Decimal(0)
        try:
            logged = self._logged[rule.name]
            total = Decimal(logged["total"])
            over = spend.amount > EXACT.subtract(spend.cap, total)
            if spend.key.startswith(logged["key"]) and over == logged["over"]:
                return total
        except (LookupError, TypeError, ValueError, ArithmeticError):
            pass
        raise CannotJudge("budget")

    def release(self, spends: Sequence[Spend]) -> None: ...

    def close(self) -> None: ...


class _Secret:
    """What rules see in place of a masked value. It is not JSON data, so a rule that uses it breaks."""

    def __init__(self, run: "_MaskedRun") -> None:
        self._run = run

    def _used(self, *_: object) -> Any:
        if self._run.hidden:
            raise CannotJudge("masked")
        return MASKED

    __eq__ = __ne__ = __hash__ = __bool__ = __str__ = __repr__ = _used


class _MaskedRun(Run):
    """The schema and the rules on a masked value are taken to say what they said, if they are as they were."""

    row: Row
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
        """What was said of a masked value, and has not been said of its stars, may still hold."""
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
        """Rules with no id may share a name, so each one of that name must be as it was."""
        named = [rule for rule in self.tool_rules.rules if rule.name == name]
        return name == "schema" or (bool(named) and all(map(self._is_masked_rule, named)))

    def _is_masked_rule(self, rule: Rule) -> bool:
        return any(rule is other for other in masked_rules(self.rules, self.tool_rules).rules)
