"""What a draft would have done to recent calls, compared with the rules in force."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from callvet.checking.redeciding import CannotJudge
from callvet.checking.ruleset import RuleSet
from callvet.traffic.rerun import rerun
from callvet.traffic.rows import Row

DAYS = 7
MOST_CALLS = 10_000
_MOST_SHOWN = 50
_NEVER_READ = ("context", "lookup", "history", "budget")  # among the reasons why a call cannot be judged

Effect = Literal["refused", "held", "allowed", "maybe_allowed", "corrected"]


class Affected(NamedTuple):
    id: int
    row: Row  # with the problems that explain the change: the new ones or, if it is now allowed, the old ones


@dataclass
class Effects:
    total: int  # calls in the period
    tried: int  # the newest of them
    unknown: int = 0  # those for which the log holds too little
    counts: Counter[Effect] = field(default_factory=Counter)
    calls: dict[Effect, list[Affected]] = field(default_factory=dict)  # the first few


def effects(
    old: RuleSet,
    new: RuleSet,
    calls: Sequence[tuple[int, Row]],
    total: int,
    report: Callable[[float], None],
    has_dates: bool,
) -> Effects:
    """Each call is checked under both, since the rules that were logged may be older than either.

    It is checked as at its own time. If the draft `has_dates`, it is then checked as at present too, because a row
    that starts today or ended yesterday makes no difference to the days before.
    """
    found, now = Effects(total, len(calls)), datetime.now(UTC)
    for index, (id, row) in enumerate(calls):
        if index % 100 == 0:
            report(index / len(calls))
        try:
            change = _change(old, new, row, now if has_dates else None)
        except CannotJudge:
            found.unknown += 1
            continue
        if change:
            effect, explained = change
            found.counts[effect] += 1
            if found.counts[effect] <= _MOST_SHOWN:
                found.calls.setdefault(effect, []).append(Affected(id, explained))
    return found


def _change(old: RuleSet, new: RuleSet, row: Row, present: datetime | None) -> tuple[Effect, Row] | None:
    if "too_big" in row.altered or "not_json" in row.altered:
        return None  # refused whatever the lists and values are
    was, old_arguments = _outcome(old, row)
    try:
        now, new_arguments = _outcome(new, row)
    except CannotJudge as doubt:
        # A call that gets further than it did reaches rules whose inputs were never read, and so never logged.
        if was == "reject" and doubt.reason in _NEVER_READ:
            return "maybe_allowed", _explained(old, row)
        raise
    if was != now:
        effect: Effect = "refused" if now == "reject" else "held" if now == "confirm" else "allowed"
        return effect, _explained(old if effect == "allowed" else new, row)
    if old_arguments != new_arguments:
        return "corrected", _explained(new, row)
    return _change_at_present(old, new, row, present, was == "reject") if present else None


def _change_at_present(
    old: RuleSet, new: RuleSet, row: Row, present: datetime, was_refused: bool
) -> tuple[Effect, Row] | None:
    """Only refusals are compared, because the log does not hold today's budget totals."""
    moved = replace(row, time=present)
    if was_refused:
        if _is_refused(new, moved) or not _is_refused(old, moved):
            return None
        try:
            effect: Effect = "held" if _outcome(new, moved)[0] == "confirm" else "allowed"
        except CannotJudge:
            effect = "maybe_allowed"
        return effect, replace(_explained(old, moved), time=row.time)
    if _is_refused(new, moved) and not _is_refused(old, moved):
        return "refused", replace(_explained(new, moved), time=row.time)
    return None


def _is_refused(rules: RuleSet, row: Row) -> bool:
    try:
        return _outcome(rules, row)[0] == "reject"
    except CannotJudge:
        return False


def _outcome(rules: RuleSet, row: Row) -> tuple[str, Any]:
    _, verdict = rerun(rules, row, was_rejected=True)
    if verdict is None:
        return "reject", None
    return "ok" if verdict.ok else verdict.status.value, verdict.arguments or verdict.proposed


def _explained(rules: RuleSet, row: Row) -> Row:
    _, verdict = rerun(rules, row, was_rejected=False)
    assert verdict is not None
    problems = [problem.to_dict() for problem in verdict.problems]
    return replace(
        row, status=verdict.status.value, problems=problems, corrections=[], revision=rules.revision
    )
