"""A tool's schema with its public rules written in, so that the model is not shown a value that they refuse."""

from collections.abc import Collection
from itertools import islice

from callvet.checking.ruleset import FieldCheck, Rule, RuleSet, ToolRules
from callvet.data.paths import Pattern
from callvet.data.quoting import listed
from callvet.export import places
from callvet.export.copying import Copier
from callvet.export.merging import Json, describe, inline, merge, types_of, with_definitions
from callvet.export.offers import OfferedValues, prune
from callvet.kinds.lists import declared
from callvet.kinds.protocol import Export
from callvet.kinds.structural import ToolCall
from callvet.reading.plain import json_type
from callvet.schemas.document import Document
from callvet.schemas.keywords import ASSERTIONS
from callvet.wording import Message, Phrase, rendered

_MOST_ENUM_VALUES = 100
_MOST_CANDIDATES = 1000  # a longer list is not searched for the entries that other rules leave


def with_rules(tool_rules: ToolRules, rules: RuleSet) -> Json:
    enforced = [] if rules.observes(tool_rules.name) else tool_rules.rules
    binding = [rule for rule in enforced if rule.exported and rule.always_rejects]
    public = [rule for rule in binding if _describes_itself(rule)]
    filtering = [r for r in binding if isinstance(r.body, FieldCheck) and r.body.checker.filters_choices]
    offers = OfferedValues(
        tool_rules, public + [r for r in filtering if not _describes_itself(r)], rules.tools
    )
    writer = _Writer(tool_rules, rules, offers)
    for rule in public:
        writer.write(rule)
    offers.withdraw(writer.schema, writer.definitions)
    prune(writer.schema, rules.language)
    return with_definitions({"type": "object", "properties": {}} | writer.schema, writer.definitions)


def _describes_itself(rule: Rule) -> bool:
    body = rule.body
    return (
        body.checker.export is not None
        if isinstance(body, FieldCheck)
        else isinstance(body, Document | ToolCall)
    )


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
            elif isinstance(body, FieldCheck) and body.checker.export:
                _keep_types(place, body.types)
                self._export(place, field, body.checker.export)
        # Every caller is shown the same definition, so it must name no tool that is hidden from some.
        if isinstance(body, ToolCall) and not self._rules.conditional:
            for place in self._places((*field, body.name)):
                self._choices(place, (*field, body.name), self._rules.tools)

    def _places(self, field: Pattern) -> list[Json]:
        places.declare(self.schema, field, self.definitions)
        return [place for place, rest in places.along(self.schema, field, self.definitions) if not rest]

    def _say(self, place: Json, *sentences: Message) -> None:
        for sentence in sentences:
            describe(place, rendered(sentence, self._rules.language))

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
            if "const" not in branch:  # `OfferedValues.withdraw` removes a const that is refused
                types = types_of(branch)
                merge(branch, {"enum": [value for value in values if json_type(value) in types]})

    def _export(self, place: Json, field: Pattern, export: Export) -> None:
        if export.choices is not None:
            self._choices(place, field, export.choices)
        for branch in _branches(place):
            types = {"number" if name == "integer" else name for name in types_of(branch)}
            merge(branch, {key: value for key, value in export.keywords.items() if ASSERTIONS[key] in types})
        self._say(place, *export.sentences)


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
