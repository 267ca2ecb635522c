"""Decimals with more digits than a float holds, for a caller that hands those digits on to the tool.

Rules judge a decimal as the nearest float, so `100.000000000000000001` would pass a maximum of 100. Its real value lies
between the floats on either side of that one. The call is therefore judged on those too, and is refused if that makes
a difference.
"""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from itertools import islice
from typing import Any

from callvet.checking.run import Finding, Run
from callvet.data.paths import Path, members
from callvet.data.plugins import Fail
from callvet.wording import Phrase

_MOST_NAMED = 20
_TOO_LONG = Fail(Phrase("convert_digits"), code="invalid_json")

_handed_on: ContextVar[dict[float, Decimal] | None] = ContextVar("long_decimals", default=None)


@contextmanager
def handing_on_digits() -> Iterator[dict[float, Decimal]]:
    """Put this around a check. The result is filled with each long decimal of the call, by its nearest float."""
    digits: dict[float, Decimal] = {}
    before = _handed_on.set(digits)
    try:
        yield digits
    finally:
        _handed_on.reset(before)


def check(run: Run, judge: Callable[[Run], Run]) -> None:
    """The last step of a check whose arguments hold a long decimal."""
    if (digits := _handed_on.get()) is None:
        return
    digits |= run.digits
    if run.rejected or not (paths := list(islice(_places(run.corrected, digits), _MOST_NAMED))):
        return
    # An approver would be shown the nearest float, and so would approve another number.
    could_matter = run.needs_approval_for or (len(paths) > 1 and _relates_fields(run))
    if could_matter or not all(_is_alike(run, judge, side) for side in (-math.inf, math.inf)):
        run.findings = [Finding(path, _TOO_LONG, name="json") for path in paths]
        run.demands = ()


def _relates_fields(run: Run) -> bool:
    """Whether a rule may compare two arguments. Moving both to the next float would not show which is really larger."""
    tool = run.tool_rules
    return bool(tool.requirements) or any(rule.reads_more for rule in tool.field_rules)


def _is_alike(run: Run, judge: Callable[[Run], Run], side: float) -> bool:
    """Whether the call may run, and is charged the same, with each long decimal moved to the next float."""
    arguments = _moved(run.corrected, run.digits, side)
    trial = Run(run.rules, run.request._replace(arguments=arguments, now=run.now), run.asker)
    trial.answers = run.answers
    judge(trial)
    is_free = not (trial.rejected or trial.needs_approval_for)
    return is_free and [each.spend for each in trial.demands] == [each.spend for each in run.demands]


def _moved(value: Any, numbers: Collection[float], side: float) -> Any:
    if type(value) is dict:
        return {key: _moved(member, numbers, side) for key, member in value.items()}
    if type(value) is list:
        return [_moved(member, numbers, side) for member in value]
    return math.nextafter(value, side) if type(value) is float and value in numbers else value


def _places(value: Any, numbers: Collection[float], path: Path = ()) -> Iterator[Path]:
    if type(value) is float and value in numbers:
        yield path
    for key, member in members(value):
        yield from _places(member, numbers, (*path, key))
