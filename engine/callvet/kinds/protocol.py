"""What a kind of field rule is made of. Built-in kinds and plugins are written with the same parts."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import tzinfo
from typing import Any, Generic, NewType, ParamSpec, TypeVar

from callvet.data.diagnostics import Place
from callvet.data.plugins import JSON_TYPES, NUMBER_TYPES, Check, check_name
from callvet.reading.entries import Entries
from callvet.schemas.keywords import ASSERTIONS
from callvet.wording import Message

P = ParamSpec("P")
Made = TypeVar("Made", bound="Check | Checker")

DateText = NewType("DateText", str)  # the type of an option that is a date in words, such as `30 days ahead`
TextOrExpression = NewType("TextOrExpression", str)  # a text option that may also be `context.x`
Describe = Callable[[Mapping[str, Any]], Iterable[Message]]


class OptionError(ValueError):
    """Raised by a rule's factory when its options cannot work. `at` is the option at fault, several, or a place."""

    def __init__(self, message: Message, at: str | tuple[str, ...] | Place | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.at = at


@dataclass(frozen=True)
class Field:
    """The field that a rule is put on, as the tool's schema declares it."""

    path: str
    types: frozenset[str]
    format: str | None
    accepts: Callable[[Any], bool]
    timezone: tzinfo | None
    varying: frozenset[str] = frozenset()  # the options that expressions give, call by call
    private: frozenset[str] = frozenset()  # those of them whose values the model may not be told
    steps: tuple[str, ...] = ()  # of the path
    tools: Collection[str] = ()  # the names of all the tools that the rules know


@dataclass(frozen=True, kw_only=True)
class Export:
    """What a rule adds to its field in the definitions that the model is sent."""

    keywords: Mapping[str, Any] = field(default_factory=dict)  # JSON Schema's, such as `maximum` or `pattern`
    choices: Collection[str] | None = None  # the only values allowed, which become an enum if they are few
    sentences: Sequence[Message] = ()  # for the description

    def __post_init__(self) -> None:
        if unknown := [keyword for keyword in self.keywords if not ASSERTIONS.get(keyword)]:
            raise ValueError(f"Export takes only keywords that limit a value, such as maximum, not {unknown}")


@dataclass(frozen=True)
class Checker:
    """A check, and what the engine may know about it. A factory returns this, or the bare check."""

    check: Check
    _: KW_ONLY
    export: Export | None = None
    # The check reads nothing but the value, so it is asked ahead of time, and what it refuses is never offered.
    filters_choices: bool = False
    # The only values that pass, and values that never do. At load, they are checked against the field's schema.
    allowed: Entries | None = None
    blocked: Entries | None = None
    never: Entries | None = None  # values known not to belong in `allowed`, so the report suggests no alias
    drops_empty: bool = False  # if it refuses "" for an optional argument, the argument is left out instead
    # Where one option varies: given the value, the call and what that option's expression gave, unchecked, it may say
    # that the value passes. The factory is then not called for that option's value.
    surely_passes: Callable[[Any, Any, Any], bool] | None = None
    reads_history: bool = False  # so the toolbox and the adapters keep one, and take calls in order
    needs_user: bool = False  # only the user's own words can satisfy it


@dataclass(frozen=True)
class RuleKind(Generic[P, Made]):
    name: str
    factory: Callable[P, Made]
    types: frozenset[str]
    hides_private: bool = False
    describe: Describe | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Made:
        return self.factory(*args, **kwargs)


AnyKind = RuleKind[Any, Any]


def rule(
    name: str,
    *,
    types: Collection[str] = JSON_TYPES,
    hides_private: bool = False,
    describe: Describe | None = None,
) -> Callable[[Callable[P, Made]], RuleKind[P, Made]]:
    """Declare a rule kind for fields of these JSON types.

    The decorated factory runs once, at load. Its keyword-only parameters are the options in YAML, and one
    positional parameter before them, if it has one, receives the `Field`. Where an option is an expression, or a
    list with validity dates, it runs again for each distinct value.

    While an option is private, the check's messages are replaced by a plain refusal. A kind that `hides_private`
    keeps its own: it promises to leave the options in `field.private` out of them and out of its export. At load it
    is called once without its varying options, except that a list is given empty.

    `describe` tells staff what the rule demands. It gives the words that follow the field's name, such as "must be a
    multiple of {step}", and the console fills each hole with that option. It gets every option by its name in YAML:
    a staff list as `Entries`, an inline one as a list, and one that varies as `...`.
    """
    check_name(name)
    if unknown := set(types) - JSON_TYPES:
        raise ValueError(f"rule {name!r}: {sorted(unknown)} are not JSON types")
    allowed = frozenset(types) | (NUMBER_TYPES if "number" in types else frozenset())
    return lambda factory: RuleKind(name, factory, allowed, hides_private, describe)
