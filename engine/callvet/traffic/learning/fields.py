"""What was seen in one field, and the rule that it supports."""

import math
from collections.abc import Hashable
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from callvet.data.findings import MASKED
from callvet.data.paths import Pattern
from callvet.data.quoting import safe_json
from callvet.loading.listing import without_invisible
from callvet.reading.dates import read_iso, read_spelling
from callvet.reading.numbers import json_number, spelled
from callvet.schemas.shape import Shape
from callvet.traffic.learning import id_patterns, privacy
from callvet.traffic.learning.counting import TOLERANCE, Choices, Extremes, Limit, Recent
from callvet.wording import Phrase

_MOST_VALUES = 20
_MOST_FORMS = 4
_MOST_DAYS = 36_500
_LONG_NUMBER = 10**8  # a field with nothing smaller holds phone numbers, ids or timestamps
_LARGEST = 10**15  # past this, a float may not keep a number's digits


class Draft(NamedTuple):
    name: str  # the last part of the rule's id
    rule: dict[str, Any]  # its kind, with the options
    evidence: list[Phrase]


class SeenField:
    def __init__(
        self,
        field: Pattern,
        shape: Shape,
        keywords: dict[str, list[Any]],
        zone: tzinfo | None,
        recent: Recent,
    ) -> None:
        self.calls = self.conversations = 0
        self._field, self._shape, self._keywords, self._zone = field, shape, keywords, zone
        self._recent = recent
        self._last_call = -1
        self._types: set[str] = set()
        self._lowest, self._highest = Extremes(-1), Extremes(1)  # of numbers, or of days from the call
        self._values = Choices(recent)
        self._forms = [Choices(recent) for _ in id_patterns.LEVELS]
        self._dated = 0  # conversations that sent a date
        self._undated = 0  # conversations that sent any other text
        self._coded = 0  # conversations that sent text with a digit, or in capitals
        self._letters: set[str] = set()

    def add(self, value: Any, conversation: Hashable, call: int, time: datetime) -> None:
        if type(value) in (dict, list, bool) or (type(value) is str and MASKED in value):
            self._types.add("other")
            return
        if not self._shape.accepts(value):  # the schema has changed since, or this is a sloppy default
            return
        self.calls += call != self._last_call
        self._last_call = call
        self.conversations += self._recent.is_new(id(self), conversation)
        self._types.add("text" if type(value) is str else "number")
        if type(value) is not str:
            self._add_number(value, conversation)
        elif day := read_iso(value) or read_spelling(value, None):
            self._dated += self._recent.is_new(id(self), conversation, "dated")
            self._add_text("", conversation)
            if self._zone and 1 < day.year < 9999:
                if isinstance(day, datetime):
                    day = (day.astimezone(self._zone) if day.tzinfo else day).date()
                self._add_number((day - time.astimezone(self._zone).date()).days, conversation)
        else:
            self._undated += self._recent.is_new(id(self), conversation, "undated")
            self._add_text(value, conversation)

    def _add_number(self, number: float, conversation: Hashable) -> None:
        self._lowest.add(conversation, number)
        self._highest.add(conversation, number)

    def _add_text(self, text: str, conversation: Hashable) -> None:
        if not self._values.too_many:
            # A list drops invisible characters from its entries, so it could never match text that has any.
            can_list = privacy.is_label(text) and without_invisible(text) == text
            self._values.add(conversation, text if can_list else None)
        forms = id_patterns.forms(text)
        for choices, form in zip(self._forms, forms, strict=True):
            choices.add(conversation, form)
        if forms[0]:
            self._letters.update(["A-Z"] * (text != text.lower()), ["a-z"] * (text != text.upper()))
            if text.isupper() or any(map(str.isdigit, text)):
                self._coded += self._recent.is_new(id(self), conversation, "coded")

    @property
    def holds_dates(self) -> bool:
        return self._types == {"text"} and self._dated > 0 and self._undated <= TOLERANCE * self.conversations

    def draft(self, private: privacy.PrivateLists) -> Draft | None:
        """At most one rule: the narrowest that the evidence supports, and that the schema does not state."""
        is_id, is_personal = privacy.named_as_id(self._field), privacy.named_as_personal(self._field)
        if len(self._types) > 1:
            return None
        if self.holds_dates:
            return None if is_personal else self._window()
        if self._types == {"number"}:
            return None if is_id or is_personal else self._bounds(private)
        if "format" in self._keywords:
            return None
        return (None if is_id or is_personal else self._one_of(private)) or self._pattern(
            private, is_personal
        )

    def _one_of(self, private: privacy.PrivateLists) -> Draft | None:
        counts = self._values.closed_set(self.conversations, _MOST_VALUES)
        if not counts or any(map(private.hold, counts)):
            return None
        return Draft("values", {"one_of": list(counts)}, _counted(counts))

    def _pattern(self, private: privacy.PrivateLists, is_personal: bool) -> Draft | None:
        looks_like_ids = privacy.named_as_id(self._field) or self._coded * 2 > self.conversations
        if "pattern" in self._keywords or not looks_like_ids:
            return None
        for level, choices in zip(id_patterns.LEVELS, self._forms, strict=True):
            counts = choices.closed_set(self.conversations, _MOST_FORMS)
            if not counts or id_patterns.differ_only_in_length(list(counts)):
                continue
            prefixes = [id_patterns.prefix_of(form) for form in counts]
            if level.prefix and (is_personal or not all(prefixes) or any(map(private.hold, prefixes))):
                continue
            letters = "".join(sorted(self._letters))
            counts = {form.replace(id_patterns.ANY_LETTER, letters): n for form, n in counts.items()}
            pattern = ("^({})$" if len(counts) > 1 else "^{}$").format("|".join(counts))
            return Draft("pattern", {"schema": {"pattern": pattern}}, _counted(counts))
        return None

    def _limits(self) -> tuple[Limit, Limit]:
        return self._lowest.limit(self.conversations), self._highest.limit(self.conversations)

    def _bounds(self, private: privacy.PrivateLists) -> Draft | None:
        low, high = self._limits()
        if any(private.hold(end.seen) or not -_LARGEST < end.bound < _LARGEST for end in (low, high)):
            return None
        if low.seen >= _LONG_NUMBER:
            return None
        least, most = low.bound, high.bound
        if self._shape.integer_only:
            least, most = Decimal(math.floor(least)), Decimal(math.ceil(most))
        bounds = {}
        if all(least > stated for stated in self._stated("minimum", "exclusiveMinimum")):
            bounds["minimum"] = json_number(least)
        if all(most < stated for stated in self._stated("maximum", "exclusiveMaximum")):
            bounds["maximum"] = json_number(most)
        if not bounds or None in bounds.values():
            return None
        # `amount` always has a lower bound, so it cannot state the upper one alone.
        both = {"amount": {"min": bounds.get("minimum"), "max": bounds.get("maximum")}}
        return Draft("bounds", both if len(bounds) == 2 else {"schema": bounds}, _range("numbers", low, high))

    def _stated(self, *keywords: str) -> list[Decimal]:
        values = (value for keyword in keywords for value in self._keywords.get(keyword, ()))
        return [Decimal(str(value)) for value in values if type(value) in (int, float)]

    def _window(self) -> Draft | None:
        if self._zone is None or not self._highest:
            return None
        low, high = self._limits()
        days = {"earliest": math.floor(low.bound), "latest": math.ceil(high.bound)}
        window = {end: _from_today(count) for end, count in days.items() if abs(count) <= _MOST_DAYS}
        return Draft("window", {"date": window}, _range("days", low, high)) if window else None


def _from_today(days: int) -> str:
    if not days:
        return "today"
    return f"{abs(days)} {'day' if abs(days) == 1 else 'days'} {'ahead' if days > 0 else 'ago'}"


def _counted(counts: dict[str, int]) -> list[Phrase]:
    return [Phrase("learn_count", value=safe_json(key), count=f"{n:,}") for key, n in counts.items()]


def _range(unit: str, low: Limit, high: Limit) -> list[Phrase]:
    seen = Phrase(f"learn_{unit}", low=spelled(low.seen), high=spelled(high.seen))
    passed = low.passed + high.passed
    return [seen, Phrase("learn_outside", count=passed)] if passed else [seen]
