"""What a schema declares about one place in a call, whichever way it says so: inline, by `$ref`, in a union."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from callvet.data.paths import EVERY, Pattern
from callvet.data.plugins import JSON_TYPES
from callvet.reading.plain import same
from callvet.reading.text import squash
from callvet.schemas.document import Document, Schema, Test
from callvet.schemas.key_names import exported_keys
from callvet.schemas.keywords import LOCAL_TIME, PYTHON_TYPE, reachable

CONTAINERS = frozenset({"object", "array"})
_REST = ("additionalProperties", "unevaluatedProperties")
_ANY_KEY = "\n"  # stands for a key that no schema names
_DEEPEST_UNION = 100
_KEPT_OUTCOMES = 256

Union = tuple["Shape", ...]


class Shape:
    """All the subschemas that apply at one place.

    A value must fit every one of `parts`, and one branch of each of `unions`. The shapes in `maybe` apply only under
    a condition, such as an `if`.
    """

    def __init__(
        self, document: Document, parts: tuple[Schema, ...], unions: tuple[Union, ...], maybe: Union
    ) -> None:
        self.document = document
        self.parts = parts
        self.unions = unions
        self.maybe = maybe
        self._children: dict[str | int, Shape] = {}
        self._satisfied: dict[tuple[bool, ...], Shape] = {}

    @cached_property
    def types(self) -> frozenset[str]:
        types = JSON_TYPES.intersection(*(part.types for part in self.parts))
        return types.intersection(*({t for branch in union for t in branch.types} for union in self.unions))

    @cached_property
    def everything(self) -> tuple[Schema, ...]:
        """Each schema that may have a say here."""
        others = [
            part for union in (*self.unions, self.maybe) for shape in union for part in shape.everything
        ]
        return tuple(dict.fromkeys((*self.parts, *others)))

    @cached_property
    def names(self) -> dict[str, None]:
        """The keys that are declared, in order. Some schemas require a key that they never describe."""
        keywords = ("properties", "required")
        return {name: None for key in keywords for part in self.everything for name in part.raw.get(key, ())}

    @cached_property
    def required(self) -> frozenset[str]:
        names = {name for part in self.parts for name in part.all_required}
        for branches in self.branches("object"):
            names |= frozenset.intersection(*(branch.required for branch in branches))
        return frozenset(names)

    @cached_property
    def forbids_others(self) -> bool:
        """Whether the schema itself refuses every key that it does not cover."""
        return any(part.raw.get(keyword) is False for part in self.parts for keyword in _REST) or any(
            all(branch.forbids_others for branch in branches) for branches in self.branches("object")
        )

    @cached_property
    def closed(self) -> bool:
        """Whether the schema lists its keys and invites no others."""
        if self.forbids_others:
            return True
        if any(part.raw.get(keyword, False) is not False for part in self.everything for keyword in _REST):
            return False
        return any("properties" in part.raw for part in self.parts) or any(
            all(branch.closed for branch in branches) for branches in self.branches("object")
        )

    @cached_property
    def options(self) -> list[Any] | None:
        """The values allowed, where they are a fixed few."""
        lists = [part.options for part in self.parts if part.options is not None]
        for union in self.unions:
            branches = [[None] if branch.types == {"null"} else branch.options for branch in union]
            if all(options is not None for options in branches):
                lists.append([option for options in branches for option in options or ()])
        return [option for option in lists[0] if self.accepts(option)] if lists else None

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The default of each key that has one."""
        children = {name: self.child(name) for name in self.names}
        having = (
            name
            for name, child in children.items()
            if any("default" in part.raw for part in child.everything)
        )
        return {name: children[name].keyword("default") for name in having}

    @cached_property
    def may_hold_defaults(self) -> bool:
        """False only if no key of a value here, at any depth, has a default."""
        return any(part.may_hold_defaults for part in self.everything)

    @cached_property
    def keys_above_defaults(self) -> list[str]:
        """The declared keys whose values may hold keys that have defaults."""
        return [name for name in self.names if self.child(name).may_hold_defaults]

    @cached_property
    def has_only_own_defaults(self) -> bool:
        """Whether filling in `defaults` completes an object here, because nothing nested in it can have a default."""
        return self.closed and not self.unions and not self.keys_above_defaults

    @cached_property
    def children_to_tidy(self) -> list[tuple[str, "Shape"]]:
        """The declared keys that can hold an unknown key or a whole number written as 5.0."""
        return [(name, child) for name in self.names if (child := self.child(name)).may_need_tidying]

    @cached_property
    def may_need_tidying(self) -> bool:
        return self.integer_only or bool(self.everything and self.types & CONTAINERS)

    @cached_property
    def integer_only(self) -> bool:
        return "integer" in self.types and "number" not in self.types

    @property
    def is_array(self) -> bool:
        return self.types - {"null"} == {"array"}

    @property
    def single_item_types(self) -> frozenset[str]:
        """The types of an item that may be sent in place of its array. A word such as "all" is no item."""
        types = (
            (self.types & self.item.types) - CONTAINERS - {"null"} if "array" in self.types else frozenset()
        )
        for union in self.unions:
            types &= {
                t for branch in union if branch.options in (None, self.item.options) for t in branch.types
            }
        return types

    @property
    def is_date(self) -> bool:
        return self.types == {"string"} and self.keyword("format") == "date"

    @cached_property
    def positions(self) -> int:
        """How many leading items have schemas of their own."""
        tuples = (part.raw.get(key) for part in self.everything for key in ("prefixItems", "items"))
        return max((len(schemas) for schemas in tuples if isinstance(schemas, list)), default=0)

    @cached_property
    def item(self) -> "Shape":
        """The shape of an array's items, after any leading ones."""
        return self.child(self.positions)

    @property
    def other(self) -> "Shape":
        """The shape of the value at a key that is not declared."""
        return self.child(_ANY_KEY)

    @cached_property
    def member(self) -> "Shape":
        """The shape of what `*` stands for here: any item, or else any value of a mapping."""
        steps: list[str | int] = [*range(self.positions + 1)]
        if not self._speaks_of_items:
            steps = [*self.names] if self.closed and self.names else [*self.names, _ANY_KEY]
        return _shape(self.document, (), [tuple(self.child(step) for step in steps)])

    @property
    def _speaks_of_items(self) -> bool:
        return "array" in self.types and not (self.names and "object" in self.types)

    def keyword(self, name: str) -> Any:
        """The value of a keyword that holds whichever branch applies, null aside."""
        for part in self.parts:
            if name in part.raw:
                return part.raw[name]
        for union in self.unions:
            values = [branch.keyword(name) for branch in union if branch.types != {"null"}]
            if values and values[0] is not None and values.count(values[0]) == len(values):
                return values[0]
        return None

    def accepts(self, value: Any) -> bool:
        return all(part.valid(value) for part in self.parts) and all(
            any(branch.accepts(value) for branch in union) for union in self.unions
        )

    def narrowed(self, value: dict[str, Any]) -> "Shape":
        """This shape with one branch of each union: of those that accept the value, the one with most of its keys."""

        def chosen(union: Union) -> Union:
            taking = [branch.narrowed(value) for branch in union if branch.accepts(value)]
            return (max(taking, key=lambda branch: len(branch.names.keys() & value)),) if taking else union

        return kept(self.document, self.parts, tuple(map(chosen, self.unions)), self.maybe)

    @cached_property
    def has_forms(self) -> bool:
        """Whether the keys that an object may have here depend on the object, through a union or a condition."""
        return bool(self.maybe) or any(
            len(branches) > 1 or branches[0].has_forms for branches in self.branches("object")
        )

    @cached_property
    def own_conditionals(self) -> dict["Shape", Test]:
        """The shapes in `maybe` whose condition tests this value and not its parent, each with that test."""
        tests = {schema: applies for part in self.parts for applies, schema in part.conditionals}
        return {each: tests[each.parts[0]] for each in self.maybe if each.parts and each.parts[0] in tests}

    def satisfied(self, value: dict[str, Any], bare: dict[str, Any]) -> "Shape":
        """This shape with only the branches and conditional schemas that hold for an object, or for `bare`."""
        held = tuple([test(value) or (bare is not value and test(bare)) for test in self._choices.values()])
        if (found := self._satisfied.get(held)) is None:
            found = self._without(
                {choice for choice, holds in zip(self._choices, held, strict=True) if not holds}
            )
            if len(self._satisfied) < _KEPT_OUTCOMES:
                self._satisfied[held] = found
        return found

    @cached_property
    def _choices(self) -> dict[tuple["Shape", "Shape"], Test]:
        """The test of each branch and conditional schema at any depth, keyed by (the shape that has it, itself)."""
        found = {(self, each): applies for each, applies in self.own_conditionals.items()}
        branches = [branch for branches in self.branches("object") for branch in branches]
        for branch in branches:
            is_one_schema = branch.parts and not branch.unions and branch.parts == branch.parts[0].parts
            found[self, branch] = branch.parts[0].valid if is_one_schema else branch.accepts
        for inner in *branches, *self.maybe:
            found |= inner._choices
        return found

    def _without(self, failed: set[tuple["Shape", "Shape"]]) -> "Shape":
        def left(shapes: Iterable[Shape]) -> Union:
            return tuple(shape._without(failed) for shape in shapes if (self, shape) not in failed)

        unions = tuple(left(branches) or tuple(branches) for branches in self.branches("object"))
        return kept(self.document, self.parts, unions, left(self.maybe))

    def is_padding(self, key: str, value: Any) -> bool:
        """Whether this is a declared key with null or its default, which says no more than leaving it out."""
        return self.covers(key) and (
            value is None
            or any(
                "default" in part.raw and same(value, part.raw["default"])
                for part in self.child(key).everything
            )
        )

    def respelled(self, key: str) -> str | None:
        """The one declared key that this is, but for case and separators."""
        return self._spellings.get(squash(key))

    @cached_property
    def _spellings(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for name in self.names:
            found[squash(name)] = None if squash(name) in found else name
        return found

    def real_name(self, key: str) -> str | None:
        """The declared key that this one is exported in place of. Only a tool's own arguments are renamed."""
        return self._real_names.get(key)

    @cached_property
    def exported_keys(self) -> dict[str, str]:
        """The stand-in for each declared key that some provider forbids."""
        if self.document.root not in self.parts:
            return {}
        whole = shape_of(self.document)  # not narrowed, so that every branch agrees on the names
        return exported_keys(whole.names, lambda key: whole.covers(key) or not whole.closed)

    @cached_property
    def offered_keys(self) -> frozenset[str]:
        """Every key that the model may have been shown, at any depth and under either name."""
        return frozenset({*self.document.key_names, *self.exported_keys.values()})

    @cached_property
    def _real_names(self) -> dict[str, str]:
        return {exported: name for name, exported in self.exported_keys.items()}

    @property
    def takes_local_time(self) -> bool:
        """Whether a time here may come without an offset, as the tool's Python type allows."""
        return any(part.raw.get(PYTHON_TYPE) == LOCAL_TIME for part in self.everything)

    def covers(self, key: str) -> bool:
        return key in self.names or any(part.named(key) for part in self.everything)

    def branches_agree_on(self, key: str) -> bool:
        """Whether, in each union, every branch declares this key or none does.

        If not, a valid object may match a branch that says nothing of the key, so its value need not fit `child(key)`.
        """
        return all(
            len({branch.covers(key) for branch in branches}) == 1
            and all(branch.branches_agree_on(key) for branch in branches)
            for branches in self.branches("object")
        )

    def child(self, step: str | int) -> "Shape":
        """The shape of the value at a key or position."""
        if isinstance(step, int):
            step = min(step, self.positions)
        elif step not in self.names:
            if self.covers(step):
                return self._child(step)  # not cached, since any number of keys may fit a pattern
            step = _ANY_KEY
        found = self._children.get(step)
        return found or self._children.setdefault(step, self._child(step))

    def follow(self, pattern: Pattern) -> Iterator["Shape"]:
        """The shape after each step of a path, for as long as the schema allows the step."""
        shape = self
        for step in pattern:
            if step == EVERY and shape.types & CONTAINERS:
                shape = shape.member
            elif step.isdecimal() and shape._speaks_of_items:
                shape = shape.child(int(step))
            elif "object" in shape.types and (shape.covers(step) or not shape.closed):
                shape = shape.child(step)
            else:
                return
            yield shape

    def _child(self, step: str | int) -> "Shape":
        def declares(shape: Shape) -> bool:
            return isinstance(step, int) or shape.covers(step) or not self.covers(step)

        unions = [
            tuple(branch.child(step) for branch in branches if declares(branch))
            for branches in self.branches("array" if isinstance(step, int) else "object")
        ]
        schemas = [child for part in self.parts for child in part.children(step)]
        maybe = tuple(shape.child(step) for shape in self.maybe if declares(shape))
        return _shape(self.document, schemas, unions, maybe)

    def branches(self, kind: str) -> list[list["Shape"]]:
        """For each union, its branches that can be of this type."""
        unions = ([branch for branch in union if kind in branch.types] for union in self.unions)
        return [branches for branches in unions if branches]


def shape_of(document: Document) -> Shape:
    derived = document.derived
    shape: Shape = derived.get("shape") or derived.setdefault("shape", _shape(document, [document.root]))
    return shape


def check_unions(document: Document) -> None:
    """Raise RecursionError now, and not in a call, if references nest unions deeper than a Shape can follow."""
    depths: dict[Schema, int] = {}

    def depth(schema: Schema) -> int:
        if schema not in depths:
            depths[schema] = 0  # for a union that holds itself
            inner = [branch for part in schema.parts for union in part.unions for branch in union]
            inner += [each for part in schema.parts for _, each in part.conditionals]
            depths[schema] = 1 + max(map(depth, inner), default=0)
        if depths[schema] > _DEEPEST_UNION:
            raise RecursionError
        return depths[schema]

    for pointer, raw in reachable(document.raw):
        if "anyOf" in raw or "oneOf" in raw or "if" in raw:
            depth(document.at(pointer))


def _shape(
    document: Document,
    schemas: Iterable[Schema],
    unions: Iterable[Union] = (),
    maybe: Union = (),
    above: frozenset[Schema] = frozenset(),
) -> Shape:
    """The Shape of these schemas. Equal shapes are one object, so a recursive schema has a finite number."""
    parts = tuple(dict.fromkeys(part for schema in schemas for part in schema.parts if part not in above))
    above = above.union(parts)
    choices = [tuple(dict.fromkeys(union)) for union in unions if union]
    for part in parts:
        for union in part.unions:
            choices.append(tuple(_shape(document, [branch], above=above) for branch in union))
        maybe += tuple(_shape(document, [schema], above=above) for _, schema in part.conditionals)
    if not parts and not maybe and len(choices) == len(choices[0] if choices else ()) == 1:
        return choices[0][0]
    return kept(document, parts, tuple(dict.fromkeys(choices)), tuple(dict.fromkeys(maybe)))


def kept(document: Document, parts: tuple[Schema, ...], unions: tuple[Union, ...], maybe: Union) -> Shape:
    """The cached Shape with exactly these members, so that its properties are worked out only once."""
    key = (parts, unions, maybe)
    shape: Shape = document.derived.get(key) or document.derived.setdefault(key, Shape(document, *key))
    return shape
