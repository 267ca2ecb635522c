"""Where and why a value fails a schema.

The validator's own error list is built whole, at some 20 µs an error, before the first can be read. This walk
descends only into what fails, and stops when its reader does.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.data.paths import Path
from callvet.schemas.document import Schema

_CONTAINERS = (dict, list)
_OTHER_KEYWORDS = ("not", "contains", "propertyNames", "unevaluatedProperties", "unevaluatedItems")


class Fault(NamedTuple):
    path: Path
    keyword: str  # also "false", for a value that may not be there at all, and "other"
    expected: Any
    schema: Schema


class Faults:
    """One search, with a bound on its work."""

    def __init__(self) -> None:
        self._steps = 0
        self._branches: dict[tuple[Schema, Path, int], tuple[Any, list[Fault]]] = {}

    def step(self) -> None:
        self._steps += 1
        if self._steps > limits.SCHEMA_STEPS:
            raise LimitError("problems", limits.PROBLEMS)

    def find(self, schema: Schema, value: Any, path: Path = (), above: Any = ()) -> Iterator[Fault]:
        """Yield the faults of a value that the schema refuses: always at least one.

        `above` holds the schemas that are already being searched for this same value.
        """
        self.step()
        found = False
        for part in schema.parts:
            if part not in above:  # a schema can include itself without descending into the value
                for fault in self._in_part(part, value, path, (*above, part)):
                    found = True
                    yield fault
        if not found:
            yield self._unexplained(schema, value, path)

    def closest(self, attempts: list[tuple[Schema, Any]], path: Path, above: Any = ()) -> list[int]:
        """Which of these (branch, value) pairs come nearest to being valid; none if each has the wrong type."""
        distances = {}
        for index, (branch, value) in enumerate(attempts):
            faults = self._in_branch(branch, value, path, above)
            if not any(f.keyword == "type" and f.path == path for f in faults):
                tags = sum(_is_tag(f) and len(f.path) <= len(path) + 1 for f in faults)
                shallow = sum(len(f.path) <= len(path) + 1 for f in faults)
                distances[index] = (tags, shallow, len(faults))
        least = min(distances.values(), default=None)
        return [index for index, distance in distances.items() if distance == least]

    def _in_part(self, part: Schema, value: Any, path: Path, above: Any) -> Iterator[Fault]:
        if part.never:
            yield Fault(path, "false", None, part)
        for keyword, test in part.assertions:
            if not test(value):
                if keyword in ("enum", "const"):
                    yield Fault(path, "enum", part.options, part)
                elif keyword == "type":
                    yield Fault(path, keyword, part.types, part)
                    return
                else:
                    yield Fault(path, keyword, part.limits[keyword], part)
        if isinstance(value, dict):
            for key in part.required(value):
                if key not in value:
                    yield Fault((*path, key), "required", None, part)
        for step, member, child in part.refused(value) if isinstance(value, _CONTAINERS) else ():
            yield from self.find(child, member, (*path, step))
        for branches in part.unions:
            if not any(branch.valid(value) for branch in branches):
                yield from self._in_union(part, branches, value, path, above)
        for applies, schema in part.conditionals:
            if applies(value) and not schema.valid(value):
                yield from self.find(schema, value, path, above)

    def _in_union(
        self, part: Schema, branches: list[Schema], value: Any, path: Path, above: Any
    ) -> list[Fault]:
        results = [self._in_branch(branch, value, path, above) for branch in branches]
        nearest = self.closest([(branch, value) for branch in branches], path, above)
        if not nearest:
            types = {t for faults in results for f in faults if f.keyword == "type" for t in f.expected}
            return [Fault(path, "type", frozenset(types), part)]
        best = results[nearest[0]]
        # Where every branch fixes the same place to other values, the choice of branch is what is wrong.
        for fault in filter(lambda f: f.keyword == "enum", best):
            rivals = [f for faults in results for f in faults if f.keyword == "enum" and f.path == fault.path]
            if len(rivals) > 1 and (fault.path == path or _is_tag(fault)):
                return [fault._replace(expected=[option for f in rivals for option in f.expected])]
        return best

    def _in_branch(self, branch: Schema, value: Any, path: Path, above: Any) -> list[Fault]:
        key = (branch, path, id(value))
        if key not in self._branches:  # the value is stored too, so that its id is not reused
            self._branches[key] = (
                value,
                list(islice(self.find(branch, value, path, above), limits.PROBLEMS + 1)),
            )
        return self._branches[key][1]

    def _unexplained(self, schema: Schema, value: Any, path: Path) -> Fault:
        for part in schema.parts:
            if sum(branch.valid(value) for branch in part.listed("oneOf")) > 1:
                return Fault(path, "oneOf", None, part)
            if part.raw.get("unevaluatedProperties") is False and isinstance(value, dict):
                for key in value if len(value) <= limits.PROBLEMS else ():
                    if schema.valid({other: value[other] for other in value if other != key}):
                        return Fault((*path, key), "false", None, part)
            clauses = {key: part.raw[key] for key in _OTHER_KEYWORDS if key in part.raw}
            if clauses:
                return Fault(path, "other", clauses, part)
        return Fault(path, "other", schema.raw, schema)


def _is_tag(fault: Fault) -> bool:
    """Whether the fault is at a key with one allowed value, which is how a union tells its branches apart."""
    return fault.keyword == "enum" and len(fault.expected) == 1
