"""Running the examples that authors write beside their rules."""

import ast
import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from callvet.checking.commit import preview
from callvet.checking.decision import Decision
from callvet.checking.failures import LookupFailure
from callvet.checking.lookups import Lookups, Unanswered
from callvet.checking.pipeline import decide
from callvet.checking.ruleset import Example, Rule, RuleSet
from callvet.data.feedback import FAILURES
from callvet.data.plugins import Lookup
from callvet.data.quoting import quote
from callvet.data.request import Request
from callvet.data.verdict import Verdict
from callvet.reading.plain import same
from callvet.wording import Phrase


class ExampleResult(NamedTuple):
    example: Example
    verdict: Verdict
    fired: list[Rule]
    failure: Phrase | None


def run_examples(rules: RuleSet) -> Iterator[ExampleResult]:
    """Budgets start from nothing for each example, and no real store is touched."""
    for example in rules.examples:
        request = Request(example.tool, example.arguments, example.context, example.now)
        decision = decide(rules, request, _Canned(example.lookups))
        verdict = preview(decision, lambda demand: Decimal(0))
        judged = (f.rule for f in decision.findings if f.rule and f.fail.code not in FAILURES)
        fired = [*decision.fired, *judged]
        yield ExampleResult(example, verdict, fired, _failure(example, verdict, fired, decision))


def _failure(example: Example, verdict: Verdict, fired: list[Rule], decision: Decision) -> Phrase | None:
    if verdict.status != example.expect:
        return Phrase("example_status", expected=example.expect, found=verdict.status.value)
    if any(problem.code in FAILURES for problem in verdict.problems):
        return Phrase("example_error")  # rejected, but not for the reason that the example is there to show
    if example.result is not None and not same(example.result, verdict.arguments or verdict.proposed or {}):
        found = decision.mask(verdict.arguments or verdict.proposed)
        return Phrase(
            "example_result",
            expected=quote(decision.mask(example.result), 300),
            found=quote(found, 300),
        )
    names = [problem.rule for problem in verdict.problems] + [rule.name for rule in fired]
    if example.rule is not None and example.rule not in (*names, *(rule.kind for rule in fired)):
        return Phrase("example_rule", expected=example.rule, found=list(dict.fromkeys(names)) or "-")
    return None


class _Canned:
    """Answers by a call (`find_order('W1')`), else by the lookup's name, else from the lookup itself."""

    def __init__(self, answers: Mapping[str, Any]) -> None:
        self._answers = answers

    def __call__(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        for key, answer in self._answers.items():
            name, _, rest = key.partition("(")
            if name == lookup.name and rest and _is_call(rest, arguments):
                return answer
        if lookup.name in self._answers:
            return self._answers[lookup.name]
        with suppress(Unanswered):
            return Lookups().ask(lookup, arguments)
        answer = asyncio.run(Lookups().await_answer(lookup, arguments))
        if isinstance(answer, LookupFailure):
            raise answer
        return answer


def _is_call(rest: str, arguments: list[Any]) -> bool:
    try:
        return same(ast.literal_eval(f"[{rest.rstrip().removesuffix(')')}]"), arguments)
    except (SyntaxError, ValueError):
        return False
