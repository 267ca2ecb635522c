"""A tool's schema with its public rules written in, so that the model is not shown a value that they refuse."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from callvet.checking.ruleset import FieldCheck, Rule, RuleSet, ToolCall, ToolRules
from callvet.data.paths import Pattern
from callvet.data.quoting import listed
from callvet.export import places
from callvet.export.copying import Copier
from callvet.export.merging import Json, describe, inline, merge, types_of, with_definitions
from callvet.export.offers import OfferedValues, prune
from callvet.kinds.lists import declared
from callvet.reading.dates import read_bound, read_weekday
from callvet.reading.numbers import json_number, spelled
from callvet.reading.plain import json_type
from callvet.schemas.document import Document
from callvet.wording import Phrase

_MOST_ENUM_VALUES = 100
_MOST_CANDIDATES = 1000  # a longer list is not searched for the entries that other rules leave
_MOST_CLOSED_DAYS = 10
_BOUNDS = {
    "min": ("minimum", "at_least"),
    "above": ("exclusiveMinimum", "more_than"),
    "max": ("maximum", "at_most"),
}


def with_rules(tool_rules: ToolRules, rules: RuleSet) -> Json:
    public = [rule for rule in tool_rules.rules if _is_public(rule)]
    blocking = [
        rule for rule in tool_rules.rules if rule.kind == "none_of" and rule.exported and rule.always_rejects
    ]
    offers = OfferedValues(tool_rules, public + blocking, rules.tools)
    writer = _Writer(tool_rules, rules, offers)
    for rule in public:
        writer.write(rule)
    offers.withdraw(writer.schema, writer.definitions)
    prune(writer.schema, rules.language)
    return with_definitions({"type": "object", "properties": {}} | writer.schema, writer.definitions)


def _is_public(rule: Rule) -> bool:
    """A private list has no say at all: an enum that it had thinned would be a list of its entries."""
    if not (rule.exported and rule.always_rejects):
        return False
    if rule.kind == "one_of" and isinstance(rule.body, FieldCheck):
        return bool(rule.body.options["list"].public)
    return rule.kind in ("amount", "date", "schema", "tool_call")


class _Writer:
    """Writes rules into a copy of a tool's schema. A rule skips null, so null is left wherever it was allowed."""

    def __init__(self, tool_rules: ToolRules, rules: RuleSet, offers: OfferedValues) -> None:
        self._rules = rules
        self._offers = offers
        self._copier = Copier()
        self.definitions = self._copier.definitions
        self.schema = self._copier.copy(tool_rules.schema.root)
        inline(self.schema, self.definitions)
        self.schema["type"] = "object"

    def write(self, rule: Rule) -> None:
        body, field = rule.body, rule.field
        for place in self._places(field):
            if isinstance(body, Document):
                self._schema(place, body)
            elif isinstance(body, ToolCall):
                _keep_types(place, {"object"})
            elif isinstance(body, FieldCheck):
                _keep_types(place, body.types)
                if rule.kind == "one_of":
                    self._choices(place, field, body.options["list"].names)
                elif rule.kind == "amount":
                    self._amount(place, body.options)
                else:
                    self._say(place, *_window(body.options))
        if isinstance(body, ToolCall):
            for place in self._places((*field, body.name)):
                self._choices(place, (*field, body.name), self._rules.tools)

    def _places(self, field: Pattern) -> list[Json]:
        places.declare(self.schema, field, self.definitions)
        return [place for place, rest in places.along(self.schema, field, self.definitions) if not rest]

    def _say(self, place: Json, *phrases: Phrase) -> None:
        for phrase in phrases:
            describe(place, phrase.render(self._rules.language))

    def _schema(self, place: Json, body: Document) -> None:
        more = self._copier.copy(body.root)
        inline(more, self.definitions)
        for branch in _branches(place):
            refuses_null = "null" in types_of(branch) and not body.root.valid(None)
            merge(branch, _or_null(more) if refuses_null else more)

    def _choices(self, place: Json, field: Pattern, names: Collection[str]) -> None:
        entries = []  # each as text, as a number, or both
        for name in islice(names, _MOST_CANDIDATES):
            forms = dict.fromkeys((name, declared(name, ())))
            if allowed := [form for form in forms if self._offers.allows(field, form)]:
                entries.append(allowed)
        if len(entries) > _MOST_ENUM_VALUES or len(names) > _MOST_CANDIDATES:
            self._say(place, Phrase("export_many", choices=listed([forms[0] for forms in entries[:5]])))
            return
        values = [value for forms in entries for value in forms] + [None] * self._offers.allows(field, None)
        for branch in _branches(place):
            if "const" not in branch:  # which is withdrawn if it is refused
                types = types_of(branch)
                merge(branch, {"enum": [value for value in values if json_type(value) in types]})

    def _amount(self, place: Json, options: Mapping[str, Any]) -> None:
        limits = {name: options[name] for name in _BOUNDS if name in options}
        limits = limits if limits.keys() - {"max"} else {"above": 0, **limits}
        numbers = {_BOUNDS[name][0]: limit and json_number(limit) for name, limit in limits.items()}
        for branch in _branches(place):
            if "integer" in types_of(branch):
                merge(
                    branch, {keyword: limit or 0 for keyword, limit in numbers.items() if limit is not None}
                )
        if "string" in types_of(place):
            wanted = [Phrase(_BOUNDS[name][1], limit=spelled(limit)) for name, limit in limits.items()]
            self._say(place, Phrase("export_must_be", wanted=wanted))
        if "decimals" in options and types_of(place) & {"number", "string"}:
            self._say(place, Phrase("export_decimals", decimals=options["decimals"]))


def _branches(place: Json) -> list[Json]:
    return [branch for branch in places.branches(place) if types_of(branch) != {"null"}]


def _keep_types(place: Json, types: Collection[str]) -> None:
    for branch in _branches(place):
        if "type" in branch:
            merge(branch, {"type": [*types, "null"]})


def _or_null(schema: Json) -> Json:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const", "not", "if"}:
        return {"anyOf": [schema, {"type": "null"}]}
    schema = dict(schema)
    if "type" in schema:
        schema["type"] = sorted(types_of({"type": schema["type"]}) | {"null"}, reverse=True)
    if "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _window(options: Mapping[str, Any]) -> Iterator[Phrase]:
    """The window as it was written, not as today's dates: the text must stay the same for prompt caches."""
    if "epoch" in options:
        yield Phrase("export_epoch", unit=Phrase(f"unit_{options['epoch']}"))
    low, high = (_bound(options[name]) if name in options else None for name in ("earliest", "latest"))
    if low or high:
        yield Phrase(f"export_{'from' if low else 'any'}_{'to' if high else 'any'}", low=low, high=high)
    if "weekdays" in options:
        days = sorted({read_weekday(name) or 0 for name in options["weekdays"]})
        yield Phrase("export_weekdays", days=[Phrase(f"weekday_{day}") for day in days])
    closed = options.get("except_")
    if closed and closed.public and len(closed) <= _MOST_CLOSED_DAYS:
        yield Phrase("export_except", days=list(closed.names))


def _bound(text: str) -> Phrase | str:
    bound = read_bound(text)
    assert bound is not None
    match bound.text.split():
        case [count, unit, ("ago" | "ahead") as way]:
            unit = unit.removesuffix("s")
            return Phrase(
                f"export_{way}", count=count, unit=Phrase(f"span_{unit}", s="" if count == "1" else "s")
            )
        case [("today" | "now" | "tomorrow" | "yesterday") as word]:
            return Phrase(f"export_{word}")
    return bound.text
