"""What a tool returned, as JSON data."""

import dataclasses
from collections.abc import Callable, Mapping, Set
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any


def result_data(value: Any, decimal: Callable[[Decimal], Any] = str) -> Any:
    """The value as JSON data. Raises TypeError or ValueError, or RecursionError for a value that holds itself."""
    if isinstance(value, Enum):
        return result_data(value.value, decimal)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Decimal):
        return decimal(value)
    if isinstance(value, Mapping):
        return {str(result_data(key)): result_data(member, decimal) for key, member in value.items()}
    if isinstance(value, list | tuple | Set):
        return [result_data(item, decimal) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode()
    if hasattr(value, "model_dump"):
        return result_data(value.model_dump(mode="json"))
    if dataclasses.is_dataclass(value):
        return {f.name: result_data(getattr(value, f.name), decimal) for f in dataclasses.fields(value)}
    if not any("__str__" in vars(cls) for cls in type(value).__mro__[:-1]):
        raise TypeError  # its repr was not written for a model to read
    return str(value)
