"""Checks whose options are not the same for every call: they are expressions, or lists with validity dates.

Either way, the kind's factory is called again for each distinct set of values, and its checks are kept.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from callvet.checking.ruleset import FieldCheck
from callvet.data.plugins import Check, Fail, Fix
from callvet.expressions import values
from callvet.expressions.program import Evaluate
from callvet.expressions.values import EvaluationError, Scope
from callvet.kinds.protocol import Checker, OptionError
from callvet.reading.entries import Entries
from callvet.wording import Phrase, rendered

MOST_CHECKS = 20_000  # the most checks that are cached for one rule
MOST_LISTED = 500_000  # the most items in all the lists that one rule's cached checks were made from
_KEPT_DAYS = 4
_SCALARS = frozenset({str, int})  # safe as cache keys, unlike 1.0 and true, which both equal 1


class Varying(NamedTuple):
    """An option that is an expression."""

    parameter: str
    source: str
    evaluate: Evaluate
    convert: Callable[[Any], Any]  # from plain data to what the factory takes; raises EvaluationError
    private: bool


class _Checks(OrderedDict[Hashable, Check]):
    """A cache of checks by their options' values. When it is full, the oldest goes. Reading takes no lock."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._sizes: dict[Hashable, int] = {}
        self._listed = 0

    def keep(self, key: Hashable, check: Check, size: int) -> None:
        if not self._lock.acquire(blocking=False):  # never waits, so that a fork cannot leave it stuck
            return
        try:
            if key not in self:
                self[key], self._sizes[key], self._listed = check, size, self._listed + size
            while len(self) > 1 and (len(self) > MOST_CHECKS or self._listed > MOST_LISTED):
                self._listed -= self._sizes.pop(self.popitem(last=False)[0])
        finally:
            self._lock.release()


def varying_check(
    make: Callable[..., Checker],
    options: list[Varying],
    conceal: bool,
    surely_passes: Callable[[Any, Any, Any], bool] | None,
) -> Check:
    """A check that works out the options for each call, and runs the check that `make` gives for their values.

    With `conceal`, failures and fixes do not reveal those values.
    """
    checks = _Checks()

    def made(scope: Scope, key: Hashable, found: list[Any]) -> Check:
        arguments = {}
        for option, value in zip(options, found, strict=True):
            if value is None:
                raise EvaluationError(f"{option.source} is null")
            arguments[option.parameter] = option.convert(_plain(scope, value))
        try:
            check = make(**arguments).check
        except Exception as error:
            is_public = isinstance(error, OptionError) and not any(option.private for option in options)
            cause = rendered(error.message, "en") if is_public else type(error).__name__  # type: ignore[attr-defined]
            raise EvaluationError(f"the rule cannot work with what its options gave: {cause}") from None
        check = _concealed(check) if conceal else check
        checks.keep(key, check, sum(len(each) for each in arguments.values() if hasattr(each, "__len__")))
        return check

    def with_many(value: Any, scope: Any) -> Fail | Fix | None:
        found = [option.evaluate(scope) for option in options]
        key = tuple([each if type(each) in _SCALARS else _key(scope, each) for each in found])
        return (checks.get(key) or made(scope, key, found))(value, scope)

    def with_one(value: Any, scope: Any, evaluate: Evaluate = options[0].evaluate) -> Fail | Fix | None:
        key = found = evaluate(scope)
        if surely_passes is not None and surely_passes(value, scope, found):
            return None
        if type(found) is not int:
            key = _key(scope, found)
        return (checks.get(key) or made(scope, key, [found]))(value, scope)

    return with_one if len(options) == 1 else with_many


def _plain(scope: Scope, value: Any) -> Any:
    """JSON data, except that a staff list stays one, and a number stays exact."""
    kind = values.kind(value)
    if kind == "entries":
        return value.on(scope.now.date())
    if kind == "list":
        return [_plain(scope, item) for item in values.elements(scope, value)]
    return values.number(value) if kind == "number" else values.as_json(scope, value)


def _key(scope: Scope, value: Any) -> Any:
    """A cache key for an option's value. Two keys are equal only if the factory would be given the same value."""
    if type(value) is float:
        return float, value
    if type(value) is list and _SCALARS.issuperset(map(type, value)):
        return tuple(value)
    plain = _plain(scope, value)
    if type(plain) is list:
        return tuple(item if type(item) in _SCALARS else (type(item), repr(item)) for item in plain)
    return (type(plain), repr(plain)) if isinstance(plain, bool | dict) else plain


def _concealed(check: Check) -> Check:
    """Wrap a check so that its failures neither quote its options nor suggest values, and its fixes are private."""

    def concealed(value: Any, call: Any) -> Fail | Fix | None:
        result = check(value, call)
        if isinstance(result, Fail):
            return Fail(
                Phrase("private_refusal") if result.quotes_options else result.message, code=result.code
            )
        return replace(result, private=True) if isinstance(result, Fix) else result

    return concealed


def by_day(whole: FieldCheck, remake: Callable[[Mapping[str, Any]], FieldCheck]) -> FieldCheck:
    """A check that uses only the list entries in force on the day of each call.

    `whole` was made from the entries of all times. The result exports nothing, but its `on(day)` does.
    """
    dated = {
        name: value for name, value in whole.options.items() if isinstance(value, Entries) and value.dated
    }
    if not dated:
        return whole

    @lru_cache(_KEPT_DAYS)
    def with_lists(*lists: Entries) -> FieldCheck:
        return remake({**whole.options, **dict(zip(dated, lists, strict=True))})

    def made(day: date) -> FieldCheck:
        return with_lists(*(entries.on(day) for entries in dated.values()))

    def on(day: date) -> FieldCheck:
        try:
            return made(day)
        except Exception:  # a plugin may refuse that day's list. Then each call gets the error as the rule's
            return any_day

    checker = replace(
        whole.checker,
        check=lambda value, call: made(call.now.date()).checker.check(value, call),
        export=None,
        filters_choices=False,
    )
    any_day = replace(whole, checker=checker, on=on)
    return any_day
