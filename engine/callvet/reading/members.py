"""Reading a provider's message, which may be an SDK's object or a dict."""

from collections.abc import Mapping
from typing import Any

ABSENT = object()


def member(value: Any, key: str) -> Any:
    return value.get(key, ABSENT) if isinstance(value, Mapping) else getattr(value, key, ABSENT)


def has(value: Any, *keys: str) -> bool:
    return any(member(value, key) is not ABSENT for key in keys)


def get(value: Any, *keys: str) -> Any:
    """The first of these members that is there and not null."""
    for key in keys:
        if (found := member(value, key)) is not ABSENT and found is not None:
            return found
    return None
