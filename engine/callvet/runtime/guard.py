"""`@engine.guard`: a function that checks each of its own calls before it runs."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import cached_property, partial, wraps
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar, cast

from callvet.checking.failures import logger
from callvet.data.refused import Refused
from callvet.data.request import Request
from callvet.history.history import History
from callvet.reading.plain import same
from callvet.runtime.conversion import ConversionError, Converter
from callvet.runtime.execution import Execution
from callvet.runtime.handlers import check_handler, other_defaults
from callvet.schemas.annotations import as_written, for_pydantic, is_json, parameters, takes_self, tool_name
from callvet.schemas.python_values import as_json
from callvet.schemas.shape import Shape
from callvet.wording import Phrase

if TYPE_CHECKING:
    from callvet.runtime.engine import Engine

Function = TypeVar("Function", bound=Callable[..., Any])
Context: TypeAlias = Mapping[str, Any] | Callable[[], object] | None  # which may give an object with fields
Conversation: TypeAlias = str | Callable[[], str | None] | None


class _Options(NamedTuple):
    approved: str | None = None
    conversation: str | None = None
    history: History | Sequence[Any] | None = None


_options: ContextVar[_Options] = ContextVar("callvet_call_options", default=_Options())  # noqa: B039


@contextmanager
def call_options(
    *,
    approved: str | None = None,
    conversation: str | None = None,
    history: History | Sequence[Any] | None = None,
) -> Iterator[None]:
    """Give the guarded calls in this block these options of `Engine.check`.

    They travel beside the arguments, so that nothing which a model sends can be taken for them.
    """
    outer = _options.get()
    token = _options.set(
        _Options(approved, conversation or outer.conversation, outer.history if history is None else history)
    )
    try:
        yield
    finally:
        _options.reset(token)


def guarded(
    engine: "Engine",
    function: Function,
    *,
    name: str | None = None,
    context: Context = None,
    conversation: Conversation = None,
) -> Function:
    """Raises ValueError or TypeError if the function does not fit a tool."""
    if not (name := name or tool_name(function)):
        raise TypeError("guard takes a function that has a name, or else name=")
    check_handler(engine.rules, name, function)
    guard = _Guard(engine, function, name, context, conversation)

    def checked(*args: Any, **kwargs: Any) -> Any:
        call = guard.call(args, kwargs)
        execution = engine.begin(call.request)
        try:
            run = guard.admit(call, execution)
        except BaseException:
            execution.finish("not_done")
            raise
        with execution.running(), call_options():  # guarded calls inside it do not inherit the approval
            result = run()
        if inspect.iscoroutine(result):  # an async function behind a plain decorator has not run yet
            return _to_its_end(execution, lambda: result)
        execution.finish("done")
        return result

    async def achecked(*args: Any, **kwargs: Any) -> Any:
        call = guard.call(args, kwargs)
        execution = await engine.abegin(call.request)
        try:
            run = guard.admit(call, execution)
        except BaseException:
            await execution.afinish("not_done")
            raise
        return await _to_its_end(execution, run)

    is_object = not (inspect.isroutine(function) or isinstance(function, partial))
    is_async = inspect.iscoroutinefunction(as_written(function) if is_object else function)
    wrapper = wraps(function)(achecked if is_async else checked)
    vars(wrapper)["_guarded_by"] = engine
    return cast(Function, wrapper)


async def _to_its_end(execution: Execution, run: Callable[[], Awaitable[Any]]) -> Any:
    async with execution.arunning():
        with call_options():
            result = await run()
    await execution.afinish("done")
    return result


class _Call(NamedTuple):
    request: Request
    receiver: tuple[Any, ...]  # a method's `self`
    given: dict[str, Any]  # the caller's own values, by parameter
    hosts_own: dict[str, Any]  # values such as a database session, which are handed on unchecked


class _Guard:
    def __init__(
        self,
        engine: "Engine",
        function: Callable[..., Any],
        name: str,
        context: Context,
        conversation: Conversation,
    ) -> None:
        self._engine = engine
        self._function = function
        self._name = name
        self._context = context
        self._conversation = conversation
        self._convert = Converter(function)
        self._signature = inspect.signature(function)
        self._receivers = int(takes_self(function))
        own = list(self._signature.parameters.values())[self._receivers :]
        if any(each.kind is each.VAR_POSITIONAL for each in own):
            raise TypeError(f"{name!r} takes *args, which have no names for the rules to go by")
        self._positional = [each.name for each in own if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._positional_only = [each for each in own if each.kind is each.POSITIONAL_ONLY]

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
        """The request to check. A missing or unknown keyword may be a model's mistake, so the rules report it."""
        receiver, args = args[: self._receivers], args[self._receivers :]
        by_position = dict(zip(self._positional, args, strict=False))
        if len(by_position) < len(args) or not by_position.keys().isdisjoint(kwargs):
            raise TypeError(f"{self._name}() got too many positional arguments, or one of them twice")
        given, options = by_position | kwargs, _options.get()
        own = {name: given.pop(name) for name in list(given) if self._is_hosts_own(name, given[name])}
        context, conversation = self._context, options.conversation or self._conversation
        request = Request(
            self._name,
            self._as_json(given),
            cast(Any, context() if callable(context) else context),
            approved=options.approved,
            conversation=conversation() if callable(conversation) else conversation,
            history=options.history,
        )
        return _Call(request, receiver, given, own)

    def _is_hosts_own(self, name: str, value: Any) -> bool:
        """Whether this is something like a database session, which no model can send and no schema declares."""
        if isinstance(value, str | int | float | list | dict | None) or name not in self._without_schema:
            return False
        tool = self._engine.rules.tools.get(self._name)
        return tool is None or name not in tool.shape.names

    @cached_property
    def _without_schema(self) -> set[str]:
        hints = {name: each.annotation for name, each in parameters(self._function).items()}
        if not (
            classes := {
                name: hint for name, hint in hints.items() if not (isinstance(hint, str) or is_json(hint))
            }
        ):
            return set()
        from callvet.schemas.signatures import has_schema  # which imports pydantic

        return {name for name, hint in classes.items() if not has_schema(for_pydantic(hint))}

    def _as_json(self, given: dict[str, Any]) -> Any:
        tool = self._engine.rules.tools.get(self._name)
        shape = tool.shape if tool else None
        try:
            arguments = as_json(given, shape)
            whole = self._convert.whole_parameter(arguments, shape)
            # The caller may pass the model that defines the tool, in place of its fields.
            is_model = given.keys() == {whole} and isinstance(arguments[whole], dict)
            return as_json(given[whole], shape) if whole and is_model else arguments
        except RecursionError:  # a value that holds itself, which the check will refuse
            return given

    def admit(self, call: _Call, execution: Execution) -> Callable[[], Any]:
        """The function with its arguments. Raises Refused, or TypeError if they do not fit its signature."""
        verdict = execution.verdict
        if (arguments := verdict.arguments if verdict.ok else verdict.proposed) is None:
            raise Refused(verdict)
        try:  # for a call that needs approval too, so that nobody approves what could not run
            keywords = self._converted(call, arguments, execution) | call.hosts_own
        except ConversionError as error:
            raise Refused(error.rejection(verdict)) from None
        if not verdict.ok:
            raise Refused(verdict)
        leading = [keywords.pop(each.name, each.default) for each in self._positional_only]
        args = [*call.receiver, *takewhile(lambda value: value is not inspect.Parameter.empty, leading)]
        self._signature.bind(*args, **keywords)
        return partial(self._function, *args, **keywords)

    def _converted(self, call: _Call, arguments: dict[str, Any], execution: Execution) -> dict[str, Any]:
        tool, observing = execution.decision.known_tool, execution.decision.observing
        # A reload may have changed a default in the schema since the function was decorated.
        others = other_defaults(tool, self._function) if tool and not observing else ()
        if differing := [key for key in others if key not in arguments]:
            logger.error("%s and its schema differ on the default of %s", self._name, differing)
            raise ConversionError([((key,), Phrase("convert_missing")) for key in differing])
        keywords = self._convert(arguments, observing, execution.decision)
        shape = tool.shape if tool else None
        own = {
            name: value
            for name, value in call.given.items()
            if name in keywords and self._stands(name, value, keywords[name], arguments, shape)
        }
        return keywords | own

    def _stands(
        self, name: str, own: Any, converted: Any, arguments: dict[str, Any], shape: Shape | None
    ) -> bool:
        """Whether the caller's own object is what was checked, and suits the annotation.

        Then it is handed over itself, with all that JSON does not carry, such as a time zone's name.
        """
        if isinstance(own, str | int | float | None) and not isinstance(own, Enum):
            return False
        if name not in arguments or converted is not arguments[name]:
            is_plain = isinstance(own, list | tuple | dict)  # whose members may be equal, yet of other types
            return not is_plain and type(own) is type(converted) and bool(own == converted)
        return name not in self._wants_json and same(as_json(own, shape and shape.child(name)), converted)

    @cached_property
    def _wants_json(self) -> set[str]:
        found = parameters(self._function).items()
        return {name for name, each in found if is_json(each.annotation, or_any=False)}
