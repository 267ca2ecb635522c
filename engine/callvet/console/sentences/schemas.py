"""What a JSON Schema demands, in words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from callvet.console.sentences.words import Words, Writer, code, path_label, words
from callvet.data.paths import EVERY, Pattern
from callvet.schemas.document import Schema
from callvet.schemas.shape import Shape

_MOST_DETAILS = 300
_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_FORMATS = ("date", "date-time", "time", "email", "uri")
_BOUNDS = (
    *("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
)
# The keywords that limit a value and have no wording. They are shown as written.
_UNWORDED = (
    *("not", "if", "then", "else", "contains", "minContains", "maxContains", "prefixItems", "propertyNames"),
    *(
        "patternProperties",
        "dependentRequired",
        "dependentSchemas",
        "dependencies",
        "$dynamicRef",
        "$recursiveRef",
    ),
    *("additionalItems", "unevaluatedItems"),
)


class Detail(NamedTuple):
    """One place in a call."""

    path: Pattern
    shape: Shape
    is_required: bool  # within whatever holds it
    demands: list[Words]  # each follows the place's name, as "must be at most 5" does


def details(writer: Writer, shape: Shape, with_type: bool = True) -> list[Detail]:
    """The value itself and all that is declared inside it, each before its own members.

    Without `with_type`, the type of the value itself goes unsaid.
    """
    found: list[Detail] = []

    def visit(path: Pattern, shape: Shape, is_required: bool, above: tuple[Shape, ...]) -> None:
        demands = list(_demands(writer, shape, with_type or bool(path)))
        found.append(Detail(path, shape, is_required, demands))
        inner = [(name, shape.child(name)) for name in shape.names if "object" in shape.types]
        if "array" in shape.types and shape.item.everything and not shape.positions:
            inner.append((EVERY, shape.item))
        if inner and (shape in above or len(found) > _MOST_DETAILS):
            demands.append(writer.say("schema_repeats" if shape in above else "schema_more"))
            return
        for step, child in inner:
            visit((*path, step), child, step in shape.required, (*above, shape))

    visit((), shape, False, ())
    return found


def subject(writer: Writer, shape: Shape, path: Pattern) -> Words:
    """`lines.*.price` as `the price of each item in lines`."""
    if not path:
        return writer.say("whole_call")
    if EVERY not in path:
        return words(path_label(shape, _steps(shape, path)), "name")
    last = len(path) - 1 - path[::-1].index(EVERY)
    each = writer.say("each_item", owner=subject(writer, shape, path[:last]))
    if rest := path[last + 1 :]:
        item = [shape, *shape.follow(path[: last + 1])][-1]
        return writer.say("member", owner=each, key=subject(writer, item, rest))
    return each


def _steps(shape: Shape, path: Pattern) -> tuple[str | int, ...]:
    """A step of digits is a position if it is in an array."""
    owners = zip(path, [shape, *shape.follow(path), *[shape] * len(path)], strict=False)
    return tuple(int(step) if step.isdecimal() and owner.is_array else step for step, owner in owners)


def _demands(writer: Writer, shape: Shape, with_type: bool) -> Iterator[Words]:
    if not shape.types - {"null"}:
        yield writer.say("schema_never")
        return
    types = [name for name in _TYPES if name in shape.types and (name != "integer" or shape.integer_only)]
    format = shape.keyword("format")
    if shape.options is not None:
        yield writer.say("schema_choices", choices=writer.data(shape.options, "or"))
    elif format in _FORMATS and (types == ["string"] or len(types) > 4):
        yield writer.say("schema_type", types=writer.say(f"format_{format.replace('-', '_')}"))
    elif with_type and len(types) < 5:  # five is any type at all
        yield writer.say(
            "schema_type", types=writer.join("or", (writer.say(f"type_{name}") for name in types))
        )
    for part in _sure_parts(shape):
        limits = part.limits
        for keyword in (each for each in _BOUNDS if each in limits):
            form = "one" if limits[keyword] == 1 and keyword.endswith(("Length", "Items", "ties")) else "text"
            yield writer.say(f"schema_{keyword}", form, limit=writer.data(limits[keyword], grouped=True))
        if limits.get("uniqueItems"):
            yield writer.say("schema_uniqueItems")
        if "pattern" in limits:
            yield writer.say("schema_pattern", pattern=words(limits["pattern"], "code"))
        if "format" in limits and limits["format"] not in _FORMATS:
            yield writer.say("schema_format", format=writer.data(limits["format"]))
        if rest := _unworded(part, shape):
            yield writer.say("schema_other", written=code(rest))


def _sure_parts(shape: Shape) -> Iterator[Schema]:
    """The schemas that hold for any value but null."""
    yield from shape.parts
    for union in shape.unions:
        if len(branches := [branch for branch in union if branch.types != {"null"}]) == 1:
            yield from _sure_parts(branches[0])


def _unworded(part: Schema, shape: Shape) -> dict[str, Any]:
    raw = part.raw
    rest = {keyword: raw[keyword] for keyword in _UNWORDED if keyword in raw}
    for keyword in "anyOf", "oneOf":
        branches = [each.raw for each in part.listed(keyword) if each.types != {"null"}]
        are_types = keyword == "anyOf" and all(each.keys() == {"type"} for each in branches)
        if len(branches) > 1 and shape.options is None and not are_types:
            rest[keyword] = raw[keyword]
    for keyword in "additionalProperties", "unevaluatedProperties":
        if isinstance(raw.get(keyword), dict) and raw[keyword]:
            rest[keyword] = raw[keyword]
    if shape.positions and "items" in raw:
        rest["items"] = raw["items"]
    return rest
