"""Settings that name other things."""

import pytest

from tests.sheets import PAY, the_mistake
from tests.support import table, tool

CONTEXT = {
    "additionalProperties": False,
    "properties": {
        "user": {"type": "object", "properties": {"id": {}, "org": {"properties": {"id": {}}}}},
        "claims": {"type": "object"},
        "a.b": {},
        "role": {"type": "string"},
    },
}


def rules(key):
    return tool(PAY) | {"settings": {"context": CONTEXT, "caller": [key]}}


@pytest.mark.parametrize("key", ["role", "user.id", "user.org.id", "claims.sub", "a.b"])
def test_a_caller_key_that_the_context_declares(load, key):
    assert load(rules(key)).rules.caller == (key,)


@table(
    "key, words",
    {
        "plain": ("rol", '"role"'),
        "first step": ("usr.id", '"user"'),
        "last step": ("user.idd", "context.user"),
        "inside text": ("role.id", "context.role"),
    },
)
def test_a_caller_key_that_it_does_not(load, key, words):
    assert words in the_mistake(load, rules(key))
