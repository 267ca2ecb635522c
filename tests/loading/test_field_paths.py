"""Keys with dots and brackets in their names."""

import json

import pytest

from callvet import LoadError
from tests.support import obj, outcome, table, tool

FLAT = obj(**{"user.role": "string"})
BOTH = obj(user=obj(role="string"), **{"user.role": "string"})
OPEN = {"additionalProperties": True}


@table(
    "schema, field, arguments",
    {
        "a declared key": (FLAT, "user.role", {"user.role": "admin"}),
        "in an open object": (FLAT | OPEN, "user.role", {"user.role": "admin"}),
        "further down": (
            obj(xs={"type": "array", "items": FLAT}),
            "xs.*.user.role",
            {"xs": [{"user.role": "admin"}]},
        ),
        "above a path": (obj(**{"a.b": obj(c="string")}), "a.b.c", {"a.b": {"c": "admin"}}),
        "a free key, in quotes": (
            obj(tags={"type": "object"}),
            'tags."k8s.io"',
            {"tags": {"k8s.io": "admin"}},
        ),
        "the key of the two": (BOTH, '"user.role"', {"user.role": "admin"}),
        "the path of the two": (BOTH, 'user."role"', {"user": {"role": "admin"}}),
        "brackets": (obj(**{"where[name]": "string"}), "where[name]", {"where[name]": "admin"}),
    },
)
def test_a_rule_reaches_its_key(load, schema, field, arguments):
    verdict = load(tool(schema, {"field": field, "none_of": ["admin"]})).check("t", arguments)
    assert outcome(verdict).endswith(" blocked")


@table(
    "schema, field, mistake",
    {"two readings": (BOTH, "user.role", 'user."role"'), "misspelt": (FLAT | OPEN, "user.rloe", "user.role")},
)
def test_a_path_that_could_miss_its_key_is_a_mistake(load, schema, field, mistake):
    with pytest.raises(LoadError, match=mistake):
        load(tool(schema, {"field": field, "none_of": ["admin"]}))


def test_a_sensitive_key_with_a_dot_is_masked(load):
    engine = load(tool(obj(**{"user.ssn": "string"}) | OPEN, sensitive=["user.ssn"]))
    assert "078-05" not in json.dumps(engine.check("t", {"user.ssn": "078-05-1120"}).to_dict())
