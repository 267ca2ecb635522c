"""Checking a logged call again, with the log standing in for the host. What it cannot tell raises CannotJudge."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path as FilePath
from typing import Any

from callvet.checking import verdicts
from callvet.checking.commit import preview
from callvet.checking.conversation import HISTORY_FAILURES
from callvet.checking.decision import Decision, Demand, answer_key, key_of
from callvet.checking.failures import LookupFailure
from callvet.checking.redeciding import CannotJudge, complete_context, complete_request, decide_again
from callvet.checking.ruleset import RuleSet
from callvet.data.findings import Status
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
    """Decide a logged call again. If it was rejected and still is, no verdict is built."""
    again = Rerun(rules, row, was_rejected)
    return again.decision, None if again.still_rejected else again.verdict


class Rerun:
    """A logged call, decided again. Its verdict takes long to put into words, so that waits until it is asked for."""

    def __init__(self, rules: RuleSet, row: Row, was_rejected: bool) -> None:
        if "rounded" in row.altered:
            raise CannotJudge("arguments")
        decoder, answers = Decoder("context"), _Answers(row)
        # A context that was too big to log is only a `$` marker, so it is treated as one with no key logged.
        context = decoder.decode({} if "$" in row.context else row.context)
        decide = partial(
            decide_again,
            rules,
            _request(row, context),
            answers,
            masked=row if "masked" in row.altered else None,
            complete=partial(_completed, rules, context, decoder),
        )
        decision = decide(explains=not was_rejected)
        rejected = decision.rejected
        if was_rejected and decision.findings and not rejected:
            decision = decide()
        self.decision, self.still_rejected = decision, was_rejected and rejected
        self._row = row
        self._verdict: Verdict | None = None
        if self.still_rejected:
            return
        if not rejected and any(problem["rule"] in _FROM_THE_STORE for problem in row.problems):
            raise CannotJudge("approval")
        decoder.judged = answers.decoder.judged = True
        # Budgets and approvals change the findings, and so `status`. They are applied now, by building the verdict.
        if decision.demands or row.approved:
            self._verdict = self.verdict

    @property
    def status(self) -> Status:
        return verdicts.status_of(self.decision)

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None:
            complete_request(self.decision)
            self._verdict = preview(self.decision, partial(_logged_total, self._row), self._row.approved)
        return self._verdict


def _completed(rules: RuleSet, context: Mapping[str, Any], decoder: Decoder) -> Mapping[str, Any]:
    decoder.paused = True
    try:
        return complete_context(rules, context)
    finally:
        decoder.paused = False


def _request(row: Row, context: Mapping[str, Any]) -> Request:
    arguments = row.arguments
    if (
        "masked" in row.altered
        and isinstance(arguments, str)
        and any(i["rule"] == "json" for i in row.problems + row.corrections)
    ):
        # Masking rewrote the text as strict JSON, which it was not as sent. A fence makes it need a repair again.
        arguments = f"```{arguments}```"
    return Request(
        row.sent_tool or row.tool, arguments, context, row.time, row.truncated, conversation=row.conversation
    )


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
    """The budget's logged total at this call.

    Raises CannotJudge if the new cap decides the call otherwise, since other calls would then have changed the total.
    """
    if demand.exceeds(Decimal(0)):
        return Decimal(0)
    with suppress(LookupError, TypeError, ValueError, ArithmeticError):
        logged = row.budgets[demand.rule.name]
        total, keys = Decimal(logged["total"]), (demand.spend.key, demand.spend.extra_key or "")
        if any(key.startswith(logged["key"]) for key in keys) and demand.exceeds(total) == logged["over"]:
            return total
    raise CannotJudge("budget")
