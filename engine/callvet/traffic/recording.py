"""One check as a line of the decision log."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple, cast

from callvet.checking.budgets import Demand
from callvet.checking.failures import LookupFailure
from callvet.checking.masking import CallScrubber, Mask, host_secrets
from callvet.checking.ruleset import FieldCheck, RuleSet
from callvet.checking.run import Ask, Change, Finding, Run
from callvet.checking.verdicts import mask_of
from callvet.data import paths
from callvet.data.findings import Problem
from callvet.data.quoting import clip, quote
from callvet.data.store import Spend, Store
from callvet.data.verdict import Verdict
from callvet.reading.numbers import EXACT
from callvet.traffic.arguments import as_logged
from callvet.traffic.hostdata import Encoder
from callvet.traffic.masked_rules import masked_rules
from callvet.traffic.reads import Reads
from callvet.traffic.rows import VERSION

_LONGEST_NAME = 301  # one more than a name that can still be repaired
_LONGEST_VALUE = 1000
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


class Given(NamedTuple):
    """What `check` was given, less the approval token, which is never logged."""

    tool: Any
    arguments: Any
    truncated: bool
    dry_run: bool
    conversation: str | None


class Recording:
    """Stands between one check and the host: its context, its lookups and its budget store."""

    def __init__(self, context: Mapping[str, Any] | None, call: Given) -> None:
        self.reads = Reads()
        self._context = self.reads.wrap({} if context is None else context)
        self._call = call
        self._asking: list[str] = []
        self._budgets: dict[str, dict[str, Any]] = {}

    def start(self, rules: RuleSet, now: datetime | None, asker: Ask) -> Run:
        self.reads.paused = True
        run = Run(rules, self._context, now, lambda lookup, given: self.reads.wrap(asker(lookup, given)))
        self.reads.paused = False
        return run

    def before_concluding(self, run: Run, wanted: list[Demand], store: Store | None) -> Store | None:
        """Note the rules that an approval would answer, and give back the store to use."""
        self._asking = [f.rule.name for f in run.findings if f.rule and f.severity == "confirm"]
        return cast(Store, _NotedStore(store, wanted, self)) if store and wanted else store

    def note_total(self, demand: Demand, total: Decimal) -> None:
        rule, spend = demand
        over = spend.cap is not None and spend.amount > EXACT.subtract(spend.cap, total)
        self._budgets[rule.name] = {"key": spend.key[:4], "total": str(total), "over": over}
        if over and rule.severity == "confirm":
            self._asking.append(rule.name)

    def line(self, run: Run, verdict: Verdict, seconds: float) -> bytes:
        call, mask = self._call, mask_of(run)
        arguments, altered = as_logged(call.arguments, mask)
        if run.digits and altered == ["masked"]:
            altered.append("rounded")
        secrets = set(host_secrets([self._context, *run.answers.values()]))
        if "masked" in altered:
            secrets.update(mask.secrets(run.corrected))
            secrets.update(mask.secrets(call.arguments) if isinstance(call.arguments, str) else ())
        scrubber = CallScrubber(secrets, {})
        encoder = Encoder(scrubber)
        name = call.tool if isinstance(call.tool, str) else ""
        row = {
            "version": VERSION,
            "time": run.now.isoformat(),
            "revision": verdict.revision,
            "language": verdict.language,
            "tool": verdict.tool,
            "arguments": arguments,
            "status": verdict.status.value,
            "problems": [
                _problem(problem, finding, mask, scrubber)
                for problem, finding in zip(verdict.problems, run.findings, strict=False)
            ],
            "corrections": corrections(run, verdict),
            "duration_ms": round(seconds * 1000, 3),
            "conversation": None if call.conversation is None else clip(str(call.conversation), 200),
            "context": encoder.encode(self._context),
        }
        optional = {
            "lookups": [_lookup(key, answer, encoder, scrubber) for key, answer in run.answers.items()],
            "budgets": self._budgets,
            "sent_tool": name != verdict.tool and mask.tool_name(name[:_LONGEST_NAME]),
            "truncated": bool(call.truncated),
            "dry_run": bool(call.dry_run),
            "approved": verdict.ok and sorted({*self._asking, *["risk"] * run.tool_rules.risk.confirm}),
            "altered": altered,
            "guards": "masked" in altered
            and hasattr(run, "tool_rules")
            and masked_rules(run.rules, run.tool_rules).digest,
        }
        row |= {key: value for key, value in optional.items() if value}
        return (_ENCODER.encode(row) + "\n").encode(errors="backslashreplace")  # a lone surrogate as \ud800


class _NotedStore:
    def __init__(self, store: Store, wanted: list[Demand], recording: Recording) -> None:
        self._store, self._wanted, self._note = store, wanted, recording.note_total
        self.release = store.release

    def spend(self, spends: Sequence[Spend], *, commit: bool) -> list[Decimal]:
        totals = self._store.spend(spends, commit=commit)
        for demand, total in zip(self._wanted, totals, strict=True):
            self._note(demand, total)
        return totals


def _lookup(key: tuple[str, str], answer: Any, encoder: Encoder, scrubber: CallScrubber) -> dict[str, Any]:
    asked = {"name": key[0], "arguments": scrubber.value(json.loads(key[1]))}
    if isinstance(answer, LookupFailure):
        return asked | {"failure": answer.code}
    return asked | {"answer": encoder.encode(answer)}


def _problem(problem: Problem, finding: Finding, mask: Mask, scrubber: CallScrubber) -> dict[str, Any]:
    found = {key: value for key, value in problem.to_dict().items() if value or key in ("path", "message")}
    found["message"] = clip(problem.message, _LONGEST_VALUE)
    if type(finding.value) is str and finding.name != "name":
        found["value"] = scrubber.value(mask(finding.value, finding.path))[:200]
        if (rule := finding.rule) and isinstance(rule.body, FieldCheck):
            entries, never = rule.body.checker.allowed, rule.body.checker.never
            if entries and entries.places and not (never and never.covers(finding.value)):
                found["list"] = "{}:{}:{}".format(*next(iter(entries.places.values())))
    return found


def corrections(run: Run, verdict: Verdict) -> list[dict[str, Any]]:
    """Each correction, with the rule that made it."""
    fired = list({id(rule): rule for rule in run.fired}.values())

    def rule_of(change: Change) -> str:
        if change.reason in ("json", "tool_name", "no_arguments") and not change.path:
            return "name" if change.reason == "tool_name" else "json"
        at = (r for r in fired if change.reason != "key" and paths.fits(change.path[: len(r.field)], r.field))
        return next((rule.name for rule in at), "schema")

    return [
        {**c.to_dict(), "before": shortened(c.before), "after": shortened(c.after), "rule": rule_of(change)}
        for c, change in zip(verdict.corrections, run.changes, strict=False)
    ]


def shortened(value: Any) -> Any:
    """A long value is in the arguments already, so its start will do."""
    text = quote(value, _LONGEST_VALUE)
    return value if len(text) < _LONGEST_VALUE else text
