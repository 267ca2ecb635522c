"""Running the examples that authors write beside their rules."""

import ast
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from callvet.checking.commit import preview
from callvet.checking.decision import Decision
from callvet.checking.failures import LookupFailure
from callvet.checking.lookups import Lookups, Unanswered
from callvet.checking.pipeline import decide
from callvet.checking.ruleset import Example, Rule, RuleSet
from callvet.data.diagnostics import Place
from callvet.data.feedback import FAILURES
from callvet.data.plugins import Lookup
from callvet.data.quoting import printable, quote
from callvet.data.request import Request
from callvet.data.verdict import Verdict
from callvet.reading.numbers import EXACT
from callvet.reading.plain import same
from callvet.wording import Phrase, say


@dataclass(frozen=True, repr=False)
class ExampleReport:
    """What came of the examples. Its text is what `callvet test` prints of them."""

    passed: int
    failures: tuple[str, ...]  # each with its place, its cause and the call's feedback
    untriggered: tuple[str, ...]  # each rule that no example triggers, with its place
    rules: int
    strict: bool
    language: str

    @property
    def ok(self) -> bool:
        return not self.failures and not (self.strict and self.untriggered)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        """pytest shows this when `assert engine.test().ok` fails."""
        idle = [say(self.language, "untriggered"), *(f"  {rule}" for rule in self.untriggered)]
        return "\n".join([*self.failures, *(idle if self.untriggered else ())]) or f"{self.passed} passed"


def run_examples(rules: RuleSet, strict: bool = False) -> ExampleReport:
    """The rules are enforced, whatever their mode. Budgets start from nothing, and no real store is touched."""
    failures, triggered, totals = [], set(), Counter[str]()
    for example in rules.examples:
        if not example.continues:
            totals, started = Counter[str](), datetime.now(UTC)
        request = Request(
            example.tool,
            example.arguments,
            example.context,
            example.now or started,
            conversation="example",
            history=example.history,
        )
        decision = decide(rules, request, _Canned(example.lookups))
        verdict = _spend(decision, totals)
        judged = (f.rule for f in decision.findings if f.rule and f.fail.code not in FAILURES)
        fired = [*decision.fired, *judged]
        triggered |= {(rule.source, rule.fingerprint) for rule in fired}
        if failure := _failure(example, verdict, fired, decision):
            head = printable(f"{example.source}: {example.tool}: {failure.render(rules.language)}")
            failures.append("\n  ".join([head, *verdict.feedback().splitlines()[1:]]))
    every = {(rule.source, rule.fingerprint): rule for tool in rules.tools.values() for rule in tool.rules}
    idle = sorted(
        (every[key] for key in every.keys() - triggered), key=lambda r: (Place.parse(r.source), r.name)
    )
    untriggered = tuple(printable(f"{rule.source}: {rule.name}") for rule in idle)
    passed = len(rules.examples) - len(failures)
    return ExampleReport(passed, tuple(failures), untriggered, len(every), strict, rules.language)


def _spend(decision: Decision, totals: dict[str, Any]) -> Verdict:
    """The verdict. A call that may run adds to the totals."""
    verdict = preview(decision, lambda demand: Decimal(totals[demand.spend.key]))
    for _, spend in decision.demands if verdict.ok else ():
        totals[spend.key] = EXACT.add(totals[spend.key], spend.amount)
    return verdict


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
        import asyncio

        answer = asyncio.run(Lookups().await_answer(lookup, arguments))
        if isinstance(answer, LookupFailure):
            raise answer
        return answer


def _is_call(rest: str, arguments: list[Any]) -> bool:
    try:
        return same(ast.literal_eval(f"[{rest.rstrip().removesuffix(')')}]"), arguments)
    except (SyntaxError, ValueError):
        return False
