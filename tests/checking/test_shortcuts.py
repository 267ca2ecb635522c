"""What is decided at load lets a call skip work, and never changes the result of that work."""

import json
import random
import sys

import pytest

from callvet.checking.defaults import with_defaults
from callvet.checking.masking import Mask, no_sign_test, shows_no_sign
from callvet.data.limits import LimitError
from callvet.schemas import tidy
from callvet.schemas.document import Document
from callvet.schemas.shape import Shape, shape_of
from tests.support import obj


def any_schema(chance, depth):
    form = chance.random()
    if not depth or form < 0.3:
        return {"type": "integer"} | ({"default": 7} if chance.random() < 0.2 else {})
    inner = any_schema(chance, depth - 1)
    if form < 0.45:
        return {"type": "array"} | chance.choice([{"items": inner}, {"prefixItems": [inner]}])
    if form < 0.55:
        return {"anyOf": [inner, chance.choice([{"type": "null"}, any_schema(chance, depth - 1)])]}
    return {"$ref": "#/$defs/part"} if form < 0.65 else object_schema(chance, depth)


def object_schema(chance, depth):
    schema = obj(**{key: any_schema(chance, depth - 1) for key in chance.sample("abc", chance.randint(1, 2))})
    inner = any_schema(chance, depth - 1)
    extras = [
        {"additionalProperties": chance.choice([False, False, inner])},
        {"patternProperties": {"^z": inner}},
        {"allOf": [obj(c=inner)]},
        {"if": {"required": ["a"]}, "then": obj(b=inner)},
    ]
    for extra, likelihood in zip(extras, (0.6, 0.15, 0.1, 0.1), strict=True):
        schema |= extra if chance.random() < likelihood else {}
    return schema


def instance(chance, shape):
    """A value of about this shape. It may have an unknown key, or a float for an integer."""
    shape = chance.choice(shape.unions[0]) if shape.unions else shape
    if shape.names and "object" in shape.types:
        present = [key for key in shape.names if chance.random() < 0.7] + ["z"] * (chance.random() < 0.2)
        return {key: instance(chance, shape.child(key)) for key in present}
    if shape.types == {"array"}:
        return [instance(chance, shape.child(index)) for index in range(chance.randint(0, 2))]
    return chance.choice([1, 1, 1, 1, 2.0])


@pytest.fixture(scope="module")
def cases():
    chance = random.Random(1)
    schemas = [object_schema(chance, 3) | {"$defs": {"part": object_schema(chance, 1)}} for _ in range(300)]
    return [(raw, [instance(chance, shape_of(Document(raw))) for _ in range(6)]) for raw in schemas]


def test_defaults_are_the_same_as_if_any_place_might_hold_one(cases, monkeypatch):
    def completed(shape, value, most):
        before = json.dumps(value)
        try:
            whole = with_defaults(shape, value, most)
        except LimitError:
            return "too many"
        assert json.dumps(value) == before
        return "as it was" if whole is value else json.dumps(whole)

    def results():
        shapes = [(shape_of(Document(raw)), values) for raw, values in cases]
        return [completed(shape, v, most) for shape, values in shapes for v in values for most in (1, 99)]

    quick = results()
    monkeypatch.setattr(Shape, "keys_above_defaults", property(lambda shape: list(shape.names)))
    monkeypatch.setattr(Shape, "has_only_own_defaults", False)
    assert quick == results()
    assert "too many" in quick and len(set(quick)) > 100


def test_a_valid_value_is_as_tidy_as_if_every_object_were_searched_for_unknown_keys(cases, monkeypatch):
    def answers():
        shapes = [(shape_of(Document(raw)), values) for raw, values in cases]
        return [tidy.tidy_test(shape)(v) for shape, values in shapes for v in values if shape.accepts(v)]

    quick = answers()
    monkeypatch.setattr(tidy, "_refuses_unknown_keys", lambda shape: False)
    assert quick == answers()
    assert min(quick.count(True), quick.count(False)) > 100


KEYS = ["a", "a", "b", "name", "value", "x=1", "4111111111111111"]
VALUES = [
    None,
    True,
    5,
    2.5,
    "x",
    "x",
    "2026-09-01",
    "a@b.cn",
    "网络",
    "password",
    "password=abcd",
    "口令：abcd",
]
VALUES += ["ftp://u:abcd@h", '{"pin": 1}', "```", "4111 1111 1111 1111", "4111\u30001111\u30001111\u30001111"]
VALUES += [
    "4111111111111111".translate({48 + n: 0xFF10 + n for n in range(10)}),
    4111111111111111,
    4111111111111111.0,
]
VALUES += [30569309025904]


def test_arguments_that_pass_the_quick_test_have_nothing_to_mask():
    def generated(depth):
        if not depth or (form := chance.random()) > 0.5:
            return chance.choice(VALUES)
        members = {chance.choice([*KEYS, "token"]): generated(depth - 1) for _ in range(chance.randint(0, 2))}
        return members if form < 0.35 else list(members.values())

    chance, document = random.Random(1), Document(obj(**dict.fromkeys(KEYS, "string")))
    mask = Mask(shape_of(document), (), has_secrets=False)
    passed = list(filter(no_sign_test(document), ({"a": generated(3)} for _ in range(5000))))
    assert 1000 < len(passed) < 4000
    assert all(shows_no_sign(value) and mask(value) == value for value in passed)


def test_the_quick_test_knows_every_digit_that_python_does():
    test = no_sign_test(Document(obj(a="string")))
    digits = [character for character in map(chr, range(sys.maxunicode + 1)) if character.isdecimal()]
    assert not any(test({"a": digit * 14}) for digit in digits)
