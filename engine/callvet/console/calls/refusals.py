"""Values that an allowlist refused, and that staff may want to add to it."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from callvet.checking.ruleset import RuleSet
from callvet.loading.files import list_name
from callvet.reading.entries import Entries
from callvet.traffic import aliases
from callvet.traffic.facts import is_word
from callvet.traffic.rows import Row

_AGREEMENT = 0.8  # of the accepted retries, on one entry


class Refused(NamedTuple):
    list_name: str
    value: str
    count: int  # type: ignore[assignment]  # it hides tuple.count
    suggested_entry: str | None


def logged_list(problem: dict[str, Any]) -> str:
    """The name of the list whose file a problem points to, such as `teams` for `lists/teams.yaml:2:3`; or empty."""
    return _list_at(str(problem.get("list", ""))[:300])


@lru_cache(maxsize=256)
def _list_at(place: str) -> str:
    file = place.rsplit(":", 2)[0]
    return list_name(file) if "/lists/" in f"/{file.lower()}" and file.isprintable() else ""


def unlisted(row: Row) -> Iterator[dict[str, Any]]:
    """The problems of a masked call that say that a list's file lacks a value, unless a rule also blocked it."""
    blocked = {problem["path"] for problem in row.problems if problem["code"] == "blocked"}
    for problem in row.problems:
        is_unlisted = problem["code"] == "not_allowed" and problem["path"] not in blocked
        if is_unlisted and is_word(problem.get("value")) and logged_list(problem):
            yield problem


def entry_for(entries: Entries, value: str) -> str | None:
    return value if value in entries.names else entries.aliases.get(value) or entries.respelled(value)


def can_be_added(rules: RuleSet, name: str, value: str) -> bool:
    """Whether that is a staff file that only allows, it still lacks the value, and no blocklist has the value."""
    about = rules.staff_lists.get(name)
    if not about or not about.allows or about.blocks or entry_for(rules.lists[name], value):
        return False
    return not any(each.blocks and rules.lists[n].covers(value) for n, each in rules.staff_lists.items())


def suggested_entry(entries: Entries, value: str, count: int, retried: Counter[str], near: str) -> str | None:
    """The entry that the value may be another name for.

    That is the one which accepted retries agree on, as in the report, or else the one that the model was offered.
    """
    if retried:
        entry, agreed = retried.most_common(1)[0]
        likeness = aliases.likeness(value, entry) if agreed >= _AGREEMENT * retried.total() else "other"
        is_likely = likeness == "same" or (likeness == "unsure" and agreed * 2 >= count)
    else:
        entry, is_likely = near, bool(near) and aliases.likeness(value, near) == "same"
    return entry if is_likely and entry in entries.names else None
