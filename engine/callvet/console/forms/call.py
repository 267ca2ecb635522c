"""The form for one call: its arguments, the host's context, and the day."""

import json
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from callvet.checking.masking import Mask
from callvet.checking.ruleset import RuleSet, ToolRules
from callvet.console.forms.context import context_shapes
from callvet.console.forms.inputs import FormReader

_YEARS = range(1970, 2200)


class CallForm:
    def __init__(self, rules: RuleSet, tool: ToolRules, posted: Callable[[str], str]) -> None:
        self.arguments = FormReader(posted, tool.mask, rules.timezone).read("call", tool.shape)
        shapes, read = context_shapes(rules, tool)
        reader = FormReader(posted, Mask(None, (), has_secrets=False), rules.timezone)
        self.context = {key: reader.read_key("context", key, shape) for key, shape in shapes.items()}
        self.read_context = [each for key, each in self.context.items() if key in read]
        # A plugin may read these, though no expression does.
        self.other_context = [each for key, each in self.context.items() if key not in read]
        for each in (inner for top in self.context.values() for inner in top.walk()):
            if each.kind == "number" and (each.text or "")[:1] == '"' and "string" not in each.shape.types:
                each.mistake = "ui_try_not_number"  # nothing corrects the context
        self.day = posted("day").strip()
        self.now: datetime | None = datetime.now(rules.timezone or UTC)  # None if the day cannot be read
        if self.day:
            self.now = _on_day(self.day, self.now)

    @property
    def is_readable(self) -> bool:
        inputs = (each for top in (self.arguments, *self.context.values()) for each in top.walk())
        return self.now is not None and not any(each.mistake for each in inputs)

    def context_data(self) -> dict[str, Any]:
        texts = {key: each.as_json() for key, each in self.context.items()}
        return {key: json.loads(text, parse_float=Decimal) for key, text in texts.items() if text}


def _on_day(typed: str, now: datetime) -> datetime | None:
    """The present time of day, on another day."""
    try:
        day = date.fromisoformat(typed)
    except ValueError:
        return None
    return datetime.combine(day, now.timetz()) if day.year in _YEARS else None
