"""A compiled JSON Schema, and each subschema in it as something that can be asked about a value.

jsonschema-rs alone decides what is valid. The structure here only serves to explain and to repair.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from callvet.data import paths
from callvet.data.paths import Path
from callvet.data.plugins import JSON_TYPES, NUMBER_TYPES
from callvet.reading.entries import Entries
from callvet.reading.plain import json_type
from callvet.schemas.keywords import ASSERTIONS, PYTHON_TYPE, modernise_bounds, reachable, subschemas
from callvet.schemas.validators import BASE, Validators
from callvet.schemas.validators import SchemaError as SchemaError
from callvet.schemas.validators import Test as Test

_OF_MEMBERS = (
    "properties",
    "patternProperties",
    "additionalProperties",
    "prefixItems",
    "items",
    "additionalItems",
)


class Document:
    def __init__(self, raw: Any, imported: bool = False) -> None:
        """Compile the schema. Raises SchemaError. An `imported` one was written for a tool, not for callvet."""
        self.validators = Validators(raw, imported)
        self.imported = imported
        self.raw = raw
        # Before 2019-09, the keywords beside a `$ref` do not count.
        self.old_draft = isinstance(raw, dict) and "draft-0" in raw.get("$schema", "")
        self.derived: dict[object, Any] = {}  # other modules' caches, which live as long as the document
        self._schemas: dict[Path, Schema] = {}
        self.root = self.at(())
        self.root.valid = self.validators.root

    def at(self, pointer: Path) -> "Schema":
        found = self._schemas.get(pointer)
        return found or self._schemas.setdefault(pointer, Schema(self, pointer))

    def resolve(self, reference: str, pointer: Path) -> "Schema | None":
        """What a `$ref` at this pointer names. None for a meta-schema, which is not in the document."""
        bases, named = self._identifiers
        base = next(bases[pointer[:n]] for n in range(len(pointer), -1, -1) if pointer[:n] in bases)
        uri, fragment = (base, reference[1:]) if reference[:1] == "#" else urldefrag(urljoin(base, reference))
        fragment = unquote(fragment)
        anchor, steps = ("", fragment.split("/")[1:]) if fragment[:1] == "/" else (fragment, [])
        if (target := named.get((uri, anchor))) is None:
            return None
        for step in steps:
            step = step.replace("~1", "/").replace("~0", "~")
            target += (int(step) if isinstance(paths.at(self.raw, target), list) else step,)
        return self.at(target) if paths.exists(self.raw, target) else None

    @cached_property
    def has_defaults(self) -> bool:
        return any(raw.get("default") is not None for raw in self._subschemas)

    @cached_property
    def has_uuids(self) -> bool:
        return any(str(raw.get("format")).startswith("uuid") for raw in self._subschemas)

    @cached_property
    def has_choices(self) -> bool:
        return any("anyOf" in raw or "oneOf" in raw or "if" in raw for raw in self._subschemas)

    @cached_property
    def key_names(self) -> set[str]:
        """Every key that is declared anywhere."""
        return {name for raw in self._subschemas for name in raw.get("properties", ())}

    @cached_property
    def _subschemas(self) -> list[dict[str, Any]]:
        return [raw for _, raw in reachable(self.raw)]

    @cached_property
    def _identifiers(self) -> tuple[dict[Path, str], dict[tuple[str, str], Path]]:
        """The base URI of each subschema, and the subschema that each (URI, anchor) names."""
        bases: dict[Path, str] = {(): BASE}
        named: dict[tuple[str, str], Path] = {(BASE, ""): ()}
        for pointer, raw in subschemas(self.raw):
            base, anchor = bases.get(pointer[:-1]) or bases[pointer[:-2]], raw.get("$anchor")
            if "$id" in raw and not (self.old_draft and "$ref" in raw):
                uri, fragment = urldefrag(raw["$id"])
                base, anchor = urljoin(base, uri), fragment or anchor
            bases[pointer] = base
            named.setdefault((base, ""), pointer)
            if anchor:
                named[base, anchor] = pointer
        return bases, named


class Schema:
    """One subschema. Its parts are worked out when first needed: a valid call needs none of them."""

    def __init__(self, document: Document, pointer: Path) -> None:
        self.document = document
        self.pointer = pointer
        raw = paths.at(document.raw, pointer)
        self.never = raw is False
        self.raw: dict[str, Any] = raw if isinstance(raw, dict) else {}
        if document.old_draft and "$ref" in self.raw:
            self.raw = {"$ref": self.raw["$ref"]}

    def at(self, *steps: str | int) -> "Schema":
        return self.document.at(self.pointer + steps)

    @cached_property
    def valid(self) -> Test:
        return self.document.validators.at(self.pointer)

    @cached_property
    def assertions(self) -> list[tuple[str, Test]]:
        """A test for each keyword that judges the value on its own."""
        mark = {PYTHON_TYPE: self.raw.get(PYTHON_TYPE)}
        return [
            (keyword, Validators({keyword: limit} | mark, self.document.imported).root)
            for keyword, limit in self.limits.items()
        ]

    @cached_property
    def limits(self) -> dict[str, Any]:
        limits = {keyword: self.raw[keyword] for keyword in ASSERTIONS if keyword in self.raw}
        modernise_bounds(limits)
        return limits

    @cached_property
    def parts(self) -> tuple["Schema", ...]:
        """This schema and all that it includes through `$ref` and `allOf`."""
        parts = [self]
        for part in parts:
            included = part.listed("allOf")
            if "$ref" in part.raw and (target := self.document.resolve(part.raw["$ref"], part.pointer)):
                included.append(target)
            parts += [schema for schema in included if schema not in parts]
        return tuple(parts)

    @cached_property
    def may_hold_defaults(self) -> bool:
        """False only if no schema that this one gives to a member, at any depth, can have a default."""
        below = subschemas({keyword: self.raw[keyword] for keyword in _OF_MEMBERS if keyword in self.raw})
        return any("default" in raw or "$ref" in raw for _, raw in below)

    @cached_property
    def all_required(self) -> frozenset[str]:
        return frozenset(key for part in self.parts for key in part.raw.get("required", ()))

    @cached_property
    def unions(self) -> list[list["Schema"]]:
        return [self.listed(keyword) for keyword in ("anyOf", "oneOf") if keyword in self.raw]

    @cached_property
    def conditionals(self) -> list[tuple[Test, "Schema"]]:
        """The schemas that apply only to some values, each with the test of whether it does."""
        found: list[tuple[Test, Schema]] = []
        if "if" in self.raw:
            if "then" in self.raw:
                found.append((lambda value: self.at("if").valid(value), self.at("then")))
            if "else" in self.raw:
                found.append((lambda value: not self.at("if").valid(value), self.at("else")))
        for keyword in "dependentSchemas", "dependencies":
            for key, raw in self.raw.get(keyword, {}).items():
                if isinstance(raw, dict):
                    found.append((_has_key(key), self.at(keyword, key)))
        return found

    @cached_property
    def options(self) -> list[Any] | None:
        return [self.raw["const"]] if "const" in self.raw else self.raw.get("enum")

    @cached_property
    def entries(self) -> Entries:
        """The options that are text, as a list."""
        return Entries([option for option in self.options or () if isinstance(option, str)], {}, public=True)

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types that this schema's own keywords allow. "number" always brings "integer"."""
        if "type" in self.raw:
            names = {self.raw["type"]} if isinstance(self.raw["type"], str) else set(self.raw["type"])
        else:
            names = set(JSON_TYPES if self.options is None else map(json_type, self.options))
        return frozenset(() if self.never else names | NUMBER_TYPES if "number" in names else names)

    def listed(self, keyword: str) -> list["Schema"]:
        return [self.at(keyword, index) for index in range(len(self.raw.get(keyword, ())))]

    def required(self, value: dict[str, Any]) -> Iterator[str]:
        yield from self.raw.get("required", ())
        for keyword in "dependentRequired", "dependencies":
            for key, needed in self.raw.get(keyword, {}).items():
                if key in value and isinstance(needed, list):
                    yield from needed

    def named(self, key: str) -> list["Schema"]:
        """The schemas that `properties` and `patternProperties` give to this key."""
        found = [self.at("properties", key)] if key in self.raw.get("properties", ()) else []
        for pattern in self.raw.get("patternProperties", ()):
            if self.document.validators.searcher(pattern)(key):
                found.append(self.at("patternProperties", pattern))
        return found

    def children(self, step: str | int) -> list["Schema"]:
        """The schemas that this one gives to the value at a key or position."""
        if isinstance(step, str):
            named, rest = self.named(step), "additionalProperties"
        else:
            first, rest = ("prefixItems", "items")
            if isinstance(self.raw.get("items"), list):
                first, rest = ("items", "additionalItems")
            named = [self.at(first, step)] if step < len(self.raw.get(first, ())) else []
        return named or ([self.at(rest)] if rest in self.raw else [])

    def refused(self, value: Any) -> Iterator[tuple[Any, Any, "Schema"]]:
        """Each member of a container that fails a schema given to it here, as (key, member, schema)."""
        is_tuple = "prefixItems" in self.raw or isinstance(self.raw.get("items"), list)
        known, same_for_all = self._declared, type(value) is list and not is_tuple and self.children(0)
        for step, member in paths.members(value):
            for child in same_for_all or known.get(step) or self.children(step):
                if not child.valid(member):
                    yield step, member, child

    @cached_property
    def _declared(self) -> dict[str, list["Schema"]]:
        return {key: self.children(key) for key in self.raw.get("properties", ())}


def _has_key(key: str) -> Test:
    return lambda value: isinstance(value, dict) and key in value
