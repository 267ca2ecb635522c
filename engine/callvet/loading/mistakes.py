"""Kept until runtime/engine.py imports from `callvet.sources.mistakes`."""

from callvet.sources.mistakes import Mistake

__all__ = ["Mistake"]
