"""Numbers that are compared or scaled as floats give what their digits say."""

import math
import operator
import random
from fractions import Fraction

from callvet.expressions.scaled import millionths
from callvet.expressions.values import ordered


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
