"""callvet stands between an LLM's tool calls and the code that runs them."""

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
from callvet.toolbox.box import Toolbox
from callvet.toolbox.session import Session
from callvet.toolbox.tickets import Card, Pending
from callvet.toolbox.turn import Outcome, Turn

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
