"""One check as a line of the decision log."""

import json
from functools import lru_cache
from typing import Any

from callvet.checking.callers import caller_of
from callvet.checking.conversation import secrets_in_calls
from callvet.checking.decision import Change, Decision, Finding
from callvet.checking.failures import LookupFailure
from callvet.checking.lookups import answering_from
from callvet.checking.masked_rules import masked_rules
from callvet.checking.masking import CallScrubber, Mask, host_secrets
from callvet.checking.redeciding import complete_context, decide_again
from callvet.checking.ruleset import FieldCheck
from callvet.data.findings import Problem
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
    """One check as a line of JSON. It never holds the approval's token.

    For speed, the line is joined from the JSON text of its parts, most of which are empty or the same in every line.
    """
    verdict = given if given.observed is None else given.observed
    request = decision.request
    arguments, altered = as_logged(decision)
    if decision.digits and altered == ["masked"]:
        altered.append("rounded")
    if decision.findings or request.context is not None or _has_notes(decision):
        problems, context, optional = _scrubbed_parts(decision, verdict, arguments, "masked" in altered)
    else:
        problems, context, optional = "[]", "{}", {}
    _add_optional_parts(optional, decision, given, altered)
    corrected = safe_json(corrections(decision, verdict)) if decision.changes else "[]"
    conversation = "null" if request.conversation is None else safe_json(clip(str(request.conversation), 200))
    return (
        f'{{"version":{VERSION},"time":"{decision.now.isoformat()}",'
        f"{_names(verdict.revision, verdict.language, verdict.tool)},"
        f'"arguments":{safe_json(arguments)},"status":"{verdict.status!s}",'
        f'"problems":{problems},"corrections":{corrected},"duration_ms":{round(seconds * 1e6) / 1000},'
        f'"conversation":{conversation},"context":{context}{"," + _members(optional) if optional else ""}}}\n'
    ).encode()


def _members(row: dict[str, Any]) -> str:
    """An object as JSON text, without its braces."""
    return safe_json(row)[1:-1]


@lru_cache(maxsize=4096)
def _names(revision: str, language: str, tool: str) -> str:
    return _members({"revision": revision, "language": language, "tool": tool})


def _scrubbed_parts(
    decision: Decision, verdict: Verdict, arguments: Any, is_masked: bool
) -> tuple[str, str, dict[str, Any]]:
    """The parts in which a secret could turn up again: the problems and the context as JSON, and optional ones."""
    request, caller = decision.request, caller_of(decision)
    if _has_notes(decision):
        context, answers, far_items = _what_was_read(decision)
    elif caller or decision.findings:
        context, answers, far_items = None, {}, []
    else:
        return "[]", "{}", {}
    host_data = [request.context, *decision.answers.values(), *far_items]
    secrets = set(host_secrets(host_data, LONGEST_WRAPPED_WHOLE))
    if answers:
        secrets.update(secrets_in_calls(decision.rules, decision.answers))
    if is_masked:
        secrets.update(decision.mask.secrets(decision.corrected))
        secrets.update(decision.mask.secrets(request.arguments) if isinstance(request.arguments, str) else ())
        answers = _without_masked_values(answers, arguments)
    scrubber = CallScrubber(secrets, {})
    encoder = Encoder(scrubber)
    problems, read = "[]", "{}" if context is None else safe_json(encoder.encode(context))
    if decision.findings:
        mask, pairs = decision.mask, zip(verdict.problems, decision.findings, strict=False)
        problems = safe_json([_problem(problem, finding, mask, scrubber) for problem, finding in pairs])
    optional = {}
    if caller:
        optional["caller"] = scrubber.value(caller)
    if answers:
        optional["lookups"] = [_lookup(key, answer, encoder, scrubber) for key, answer in answers.items()]
    return problems, read, optional


def _add_optional_parts(row: dict[str, Any], decision: Decision, given: Verdict, altered: list[str]) -> None:
    request = decision.request
    if decision.totals:
        row["budgets"] = _budgets(decision)
    name = request.tool if isinstance(request.tool, str) else ""
    if name != (given if given.observed is None else given.observed).tool and name:
        row["sent_tool"] = decision.mask.tool_name(name[:_LONGEST_NAME])
    if request.truncated:
        row["truncated"] = True
    if given.observed is not None and given.ok:
        row["observed"] = True
    if request.dry_run:
        row["dry_run"] = True
    if decision.answered:
        row["approved"] = sorted({finding.rule_name for finding in decision.answered})
    if altered:
        row["altered"] = altered
        if "masked" in altered and (tool := decision.known_tool):
            row["guards"] = masked_rules(decision.rules, tool).digest


def _budgets(decision: Decision) -> dict[str, Any]:
    return {
        demand.rule.name: {"key": demand.spend.key[:4], "total": str(total), "over": demand.exceeds(total)}
        for demand, total in zip(decision.demands, decision.totals, strict=False)
    }


def _has_notes(decision: Decision) -> bool:
    """Whether the context or lookups may need more in the log than `{}`.

    A context with defaults always may, since replay must know which of its keys were absent.
    """
    context = decision.request.context
    is_hosts_own_type = context is not None and type(context) is not dict
    return decision.read_host_data or decision.rules.context is not None or is_hosts_own_type


def _what_was_read(decision: Decision) -> tuple[Any, dict[tuple[str, str], Any], list[Any]]:
    """The context and the lookups' answers, each wrapped with notes of what the rules read; and `Reads.far_items`.

    The verdict came from the host's own data. The notes come from deciding the call again on the wrappers.
    """
    request, reads = decision.request, Reads()
    context = reads.wrap({} if request.context is None else request.context)
    answers = {key: reads.wrap(answer) for key, answer in decision.answers.items()}

    reads.paused = True
    completed = complete_context(decision.rules, context)
    reads.paused = False
    if decision.read_host_data:
        again = request._replace(context=completed, now=decision.now)
        decide_again(decision.rules, again, answering_from(answers), with_messages=True)
    return context, answers, reads.far_items


def _without_masked_values(answers: dict[tuple[str, str], Any], logged: Any) -> dict[tuple[str, str], Any]:
    """The answers, less any question of `seen` about text that the logged arguments do not show.

    Such text is part of a masked value, such as a link in it, and the scrubber knows only whole values.
    """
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
    """The value, or the start of its JSON text if it is long. The logged arguments have all of it."""
    text = quote(value, _LONGEST_VALUE)
    return value if len(text) < _LONGEST_VALUE else text
