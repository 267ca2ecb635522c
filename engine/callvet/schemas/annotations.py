"""Reading a function's parameters and their annotations, without pydantic."""

import inspect
import sys
from collections import abc
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NewType,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

_JSON_CLASSES = (str, int, float, bool, NoneType, list, dict, object, Any)
_ABSTRACT_LISTS = (abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)


def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """A function's parameters, with their annotations evaluated.

    An annotation that cannot be evaluated is left as text, and a missing one is `Any`.
    """
    try:
        found = inspect.signature(function).parameters
    except (TypeError, ValueError):  # a built-in may not tell its signature
        return {}
    written = as_written(function)
    module = sys.modules.get(getattr(written, "__module__", ""))
    names = getattr(written, "__globals__", vars(module) if module else {})
    own = list(found.values())[1 if takes_self(function) else 0 :]
    return {each.name: each.replace(annotation=_evaluated(each.annotation, names)) for each in own}


def takes_self(function: Callable[..., Any]) -> bool:
    """Whether this is a method that is not bound yet. Its first parameter is no argument of a tool."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    if not inspect.isfunction(function) or not owner or owner.endswith("<locals>"):
        return False
    return next(iter(inspect.signature(function).parameters), None) in ("self", "cls")


def tool_name(source: Any) -> str:
    """The name of a function or a class, or a pydantic model's `title`. Empty if it has none."""
    if isinstance(source, partial) and not hasattr(source, "__name__"):
        return tool_name(source.func)
    title = source.model_config.get("title") if is_pydantic(source) else None
    name = title or getattr(source, "__name__", "")
    return "" if name == "<lambda>" else name


def as_written(function: Any) -> Any:
    """The function or class behind any decorators, partials and callable objects."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return as_written(function.func)
    if inspect.isroutine(function) or isinstance(function, type):
        return function
    return inspect.unwrap(type(function).__call__)


def _evaluated(annotation: Any, names: dict[str, Any]) -> Any:
    if annotation is inspect.Parameter.empty:
        return Any
    try:
        holder = SimpleNamespace(__annotations__={"it": annotation})
        return get_type_hints(holder, names, include_extras=True)["it"]
    except Exception:  # such as a name that only a type checker imports
        return annotation if isinstance(annotation, str) else repr(annotation)


def has_default(parameter: inspect.Parameter) -> bool:
    """Whether the parameter has a default value. pydantic's `Field(...)` in a default's place is not one."""
    return parameter.default is not parameter.empty and not is_pydantic(type(parameter.default), "FieldInfo")


def is_pydantic(kind: object, base: Literal["BaseModel", "FieldInfo"] = "BaseModel") -> bool:
    """Whether `kind` is a subclass of pydantic's `base`. pydantic is not imported: until it is, nothing can be."""
    module = sys.modules.get("pydantic.main" if base == "BaseModel" else "pydantic.fields")
    return isinstance(kind, type) and issubclass(kind, getattr(module, base, ()))


def bare(annotation: Any) -> Any:
    """The type itself, out of any `Annotated`, `Required`, `NewType` or `type` statement."""
    if get_origin(annotation) in (Annotated, Required, NotRequired):
        return bare(get_args(annotation)[0])
    if isinstance(annotation, NewType):
        return bare(annotation.__supertype__)
    return bare(annotation.__value__) if type(annotation).__name__ == "TypeAliasType" else annotation


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, or else the one type."""
    annotation = bare(annotation)
    if get_origin(annotation) not in (Union, UnionType):
        return [annotation]
    return [each for member in get_args(annotation) for each in alternatives(member)]


def is_typed_dict(annotation: Any) -> bool:
    """Whether this is a TypedDict, from either `typing` or `typing_extensions`."""
    return isinstance(annotation, type) and issubclass(annotation, dict) and hasattr(annotation, "__total__")


def is_json(annotation: Any, or_any: bool = True) -> bool:
    """Whether this type asks for nothing but JSON data. With `or_any`, a part of it may take any value at all."""
    pending, seen = [annotation], []
    while pending:
        for each in alternatives(pending.pop()):
            kind, inner = get_origin(each) or each, get_args(each)
            if each in seen:
                continue
            seen.append(each)
            if not or_any and not inner and kind in (Any, object, list, *_ABSTRACT_LISTS, *_MAPPINGS):
                return False
            if kind is Literal:
                pending += map(type, inner)
            elif is_typed_dict(kind):
                with suppress(NameError):
                    pending += get_type_hints(kind).values()
            elif kind in _MAPPINGS and inner and bare(inner[0]) is int:
                return False  # JSON's keys are text
            elif kind in (*_JSON_CLASSES, *_ABSTRACT_LISTS, *_MAPPINGS):
                pending += inner
            else:
                return False
    return True


def for_pydantic(annotation: Any, within: tuple[Any, ...] = ()) -> Any:
    """The same type in forms that pydantic reads at once and whole.

    It refuses `typing.TypedDict` before Python 3.12, has no `Collection`, and reads an `Iterable` lazily.
    """
    if is_typed_dict(annotation) and sys.version_info < (3, 12) and annotation not in within:
        return _backported(annotation, (*within, annotation))
    kind, inner = get_origin(annotation), get_args(annotation)
    if kind is Annotated:
        return Annotated[for_pydantic(inner[0], within), *inner[1:]]
    changed = inner if kind is Literal else tuple(for_pydantic(each, within) for each in inner)
    if kind in (abc.Collection, abc.Iterable):
        kind = list
    elif changed == inner:
        return annotation
    generic: Any = Union if kind is UnionType else kind
    return generic[changed[0] if len(changed) == 1 else changed]


def _backported(typed_dict: Any, within: tuple[Any, ...]) -> Any:
    import typing_extensions

    if type(typed_dict).__module__ != "typing":
        return typed_dict
    fields = {}
    for name, hint in get_type_hints(typed_dict, include_extras=True).items():
        if get_origin(hint) not in (Required, NotRequired) and name not in typed_dict.__required_keys__:
            hint = NotRequired[hint]
        fields[name] = for_pydantic(hint, within)
    make: Any = typing_extensions.TypedDict
    backported = make(typed_dict.__name__, fields)
    backported.__doc__ = typed_dict.__doc__
    return backported
