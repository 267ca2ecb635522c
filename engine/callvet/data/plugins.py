"""What a check is given and returns, and what a lookup is made of."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, Generic, ParamSpec, TypeVar

from callvet.wording import Message

P = ParamSpec("P")
R = TypeVar("R")

JSON_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
NUMBER_TYPES = frozenset({"integer", "number"})


@dataclass(frozen=True, slots=True)
class Fail:
    """The value is refused. `message` is text, or a mapping from language to text.

    With the code "blocked", the value is also never corrected into one that the rule would let pass.
    While an option is private, the message is replaced by a plain refusal unless `quotes_options` is false.
    """

    message: Message
    _: KW_ONLY
    code: str = "rule_failed"
    suggestions: Sequence[Any] = ()
    choices: Sequence[Any] = ()
    quotes_options: bool = True


@dataclass(frozen=True, slots=True)
class Fix:
    """The value is wrong, and this is the one thing that it can mean. A `private` value is hidden from the model."""

    value: Any
    _: KW_ONLY
    reason: str = "plugin"
    private: bool = False


class Alias(Fix):
    """A fix that staff wrote down, so it applies at every risk level."""


class Call:
    """The call being checked. Read it; never change it."""

    tool: str
    arguments: dict[str, Any]
    context: Mapping[str, Any]
    now: datetime
    digits: dict[float, Decimal]  # numbers that were sent with more digits than a float holds
    # False where no one will read a Fail, so that its choices and suggestions may be left out.
    explains = True


Check = Callable[[Any, Call], Fail | Fix | None]


@dataclass(frozen=True)
class Lookup(Generic[P, R]):
    name: str
    function: Callable[P, R]
    timeout: float | None
    cache_seconds: float
    cache_size: int

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)


def lookup(
    name: str, *, timeout: float | None = None, cache_seconds: float = 0, cache_size: int = 1024
) -> Callable[[Callable[P, R]], Lookup[P, R]]:
    """Declare a function, plain or async, that expressions may call. `timeout` is in seconds."""
    check_name(name)
    if (timeout is not None and timeout <= 0) or cache_seconds < 0 or cache_size < 1:
        raise ValueError(f"lookup {name!r}: timeout, cache_seconds and cache_size must be positive")
    return lambda function: Lookup(name, function, timeout, cache_seconds, cache_size)


def check_name(name: object) -> None:
    if not (isinstance(name, str) and name.isidentifier()):
        raise TypeError(f'a plugin needs a name of letters, digits and "_", as in @rule("my_rule"): {name!r}')
