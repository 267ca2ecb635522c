"""The quick ways of reading arguments give what the careful ways do."""

import json
import random
from collections import OrderedDict
from decimal import Decimal
from enum import StrEnum

import pytest

from callvet.data import limits
from callvet.data.limits import LimitError
from callvet.reading import jsontext
from callvet.reading.plain import NotJSONError, _converted, _copy_if_plain, plain
from tests.support import table

Name = StrEnum("Name", ["a"])
USUAL = [None, True, 0, -7, 2.5, -0.0, 1e300, 2**63 - 1, "", "x", "a\nb", "网络"]
UNUSUAL = [float("nan"), float("inf"), 2**64, 10**400, "\0", "网\0", "\ud800", Name.a, Decimal("1.10")]
UNUSUAL += [(1,), {1}, b"x", {1: 2}, {Name.a: 1}, {"\0": 1}, OrderedDict(a=1)]
LITERALS = ["1", "-0", "2.50", "1e2", "1E400", "1e-400", "0.1000000000000000001", "9" * 16, "9" * 400, "NaN"]
LITERALS += ["123456789.123456", '"x"', '"1e5"', '"网"', r'"\u0000"', r'"\\u0000"', r'"\ud800"', '"[{"']


def result(function, *arguments):
    """As text, in which 1 and 1.0, or a name and its enum, differ."""
    try:
        return repr(function(*arguments))
    except (NotJSONError, LimitError) as error:
        return repr(error)


def generated(chance, depth=3):
    if depth and (form := chance.random()) < 0.6:
        members = [generated(chance, depth - 1) for _ in range(chance.randint(0, 3))]
        return members if form < 0.3 else dict(zip("abc", members, strict=False))
    return chance.choice(UNUSUAL if chance.random() < 0.15 else USUAL)


def containers(value):
    members = value.values() if type(value) is dict else value
    return {id(value)}.union(*(containers(each) for each in members if type(each) in (dict, list)))


def test_a_quick_copy_is_the_careful_one_and_shares_nothing():
    chance, quick = random.Random(1), 0
    for _ in range(5000):
        value, depth = {"v": generated(chance)}, chance.choice([0, 0, *range(60, 66)])
        assert result(plain, value, None, depth) == result(_converted, value, None, depth)
        if (copy := _copy_if_plain(value, depth)) is not None:
            quick += 1
            assert containers(copy).isdisjoint(containers(value))
    assert 1000 < quick < 4000


@table(
    "make",
    {
        "values": lambda extra: {"a": [0] * (limits.ARGUMENT_VALUES - 1 + extra)},
        "text": lambda extra: {"a": "x" * (limits.ARGUMENT_BYTES - 1 + extra)},
        "a key": lambda extra: {"x" * (limits.ARGUMENT_BYTES + extra): 0},
        "levels": lambda extra: json.loads(
            '{"a":' * (limits.DEPTH + extra) + "0" + "}" * (limits.DEPTH + extra)
        ),
    },
)
def test_a_quick_copy_goes_just_as_far_as_each_limit(make):
    assert _copy_if_plain(make(0), 0) == make(0)
    with pytest.raises(LimitError):
        plain(make(1))


def test_text_that_is_not_suspect_reads_as_it_would_if_it_were(monkeypatch):
    def parsed(text, depth):
        digits = {}
        return result(jsontext.parse, text, digits, depth), digits

    chance, cases = random.Random(1), []
    for _ in range(3000):
        pairs = (
            f'"{chance.choice("abcde")}": {chance.choice(LITERALS)}' for _ in range(chance.randint(0, 2))
        )
        levels = chance.choice([0, 0, 0, *range(61, 66)])
        text = "[" * levels + "{" + ", ".join(pairs) + "}" + "]" * levels
        cases.append((text if chance.random() < 0.7 else text.encode(), chance.choice([0, 0, 1, 2])))
    assert sum(type(text) is str and not jsontext._is_suspect(text) for text, _ in cases) > 500
    quick = [parsed(*case) for case in cases]
    monkeypatch.setattr(jsontext, "_is_suspect", lambda text: True)
    assert quick == [parsed(*case) for case in cases]
