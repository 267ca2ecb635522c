"""Numbers that are compared or scaled as floats give what their digits say."""

import math
import operator
import random
from fractions import Fraction

from callvet import Engine
from callvet.expressions.scaled import millionths
from callvet.expressions.values import ordered
from tests.support import obj, outcome, table, tool, write


def numbers(chance):
    for _ in range(3000):
        number = round(chance.uniform(-1, 1) * 10 ** chance.randint(-3, 24), chance.randint(0, 8))
        yield chance.choice([number, math.nextafter(number, 0), number + 5e-7])


def test_millionths_are_those_of_the_digits():
    for number in [0.0, -0.0, 5e-7, 1e-320, 1e9, 999999999.999999, 1e308, *numbers(random.Random(1))]:
        found = millionths(number)
        assert type(found) is not float and found == Fraction(repr(number)) * 10**6


def test_neighbours_order_as_their_digits_do():
    for number in [2.0**53, 1e23, *numbers(random.Random(2))]:
        for other in int(number), int(number) + 1, int(Fraction(repr(number))), math.nextafter(number, 0):
            for compare in operator.lt, operator.le:
                exact = compare(Fraction(repr(number)), Fraction(repr(other)))
                assert ordered(None, compare, number, other) == exact


# `n` is required, but only the first branch calls it an integer. The calls below match the second.
IN_ONE_BRANCH = {
    "type": "object",
    "required": ["n"],
    "anyOf": [obj("a", a="string", n="integer"), obj(b="string")],
}


@table(
    "schema, require, sent, expected",
    {
        "a float that may be rounded": (obj("n", n="integer"), "n + 1 > n", 2.0**53, "n wrong_type"),
        "a large float in another branch": (IN_ONE_BRANCH, "n + 1 > n", 1e20, {"n": 1e20}),
        "a fraction in another branch": (IN_ONE_BRANCH, "n + n + n == 0.3", 0.1, {"n": 0.1}),
        "true in another branch": (IN_ONE_BRANCH, "n <= 5", True, "rule_error"),
        "text in another branch": (IN_ONE_BRANCH, "n + n == n * 2", "abc", "rule_error"),
    },
)
def test_only_a_sure_integer_gets_plain_arithmetic(tmp_path, schema, require, sent, expected):
    write(tmp_path, {"rules.yaml": tool(schema, {"require": require})})
    assert outcome(Engine(tmp_path).check("t", {"n": sent})) == expected


def test_an_item_rule_does_not_trust_one_branch_either(tmp_path):
    schema = {
        "type": "object",
        "required": ["n"],
        "anyOf": [obj("a", a="string", n={"type": "array", "items": {"type": "integer"}}), obj(b="string")],
    }
    write(tmp_path, {"rules.yaml": tool(schema, {"field": "n.*", "require": "item <= 5"})})
    assert [Engine(tmp_path).check("t", {"n": [each]}).ok for each in (5, True)] == [True, False]
