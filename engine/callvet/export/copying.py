"""A copy of a schema that is safe to change: in draft 2020-12, with every `$ref` pointing into `$defs`."""

import copy
import re

from callvet.data import paths
from callvet.export.merging import DEFS, Json
from callvet.schemas.document import Schema
from callvet.schemas.keywords import ANNOTATIONS, PYTHON_TYPE, modernise_bounds, subschemas

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_DROPPED = frozenset(
    {"$schema", "$vocabulary", "$comment", "$defs", "definitions"}
    | {"$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", PYTHON_TYPE}
)


class Copier:
    """Copies schemas. The target of a `$ref` gets its own copy, so a rule on one field never changes another."""

    def __init__(self) -> None:
        self.definitions: dict[str, Json] = {}
        self._names: dict[Schema, str] = {}
        self._pending: list[Schema] = []

    def copy(self, source: Schema) -> Json:
        raw = self._copy(source)
        while self._pending:  # not recursion, because a chain of references can be very long
            target = self._pending.pop()
            self.definitions[self._names[target]] = self._copy(target)
        return raw

    def _copy(self, source: Schema) -> Json:
        raw = copy.deepcopy(paths.at(source.document.raw, source.pointer))
        if not isinstance(raw, dict):
            return {} if raw else {"not": {}}
        parts = []
        for pointer, part in subschemas(raw):
            for keyword in part.keys() & _DROPPED:
                del part[keyword]
            self._repoint(part, source.at(*pointer))
            parts.append(part)
        for part in parts:  # done last, because it moves the subschemas that the pointers name
            _modernise(part)
        return raw

    def _repoint(self, part: Json, source: Schema) -> None:
        if source.document.old_draft and "$ref" in part:
            for keyword in part.keys() - ANNOTATIONS - {"$ref"}:
                del part[keyword]
        for reference in [part.pop(keyword) for keyword in _REFERENCES if keyword in part]:
            if target := source.document.resolve(reference, source.pointer):
                part["$ref"] = DEFS + self._define(target)
            elif "//json-schema.org/" in reference:
                part["$ref"] = reference

    def _define(self, target: Schema) -> str:
        if target not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", str(target.pointer[-1]) if target.pointer else "root")
            while name in self.definitions:
                name += "_"
            self._names[target], self.definitions[name] = name, {}
            self._pending.append(target)
        return self._names[target]


def _modernise(schema: Json) -> None:
    modernise_bounds(schema)
    later = schema.pop("additionalItems", True)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"], schema["items"] = schema["items"], later
    for key, needed in schema.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(needed, list) else "dependentSchemas"
        schema.setdefault(keyword, {})[key] = needed
    if not isinstance(schema.get("examples", []), list):  # draft 4 lets it be anything
        del schema["examples"]
