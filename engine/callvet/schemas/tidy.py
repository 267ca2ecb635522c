"""A quick test that a value holds no unknown key, no `5.0` for an integer and no sign of debris, as is usual.

It is a second schema, in draft 4, where `5.0` is not an integer. It may say no needlessly, never yes wrongly.
"""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any, NamedTuple

from callvet.data.plugins import JSON_TYPES
from callvet.reading.markup import SIGN
from callvet.schemas.document import Schema, Test
from callvet.schemas.shape import CONTAINERS, Shape, kept

Json = dict[str, Any]

_MOST_SHAPES = 2000
_MOST_FORMS = 500
_MOST_DEFINITIONS = 100
_MOST_PADDING = 50
_ABOUT_KEYS = frozenset(
    {"properties", "required", "patternProperties", "additionalProperties", "unevaluatedProperties"}
)
_UNSURE = {"type": "null"}  # so that anything else gets the full search
_TEXT = {"not": {"type": "string", "pattern": SIGN.pattern}}
_KEYS: Json = {"patternProperties": {SIGN.pattern: {"not": {}}}}
_ANYTHING = {"$ref": "#/definitions/anything"}
_ANY_TIDY_VALUE = _TEXT | _KEYS | {"items": _ANYTHING, "additionalProperties": _ANYTHING}


def tidy_test(shape: Shape, debris: bool = True) -> Test:
    """A test that a value which has passed the schema is tidy.

    With `debris` false, it looks only for unknown keys and floats, and the value need not be valid.
    """
    tests = shape.document.derived
    if ("tidy", debris) not in tests:
        writer = _Writer(debris)
        schema = writer.whole(shape)
        tests["tidy", debris] = shape.document.validators.in_draft_4(schema, writer.refers)
    test: Test = tests["tidy", debris]
    return test


class _Writer:
    def __init__(self, debris: bool) -> None:
        self.refers = False  # whether the result has a `$ref` into the tool's own schema
        self._text, self._keys, self._anything = (_TEXT, _KEYS, _ANYTHING) if debris else ({}, {}, {})
        self._sees_only_valid = debris
        self._count = 0
        self._recurring: list[Shape] = []  # the shapes that are written once, as definitions
        self._defining = False

    def whole(self, shape: Shape) -> Json:
        root, definitions = self.schema(shape, (), _MOST_SHAPES), {"anything": _ANY_TIDY_VALUE}
        self._defining, self._count = True, 0
        for number, each in enumerate(self._recurring):  # writing one definition may append more
            definitions[str(number)] = self.schema(each, (), _MOST_SHAPES)
        return {"allOf": [root], "definitions": definitions}

    def _reference(self, shape: Shape) -> Json:
        if shape not in self._recurring:
            if len(self._recurring) >= _MOST_DEFINITIONS:
                return _UNSURE
            self._recurring.append(shape)
        return {"$ref": f"#/definitions/{self._recurring.index(shape)}"}

    def schema(self, shape: Shape, above: tuple[Shape, ...], most: int) -> Json:
        """The tidy schema for one shape. Once `most` shapes have been written, the rest are left to the full search."""
        free_text = "string" in shape.types and shape.options is None and not shape.is_date
        schema: Json = dict(self._text) if free_text else {}
        if not shape.may_need_tidying:
            return self._anything if shape.types & CONTAINERS else schema
        if shape in above or (self._defining and above and not shape.integer_only):
            return self._reference(shape)
        self._count += 1
        if self._count > most or len(above) > 30:
            return _UNSURE
        above = (*above, shape)
        if shape.integer_only:
            schema["type"] = sorted(JSON_TYPES - {"number"})
        # What one branch fixes may be free text in another.
        anything = {"allOf": [self._anything]} if any(map(_has_alternatives, shape.unions)) else {}
        if "array" in shape.types:
            schema["items"] = _UNSURE if shape.positions else self.schema(shape.item, above, most)
        if "object" not in shape.types:
            return schema | anything
        if not shape.has_forms:
            keywords = self._object(shape, above, most)
            if self._sees_only_valid and _refuses_unknown_keys(shape):
                keywords = {"properties": {key: test for key, test in keywords["properties"].items() if test}}
            return schema | anything | keywords
        self.refers = True
        forms, other = _forms(shape), {"not": {"type": "object"}}
        tests = [*self._in_forms(shape, forms, above, most), other | anything]
        if not self._defining:
            return schema | {"anyOf": tests}
        # Only a value with one form is followed further. Trying two at each level would take exponential time.
        one_form = {"oneOf": [*({"allOf": [{"type": "object"}, *form.conditions]} for form in forms), other]}
        return schema | {"allOf": [one_form, {"anyOf": tests}]}

    def _object(self, shape: Shape, above: tuple[Shape, ...], most: int) -> Json:
        schema = {"properties": {name: self.schema(shape.child(name), above, most) for name in shape.names}}
        if (
            shape.closed
            or shape.required
            or any("patternProperties" in part.raw for part in shape.everything)
        ):
            return schema | {"additionalProperties": False}
        return schema | self._keys | {"additionalProperties": self.schema(shape.other, above, most)}

    def _in_forms(
        self, shape: Shape, forms: list["_Form"], above: tuple[Shape, ...], most: int
    ) -> Iterator[Json]:
        """For each form, a test that an object has that form and is tidy by it alone."""
        share = (most - self._count) // (len(forms) + 1)  # so that a recursive union leaves room for the rest
        for form in forms[: max(most - self._count, 0)]:
            self._count += 1
            schema = self._object(kept(shape.document, form.parts, (), ()), above, self._count + share)
            if schema["additionalProperties"] is not False or len(shape.names) <= _MOST_PADDING:
                # The keys of other forms, which may be there as null.
                schema["properties"] = dict.fromkeys(shape.names, _UNSURE) | schema["properties"]
            yield {"allOf": [{"type": "object"}, *form.conditions, schema]}


class _Form(NamedTuple):
    """One branch of each union, and at most one conditional schema."""

    conditions: tuple[Json, ...] = ()
    parts: tuple[Schema, ...] = ()


def _forms(shape: Shape) -> list[_Form]:
    """The forms that an object here can take, up to _MOST_FORMS. An object of any other gets the full search."""
    known = shape.document.derived
    if (_Form, shape) not in known:
        choices = [
            [
                form
                for branch in branches
                for form in _when(_references(branch) if branches[1:] else (), branch)
            ]
            for branches in shape.branches("object")
        ]
        conditional = [
            form
            for each in shape.own_conditionals
            for form in _when((_condition(shape, each.parts[0]),), each)
        ]
        own = [part for part in shape.parts if not _ABOUT_KEYS.isdisjoint(part.raw)]
        known[_Form, shape] = [
            _Form(
                tuple(condition for form in forms for condition in form.conditions),
                (*own, *(part for form in forms for part in form.parts)),
            )
            for forms in islice(product([_Form(), *conditional], *choices), _MOST_FORMS)
        ]
    found: list[_Form] = known[_Form, shape]
    return found


def _when(conditions: tuple[Json, ...], shape: Shape) -> list[_Form]:
    return [_Form((*conditions, *form.conditions), form.parts) for form in _forms(shape)]


def _references(shape: Shape) -> tuple[Json, ...]:
    """A `$ref` to each of the shape's parts that no earlier part includes."""
    outer: list[Schema] = []
    for part in shape.parts:
        if not any(part in other.parts for other in outer):
            outer.append(part)
    return tuple(part.document.validators.reference(part.pointer) for part in outer)


def _condition(shape: Shape, conditional: Schema) -> Json:
    """A schema that an object passes when this `then`, `else` or entry of `dependentSchemas` applies to it."""
    *parent, last = conditional.pointer
    if conditional.document.at(tuple(parent)) not in shape.parts:
        # One of `dependentSchemas`, whose pointer ends in the key that it depends on.
        return {"required": [last]}
    test = conditional.document.validators.reference((*parent, "if"))
    return test if last == "then" else {"not": test}


def _refuses_unknown_keys(shape: Shape) -> bool:
    """Whether the schema's own validator has seen to it that an object has only declared keys."""
    return any(
        part.raw.get("additionalProperties") is False and "patternProperties" not in part.raw
        for part in shape.parts
    )


def _has_alternatives(union: tuple[Shape, ...]) -> bool:
    """Whether the union, or one nested in it, has more than one branch apart from null."""
    branches = [branch for branch in union if branch.types != {"null"}]
    return len(branches) > 1 or any(
        _has_alternatives(inner) for branch in branches for inner in branch.unions
    )
