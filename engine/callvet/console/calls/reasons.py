"""One logged problem or correction as a plain sentence, in the reader's language."""

import re
from functools import reduce
from typing import Any, NamedTuple

from callvet.checking.ruleset import FieldCheck, Rule, RuleSet
from callvet.console.calls import messages, refusals
from callvet.console.calls.masking import path_of
from callvet.console.exact_values import shown
from callvet.console.invisible import spelled_out
from callvet.console.sentences.messages import translated
from callvet.console.sentences.words import path_label
from callvet.console.titles import list_title
from callvet.data import paths
from callvet.data.feedback import FAILURES
from callvet.data.findings import MASKED
from callvet.data.quoting import clip, quote
from callvet.kinds.structural import STRUCTURAL, Requirement
from callvet.reading.numbers import spelled
from callvet.traffic.rows import Row
from callvet.wording import Phrase, catalogue, say

# What a problem is put down to when none of the author's rules raised it.
_ENGINE_RULES = ("schema", "json", "name", "approval", "debris", "limits", "engine", "risk", "corrections")
_WINDOWS = ("window_from_to", "window_from_any", "window_any_to")
_PERIODS = tuple(f"per_{each}" for each in ("minute", "hour", "day", "week", "month", "conversation"))
_TYPES = tuple(f"type_{each}" for each in ("integer", "number", "string", "boolean", "array", "object"))
_SOURCES = ("results_or_user", "results", "user", "tools", "tools_or_user")
# By code, the built-in messages. Where `ui_calls_said_KEY` exists, it puts that message's facts in plain words.
_BUILT_IN = {
    "not_allowed": ("not_listed", "not_among", "not_allowed", "not_the_value", "private_refusal"),
    "blocked": ("blocked", "private_refusal"),
    "too_large": ("too_large", "private_too_large"),
    "too_small": ("too_small", "private_too_small"),
    "too_many_decimals": ("too_many_decimals", "too_many_digits", "private_too_many_decimals"),
    "invalid_amount": ("not_an_amount",),
    "too_early": ("too_early", "private_too_early"),
    "too_late": ("too_late", "private_too_late"),
    "invalid_date": ("not_a_date", "not_a_time", "not_an_epoch", "not_a_time_own_offset"),
    "closed_day": ("closed_day", "wrong_weekday"),
    "too_short": ("schema_minLength", "schema_minItems"),
    "too_long": ("schema_maxLength", "schema_maxItems"),
    "wrong_type": ("wrong_type",),
    "wrong_format": ("format_like", "format", "schema_pattern"),
    "needs_correction": ("not_listed", "not_as_written"),
    "not_met": ("not_met", "not_met_confirm"),
    "not_seen": (*(f"not_seen_{each}" for each in _SOURCES), "link_not_seen", "a_link_not_seen"),
    "over_budget": ("over_budget", "over_count", "private_over_budget", "private_over_count"),
    "invalid_spend": ("budget_negative", "budget_no_key"),
    "needs_approval": ("needs_approval", "approval_repeat", "approval_declined", "approval_changed"),
    "denied": ("approval_denied_because", "approval_denied"),
}
_MOST_CHOICES = 10
_ISO_TIME = re.compile(r"T(\d\d:\d\d)[\d:.]*(?:Z|[+-][\d:]+)?")  # shown as ` 09:30`


class Reason(NamedTuple):
    text: str
    kind: str  # a problem's severity, or `corrected`
    note: str = ""  # the words of the rule's author or plugin
    note_language: str = ""
    rule: tuple[str, str] | None = (
        None  # the tool and the name of the rule that did it, if that is still there
    )
    lists: tuple[str, ...] = ()  # the staff's lists that the rule reads
    unlisted: str = ""  # the value, if the first of those lists lacks it


def value_text(value: Any, language: str, width: int) -> str:
    """Text as it is, and anything else as a person would write it."""
    if isinstance(value, bool) or value is None or value in ("", [], {}):
        return say(language, f"ui_value_{shown(value).kind}")
    if isinstance(value, dict | list):
        return quote(value, width)
    text = spelled_out((value if isinstance(value, str) else spelled(value))[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"


class Reasons:
    """The call must have been masked."""

    def __init__(self, call: Row, rules: RuleSet, language: str) -> None:
        self._call, self._rules, self._language = call, rules, language

    def of_problem(self, problem: dict[str, Any]) -> Reason:
        code, (owner, rule) = problem["code"], self._rule(problem)
        key, facts = messages.which(problem["message"], *_BUILT_IN.get(code, ()))
        is_own = not key and problem["rule"] not in _ENGINE_RULES and code not in FAILURES
        note = messages.own_words(problem["message"]) if is_own else ""
        in_language = note and translated(rule, note, self._language)
        lists = self._lists(rule, refusals.logged_list(problem))
        subject = self._subject(problem)
        is_unlisted = any(problem is each for each in refusals.unlisted(self._call))
        return Reason(
            self._sentence(problem, key, facts, lists).render(self._language, subject=subject),
            problem["severity"],
            clip(in_language or note, 600),
            self._language if in_language else self._call.language,
            (owner, rule.name) if rule else None,
            lists,
            problem["value"] if is_unlisted and lists[:1] == (refusals.logged_list(problem),) else "",
        )

    def of_correction(self, change: dict[str, Any]) -> Reason:
        reason, lists = change["reason"], self._lists(self._rule(change)[1], "")
        if reason in ("json", "wrapper", "no_arguments"):
            key = "form"
        elif reason in ("key", "tool_name"):
            key = reason
        elif change.get("after") is None:
            key = "removed"
        elif lists:
            key = "alias" if reason == "alias" else "entry"
        else:
            key = "value"
        before, after = (self._quoted(change.get(each)) for each in ("before", "after"))
        text = say(
            self._language,
            f"ui_calls_changed_{key}",
            field=self.field_label(path_of(change)),
            before=before,
            after=after,
            list=lists and list_title(self._rules, lists[0], self._language),
        )
        return Reason(text, "corrected", lists=lists)

    def field_label(self, path: paths.Path) -> str:
        tool = self._rules.tools.get(self._call.tool)
        return clip(path_label(tool.shape if tool else None, path), 120)

    def _sentence(
        self, problem: dict[str, Any], key: str, facts: dict[str, str], lists: tuple[str, ...]
    ) -> Phrase:
        code, known = problem["code"], catalogue(self._language)
        if code in ("not_allowed", "blocked") and lists:
            title = list_title(self._rules, lists[0], self._language)
            if code == "not_allowed" and self._was_out_of_date(lists[0], problem.get("value")):
                return Phrase("ui_calls_why_out_of_date", list=title)
            return Phrase(f"ui_calls_why_{code}_list", list=title)
        choices = problem.get("choices")
        if code == "not_allowed" and type(choices) is list and 0 < len(choices) <= _MOST_CHOICES:
            texts = [value_text(each, self._language, 40) for each in choices]
            return Phrase("ui_calls_why_not_a_choice", choices=texts)
        if code == "needs_correction" and (meant := problem.get("suggestions")) and type(meant) is list:
            return Phrase("ui_calls_why_nearly", meant=self._quoted(meant[0]))
        if code == "not_met" and problem["severity"] == "confirm":
            return Phrase("ui_calls_why_asks_approval")
        if code == "unknown_tool":
            name = problem.get("value", self._call.tool) if problem["path"] else self._call.tool
            return Phrase("ui_calls_why_unknown_tool", name=self._quoted(name))
        if f"ui_calls_said_{key}" in known and (phrases := _fact_phrases(facts)) is not None:
            return Phrase(f"ui_calls_said_{key}", **phrases)
        return Phrase(f"ui_calls_why_{code}" if f"ui_calls_why_{code}" in known else "ui_calls_why_other")

    def _subject(self, problem: dict[str, Any]) -> str:
        """The field, with its value if that is short enough to say."""
        path = path_of(problem)
        value = problem.get("value", self._value_at(path))
        if not path:
            return say(self._language, "ui_calls_subject_whole")
        if value in (None, MASKED) or isinstance(value, dict | list):
            return say(self._language, "ui_calls_subject_field", field=self.field_label(path))
        return say(
            self._language, "ui_calls_subject_value", field=self.field_label(path), value=self._quoted(value)
        )

    def _value_at(self, path: paths.Path) -> Any:
        for change in reversed(self._call.corrections):
            if path_of(change) == path and change["reason"] != "key":
                return change.get("after")
        found = paths.select(self._call.arguments, tuple(map(str, path)))
        return found[0][1] if found else None

    def _quoted(self, value: Any) -> str:
        key = "ui_calls_quoted" if value and isinstance(value, str) else "ui_calls_bracketed"
        return say(self._language, key, text=value_text(value, self._language, 60).replace("\n", " "))

    def _rule(self, item: dict[str, Any]) -> tuple[str, Rule | None]:
        """The present rule that made a problem or a correction, and its tool: another one, inside a `tool_call`.

        Rules with no id are numbered, as in `require#2`. An edit can pass such a name to another rule, so it is
        trusted only in the revision that logged it.
        """
        name, tool = item["rule"], self._rules.tools.get(self._call.tool)
        tools = [tool, *(self._rules.tools.values() if tool.mask.calls else ())] if tool else []
        is_numbered = (
            name in STRUCTURAL or "#" in name or any(r.name == f"{name}#2" for t in tools for r in t.rules)
        )
        if is_numbered and self._call.revision != self._rules.revision:
            return "", None
        named = {r.source: (t.name, r) for t in reversed(tools) for r in t.rules if r.name == name}
        only = next(iter(named.values())) if len(named) == 1 else ("", None)
        return named.get(str(item.get("source")), only)

    def _lists(self, rule: Rule | None, logged: str) -> tuple[str, ...]:
        names, body = [logged], rule and rule.body
        if isinstance(body, Requirement):
            names += [origin[1] for origin in body.reads if origin[0] == "lists" and len(origin) > 1]
        elif isinstance(body, FieldCheck) and not logged:
            # A list's private and dated forms are copies of it, which share its `places`.
            used = [each.places for each in (body.checker.allowed, body.checker.blocked) if each is not None]
            names += [name for name, each in self._rules.lists.items() if any(each.places is p for p in used)]
        return tuple(name for name in dict.fromkeys(names) if name in self._rules.staff_lists)

    def _was_out_of_date(self, name: str, value: Any) -> bool:
        entries = self._rules.lists[name]
        entry = entries.dated and type(value) is str and refusals.entry_for(entries, value)
        day = self._call.time.date()
        rows = [row for row in entries.rows if row.entry == entry] if entry else []
        return bool(rows) and not any(row.first_day <= day <= row.last_day for row in rows)


def _fact_phrases(facts: dict[str, str]) -> dict[str, object] | None:
    """The facts, with a phrase for each that is itself a sentence of the log's language. None if one is unknown."""
    result: dict[str, object] = dict(facts)
    for name, keys in ("window", _WINDOWS), ("per", _PERIODS), ("kinds", _TYPES):
        if name in facts:
            key, inner = messages.which(facts[name], *keys)
            if not key:
                return None
            inner = {hole: _ISO_TIME.sub(r" \1", text) for hole, text in inner.items()}
            result[name] = Phrase(f"ui_calls_{key}" if f"ui_calls_{key}" in catalogue("en") else key, **inner)
    if "wanted" in facts:
        parts = re.split(", |、", facts["wanted"])
        bounds = [messages.which(part, "at_least", "more_than", "at_most", "less_than") for part in parts]
        if not all(key for key, _ in bounds):
            return None
        phrases = [Phrase(key, **inner) for key, inner in bounds]
        result["wanted"] = reduce(lambda one, two: Phrase("ui_calls_both", first=one, second=two), phrases)
    if "day" in facts:
        key, _ = messages.which(facts["day"], *(f"weekday_{number}" for number in range(7)))
        if not key:
            return None
        result["day"] = Phrase(key)
    return result
