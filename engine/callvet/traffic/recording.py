"""One check as a line of the decision log."""

import json
from typing import Any

from callvet.checking.callers import caller_of
from callvet.checking.conversation import secrets_in_calls
from callvet.checking.decision import Change, Decision, Finding, answer_key
from callvet.checking.failures import LookupFailure
from callvet.checking.masked_rules import masked_rules
from callvet.checking.masking import CallScrubber, Mask, host_secrets
from callvet.checking.redeciding import complete_context, decide_again
from callvet.checking.ruleset import FieldCheck
from callvet.data.findings import Problem
from callvet.data.plugins import Lookup
from callvet.data.quoting import clip, quote, safe_json
from callvet.data.verdict import Verdict
from callvet.history.questions import seen
from callvet.traffic.arguments import as_logged
from callvet.traffic.hostdata import Encoder
from callvet.traffic.reads import LONGEST_WRAPPED_WHOLE, Reads
from callvet.traffic.rows import VERSION

_LONGEST_NAME = 301  # one more than a name that can still be repaired
_LONGEST_VALUE = 1000


def line(decision: Decision, given: Verdict, seconds: float) -> bytes:
    """The approval's token is never logged."""
    verdict = given if given.observed is None else given.observed
    request, mask, tool = decision.request, decision.mask, decision.known_tool
    arguments, altered = as_logged(request.arguments, mask)
    if decision.digits and altered == ["masked"]:
        altered.append("rounded")
    reads = Reads()
    context, answers = _what_was_read(decision, reads)
    host_data = [request.context, *decision.answers.values(), *reads.far_items]
    secrets = set(host_secrets(host_data, LONGEST_WRAPPED_WHOLE))
    secrets.update(secrets_in_calls(decision.rules, decision.answers))
    if "masked" in altered:
        secrets.update(mask.secrets(decision.corrected))
        secrets.update(mask.secrets(request.arguments) if isinstance(request.arguments, str) else ())
        answers = _without_masked_values(answers, arguments)
    scrubber = CallScrubber(secrets, {})
    encoder = Encoder(scrubber)
    name = request.tool if isinstance(request.tool, str) else ""
    row = {
        "version": VERSION,
        "time": decision.now.isoformat(),
        "revision": verdict.revision,
        "language": verdict.language,
        "tool": verdict.tool,
        "arguments": arguments,
        "status": verdict.status.value,
        "problems": [
            _problem(problem, finding, mask, scrubber)
            for problem, finding in zip(verdict.problems, decision.findings, strict=False)
        ],
        "corrections": corrections(decision, verdict),
        "duration_ms": round(seconds * 1000, 3),
        "conversation": None if request.conversation is None else clip(str(request.conversation), 200),
        "context": encoder.encode(context),
    }
    optional = {
        "caller": scrubber.value(caller_of(decision)),
        "lookups": [_lookup(key, answer, encoder, scrubber) for key, answer in answers.items()],
        "budgets": {
            demand.rule.name: {
                "key": demand.spend.key[:4],
                "total": str(total),
                "over": demand.exceeds(total),
            }
            for demand, total in zip(decision.demands, decision.totals, strict=False)
        },
        "sent_tool": name != verdict.tool and mask.tool_name(name[:_LONGEST_NAME]),
        "truncated": bool(request.truncated),
        "observed": given.ok and given.observed is not None,
        "dry_run": bool(request.dry_run),
        "approved": sorted({finding.rule_name for finding in decision.answered}),
        "altered": altered,
        "guards": "masked" in altered and tool and masked_rules(decision.rules, tool).digest,
    }
    row |= {key: value for key, value in optional.items() if value}
    return (safe_json(row) + "\n").encode()


def _what_was_read(decision: Decision, reads: Reads) -> tuple[Any, dict[tuple[str, str], Any]]:
    """The context and the lookups' answers, each wrapped with notes of the parts that the rules read.

    The verdict came from the host's own data. The notes come from deciding the call again on the wrappers.
    """
    request = decision.request
    context = reads.wrap({} if request.context is None else request.context)
    answers = {key: reads.wrap(answer) for key, answer in decision.answers.items()}

    def ask(lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        return answers.get(answer_key(lookup, arguments), LookupFailure("lookup_failed"))

    reads.paused = True
    completed = complete_context(decision.rules, context)
    reads.paused = False
    if decision.read_host_data:
        again = request._replace(context=completed, now=decision.now)
        decide_again(decision.rules, again, ask, with_messages=True)
    return context, answers


def _without_masked_values(answers: dict[tuple[str, str], Any], logged: Any) -> dict[tuple[str, str], Any]:
    """`seen` may ask about a part of a masked value, such as a link in it, which no scrubber would know."""
    shown = logged if isinstance(logged, str) else json.dumps(logged, ensure_ascii=False)
    return {
        k: answer for k, answer in answers.items() if k[0] != seen.name or str(json.loads(k[1])[1]) in shown
    }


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


def corrections(decision: Decision, verdict: Verdict) -> list[dict[str, Any]]:
    """Each correction, with the rule that made it."""
    return [
        {**c.to_dict(), "before": shortened(c.before), "after": shortened(c.after), "rule": _rule_of(change)}
        for c, change in zip(verdict.corrections, decision.changes, strict=False)
    ]


def _rule_of(change: Change) -> str:
    if change.rule:
        return change.rule.name
    return {"json": "json", "no_arguments": "json", "tool_name": "name"}.get(change.reason, "schema")


def shortened(value: Any) -> Any:
    """A long value is in the arguments already, so its start will do."""
    text = quote(value, _LONGEST_VALUE)
    return value if len(text) < _LONGEST_VALUE else text
