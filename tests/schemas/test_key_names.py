"""Keys that a provider forbids have a stand-in, and a way back."""

import random
import re

import pytest

from callvet import Engine
from callvet.schemas.document import Document
from callvet.schemas.shape import shape_of
from tests.support import obj


def shape(*names, **more):
    return shape_of(Document({"type": "object", "properties": {name: {} for name in names}} | more))


@pytest.mark.parametrize(
    ("names", "more", "expected"),
    [
        pytest.param(["where[name]"], {}, "where_name", id="brackets"),
        pytest.param(["$top"], {}, "top", id="dollar"),
        pytest.param(["$top", "top"], {}, "top_[0-9a-f]{8}", id="taken by a declared key"),
        pytest.param(["$top", "@top"], {}, "top_[0-9a-f]{8}", id="wanted by two"),
        pytest.param(["$top"], {"additionalProperties": True}, "top_[0-9a-f]{8}", id="might be a free key"),
        pytest.param(["城市"], {}, "key_[0-9a-f]{8}", id="Chinese"),
        pytest.param([""], {}, "key_[0-9a-f]{8}", id="empty"),
        pytest.param(["a" * 65], {}, "a{55}_[0-9a-f]{8}", id="too long"),
    ],
)
def test_stand_ins(names, more, expected):
    found = shape(*names, **more)
    assert re.fullmatch(expected, found.exported_keys[names[0]])
    assert found.real_name(found.exported_keys[names[0]]) == names[0]


def test_allowed_and_nested_keys_stand_for_nothing():
    found = shape_of(Document({"properties": {"a-b": {"properties": {"$top": {}}}}}))
    assert found.real_name("a_b") is found.real_name("a-b") is found.child("a-b").real_name("top") is None


def test_stand_ins_never_clash_and_ignore_order():
    chance = random.Random(1)
    for _ in range(300):
        names = list({"".join(chance.choices("ab_$[ 城1", k=chance.randint(0, 3))) for _ in range(12)})
        names += list(shape(*names).exported_keys.values())[:2]
        keys = shape(*names).exported_keys
        assert len({keys.get(name, name) for name in names}) == len(names)
        assert all(re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,63}", key) for key in keys.values())
        assert shape(*reversed(names)).exported_keys == keys


@pytest.mark.parametrize("sent", [{}, {"$top": 1, "zzz": 1}], ids=["missing", "among the known keys"])
def test_feedback_names_the_stand_in(sent):
    engine = Engine(tools=[{"name": "t", "parameters": obj("$top", **{"$top": "integer"})}])
    assert 'may have "top" for "$top".' in engine.check("t", sent).feedback()
