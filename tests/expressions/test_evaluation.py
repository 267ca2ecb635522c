import operator
from datetime import date
from decimal import Decimal, localcontext
from fractions import Fraction
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callvet import Engine
from tests.support import NOW, obj, outcome, tool, write

LINE = obj("price", "qty", price="number", qty="integer")
PARAMETERS = obj(
    "n", "s", "lines", "start", "end", "any", "from", "now",
    n="number", s="string", lines={"type": "array", "items": LINE}, start="string", end="string",
    any={}, note="string", contact=obj(phone="string"), now="string", **{"from": "string"},
)  # fmt: skip
ARGUMENTS = {
    "n": 0.3,
    "s": "Hello",
    "lines": [{"price": 0.1, "qty": 1}, {"price": 0.1, "qty": 2}],
    "start": "2026-09-01T09:00:00+08:00",
    "end": "2026-09-01T02:00:00Z",
    "any": "1",
    "from": "a",
    "now": "shadow",
}


class Hostile:
    secret = 1

    def __eq__(self, other):
        raise SystemExit

    __getitem__ = __contains__ = __lt__ = __eq__


CONTEXT = {
    "id": 7,
    "user": MappingProxyType({"tags": ("a", "b"), "none": None, "items": 3}),
    "cap": Decimal("0.3"),
    "day": date(2026, 9, 1),
    "by_number": {1: "a"},
    "set": {"a"},
    "object": Hostile(),
    "nan": float("nan"),
}


def judge(load, expression):
    rules = tool(
        PARAMETERS,
        {"require": expression},
        values={"caps": {"a": 1, "2": 5}},
        let={"two": "1 + 1", "four": "two * two", "boom": "1 / 0"},
    )
    return outcome(load(rules).check("t", ARGUMENTS, context=CONTEXT, now=NOW))


@pytest.mark.parametrize(
    "expression",
    [
        "0.1 + 0.2 == 0.3",
        "0.1 + 0.2 == n == context.cap",
        "1 / 3 * 3 == 1",
        "0.10000000000000000001 > 0.1",
        "-7 % 3 == 2 and 5.5 % 2 == 1.5 and -n < 0",
        "sum(line.price * line.qty for line in lines) == n",
        "sum(item.qty for item in lines if item.qty > 1) == 2",
        "[0.1, 1] == [lines[0].price, 1.0] and lines[-1].qty == lines[len(lines) / 2].qty",
        "[a * b for a, b in zip([1, 2], [3, 4])] == [3, 8]",
        "[b for a in [[1], [2, 3]] for b in a] == [1, 2, 3]",
        "s + '!' == 'Hello!' and [1] + [2] == [1, 2] and 'ell' in s and s[0] == 'H'",
        "1 < 2 <= 2 != 3 and not 1 > 2",
        "(1 if n > 0 else 1 / 0) == 1 and (true or boom > 1) and four == 4",
        "note == null and not has(note) and not has(contact.phone) and args['note'] == null",
        "has(context.user.tags[1]) and not has(context.user.tags[2]) and not has(context.user.none.x)",
        "not has(values.caps[context.user[s].key]) and not has(lines[context.gone])",
        "context.user.items == 3 and 'a' in context.user.tags and 'tags' in context.user and 'a' in context.set",
        "values.caps[args['from']] == 1 and values.caps[two] == 5 and context.by_number[1] == 'a'",
        "get(values.caps, s, 9) == 9 and get(context, 'gone') == null and get(context.user.none, 'x', 1) == 1",
        "min(2, 1.5) == 1.5 and max(line.qty for line in lines) == 2 and abs(-0.5) == 0.5",
        "round(2.5) == 3 and round(-1.005, 2) == -1.01 and round(1250, -2) == 1300",
        "any(line.qty == 1 or 1 / 0 > 0 for line in lines) and all([]) and not any([])",
        "count(line.qty > 1 for line in lines) == 1 and count(line for line in lines) == 2",
        "count([1, 1.0, 2], 1) == 2",
        "sorted([2, 0.5]) == [0.5, 2] and sorted([['b', 1], ['a', 2]])[0][1] == 2",
        "unique([1, 1.0, 2]) == [1, 2] and unique(lines) and not unique(line.price for line in lines)",
        "lower(s) == 'hello' and startswith(s, ['x', 'He']) and endswith(s, 'lo')",
        r"matches(s, '\w+') and not matches(s, 'ell') and not matches('a\n', 'a') and matches(s, '(?=H).*\b')",
        "end > start and datetime(end) - datetime(start) == hours(1) and hours(now - datetime(start)) == 1",
        "date('2026-08-31T16:00:00Z') == today == context.day and today + days(1) == date('2026-09-02')",
        "datetime('2026-09-01 10:00') == now and args.now == 'shadow' and days(today - date('2026-08-30')) == 2",
        "args.any != 1 and args.any in [1, '1']",
        "n > 0\n  and n < 1",
    ],
)
def test_true(load, expression):
    assert judge(load, expression) == ARGUMENTS
    assert judge(load, f"not ({expression})") == "not_met"


@pytest.mark.parametrize(
    "expression",
    [
        "context.gone == null",
        "context.user.none.x == 1",
        "values.caps[s] > 0",
        "lines[5].qty > 0",
        "context.id",
        "context.id or true",
        "context.id != '7'",
        "context.id not in ['7']",
        "context.id == true",
        "context.user.none < 1",
        "context.nan != 1",
        "1 / 0 > 0",
        "len(zip([1], [])) >= 0",
        "min(line.qty for line in lines if false) > 0",
        "date(s) > today",
        "today + hours(1) > today",
        "context.object.secret == 1",
        "context.object == context.object",
        "1 in context.object",
        "context.user.tags.__class__ == null",
        "context.user.keys == null",
        "not matches('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab', '(?=a)(a+)+\\1')",
    ],
)
def test_what_cannot_be_worked_out_rejects(load, expression):
    assert judge(load, expression) == "rule_error"


def test_the_hosts_decimal_context_changes_nothing(load):
    with localcontext(prec=2):
        assert judge(load, "1234.56 + 0.01 == 1234.57 and -(n * 1234) == -370.2") == ARGUMENTS


# An independent model: each expression comes with its value, worked out on fractions.
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
}
RELATIONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
NAMES = {"a": "19.99", "b": "-0.07", "c": "3"}


def combine(left, sign, right):
    sign = "+" if sign in "/%" and right[1] == 0 else sign
    return f"({left[0]} {sign} {right[0]})", OPERATORS[sign](left[1], right[1])


def conditions(numbers):
    return st.builds(
        lambda a, sign, b: (f"{a[0]} {sign} {b[0]}", RELATIONS[sign](a[1], b[1])),
        numbers,
        st.sampled_from(list(RELATIONS)),
        numbers,
    )


NUMBERS = st.recursive(
    st.sampled_from([*NAMES, "0", "1", "0.1", "2.50"]).map(
        lambda text: (text, Fraction(NAMES.get(text, text)))
    ),
    lambda inner: st.one_of(
        st.builds(combine, inner, st.sampled_from(list(OPERATORS)), inner),
        st.builds(lambda a: (f"abs(-{a[0]})", abs(a[1])), inner),
        st.builds(lambda a, b: (f"max({a[0]}, {b[0]})", max(a[1], b[1])), inner, inner),
        st.builds(lambda a, b: (f"sum(x * 2 for x in [{a[0]}, {b[0]}])", 2 * (a[1] + b[1])), inner, inner),
        st.builds(
            lambda a, test, b: (f"({a[0]} if {test[0]} else {b[0]})", a[1] if test[1] else b[1]),
            inner,
            conditions(inner),
            inner,
        ),
    ),
    max_leaves=10,
)


@given(number=NUMBERS)
def test_arithmetic_agrees_with_fractions(tmp_path_factory, number):
    text, value = number
    rules = [{"require": f"{text} {sign} {value.numerator} / {value.denominator}"} for sign in ("==", "<")]
    folder = tmp_path_factory.mktemp("rules")
    write(folder, {"rules.yaml": tool(obj(*NAMES, **dict.fromkeys(NAMES, "number")), *rules)})
    verdict = Engine(folder).check("t", {name: float(digits) for name, digits in NAMES.items()})
    assert [(problem.rule, problem.code) for problem in verdict.problems] == [("require#2", "not_met")]


@pytest.mark.parametrize(
    "expression",
    ["x <= 10.5", "x == 10.5", "x * 2 == 21", "x + x == 21", "sum([x, x]) == 21", "round(x) == 11"],
)
def test_an_argument_that_may_be_a_number_or_its_digits(load, expression):
    engine = load(
        tool(obj("x", x={"anyOf": [{"type": "number"}, {"type": "string"}]}), {"require": expression})
    )
    assert [outcome(engine.check("t", {"x": x})) for x in (10.5, "10.50", "12")] == [
        {"x": 10.5},
        {"x": "10.50"},
        "not_met",
    ]
