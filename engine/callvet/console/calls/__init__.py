"""The decision log as staff see it: indexed for search, and each call in plain words."""

from callvet.console.calls.describing import Described, describe
from callvet.console.calls.index import CallIndex, Found, Search
from callvet.console.calls.lines import VERDICTS, verdict_of
from callvet.console.calls.refusals import Refused

__all__ = ["VERDICTS", "CallIndex", "Described", "Found", "Refused", "Search", "describe", "verdict_of"]
