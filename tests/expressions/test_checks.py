import pytest

from callvet import LoadError, lookup
from tests.support import obj, table, tool

PARAMETERS = obj(
    "n", "s", "lines", "currency",
    n="number", s="string", currency={"enum": ["CNY", "USD"]},
    lines={"type": "array", "items": obj("qty", qty="integer", off="number")},
    limit={"type": ["integer", "null"], "default": 1},
    tip="number", rush="boolean", contact=obj("phone", phone="string"),
)  # fmt: skip
CONTEXT = {"properties": {"user_id": {"type": "string"}}}


@lookup("find")
def find(key):
    return key


def load_rule(load, rule):
    rules = tool(
        PARAMETERS,
        rule,
        values={"cap": 5, "name": "x"},
        settings={"context": CONTEXT},
        let={"half": "tip / 2"},
    )
    return load(rules, {"lists/cities.txt": "a"}, plugins=[find])


@table(
    "expression, expected",
    {
        "argument": ("curency == 'CNY'", 'did you mean "currency"'),
        "argument by args": ("args['linse'] == null", 'did you mean "lines"'),
        "nested key": ("has(contact.phnoe)", 'did you mean "phone"'),
        "key of an item": ("all(line.qtty > 0 for line in lines)", 'did you mean "qty"'),
        "key through zip": ("all(a.qtty > 0 for a, b in zip(lines, lines))", 'did you mean "qty"'),
        "key by get": ("get(context, 'userid') == s", 'did you mean "user_id"'),
        "context": ("context.userid == s", 'did you mean "user_id"'),
        "value": ("n < values.capp", 'did you mean "cap"'),
        "list": ("s in lists.citeis", 'did you mean "cities"'),
        "function": ("lenn(s) > 1", 'did you mean "len"'),
        "lookup": ("fnid(s) == 1", 'did you mean "find"'),
        "lookup's arguments": ("find(s, n) == 1", "wrong number"),
        "function's arguments": ("len(s, s) == 1", "wrong number"),
        "item": ("item.qty > 0", "no `item` here"),
        "order of text and number": ("s > 5", "puts text with a number"),
        "equality of text and number": ("n == '5'", "puts a number with text"),
        "value of the wrong type": ("n < values.name", "puts a number with text"),
        "sum of text": ("sum([s]) > 1", "is text, where this needs: a number"),
        "membership": ("n in ['a']", "puts a number with text"),
        "text against a date": ("s > today", "date(x)"),
        "not a condition": ("n + 1", "true or false"),
        "truthiness": ("s and true", "true or false"),
        "enum": ("currency == 'RMB'", "can never be there"),
        "enum in a list": ("currency not in ['CNY', 'usd']", 'did you mean "USD"'),
        "capitals after lower": ("lower(s) == 'USD'", 'did you mean "usd"'),
        "missing comma": ("s in ['a' 'b']", "put a comma"),
        "key by in": ("'tpi' not in args", 'no argument "tpi"'),
        "optional, ordered": ("tip < 5", "has(tip)"),
        "null despite a default": ("limit < 5", "has(limit)"),
        "optional, computed": ("n + tip == 5", "has(tip)"),
        "optional, as a condition": ("not rush", "has(rush)"),
        "optional parent": ("contact.phone == s", "has(contact)"),
        "optional in an item": ("sum(line.off for line in lines) < 5", "has(line.off)"),
        "optional through let": ("half < 5", "has(tip)"),
        "pattern": ("matches(s, 'a)|(b')", "not a valid regular expression"),
        "pattern from the model": ("matches('a.*', s)", "model would choose"),
        "date": ("date('2026-13-01') > today", "not a date"),
        "single equals": ("n = 5", "write =="),
        "and": ("n > 1 && n < 5", "write and, or, not"),
        "full width": ("len（s） > 1", "full-width"),
        "keyword": ("from == 'a'", 'args["from"]'),
        "is": ("tip is null", "== null"),
        "method": ("s.lower() == 'a'", "lower(name)"),
        "attribute": ("s.__class__ == null", "needs: a mapping"),
        "import": ("__import__('os') == null", "no function or lookup"),
        "lambda": ("(lambda: true)()", "not something that expressions can do"),
        "power": ("9 ** 9 ** 9 > 1", "not something that expressions can do"),
        "repetition": ("len(s * 999999999) > 1", "puts text with a number"),
        "f-string": ("f'{s}' == s", "not something that expressions can do"),
        "walrus": ("(x := 1) == 1", "not something that expressions can do"),
        "comment": ("n > 1 # and n < 5", "cannot be read"),
        "deep": ("-" * 500 + "1 > 0", "too deeply nested"),
        "long": ("true and " * 2000 + "true", "too long"),
        "huge number": ("n < 1e999999999", "too large a number"),
    },
)
def test_mistakes_stop_the_load(load, expression, expected):
    with pytest.raises(LoadError) as caught:
        load_rule(load, {"require": expression})
    (diagnostic,) = caught.value.diagnostics
    assert expected in str(diagnostic)


@pytest.mark.parametrize(
    "rule",
    [
        {"require": "tip < 5", "when": "has(tip)"},
        {"require": "not has(tip) or half < 5"},
        {"require": "tip == null or tip < 5"},
        {"require": "get(args, 'tip', 0) < 5"},
        {"require": "not has(contact.phone) or contact.phone == s"},
        {"require": "all(line.off < 1 for line in lines if has(line.off))"},
        {"require": "rush != true and tip not in [1]"},
        {"field": "tip", "when": "tip > 1", "amount": {}},
    ],
)
def test_an_optional_argument_that_is_allowed_for(load, rule):
    assert (
        load_rule(load, rule).check("t", {"n": 1, "s": "", "lines": [{"qty": 1}], "currency": "CNY"}).status
        == "pass"
    )
