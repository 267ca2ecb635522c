"""The built-in kinds of field rule. They are written as plugins are."""

from typing import Any

from callvet.data.plugins import RuleKind
from callvet.kinds.amount import amount
from callvet.kinds.date import date_window
from callvet.kinds.lists import none_of, one_of

BUILT_IN: dict[str, RuleKind[Any]] = {kind.name: kind for kind in (one_of, none_of, date_window, amount)}
