"""A call's arguments as a model may be told them, and as they are kept to be checked again."""

from typing import Any

from callvet.checking.decision import Change, Decision
from callvet.checking.masking import CallScrubber
from callvet.data.paths import Path


def for_model(decision: Decision) -> dict[str, Any]:
    """The corrected arguments, with sensitive values masked and each entry of a private list as it was sent."""
    scrubber = CallScrubber(set(), {})
    view: dict[str, Any] = scrubber.value(decision.mask(kept(decision)))
    return view


def kept(decision: Decision) -> Any:
    """The corrected arguments, unmasked. A private list's entry is as it was sent, so no message can quote it."""
    sent = {
        (_keys(change.path), change.after): change.before
        for change in decision.changes
        if _is_private(change)
    }

    def copy(value: Any, path: Path) -> Any:
        if isinstance(value, dict):
            return {key: copy(member, (*path, key)) for key, member in value.items()}
        if isinstance(value, list):
            return [copy(item, (*path, index)) for index, item in enumerate(value)]
        return sent.get((_keys(path), value), value)

    return copy(decision.corrected, ())


def _is_private(change: Change) -> bool:
    return change.private and not isinstance(change.after, dict | list)


def _keys(path: Path) -> Path:
    """The path without its array positions, which change when items are dropped."""
    return tuple(step for step in path if isinstance(step, str))
