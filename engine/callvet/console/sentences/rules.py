"""One rule in words."""

import inspect
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from callvet.checking.masking import is_secret_name
from callvet.checking.ruleset import FieldCheck, RuleSet, ToolRules
from callvet.console.sentences import schemas
from callvet.console.sentences.expressions import Expressions
from callvet.console.sentences.messages import PIECE
from callvet.console.sentences.words import Words, Writer, code, fill, label, words
from callvet.data.findings import MASKED, Severity
from callvet.data.paths import EVERY, Pattern
from callvet.kinds.structural import Budget, Requirement, ToolCall
from callvet.loading.options import VALUE
from callvet.loading.written import WrittenOptions, WrittenRule, written_rules
from callvet.reading.entries import Entries
from callvet.schemas.document import Document
from callvet.schemas.shape import Shape, shape_of
from callvet.wording import Message, Phrase, catalogue, in_language

FEW_DEFINITIONS = 2  # more than these would bury the rule


class Explained(NamedTuple):
    name: str
    severity: Severity
    sentence: Words  # what must hold, and when
    definitions: list[Words]  # of the `let` names in it
    message: Words  # the author's own, with a name in each hole
    written: list[str]  # its expressions


def rule_sentence(rules: RuleSet, tool: ToolRules, rule: str, language: str) -> Words:
    """What the rule of that name demands, and what the names in it mean. Empty if the tool has no such rule."""
    explained = explain(rules, tool, language, rule)
    definitions = explained[0].definitions if explained else []
    sentences = [each.sentence for each in explained] + definitions * (len(definitions) <= FEW_DEFINITIONS)
    return Writer(language).join("sentences", sentences)


def explain(rules: RuleSet, tool: ToolRules, language: str, only: str | None = None) -> list[Explained]:
    """The tool's rules in order, or those of one name. A rule that is on several fields is explained once."""
    same: dict[tuple[str, str, Pattern], list[WrittenRule]] = {}
    for rule in written_rules(tool):
        if only in (None, rule.name):
            is_per_field = not rule.options or (rule.reads_more and EVERY in rule.field)  # it may read `item`
            same.setdefault((rule.name, rule.source, rule.field if is_per_field else ()), []).append(rule)
    return [
        _Rule(rules, tool, each[0], language).explained([r.field for r in each]) for each in same.values()
    ]


def caller_condition(rules: RuleSet, tool: ToolRules, language: str) -> Words:
    """For whom a tool with a `when` exists."""
    writer = Expressions(rules, language, tool.shape, declared_context(rules), {})
    assert tool.when is not None
    return writer.say("tool_when", test=writer.condition(tool.when.text))


def declared_context(rules: RuleSet) -> Shape | None:
    """`rules.context` is set only if it has defaults, but every rule keeps it."""
    every = (rule.context for tool in rules.tools.values() for rule in written_rules(tool))
    return rules.context or next(every, None)


def expressions_of(rule: WrittenRule) -> list[str]:
    """The text of each expression in a rule, other than its message's."""
    found = [rule.written["when"]] if "when" in rule.written else []
    if isinstance(rule.body, Requirement):
        found.append(rule.body.text)
    elif isinstance(rule.body, Budget):
        options = rule.written[rule.kind]
        given = [options.get("sum"), options["max"], *_listed(options.get("by", []))]
        found += [each for each in given if isinstance(each, str)]
    elif rule.options:
        found += [rule.options.given[name] for name in rule.options.expressions]
    return [_source(each) for each in found]


def message_holes(rule: WrittenRule) -> list[str]:
    """The expressions in a rule's message, in every language."""
    written = rule.written.get("message", "")
    texts = written.values() if isinstance(written, Mapping) else [written]
    return [piece["hole"] for text in texts for piece in PIECE.finditer(str(text)) if piece["hole"]]


def _source(written: Any) -> str:
    return written if isinstance(written, str) else json.dumps(written)


def _listed(written: Any) -> list[Any]:
    return written if isinstance(written, list) else [written]


class _Rule(Expressions):
    def __init__(self, rules: RuleSet, tool: ToolRules, rule: WrittenRule, language: str) -> None:
        super().__init__(rules, language, tool.shape, rule.context, rule.lets, rule.uses_history)
        self._tool, self._rule = tool, rule

    def explained(self, fields: list[Pattern]) -> Explained:
        rule, body = self._rule, self._rule.body
        field = self.join("and", (self._subject(each) for each in fields))
        if isinstance(body, Requirement):
            demand = self.condition(body.text, must=True)
        elif isinstance(body, Budget):
            demand = self._budget(body)
        elif isinstance(body, Document):
            demand = self._schema(body)
        else:
            demands = self._tool_call(body) if isinstance(body, ToolCall) else self._field_check(body)
            demand = self.demand(field, list(demands))
        if "when" in rule.written:
            demand = self.say("when", test=self.condition(_source(rule.written["when"])), demand=demand)
        if isinstance(body, Requirement) and body.over:
            demand = self.say("for_items", each=self._subject(body.over), demand=demand)
        definitions = list(self.definitions())
        self.shows_amounts = False
        message = self._message()
        return Explained(
            rule.name, rule.severity, self.sentence(demand), definitions, message, expressions_of(rule)
        )

    def _subject(self, field: Pattern) -> Words:
        return schemas.subject(self, self._tool.shape, field)

    def _message(self) -> Words:
        written, message = self._rule.written.get("message", ""), Words()
        text = in_language(written, self.language) if isinstance(written, Mapping) else str(written)
        for piece in PIECE.finditer(text.strip()):
            if piece["hole"] is None:
                message += words(piece[0][0] if piece[0] in ("{{", "}}") else piece[0])
            else:
                message += self.say("hole", a=self.value(piece["hole"].strip()))
        return message

    def _budget(self, budget: Budget) -> Words:
        options, name = self._rule.written[self._rule.kind], self._rule.name
        cap = options["max"]
        holes = {
            "cap": self.value(cap) if isinstance(cap, str) else self.data(cap, grouped=True),
            "per": self.say(f"per_{budget.per}"),
        }
        if budget.amount:
            demand = self.say("budget_sum", a=self.value(_source(options["sum"])), **holes)
        else:
            demand = self.say("budget_count", "one" if cap == 1 else "text", **holes)
        if by := _listed(options.get("by", [])):
            keys = self.join("and", (self.value(_source(each)) for each in by))
            demand = self.say("budget_by" if len(by) == 1 else "budget_by_many", demand=demand, by=keys)
        else:
            demand = demand if budget.per == "conversation" else self.say("budget_everyone", demand=demand)
        sharing = [
            words(tool.name, "name")
            for tool in self.rules.tools.values()
            if tool.name != self._tool.name and any(rule.name == name for rule in tool.budgets)
        ]
        return (
            self.say("budget_shared", demand=demand, tools=self.some("and", sharing)) if sharing else demand
        )

    def _schema(self, document: Document) -> Words:
        clauses = []
        for detail in schemas.details(self, shape_of(document)):
            demands = [self.say("schema_required")] * detail.is_required + detail.demands
            if detail.shape.forbids_others:
                names = self.join("and", (words(label(name), "name") for name in detail.shape.names))
                demands.append(
                    self.say("schema_closed", names=names) if names else self.say("schema_no_keys")
                )
            if demands:
                field = self._subject((*self._rule.field, *detail.path))
                clauses.append(self.demand(field, list(demands)))
        written = self.say("schema_other", written=code(document.raw))
        return self.join("clauses", clauses) or self.say(
            "demand", field=self._subject(self._rule.field), demands=written
        )

    def _tool_call(self, body: ToolCall) -> Iterator[Words]:
        yield self.say(
            "tool_call", name=words(label(body.name), "name"), arguments=words(label(body.arguments), "name")
        )
        if body.excluded:
            yield self.say(
                "tool_call_except", tools=self.some("or", [words(n, "name") for n in sorted(body.excluded)])
            )

    def _field_check(self, body: FieldCheck) -> list[Words]:
        """The kind's own words. Failing those, its name and its options."""
        written = self._rule.options
        assert written is not None
        parameters = inspect.signature(written.kind.factory).parameters.values()
        options = {
            each.name.rstrip("_"): body.options.get(
                each.name, ... if each.name.rstrip("_") in written.given else each.default
            )
            for each in parameters
            if each.kind == each.KEYWORD_ONLY
        }
        shown = {name: self._option(written, name, value) for name, value in options.items()}
        if describe := written.kind.describe:
            with suppress(Exception):  # a plugin's mistake must not hide its rule
                given = {name: self._for_kind(value) for name, value in options.items()}
                if demands := [self._filled(message, written, shown) for message in describe(given)]:
                    return demands
        pairs = self.join(
            "clauses", (self.say("pair", key=words(label(n)), value=shown[n]) for n in written.given)
        )
        key = "plugin_options" if pairs else "plugin"
        return [self.say(key, name=words(label(written.kind.name), "name"), options=pairs)]

    def _list_name(self, value: Any) -> str | None:
        """A staff list's dated and private forms share its `places`."""
        places = value.places if isinstance(value, Entries) else None
        return next((name for name, each in self.rules.lists.items() if each.places is places), None)

    def _for_kind(self, value: Any) -> Any:
        return list(value.names) if isinstance(value, Entries) and not self._list_name(value) else value

    def _option(self, written: WrittenOptions, name: str, value: Any) -> Words:
        if list_name := self._list_name(value):
            return self.staff_list(list_name)
        if is_secret_name(name):
            return words(MASKED)
        given = written.given.get(name)
        if name in written.expressions and not isinstance(value, Entries | list):
            return self.value(str(given))
        plain = self._for_kind(value)
        plain = sorted(plain, key=str) if isinstance(plain, set | frozenset) else plain
        shown = self.data(plain, "or", grouped=True)
        if isinstance(value, Entries) and value.dated:
            shown = self.say("dated", entries=shown)
        return self._with_origin(written, name, shown, is_list=isinstance(plain, list))

    def _with_origin(self, written: WrittenOptions, name: str, shown: Words, is_list: bool) -> Words:
        """Staff need to know which value to edit."""
        given = written.given.get(name)
        if not (isinstance(given, str) and VALUE.fullmatch(given)) or name in written.expressions:
            return shown
        key, steps = "value_from" if is_list else "value_now", given.split(".")[1:]
        shown = words(MASKED) if any(map(is_secret_name, steps)) else shown
        return self.say(key, name=self.value_title(steps), value=shown)

    def _filled(self, message: Message, written: WrittenOptions, shown: Mapping[str, Words]) -> Words:
        """A phrase may bring its own words for a hole, such as "7 days ago" for a date."""
        if not isinstance(message, Phrase):
            return fill(message if isinstance(message, str) else in_language(message, self.language), shown)
        holes = dict(shown)
        for name, value in message.parameters.items():
            parts = [
                self._filled(each, written, shown) if isinstance(each, Phrase) else words(str(each))
                for each in _listed(value)
            ]
            holes[name] = self._with_origin(written, name, self.join("or", parts), isinstance(value, list))
        return fill(catalogue(self.language)[message.key]["text"], holes)
