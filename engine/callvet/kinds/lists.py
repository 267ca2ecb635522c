"""`one_of` and `none_of`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from callvet.data.plugins import Alias, Call, Fail, Fix
from callvet.data.quoting import listed, quote
from callvet.kinds.protocol import Checker, Export, Field, rule
from callvet.reading.entries import Entries, as_number
from callvet.reading.fuzzy import Mode
from callvet.reading.numbers import exact, json_number
from callvet.wording import Phrase

MOST_CHOICES = 30
_MOST_CHARACTERS = 500
_EXAMPLES = 5
_NOT_LISTED = Fail(Phrase("not_listed"), code="not_allowed")


def _sort_of(entries: object) -> str:
    return "list" if isinstance(entries, Entries) else "varying" if entries is ... else "inline"


def _describe_one_of(options: Mapping[str, Any]) -> Iterator[Phrase]:
    demand = Phrase(f"ui_rules_one_of_{_sort_of(options['list'])}")
    if options["fuzzy"]:
        demand = Phrase(
            "ui_rules_one_of_never" if options["never"] else "ui_rules_one_of_fuzzy", demand=demand
        )
    yield demand


def _describe_none_of(options: Mapping[str, Any]) -> Iterator[Phrase]:
    yield Phrase(f"ui_rules_none_of_{_sort_of(options['list'])}")


@rule("one_of", types=["string", "number"], hides_private=True, describe=_describe_one_of)
def one_of(
    field: Field, *, list: Entries, fuzzy: Sequence[Mode] = (), never: Entries | None = None
) -> Checker:
    """Require an entry of the list. Aliases and other spellings of one entry are corrected to it."""
    entries, names, private = list, list.names, not list.public
    modes: frozenset[str] = frozenset(fuzzy)
    is_text = "string" in field.types
    matcher = entries.matcher if modes or entries.public else None  # built at load, not in a check
    shown = [declared(name, field.types) for name in islice(names, MOST_CHOICES + 1)]

    def refuse(near: Sequence[str]) -> Fail:
        if private:
            return _NOT_LISTED
        return not_allowed(shown, len(names), [declared(name, field.types) for name in near])

    def fix(kind: type[Fix], entry: str, reason: str) -> Fix:
        return kind(declared(entry, field.types), reason=reason, private=private)

    def check(value: Any, call: Call) -> Fail | Fix | None:
        if not isinstance(value, str):
            entry = entries.numbers.get(exact(value)) if "integer" in field.types else None
            if entry is None:
                return refuse(())
            return None if as_number(entry) == exact(value) else fix(Alias, entry, "alias")
        if value in names:
            return None if is_text else fix(Fix, value, "type")
        if value in entries.aliases:
            return fix(Alias, entries.aliases[value], "alias")
        if entry := entries.respelled(value):
            return fix(Fix, entry, "spelling")
        if matcher is None or (never and never.covers(value)):
            return refuse(())
        if modes and (match := matcher.correct(value, modes)):
            return fix(Fix, *match)
        return refuse(matcher.suggest(value)) if call.explains and not private else _NOT_LISTED

    if private:  # it has no say in what is offered: the choices that it left would be its entries
        return Checker(check, allowed=entries, never=never, drops_empty=True)
    export = Export(choices=names)
    return Checker(check, export=export, filters_choices=True, allowed=entries, never=never, drops_empty=True)


@rule("none_of", types=["string", "number"], hides_private=True, describe=_describe_none_of)
def none_of(field: Field, *, list: Entries) -> Checker:
    """Refuse every entry and alias in any spelling, without saying what else is listed."""
    failure = Fail(Phrase("blocked"), code="blocked")
    text_is_number = {"number", "string"} <= field.types  # as pydantic declares a Decimal

    def check(value: Any, call: Call) -> Fail | None:
        number = as_number(value) if text_is_number and isinstance(value, str) else None
        return failure if list.covers(value) or (number is not None and list.covers(number)) else None

    return Checker(check, filters_choices=True, blocked=list, drops_empty=True)


def declared(entry: str, types: Collection[str]) -> Any:
    """An entry as the field takes it: text as typed, unless the field is numeric."""
    number = None if "string" in types else as_number(entry)
    converted = None if number is None else json_number(number)
    return entry if converted is None else converted


def not_allowed(first: Sequence[Any], count: int, suggestions: Sequence[Any]) -> Fail:
    """Refuse a value, naming all `count` choices if they are few, and else some of the `first`."""
    whole = listed(first[:MOST_CHOICES])
    if not count:
        phrase = Phrase("not_listed")
    elif count == 1:
        phrase = Phrase("not_the_value", value=quote(first[0]))
    elif count <= MOST_CHOICES and sum(map(len, whole)) <= _MOST_CHARACTERS:
        phrase = Phrase("not_allowed", choices=whole)
    else:
        phrase = Phrase("not_among", count=count, choices=whole[:_EXAMPLES])
    choices = first if count <= MOST_CHOICES else ()
    return Fail(phrase, code="not_allowed", suggestions=suggestions, choices=choices)
