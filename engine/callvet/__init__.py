"""callvet stands between an LLM's tool calls and the code that runs them."""

from callvet.data.diagnostics import Diagnostic, LoadError
from callvet.data.findings import Correction, Problem, Status
from callvet.data.plugins import Call, Check, Fail, Field, Fix, OptionError, lookup, rule
from callvet.data.verdict import Verdict
from callvet.reading.entries import Entries
from callvet.runtime.engine import Engine
from callvet.runtime.live import EngineStatus

__all__ = [
    "Call",
    "Check",
    "Correction",
    "Diagnostic",
    "Engine",
    "EngineStatus",
    "Entries",
    "Fail",
    "Field",
    "Fix",
    "LoadError",
    "OptionError",
    "Problem",
    "Status",
    "Verdict",
    "lookup",
    "rule",
]
