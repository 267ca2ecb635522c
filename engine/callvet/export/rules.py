"""A tool's schema with its rules written in, so that the model is not shown a value that they refuse."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from callvet.checking.chain import Chain, FieldCheck, Rule, RuleSet, ToolCall
from callvet.data.paths import EVERY, Pattern
from callvet.data.quoting import listed
from callvet.export.merging import Json, describe, drop_unused_definitions, inline, merge
from callvet.kinds.lists import declared
from callvet.reading.dates import read_bound, read_weekday
from callvet.reading.numbers import json_number, spelled
from callvet.schemas.document import Document
from callvet.schemas.keywords import subschemas
from callvet.wording import Phrase

MOST_ENUM_VALUES = 100
_MOST_CLOSED_DAYS = 10
_BOUNDS = {
    "min": ("minimum", "at_least"),
    "above": ("exclusiveMinimum", "more_than"),
    "max": ("maximum", "at_most"),
}


def with_rules(chain: Chain, rules: RuleSet) -> Json:
    schema: Json = copy.deepcopy(chain.schema.raw) if isinstance(chain.schema.raw, dict) else {}
    for rule in chain.rules:
        if rule.exported and rule.is_binding and isinstance(rule.body, FieldCheck | Document | ToolCall):
            writer = _Writer(chain, rules, rule)
            for place in writer.places(schema, writer.field):
                writer.write(place)
    inline(schema, chain.schema)
    drop_unused_definitions(schema)
    for _, part in subschemas(schema):
        part.pop("$comment", None)
    if not chain.schema.old_draft:
        schema.pop("$schema", None)
    return {"type": "object", "properties": {}} | schema | {"type": "object"}


class _Writer:
    """Writes one rule into a schema."""

    def __init__(self, chain: Chain, rules: RuleSet, rule: Rule) -> None:
        self.field = (*rule.field, rule.body.name) if isinstance(rule.body, ToolCall) else rule.field
        self._chain = chain
        self._rules = rules
        self._rule = rule
        self._shape = [chain.shape, *chain.shape.follow(self.field)][-1]

    def places(self, schema: Any, field: Pattern, depth: int = 0) -> Iterator[Json]:
        """Each subschema that describes the field."""
        if not isinstance(schema, dict) or depth > 20:
            return
        inline(schema, self._chain.schema)
        if not field:
            yield schema
            return
        step, properties, leading = field[0], schema.get("properties", {}), schema.get("prefixItems", [])
        if step == EVERY:
            children = [
                *properties.values(),
                *leading,
                schema.get("items"),
                schema.get("additionalProperties"),
            ]
        else:
            children = [properties.get(step), *(leading[int(step) :][:1] if step.isdecimal() else ())]
        for child in children:
            yield from self.places(child, field[1:])
        for keyword in "allOf", "anyOf", "oneOf":
            for branch in schema.get(keyword, ()):
                yield from self.places(branch, field, depth + 1)

    def write(self, place: Json) -> None:
        body, kind = self._rule.body, self._rule.kind
        if isinstance(body, ToolCall):
            self._choices(place, [name for name in self._rules.chains if name not in body.excluded])
        elif isinstance(body, Document):
            if not any("$ref" in part for _, part in subschemas(body.raw)):
                for branch in self._branches(place):
                    merge(branch, body.raw)
        elif isinstance(body, FieldCheck):
            if kind == "one_of" and body.options["list"].public:
                self._choices(
                    place, [declared(name, self._shape.types) for name in body.options["list"].names]
                )
            elif kind == "amount":
                self._amount(place, body.options)
            elif kind == "date":
                self._say(place, *_window(body.options))
            self._withdraw(place)

    def _branches(self, place: Json, depth: int = 0) -> list[Json]:
        """Where a constraint on the value goes: in each branch of a union but the one for null."""
        inline(place, self._chain.schema)
        union = place.get("anyOf") or place.get("oneOf")
        if not union or "type" in place or depth > 20:
            return [place]
        branches = (branch for branch in union if isinstance(branch, dict) and branch.get("type") != "null")
        return [inner for branch in branches for inner in self._branches(branch, depth + 1)]

    def _allowed(self, value: Any) -> bool:
        return not self._chain.refuses(self.field, value, exported_only=True)

    def _say(self, place: Json, *phrases: Phrase) -> None:
        for phrase in phrases:
            describe(place, phrase.render(self._rules.language))

    def _choices(self, place: Json, values: list[Any]) -> None:
        count = len(values)
        values = [value for value in values[: 10 * MOST_ENUM_VALUES] if self._allowed(value)]
        if len(values) > MOST_ENUM_VALUES or count > 10 * MOST_ENUM_VALUES:
            self._say(place, Phrase("export_many", choices=listed(values[:5])))
        elif not values:
            self._say(place, Phrase("export_none"))
        else:
            for branch in self._branches(place):
                takes_null = self._shape.accepts(None) and branch is place
                merge(branch, {"enum": values + [None] * takes_null})

    def _amount(self, place: Json, options: Mapping[str, Any]) -> None:
        limits = {name: options[name] for name in _BOUNDS if name in options}
        limits = limits if limits.keys() - {"max"} else {"above": 0, **limits}
        if "string" in self._shape.types:
            wanted = [Phrase(_BOUNDS[name][1], limit=spelled(limit)) for name, limit in limits.items()]
            self._say(place, Phrase("export_must_be", wanted=wanted))
        for branch in self._branches(place) if "integer" in self._shape.types else ():
            merge(
                branch,
                {_BOUNDS[name][0]: (limit and json_number(limit)) or 0 for name, limit in limits.items()},
            )
        if "decimals" in options and not self._shape.whole:
            self._say(place, Phrase("export_decimals", decimals=options["decimals"]))

    def _withdraw(self, place: Json) -> None:
        """Take out the schema's own options, examples and default where the rules refuse them."""
        for part in (
            place,
            *self._branches(place),
            *filter(lambda p: isinstance(p, dict), place.get("allOf", ())),
        ):
            inline(part, self._chain.schema)
            for keyword in part.keys() & {"enum", "examples"}:
                part[keyword] = list(filter(self._allowed, part[keyword]))
                if not part[keyword]:
                    del part[keyword]
                    self._say(place, *[Phrase("export_none")] * (keyword == "enum"))
            if not self._allowed(part.get("default")):
                del part["default"]
        for keyword in place.keys() & {"anyOf", "oneOf"}:
            kept = [b for b in place[keyword] if not isinstance(b, dict) or self._allowed(b.get("const"))]
            place[keyword] = kept or place[keyword]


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
