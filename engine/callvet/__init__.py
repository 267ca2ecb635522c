"""callvet stands between an LLM's tool calls and the code that runs them."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from callvet.data.approvals import Approval
from callvet.data.diagnostics import Diagnostic, LoadError
from callvet.data.findings import Correction, Problem, Status
from callvet.data.not_done import NotDone
from callvet.data.plugins import Call, Check, Fail, Fix, lookup
from callvet.data.refused import Refused
from callvet.data.store import StoreError
from callvet.data.verdict import Verdict
from callvet.history.history import History
from callvet.kinds.protocol import Checker, Export, Field, OptionError, TextOrExpression, rule
from callvet.reading.entries import Entries
from callvet.runtime.engine import Engine
from callvet.runtime.examples import ExampleReport
from callvet.runtime.guard import call_options
from callvet.runtime.live import EngineStatus

# A program that only checks calls needs no toolbox, so these names are imported when they are first asked for.
_IN_TOOLBOX = {
    "Card": "tickets",
    "Outcome": "turn",
    "Pending": "tickets",
    "Session": "session",
    "Toolbox": "box",
    "Turn": "turn",
}

if TYPE_CHECKING:
    from callvet.toolbox.box import Toolbox
    from callvet.toolbox.session import Session
    from callvet.toolbox.tickets import Card, Pending
    from callvet.toolbox.turn import Outcome, Turn
else:  # hidden from type checkers, which would otherwise accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _IN_TOOLBOX:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(f"callvet.toolbox.{_IN_TOOLBOX[name]}"), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Approval",
    "Call",
    "Card",
    "Check",
    "Checker",
    "Correction",
    "Diagnostic",
    "Engine",
    "EngineStatus",
    "Entries",
    "ExampleReport",
    "Export",
    "Fail",
    "Field",
    "Fix",
    "History",
    "LoadError",
    "NotDone",
    "OptionError",
    "Outcome",
    "Pending",
    "Problem",
    "Refused",
    "Session",
    "Status",
    "StoreError",
    "TextOrExpression",
    "Toolbox",
    "Turn",
    "Verdict",
    "call_options",
    "lookup",
    "rule",
]

# Loading rules and checking a valid call need none of these, so each is imported by the first function that does.
_DEFERRED = (
    "asyncio",
    "callvet.export.formats",
    "callvet.sources.xlsx_reader",
    "callvet.toolbox.box",
    "callvet.traffic.recording",
    "html",
    "importlib.metadata",
    "importlib.readers",
    "importlib.resources",
    "regex",
    "tomllib",
)


def _import_deferred() -> None:
    """If a thread is importing a module while another forks, the child hangs when it imports that module too."""
    for name in _DEFERRED:
        import_module(name)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_import_deferred)
