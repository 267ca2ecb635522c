"""Each provider's strict subset of JSON Schema. What a subset cannot say moves into the description."""

import copy
import re
from dataclasses import dataclass
from typing import Any

from callvet.export.merging import DEFS, UNIONS, Json, describe, describe_keywords, flattened, merge, types_of
from callvet.export.places import SomeItems, SomeKeys, parts
from callvet.reading.plain import json_type
from callvet.schemas.keywords import ANNOTATIONS, ASSERTIONS, KEYWORDS, subschemas
from callvet.wording import say

_FORMATS = frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"})
_NUMERIC = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
_STRUCTURE = frozenset(
    {"type", "description", "properties", "required", "items", "anyOf", "additionalProperties"}
)
_INTRICATE = re.compile(r"\(\?[=!<]|\\[1-9kbB]")  # lookaround, backreferences and word boundaries
_LONG_REPEAT = re.compile(r"\{(\d+,)?\d{3,},?\}")  # Anthropic refuses "large" ones, and gives no figure
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f]')  # OpenAI refuses these in a key or an enum value
_MOST_SCHEMAS = 5000
_DEEPEST = 30  # Gemini's limit is 32 levels, and the others' is lower
_NOTHING: tuple[Any, ...] = (None, True, {}, [])  # not worth describing


@dataclass(frozen=True)
class Subset:
    keywords: frozenset[str]  # beside those of _STRUCTURE
    formats: frozenset[str]
    closed: bool = True  # objects say `additionalProperties: false`
    all_required: bool = False  # every key is required, and an optional one takes null instead
    recursion: bool = False


OPENAI = Subset(
    _NUMERIC | {"enum", "pattern", "format", "minItems", "maxItems"},
    _FORMATS,
    all_required=True,
    recursion=True,
)
ANTHROPIC = Subset(frozenset({"enum", "pattern", "format", "default", "minItems"}), _FORMATS | {"uri"})
GEMINI = Subset(
    frozenset({"enum", "pattern", "format", "default", "minimum", "maximum"})
    | {"minItems", "maxItems", "minLength", "maxLength"},
    frozenset({"date-time"}),
    closed=False,
)


class Inexpressible(Exception):
    """In the subset, the model could not make the calls that the tool needs."""


def restrict(schema: Json, subset: Subset, language: str, text_for_objects: bool) -> Json:
    """The schema in a provider's strict subset. Raises Inexpressible.

    With `text_for_objects`, an object of free keys is asked for as JSON text, which a repair reads back.
    """
    restrictor = _Restrictor(schema.get("$defs", {}), subset, language, text_for_objects)
    root = restrictor.convert(schema, (), is_root=True)
    return root | ({"$defs": restrictor.definitions} if restrictor.definitions else {})


class _Restrictor:
    def __init__(
        self, sources: dict[str, Json], subset: Subset, language: str, text_for_objects: bool
    ) -> None:
        self.definitions: dict[str, Json] = {}
        self._sources = sources
        self._subset = subset
        self._language = language
        self._text_for_objects = text_for_objects
        self._names: dict[str, str] = {}
        self._count = 0
        self._depth = 0

    def convert(
        self, raw: Any, above: tuple[str, ...], is_root: bool = False, in_union: bool = False
    ) -> Json:
        self._count += 1
        self._depth += 1
        if not isinstance(raw, dict) or self._count > _MOST_SCHEMAS or self._depth > _DEEPEST:
            raise Inexpressible
        converted = self._convert(raw, above, is_root, in_union)
        self._depth -= 1
        return converted

    def _convert(self, raw: Json, above: tuple[str, ...], is_root: bool, in_union: bool) -> Json:
        references = [
            part["$ref"] for part in (raw, *raw.get("allOf", ())) if isinstance(part, dict) and "$ref" in part
        ]
        if repeated := [reference for reference in references if reference in above]:
            return self._recurse(repeated[0])
        above, schema = (*above, *references), self._flat(raw)
        branches = self._branches(schema, is_root)
        if branches:
            converted = [
                self.convert(branch, above, in_union=len(branches) > 1 and _has_text(branches))
                for branch in branches
            ]
            return self._finish(
                schema,
                {"anyOf": [b for c in converted for b in (c["anyOf"] if c.keys() == {"anyOf"} else [c])]},
            )
        if "type" not in schema or schema.get("enum") == []:
            raise Inexpressible
        kind = schema.pop("type")
        if kind == "object":
            return self._finish(schema, self._object(schema, above, is_root, in_union))
        if kind == "array":
            if not isinstance(schema.get("prefixItems", SomeItems()), SomeItems) or "items" not in schema:
                raise Inexpressible
            return self._finish(schema, {"type": kind, "items": self.convert(schema["items"], above)})
        return self._finish(schema, {"type": kind})

    def _flat(self, raw: Json) -> Json:
        """A copy with `$ref` and `allOf` merged in, `const` as `enum`, and an explicit `type`."""
        schema = flattened(raw, self._sources)
        if "$ref" in schema:
            raise Inexpressible
        if "const" in schema:
            schema["enum"] = [schema.pop("const")]
        if "oneOf" in schema and "anyOf" not in schema:
            schema["anyOf"] = schema.pop("oneOf")
        if "type" not in schema and "enum" in schema:
            schema["type"] = list(dict.fromkeys(map(json_type, schema["enum"])))
        elif "type" not in schema and "properties" in schema:
            schema["type"] = "object"
        if isinstance(schema.get("type"), list) and len(schema["type"]) == 1:
            (schema["type"],) = schema["type"]
        return schema

    def _branches(self, schema: Json, is_root: bool) -> list[Json]:
        """Split a union, by `anyOf` or by a list of types, into schemas that stand alone."""
        if isinstance(schema.get("type"), list):
            types, rest = schema["type"], _take_constraints(schema)
            return [branch for kind in types if (branch := _of_type(rest, kind))]
        if "anyOf" not in schema:
            return []
        if "type" in schema:
            # A union that brings no keys of its own only refines what is said here, and is described.
            flats = [self._flat(branch) for branch in schema["anyOf"] if isinstance(branch, dict)]
            if all(
                flat.get("properties", {}).keys() <= schema.get("properties", {}).keys() for flat in flats
            ):
                return []
            if is_root:
                raise Inexpressible
        union = schema.pop("anyOf")
        rest = _take_constraints(schema)
        branches = [copy.deepcopy(branch) for branch in union if isinstance(branch, dict)]
        for branch in branches:
            merge(branch, rest)
        return [branch for branch in branches if branch.get("enum") != []]

    def _object(self, schema: Json, above: tuple[str, ...], is_root: bool, in_union: bool) -> Json:
        properties = {
            name: child for name, child in schema.get("properties", {}).items() if child is not False
        }
        required = schema.get("required", [])
        free = schema.get("additionalProperties", "properties" not in schema) is not False
        if (
            (free and (not properties or isinstance(schema["properties"], SomeKeys)))
            or "patternProperties" in schema
            or not (properties or is_root or self._subset.closed)
        ):
            if is_root or in_union or not self._text_for_objects:
                raise Inexpressible
            describe(schema, say(self._language, "export_json_text"))
            keys = ("properties", "additionalProperties", "required")
            describe_keywords(schema, {key: schema[key] for key in keys if schema.get(key) not in _NOTHING})
            schema.pop("default", None)
            return {"type": "string"}
        declared = {name for part in parts(schema, self._sources) for name in part.get("properties", ())}
        if set(required) - properties.keys() or declared - schema.get("properties", {}).keys():
            raise Inexpressible  # closing the object would shut these keys out
        converted = {name: self.convert(child, above) for name, child in properties.items()}
        if self._subset.all_required:
            optional = (child for name, child in properties.items() if name not in required)
            if any(map(self._null_says_something, optional)) or any(map(_NEEDS_ESCAPE.search, properties)):
                raise Inexpressible
            converted = {
                name: child if name in required else _or_null(child) for name, child in converted.items()
            }
            required = list(converted)
        result = {"type": "object", "properties": converted, "required": required}
        return result | ({"additionalProperties": False} if self._subset.closed else {})

    def _null_says_something(self, raw: Json) -> bool:
        """Whether null for this optional key would reach the tool, which may take it for "clear this".

        The model could then not leave the key alone. `default: null` says that null is the same as leaving it out.
        """
        flat = flattened(raw, self._sources)
        typed = taken = False
        pending, seen = [flat], []
        for schema in pending:
            if schema in seen:
                continue
            seen.append(schema)
            branches = [branch for keyword in UNIONS for branch in schema.get(keyword, ())]
            named = "type" in schema and "null" in types_of({"type": schema["type"]})
            typed |= named
            taken |= "null" in types_of(schema) and (named or not branches)
            if named or "type" not in schema:
                pending += [
                    flattened(branch, self._sources) for branch in branches if isinstance(branch, dict)
                ]
        return (typed or taken) and not (taken and flat.get("default", ...) is None)

    def _recurse(self, reference: str) -> Json:
        if not self._subset.recursion:
            raise Inexpressible
        if reference not in self._names:
            name = self._names[reference] = f"d{len(self._names) + 1}"
            self.definitions[name] = self.convert(
                {"$ref": reference}, tuple(self._names.keys() - {reference})
            )
        return {"$ref": DEFS + self._names[reference]}

    def _finish(self, schema: Json, result: Json) -> Json:
        """Carry over the keywords that the subset has, and describe the rest."""
        unsaid = {}
        for keyword, value in schema.items():
            if keyword == "description" or self._supports(keyword, value, result):
                result[keyword] = value
            elif keyword == "anyOf" or keyword in (KEYWORDS - _STRUCTURE - ANNOTATIONS) | {"default"}:
                unsaid[keyword] = value
        describe_keywords(
            result, {key: value for key, value in unsaid.items() if value is not None and value != {}}
        )
        return _compact(result, self._subset)

    def _supports(self, keyword: str, value: Any, result: Json) -> bool:
        if keyword not in self._subset.keywords or (value is None and self._subset is GEMINI):
            return False
        if keyword == "enum":
            return all(self._takes_option(option, result.get("type")) for option in value)
        if keyword == "pattern":
            return not (
                _INTRICATE.search(value) or (self._subset is ANTHROPIC and _LONG_REPEAT.search(value))
            )
        if self._subset is GEMINI and keyword.endswith(("Items", "Length")):
            return bool(value < 2**63)
        if keyword == "minItems" and self._subset is ANTHROPIC:
            return value in (0, 1)
        return keyword != "format" or (value in self._subset.formats and result.get("type") == "string")

    def _takes_option(self, option: Any, kind: str | None) -> bool:
        if kind and json_type(option) not in types_of({"type": kind}):  # as in sloppy schemas
            return False
        if self._subset is GEMINI:
            return kind == "string" and option != ""
        if self._subset is OPENAI and isinstance(option, str):
            return not _NEEDS_ESCAPE.search(option)
        return not isinstance(option, dict | list)


def _take_constraints(schema: Json) -> Json:
    return {key: schema.pop(key) for key in list(schema) if key not in ANNOTATIONS}


def _of_type(schema: Json, kind: str) -> Json | None:
    """The schema for its values of one type; None if its enum has none."""
    if "enum" in schema:
        fits = {kind, "integer"} if kind == "number" else {kind}
        schema = schema | {"enum": [option for option in schema["enum"] if json_type(option) in fits]}
        if not schema["enum"]:
            return None
    spoken_of = (None, "number" if kind == "integer" else kind)
    kept = {keyword: value for keyword, value in schema.items() if ASSERTIONS.get(keyword) in spoken_of}
    return {"type": kind} if kind == "null" else kept | {"type": kind}


def _has_text(branches: list[Json]) -> bool:
    return any(branch.get("type") == "string" for branch in branches)


def _or_null(schema: Json) -> Json:
    about = {"description": schema.pop("description")} if "description" in schema else {}
    branches = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
    return {"anyOf": branches if {"type": "null"} in branches else [*branches, {"type": "null"}], **about}


def _compact(schema: Json, subset: Subset) -> Json:
    """Gemini says `nullable` where the others have a branch for null, and takes nothing beside `anyOf`."""
    if subset is not GEMINI or "anyOf" not in schema:
        return schema
    union, own = schema.pop("anyOf"), schema.pop("description", "")
    branches = [branch for branch in union if branch.get("type") != "null"] or union
    for branch in branches:
        branch |= {"nullable": True} if len(branches) < len(union) else {}
    if len(branches) == 1:
        branches[0] |= schema
    inner = branches[0].pop("description", "")
    for sentence in filter(None, (own, inner)):
        describe(branches[0], sentence)
    describe_keywords(branches[0], schema if len(branches) > 1 else {})
    return branches[0] if len(branches) == 1 else {"anyOf": branches}


@dataclass
class Size:
    """What providers count against their limits."""

    properties: int = 0
    optional: int = 0
    unions: int = 0
    enum_values: int = 0
    characters: int = 0
    depth: int = 0


def size_of(schema: Json) -> Size:
    size = Size()
    for pointer, part in subschemas(schema):
        names, options = part.get("properties", ()), part.get("enum", ())
        size.properties += len(names)
        size.optional += len(names) - len(part.get("required", ()))
        size.unions += "anyOf" in part
        size.enum_values += len(options)
        size.characters += sum(len(str(text)) for text in (*names, *options))
        size.depth = max(size.depth, 1 + pointer.count("properties") + pointer.count("items"))
        # OpenAI has a separate limit on the text of a long enum. Passing it counts as passing the total.
        if len(options) > 250 and sum(len(str(option)) for option in options) > 15_000:
            size.characters += 120_000
    return size
