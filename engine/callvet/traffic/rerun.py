"""Checking a logged call again, with the log standing in for the host. What it cannot tell raises CannotJudge."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path as FilePath
from typing import Any

from callvet.checking.commit import preview
from callvet.checking.conversation import HISTORY_FAILURES
from callvet.checking.decision import Decision, Demand, answer_key, key_of
from callvet.checking.failures import LookupFailure
from callvet.checking.redeciding import CannotJudge, complete_context, decide_again
from callvet.checking.ruleset import RuleSet
from callvet.data.plugins import Lookup, lookup
from callvet.data.request import Request
from callvet.data.verdict import Verdict
from callvet.expressions import conversation
from callvet.history.questions import is_question
from callvet.loading.loader import Loader
from callvet.loading.registry import Registry
from callvet.loading.sources import Source
from callvet.traffic.hostdata import Decoder
from callvet.traffic.rows import Row

# The problems that rest on stored approvals and failures, which the log does not hold.
_FROM_THE_STORE = ("approval", "repeat", "declined", "changed")


class _AnyLookup(Registry):
    """Takes a function that it does not know for one of the host's lookups."""

    def __init__(self, plugins: Iterable[object]) -> None:
        super().__init__(plugins)
        self.assumed: set[str] = set()

    def lookup(self, name: str) -> Lookup[..., Any] | None:
        if found := super().lookup(name):
            return found
        if name in conversation.FUNCTIONS:
            return None
        self.assumed.add(name)
        return lookup(name)(lambda *arguments: None)


def load_rules(
    folders: list[FilePath], tools: list[Source], plugins: Iterable[object]
) -> tuple[RuleSet, list[str]]:
    """The rules, and the lookups that they use though no plugin was given for them. Raises LoadError."""
    loader = Loader(folders, tools, ())
    loader.registry = registry = _AnyLookup(plugins)
    return loader.load(loader.scan()), sorted(registry.assumed)


def rerun(rules: RuleSet, row: Row, was_rejected: bool) -> tuple[Decision, Verdict | None]:
    """There is no verdict for a call that was rejected and still is: its words would be made for nothing."""
    if "rounded" in row.altered:
        raise CannotJudge("arguments")
    decoder, answers = Decoder("context"), _Answers(row)
    logged = {} if "$" in row.context else row.context  # too big to log: nothing is known of it
    decoder.paused = True
    context = complete_context(rules, decoder.decode(logged))
    decoder.paused = False
    arguments, masked = row.arguments, "masked" in row.altered
    if (
        masked
        and isinstance(arguments, str)
        and any(i["rule"] == "json" for i in row.problems + row.corrections)
    ):
        arguments = f"```{arguments}```"  # masking wrote it afresh, but it was not strict JSON as sent
    request = Request(
        row.sent_tool or row.tool, arguments, context, row.time, row.truncated, conversation=row.conversation
    )
    decision = decide_again(rules, request, answers, masked=row if masked else None)
    if was_rejected and decision.rejected:
        return decision, None
    if not decision.rejected and any(problem["rule"] in _FROM_THE_STORE for problem in row.problems):
        raise CannotJudge("approval")
    decoder.judged = answers.decoder.judged = True
    return decision, preview(decision, partial(_logged_total, row), row.approved)


class _Answers:
    def __init__(self, row: Row) -> None:
        self._logged = {
            key_of(each["name"], each.get("arguments", [])): each for each in reversed(row.lookups)
        }
        self.decoder = Decoder("lookup")

    def __call__(self, lookup: Lookup[..., Any], arguments: list[Any]) -> Any:
        if (logged := self._logged.get(answer_key(lookup, arguments))) is None:
            is_history = is_question(lookup.name) and not self.decoder.judged
            raise CannotJudge("history") if is_history else self.decoder.not_logged()
        if "answer" in logged:
            return self.decoder.decode(logged["answer"])
        failure = logged.get("failure")
        raise LookupFailure(failure if failure in ("lookup_timeout", *HISTORY_FAILURES) else "lookup_failed")


def _logged_total(row: Row, demand: Demand) -> Decimal:
    """The total as it stood. Under a cap that decides otherwise, other calls would have changed it."""
    if demand.exceeds(Decimal(0)):
        return Decimal(0)
    with suppress(LookupError, TypeError, ValueError, ArithmeticError):
        logged = row.budgets[demand.rule.name]
        total, keys = Decimal(logged["total"]), (demand.spend.key, demand.spend.extra_key or "")
        if any(key.startswith(logged["key"]) for key in keys) and demand.exceeds(total) == logged["over"]:
            return total
    raise CannotJudge("budget")
