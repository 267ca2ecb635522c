"""A handler's result as text for the model."""

import dataclasses
import json
from collections.abc import Mapping, Set
from datetime import date, time
from enum import Enum
from typing import Any

from callvet.checking.failures import logger
from callvet.data.not_done import NotDone
from callvet.wording import say


def as_text(result: Any, tool: str, language: str) -> str:
    """Never blank, which some providers refuse. Never raises: the action has happened, whatever it returned."""
    try:
        data = result if isinstance(result, str | None) else as_data(result)
        text = data if isinstance(data, str | None) else json.dumps(data, ensure_ascii=False)
    except Exception as error:
        kinds = type(result).__name__, type(error).__name__
        logger.error("the handler of %s returned a %s that cannot be written as text: %s", tool, *kinds)
        return say(language, "toolbox_unshowable", tool=tool)
    if not text or text.isspace():
        return say(language, "toolbox_no_result", tool=tool)
    return text.encode(errors="replace").decode()


def not_done_text(error: NotDone, tool: str, language: str) -> str:
    return str(error).strip().encode(errors="replace").decode() or say(
        language, "toolbox_not_done", tool=tool
    )


def as_data(value: Any) -> Any:
    """A Python value as JSON data. Raises TypeError or ValueError."""
    if isinstance(value, Enum):
        return as_data(value.value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(as_data(key)): as_data(member) for key, member in value.items()}
    if isinstance(value, list | tuple | Set):
        return [as_data(item) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode()
    if hasattr(value, "model_dump"):
        return as_data(value.model_dump(mode="json"))
    if dataclasses.is_dataclass(value):
        return {field.name: as_data(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if not any("__str__" in vars(cls) for cls in type(value).__mro__[:-1]):
        raise TypeError  # its repr was not written for a model to read
    return str(value)
