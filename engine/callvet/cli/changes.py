"""What differs between two revisions, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from callvet.checking.ruleset import RuleSet
from callvet.data.quoting import clip, listed, printable, quote
from callvet.reading.entries import Entries
from callvet.reading.plain import same
from callvet.wording import Phrase

_MOST_NAMED = 10


def describe(old: RuleSet, new: RuleSet) -> list[str]:
    found = [
        *_membership("lists", old.lists, new.lists),
        *(
            line
            for name in new.lists
            if name in old.lists
            for line in _list(name, old.lists[name], new.lists[name])
        ),
        *_values("values", old.values, new.values),
        *_membership("tools", old.tools, new.tools),
    ]
    for name, tool_rules in new.tools.items():
        if before := old.tools.get(name):
            was, now = ({rule.name: rule.fingerprint for rule in each.rules} for each in (before, tool_rules))
            was |= {"parameters": repr(before.schema.raw), "risk": repr(before.risk)}
            now |= {"parameters": repr(tool_rules.schema.raw), "risk": repr(tool_rules.risk)}
            found += _membership(name, was, now, [key for key in now if was.get(key, now[key]) != now[key]])
    return [printable(phrase.render(new.language)) for phrase in found or [Phrase("change_other")]]


def _membership(
    owner: str, old: Mapping[str, Any], new: Mapping[str, Any], changed: Any = ()
) -> Iterator[Phrase]:
    groups = {
        "change_added": [name for name in new if name not in old],
        "change_removed": [name for name in old if name not in new],
        "change_changed": changed,
    }
    parts = [Phrase(key, names=_first(listed(names))) for key, names in groups.items() if names]
    if parts:
        yield Phrase("change", owner=owner, parts=parts)


def _first(parts: list[Any]) -> list[Any]:
    """The first few, and then a count of the rest."""
    rest = len(parts) - _MOST_NAMED
    return [*parts[:_MOST_NAMED], *[Phrase("change_more", count=rest)] * (rest > 0)]


def _list(name: str, old: Entries, new: Entries) -> Iterator[Phrase]:
    if old is not new:
        was, now = (
            {**e.names, **{f"{alias} → {entry}": None for alias, entry in e.aliases.items()}}
            for e in (old, new)
        )
        yield from _membership(name, was, now)
        if edits := list(_data(old, new)):
            yield Phrase("change", owner=name, parts=_first(edits))


def _data(old: Entries, new: Entries) -> Iterator[Phrase]:
    """For each entry that stayed, the columns that changed. An entry with several rows has several values in each."""
    was, now = _columns(old), _columns(new)
    for entry, name in now | was:
        before, values = (each.get((entry, name), [None]) for each in (was, now))
        if entry in old.names and entry in new.names and before != values:
            shown = (
                [Phrase("change_blank") if v is None else clip(str(v)) for v in each]
                for each in (before, values)
            )
            yield Phrase("change_data", entry=clip(entry), name=name, before=next(shown), after=next(shown))


def _columns(entries: Entries) -> dict[tuple[str, str], list[Any]]:
    found: dict[tuple[str, str], list[Any]] = {}
    for row in entries.rows:
        for name, value in row.data.items():
            found.setdefault((row.entry, name), []).append(value)
    return found


def _values(path: str, old: Any, new: Any) -> Iterator[Phrase]:
    if isinstance(old, dict) and isinstance(new, dict):
        yield from _membership(path, old, new)
        for key in (key for key in new if key in old):
            yield from _values(f"{path}.{key}", old[key], new[key])
    elif not same(old, new):
        yield Phrase("change_value", name=path, before=quote(old), after=quote(new))
