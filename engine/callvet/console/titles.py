"""What staff call a file, a column or a value."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from callvet.checking.ruleset import Limit, RuleSet
from callvet.console.rendering import sentence
from callvet.wording import in_language

_OWN_COLUMNS = ("entry", "aliases", "from", "until")


def column_title(name: str, header: str, language: str) -> str:
    """The file's own header, where it has one."""
    if header:
        return header
    if name in _OWN_COLUMNS:
        return sentence(language, f"ui_column_{name}")
    return sentence(language, "ui_column_note") if name.startswith("note:") else name


def _limits_on(rules: RuleSet, path: Sequence[str]) -> Iterator[tuple[int, Limit]]:
    """Those on the value and on the tables that hold it, nearest first, each with the length of its own path."""
    for length in range(len(path), 0, -1):
        if limit := rules.limits.get(".".join(path[:length])):
            yield length, limit


def value_title(rules: RuleSet, path: Sequence[str], language: str) -> str:
    for length, limit in _limits_on(rules, path):
        if limit.titles:
            return " · ".join([in_language(limit.titles, language), *path[length:]])
    return " · ".join([path[0].replace("_", " ").capitalize(), *path[1:]])


def value_bounds(rules: RuleSet, path: Sequence[str]) -> tuple[Decimal | None, Decimal | None]:
    limits = [limit for _, limit in _limits_on(rules, path)]
    return (
        max((limit.min for limit in limits if limit.min is not None), default=None),
        min((limit.max for limit in limits if limit.max is not None), default=None),
    )
