"""A tool's description and schema, from a function's signature and docstring, or from a pydantic model."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Annotated, Any, get_args, get_origin

import docstring_parser
from pydantic import Field, PydanticUserError, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError

from callvet.data.quoting import clip, quote
from callvet.reading.plain import NotJSONError, plain
from callvet.schemas.annotations import as_written, for_pydantic, has_default, parameters
from callvet.schemas.python_types import Json, Marker
from callvet.schemas.python_values import as_json

_EMPTY = (list, set, frozenset, tuple, dict)


class SignatureError(ValueError):
    """A signature cannot be made into a schema. `args` are a sentence's key in the catalogues, and its parameters."""


def described(source: Callable[..., Any]) -> tuple[str, Json]:
    """The description and the schema. Raises SignatureError."""
    docstring = docstring_parser.parse(_docstring(as_written(source)))
    try:
        schema = _of_class(source) if isinstance(source, type) else _of_function(source)
    except (PydanticUserError, NameError) as error:
        raise SignatureError(
            "signature_unreadable", {"detail": clip(str(error).split("\n")[0], 200)}
        ) from None
    for each in docstring.params:
        member = schema.get("properties", {}).get(each.arg_name)
        if each.description and isinstance(member, dict):
            member.setdefault("description", " ".join(each.description.split()))
    schema.pop("title", None)
    schema.pop("description", None)
    gap = "\n\n" if docstring.blank_after_short_description else "\n"
    return gap.join(filter(None, (docstring.short_description, docstring.long_description))), schema


def _docstring(source: Any) -> str:
    """The object's own docstring: not a base class's, nor the signature that `dataclass` writes in its place."""
    text = source.__doc__ or ""
    return "" if text.startswith(f"{source.__name__}(") else inspect.cleandoc(text)


def _of_class(kind: Any) -> Json:
    schema = TypeAdapter(for_pydantic(kind)).json_schema(schema_generator=_Generator)
    if reference := schema.pop("$ref", None):  # a model that holds itself
        schema |= deepcopy(schema["$defs"][reference.rpartition("/")[2]])
    return schema


def _of_function(function: Callable[..., Any]) -> Json:
    fields: dict[str, Any] = {}
    hidden = list(function.keywords) if isinstance(function, partial) else []
    for number, (name, each) in enumerate(parameters(function).items()):
        facts = {"parameter": quote(name), "type": clip(inspect.formatannotation(each.annotation))}
        if name in hidden:
            continue
        if each.kind is each.VAR_POSITIONAL:
            raise SignatureError("parameter_unnamed", facts)
        if isinstance(each.annotation, str):
            raise SignatureError("annotation_unknown", facts)
        if not has_schema(annotation := for_pydantic(each.annotation)):
            if not has_default(each):
                raise SignatureError("annotation_not_json", facts)
            hidden.append(name)  # such as `db: Session = SESSION`
        elif each.kind is each.VAR_KEYWORD:
            fields["rest"] = (annotation, Field(None, alias="**"))  # here, so that it shares the `$defs`
        else:  # under a name of ours, since pydantic keeps some for itself
            fields[f"field_{number}"] = _field(each, annotation)
    schema = _of_class(create_model("arguments", **fields))
    if rest := schema["properties"].pop("**", None):
        del rest["default"]
        schema["additionalProperties"] = rest or True
        schema |= {"propertyNames": {"not": {"enum": hidden}}} if hidden else {}
    return schema


def has_schema(annotation: Any) -> bool:
    try:
        TypeAdapter(annotation).json_schema(schema_generator=_Generator)
    except PydanticUserError as error:
        if error.code not in ("schema-for-unknown-type", "invalid-for-json-schema"):
            raise
        return False
    return True


def _field(parameter: inspect.Parameter, annotation: Any) -> Any:
    """A parameter as a pydantic field. Its name is added last, so that it overrides any alias in a `Field`."""
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    parts = [Field(description=note) for note in notes if isinstance(note, str)]
    if parameter.default is not parameter.empty and not has_default(parameter):
        parts.append(parameter.default)
    parts.append(Field(alias=parameter.name, validation_alias=parameter.name))
    whole: Any = Annotated[annotation, *parts]
    return (whole, parameter.default) if has_default(parameter) else whole


class _Generator(Marker):
    """Writes a schema that shows the rules every value that the function will get, defaults included."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        return GenerateJsonSchema.handle_invalid_for_json_schema(self, schema, error_info)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # it would only repeat the name

    def decimal_schema(self, schema: Any) -> Json:
        """A number, where pydantic also offers text, to which its bounds would not apply."""
        number: Json = super().decimal_schema(schema)["anyOf"][0]
        return number

    def encode_default(self, dft: Any) -> Any:
        try:
            return plain(as_json(dft))
        except NotJSONError:
            raise PydanticSerializationError("the default is left unsaid") from None

    def default_schema(self, schema: Any) -> Json:
        if (factory := _factory(schema)) in _EMPTY:
            return super().default_schema(schema) | {"default": as_json(factory())}
        return super().default_schema(schema)

    def field_is_required(self, field: Any, total: bool) -> bool:
        """A field with a default factory is required, since rules cannot see its result, unless that is empty."""
        return super().field_is_required(field, total) or _factory(field["schema"]) not in (None, *_EMPTY)


def _factory(schema: Any) -> Any:
    factory = schema.get("default_factory")
    return get_origin(factory) or factory
