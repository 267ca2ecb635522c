"""One plain object at the root of a schema, for the providers that refuse anything else there."""

from typing import Any

from callvet.export.merging import (
    UNIONS,
    Json,
    describe_keywords,
    flattened,
    merge,
    types_of,
    with_definitions,
)

_REFUSED = ("allOf", *UNIONS, "not", "enum", "const")
_DEEPEST = 4  # unions within unions, which may refer to themselves


def plain_root(schema: Json) -> Json:
    """One object that offers the keys of every branch. Its description says which of them go together."""
    if not schema.keys() & _REFUSED:
        return schema
    definitions = schema.get("$defs", {})
    root = _with_all_keys(schema, definitions)
    describe_keywords(root, {keyword: root.pop(keyword) for keyword in _REFUSED if keyword in root})
    return with_definitions(root, definitions)


def _with_all_keys(schema: Json, definitions: dict[str, Json], depth: int = 0) -> Json:
    flat = flattened(schema, definitions)
    holders = [flat, *flat.get("allOf", ())] if depth < _DEEPEST else []
    for union in [holder[keyword] for holder in holders for keyword in UNIONS if keyword in holder]:
        objects = (branch for branch in union if "object" in types_of(branch))
        union[:] = [_with_all_keys({} if b is True else b, definitions, depth + 1) for b in objects]
        merge(flat, _take_keys(union, flat.get("properties", {})))
    return flat


def _take_keys(branches: list[Json], declared: Json) -> Json:
    """Move the keys of all the branches into one schema. Each branch is left with only what sets it apart."""
    variants: dict[str, list[Any]] = {}
    for branch in branches:
        for name, child in branch.get("properties", {}).items():
            if child is not False and child not in variants.setdefault(name, []):
                variants[name].append(child)
    for name in variants.keys() & declared.keys():
        if not all(name in branch.get("properties", ()) for branch in branches):
            del variants[name]  # some branch takes whatever the root does
    for branch in branches:
        branch.pop("type", None)
        for name in branch.get("properties", ()):
            if len(variants.get(name, ())) == 1 and branch["properties"][name]:
                branch["properties"][name] = {}
    lists = [branch.get("required", []) for branch in branches] or [[]]
    required = [name for name in lists[0] if all(name in names for names in lists)]
    properties = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in variants.items()}
    return {"properties": properties} | ({"required": required} if required else {})
