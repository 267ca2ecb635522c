from tests.support import assert_same, obj, outcome, table, tool

CAP = {"max": "values.cap", "decimals": 2}


@table(
    "options, kind, sent, expected",
    {
        "at the cap": (CAP, "number", "99999.99", {"x": 99999.99}),
        "a cent over": (CAP, "number", "100000", "x too_large"),
        "over by less than a float shows": (CAP, "number", "99999.990000000000001", "x too_large"),
        "digits that a float would lose": ({}, "number", "0.1000000000000000000001", "x too_many_decimals"),
        "zero": (CAP, "number", "0", "x too_small"),
        "negative": (CAP, "number", "-5", "x too_small"),
        "zero with a lower bound": ({"min": 0}, "number", "0", {"x": 0}),
        "negative with a lower bound": ({"min": -10}, "number", "-5", {"x": -5}),
        "above is strict": ({"above": 1}, "number", "1", "x too_small"),
        "cents that floats get wrong": (CAP, "number", "1.15", {"x": 1.15}),
        "never rounded": (CAP, "number", "1.005", "x too_many_decimals"),
        "trailing zeros": (CAP, "number", "1.5000", {"x": 1.5}),
        "exponent": (CAP, "number", "1e-3", "x too_many_decimals"),
        "grouped": (CAP, "number", '"1,234.50"', {"x": 1234.5}),
        "grouped twice": ({}, "integer", '"1,234,567"', {"x": 1234567}),
        "wan": (CAP, "number", '"1.5万"', {"x": 15000}),
        "full width": (CAP, "number", '"１２．５"', {"x": 12.5}),
        "corrected, then too large": (CAP, "number", '"20万"', "x too_large"),
        "one comma": (CAP, "number", '"1,234"', "x invalid_amount"),
        "currency sign": (CAP, "number", '"$5"', "x invalid_amount"),
        "leading zeros": (CAP, "number", '"007"', "x invalid_amount"),
        "superscript": (CAP, "number", '"10²"', "x invalid_amount"),
        "true": (CAP, "number", "true", "x wrong_type"),
        "text field": (CAP, "string", '"12.50"', {"x": "12.50"}),
        "text field over": (CAP, "string", '"100000"', "x too_large"),
        "text field stays text": (CAP, "string", '"1,234.50"', {"x": "1234.50"}),
        "text field in wan": (CAP, "string", '"1.5万"', {"x": "15000"}),
        "text NaN": (CAP, "string", '"NaN"', "x invalid_amount"),
        "text exponent": (CAP, "string", '"1e3"', "x invalid_amount"),
    },
)
def test_amount(load, options, kind, sent, expected):
    engine = load(tool(obj(x=kind), {"field": "x", "amount": options}, values={"cap": 99999.99}))
    assert_same(outcome(engine.check("t", f'{{"x": {sent}}}')), expected)
