import pytest

from callvet import Engine
from callvet.schemas.document import Document
from callvet.schemas.shape import shape_of
from tests.support import NOW, assert_same, obj, outcome, table, tool


def array(items, **more):
    return {"type": "array", "items": {"type": items} if isinstance(items, str) else items, **more}


def nullable(schema):
    return {"anyOf": [schema, {"type": "null"}]}


def check(schema, arguments, name="t"):
    return Engine(tools=[{"name": "t", "parameters": schema}]).check(name, arguments, now=NOW)


TEXT = obj(a="string", n="integer", list=array("integer"))
PET = {
    "oneOf": [
        obj("kind", "lives", kind={"const": "cat"}, lives="integer"),
        obj("kind", "tricks", kind={"const": "dog"}, tricks=array("string")),
    ]
}


@table(
    "text, expected",
    {
        "empty": ("", {}),
        "null": ("null", {}),
        "None": (None, {}),
        "bytes": (b"{'n': 1}", {"n": 1}),
        "fence": ('```json\n{"n": 1}\n```', {"n": 1}),
        "trailing commas": ('{"list": [1, 2,],}', {"list": [1, 2]}),
        "commas inside text stay": ('{"a": "x,} True",}', {"a": "x,} True"}),
        "Python": ("{'a': 'it\\'s \"x\"\\n', 'n': None}", {"a": 'it\'s "x"\n'}),
        "raw line break": ('{"a": "x\ny"}', {"a": "x\ny"}),
        "encoded twice": ('"{\\"n\\": 1}"', {"n": 1}),
        "stray object": ('{} {"n": 1}', {"n": 1}),
        "same key twice": ('{"n": 1, "n": 1}', {"n": 1}),
        "conflicting keys": ('{"n": 1, "n": 2}', "invalid_json"),
        "1 and true conflict": ('{"n": 1, "n": true}', "invalid_json"),
        "two objects": ('{"n": 1}{"n": 2}', "invalid_json"),
        "prose": ('Here: {"n": 1}', "invalid_json"),
        "only a comma": ("{,}", "invalid_json"),
        "blank": (" ", "invalid_json"),
        "array": ("[1]", "invalid_json"),
        "cut in a number": ('{"n": 10', "truncated"),
        "cut in text": ("{'a': 'x", "truncated"),
        "cut after a stray object": ('{}{"n"', "truncated"),
        "open fence": ('```json\n{"n": 1}', "invalid_json"),
        "NaN": ('{"n": NaN}', "invalid_json"),
        "infinity": ('{"n": 1e400}', "invalid_json"),
        "underflow": ('{"n": 1e-400}', "invalid_json"),
        "absurd exponent": ('{"n": 1e99999999999999999999}', "too_big"),
        "lone surrogate": ('{"a": "\\ud83c"}', "invalid_json"),
        "raw lone surrogate": ('{"a": "\ud83c"}', "invalid_json"),
        "NUL": ('{"a": "\\u0000"}', "invalid_json"),
        "Python code": ("{'a': __import__('os').name}", "invalid_json"),
    },
)
def test_json_text(text, expected):
    verdict = check(TEXT, text)
    assert_same(outcome(verdict), expected)
    assert verdict.status == ("corrected" if isinstance(expected, dict) else "reject")


@table(
    "schema, sent, expected",
    {
        "integer": ("integer", "3", 3),
        "number": ("number", "-2.5", -2.5),
        "boolean": ("boolean", "false", False),
        "number for text": ("string", 7, "7"),
        "whole float": ("integer", 5.0, 5),
        "whole float in a union": (nullable(array("integer")), [5.0], [5]),
        "array as text": (array("integer"), '["1", 2]', [1, 2]),
        "object as text": (obj(n="integer"), '{"n": "1"}', {"n": 1}),
        "one item": (array("integer"), "3", [3]),
        "one object": (array(obj(n="integer")), {"n": 1}, [{"n": 1}]),
        "through a union": (nullable(array("string")), '["a"]', ["a"]),
        "through a list of types": ({"type": ["integer", "null"]}, "3", 3),
        "the branch that its tag names": (PET, {"kind": "cat", "lives": "9"}, {"kind": "cat", "lives": 9}),
        "through $ref": ({"$ref": "#/$defs/n"}, "3", 3),
        "through allOf": ({"allOf": [{"$ref": "#/$defs/n"}, {"minimum": 1}]}, "3", 3),
        "through then": ({"if": {"type": "object"}, "then": obj(n="integer")}, {"n": "3"}, {"n": 3}),
        "typed additionalProperties": ({"additionalProperties": {"type": "integer"}}, {"k": "3"}, {"k": 3}),
        "tuple": ({"prefixItems": [{"type": "integer"}], "items": {"type": "string"}}, ["1", 2], [1, "2"]),
        "only what fails": (array({"type": ["string", "boolean"]}), ["1", 2], ["1", "2"]),
        "enum case": ({"enum": ["in_progress"]}, "In Progress", "in_progress"),
        "numeric enum": ({"enum": [1, 2]}, "2", 2),
        "date": ({"type": "string", "format": "date"}, "2026/6/1", "2026-06-01"),
        "nested null": (obj(n="integer"), {"n": None}, {}),
        "nested key": (obj(userId="integer"), {"user_id": "1"}, {"userId": 1}),
        "nested key in a union": (nullable(obj("userId", userId="integer")), {"USER-ID": 1}, {"userId": 1}),
    },
)
def test_values_that_are_mended(schema, sent, expected):
    verdict = check(obj("x", x=schema) | {"$defs": {"n": {"type": "integer"}}}, {"x": sent})
    assert_same(outcome(verdict), {"x": expected})
    assert verdict.status == "corrected"


@table(
    "schema, sent, expected",
    {
        "leading zeros": ("integer", "007", "x wrong_type"),
        "true for a number": ("number", True, "x wrong_type"),
        "1 for a boolean": ("boolean", 1, "x wrong_type"),
        "yes": ("boolean", "yes", "x wrong_type"),
        "fraction for an integer": ("integer", "2.5", "x wrong_type"),
        "digits that a float loses": ("number", "0.1000000000000000000001", "x wrong_type"),
        "past 2^53": ("string", 2**53 + 2, "x wrong_type"),
        "a float's zeros are gone": ("string", 1.1, "x wrong_type"),
        "commas": (array("string"), "a,b", "x wrong_type"),
        "cut array": (array("string"), '["a", "b', "x wrong_type"),
        "wrapping would not help": (array("integer"), "a", "x wrong_type"),
        "two readings": ({"anyOf": [{"type": "integer"}, array("string")]}, "3", "x wrong_type"),
        "required null": ("string", None, "x wrong_type"),
        "required empty": ("integer", "", "x wrong_type"),
        "two enum values fit": ({"enum": ["a_b", "aB"]}, "AB", "x not_allowed"),
        "resembling enum": ({"enum": ["celsius"]}, "celsious", "x not_allowed"),
        "mended, then too large": ({"type": "integer", "maximum": 2}, "3", "x too_large"),
        "ambiguous date": ({"type": "string", "format": "date"}, "03/04/2026", "x wrong_format"),
        "tomorrow needs a zone": ({"type": "string", "format": "date"}, "tomorrow", "x wrong_format"),
        "closest branch": (PET, {"kind": "dog"}, "x.tricks missing"),
        "no such branch": (PET, {"kind": "fish"}, "x.kind not_allowed"),
        "resembling nested key": (obj(phone="string"), {"phnoe": "1"}, "x.phnoe unknown_argument"),
        "recursive array": (array({"$ref": "#/properties/x"}), 1, "x wrong_type"),
    },
)
def test_values_that_are_not(schema, sent, expected):
    assert outcome(check(obj("x", x=schema), {"x": sent})) == expected


@table(
    "sent, expected",
    {
        "key": ({"SHEET_NAME": "a"}, {"sheetName": "a"}),
        "key beside the right one": ({"sheet_name": "a", "sheetName": "b"}, "sheet_name unknown_argument"),
        "two keys for one": (
            {"max_rows": 1, "MaxRows": 2, "sheetName": "a"},
            "max_rows unknown_argument; MaxRows unknown_argument",
        ),
        "wrapper": ({"input": {"sheet_name": "a"}}, {"sheetName": "a"}),
        "wrapper of text": ({"arguments": '{"sheetName": "a"}'}, {"sheetName": "a"}),
        "wrapper named for the tool": ({"t_params": {"sheetName": "a"}}, {"sheetName": "a"}),
        "two wrappers": ({"a": {"b": {"sheetName": "a"}}}, "sheetName missing; a unknown_argument"),
        "empty optional": ({"sheetName": "", "maxRows": ""}, {"sheetName": ""}),
    },
)
def test_keys(sent, expected):
    assert outcome(check(obj("sheetName", sheetName="string", maxRows="integer"), sent)) == expected


@pytest.mark.parametrize("name", ["T", "functions.t", "t<|channel|>commentary", "functions.t:0", " t\n"])
def test_tool_names(name):
    verdict = check(TEXT, {}, name)
    assert (verdict.tool, verdict.status, verdict.corrections[0].after) == ("t", "corrected", "t")


@pytest.mark.parametrize(
    "name", ["get_wether", "GET-USER", "", None, 5, ["x"], "x" * 10**6, "\ud83c"], ids=range(8)
)
def test_names_that_are_only_near(name):
    engine = Engine(tools=[{"name": name} for name in ("get_weather", "get_user", "getUser")])
    verdict = engine.check(name, {})
    assert outcome(verdict) == "unknown_tool"
    assert name != "get_wether" or verdict.problems[0].suggestions == ("get_weather",)
    assert len(verdict.feedback().encode()) < 500


def test_a_cut_off_reply_is_rejected_however_it_looks():
    assert outcome(Engine(tools=[{"name": "t"}]).check("t", "{}", truncated=True)) == "truncated"


RISKY = obj(n="integer", city="string", tags=array("string"), contact=obj(phone="string"))


@table(
    "risk, sent, expected",
    {
        "low drops": ("low", {"n": 1, "junk": 1}, {"n": 1}),
        "low keeps a near name": ("low", {"citty": "a"}, "citty unknown_argument"),
        "low keeps a misplaced key": ("low", {"phone": "1", "n": 1}, "phone unknown_argument"),
        "medium rejects": ("medium", {"junk": 1}, "junk unknown_argument"),
        "a level of one's own": ("open", {"junk": 1}, {"junk": 1}),
        "high: no nested keys": (
            "high",
            {"contact": {"phone": "1", "junk": 1}},
            "contact.junk unknown_argument",
        ),
        "high: providers' spellings": ("high", {"n": 5.0, "city": None}, {"n": 5}),
        "high: no arguments": ("high", "", {}),
        "high: aliases": ("high", {"city": "沪"}, {"city": "Shanghai"}),
        "high: no types": ("high", {"n": "3"}, "n wrong_type"),
        "high: no empty text": ("high", {"n": ""}, "n wrong_type"),
        "high: no names": ("high", {"N": 3}, "N unknown_argument"),
        "high: no JSON repair": ("high", '{"n": 3,}', "invalid_json"),
        "high: no spelling": ("high", {"city": "shanghai"}, "city needs_correction"),
        "critical": ("critical", {"n": 1}, "needs_approval"),
        "a rejection outranks it": ("critical", {"n": "x"}, "n wrong_type"),
    },
)
def test_risk_levels(load, risk, sent, expected):
    levels = {"risk_levels": {"open": {"unknown_arguments": "allow"}}}
    engine = load(
        tool(RISKY, {"field": "city", "one_of": [{"Shanghai": ["沪"]}]}, risk=risk, settings=levels)
    )
    assert_same(outcome(engine.check("t", sent)), expected)


@pytest.mark.parametrize(
    "sent, suggestion",
    [
        ({"n": "3"}, 3),
        ({"N": 3}, "n"),
        ('{"n": 3,}', {"n": 3}),
        ({"tags": "a, b"}, ["a", "b"]),
        ({"city": "ROME"}, "Rome"),
    ],
)
def test_what_may_not_be_corrected_is_suggested(load, sent, suggestion):
    engine = load(tool(RISKY, {"field": "city", "one_of": ["Rome"]}, correct=False))
    assert engine.check("t", sent).problems[0].suggestions == (suggestion,)


def test_every_change_is_listed():
    verdict = check(obj(n="integer", userId="string", gone="integer"), {"n": "3", "user_id": 7, "gone": None})
    assert [(c.path, c.before, c.after, c.reason) for c in verdict.corrections] == [
        ("userId", "user_id", "userId", "key"),
        ("n", "3", 3, "type"),
        ("userId", 7, "7", "type"),
        ("gone", None, None, "null"),
    ]


@table(
    "schema, sent, suggestions",
    {
        "items of another type": (array("integer"), "1,2", ([1, 2],)),
        "an item to respell": (array({"enum": ["a"]}), "A", (["a"],)),
        "an amount that is too large anyway": ("number", "1.5万", ()),
    },
)
def test_a_suggestion_would_pass(load, schema, sent, suggestions):
    rules = [{"field": "x", "amount": {"max": 100}}] * (schema == "number")
    verdict = load(tool(obj(x=schema), *rules, risk="high")).check("t", {"x": sent})
    assert sum((problem.suggestions for problem in verdict.problems), ()) == suggestions


def test_a_misnamed_value_beside_a_null_is_not_dropped(load):
    engine = load(tool(obj(start_day="string"), risk="low"))
    assert outcome(engine.check("t", {"start_day": None, "startDay": "a"})) == {"start_day": "a"}


@pytest.mark.parametrize("risk", ["low", "medium"])
@table(
    "sent, expected",
    {
        "a wrapper": ({"参数": {"city": "a"}}, {"city": "a"}),
        "a key that means something": ({"not": {"city": "a"}}, "not unknown_argument"),
        "cut off inside": ({"arguments": '{"city": "a'}, "arguments unknown_argument"),
        "misspelt inside": ({"arguments": {"cty": "a"}}, "arguments unknown_argument"),
    },
)
def test_optional_arguments_inside_another_key(load, risk, sent, expected):
    assert outcome(load(tool(obj(city="string"), risk=risk)).check("t", sent)) == expected


def test_digits_that_a_float_would_lose_make_no_integer():
    assert outcome(check(obj(n="integer"), '{"n": 1.0000000000000000001}')) == "n wrong_type"


def test_digits_for_a_number_in_a_mixed_enum():
    assert outcome(check(obj(n={"enum": [1, "auto"]}), {"n": "1"})) == {"n": 1}


@table(
    "schema, expected",
    {
        "a type without null": ({"type": "string", "enum": ["S"]}, {}),
        "an enum with no type": ({"enum": ["S"]}, {}),
        "a type with null": ({"type": ["string", "null"]}, {"x": None}),
        "the enum forgets it": ({"type": ["string", "null"], "enum": ["S"]}, "x not_allowed"),
        "an enum beside a union": (nullable({"type": "string"}) | {"enum": ["S"]}, "x not_allowed"),
        "through allOf": ({"allOf": [{"type": ["string", "null"]}, {"enum": ["S"]}]}, "x not_allowed"),
        "a default of null": ({"type": ["string", "null"], "const": "S", "default": None}, "x not_allowed"),
    },
)
def test_a_null_that_the_type_allows_is_never_dropped(schema, expected):
    assert outcome(check(obj(x=schema), {"x": None})) == expected


def test_nor_is_it_dropped_for_a_condition_or_a_rule(load):
    maybe, text = obj(x={"type": ["string", "null"]}), obj(x="string")
    conditional = nullable(maybe | {"if": {}, "then": text})
    engine = load(tool(obj(a=conditional, b=nullable(maybe)), {"field": "b", "schema": text}))
    assert (
        outcome(engine.check("t", {"a": {"x": None}, "b": {"x": None}})) == "a.x wrong_type; b.x wrong_type"
    )


def test_the_text_null_is_told_from_null():
    verdict = check(obj(x={"enum": ["full", None]}, y={"enum": ["full"]}), {"x": "null", "y": "null"})
    assert [problem.suggestions for problem in verdict.problems] == [(), ()]
    assert "send null without quotes" in verdict.problems[0].message


@table(
    "schema, text, expected",
    {
        "the last exact one": ("integer", "9007199254740991.0", {"x": 2**53 - 1}),
        "the first that may be rounded": ("integer", "9007199254740992.0", "x wrong_type"),
        "negative": ("integer", "-1.1876543210987654e18", "x wrong_type"),
        "with all its digits": ("integer", "1187654321098765433.0", "x wrong_type"),
        "as text": ("integer", '"1187654321098765400.0"', "x wrong_type"),
        "in an array sent as text": (array("integer"), '"[1e18]"', "x.0 wrong_type"),
        "in a union": ({"type": ["integer", "string"]}, "1e18", "x wrong_type"),
        "an integer as text": ("integer", '"1187654321098765433"', {"x": 1187654321098765433}),
        "where floats belong": ("number", "1e18", {"x": 1e18}),
    },
)
def test_a_float_past_2_53_never_becomes_an_integer(schema, text, expected):
    assert_same(outcome(check(obj(x=schema), f'{{"x": {text}}}')), expected)


@pytest.mark.parametrize("risk", ["low", "critical"])
@pytest.mark.parametrize("more", [{}, {"additionalProperties": True}, {"additionalProperties": False}])
def test_an_exported_key_gets_its_own_name_back(load, risk, more):
    schema = obj(**{"城市": "string", "$top": "integer"}) | more
    exported = shape_of(Document(schema)).exported_keys
    engine = load(tool(schema, {"field": "城市", "none_of": ["x"]}, risk=risk, confirm=False))
    verdict = engine.check("t", {exported["城市"]: "a", exported["$top"]: 1})
    assert verdict.arguments == {"城市": "a", "$top": 1}
    assert [correction.reason for correction in verdict.corrections] == ["key", "key"]
    assert outcome(engine.check("t", {exported["城市"]: "x"})) == "城市 blocked"


@table(
    "format, zone, sent, expected",
    {
        "no zone": ("date-time", None, "2026-01-02T09:30:00", "the user's own offset"),
        "no zone, a time": ("time", None, "09:30:00", "the user's own offset"),
        "no zone, no time": ("date-time", None, "soon", "the user's own offset"),
        "winter": ("date-time", "America/New_York", "2027-01-02T08:00:00", "T09:30:00-05:00"),
        "summer": ("date-time", "America/New_York", "2027-07-02 08:00", "T09:30:00-04:00"),
        "a day alone": ("date-time", "America/New_York", "2027-01-02", "T09:30:00-05:00"),
        "a time today": ("time", "Asia/Kolkata", "08:00:00", " 09:30:00+05:30"),
    },
)
def test_feedback_never_steers_a_time_to_utc(load, format, zone, sent, expected):
    rules = tool(obj(x={"type": "string", "format": format})) | {
        "settings": {"timezone": zone} if zone else {}
    }
    feedback = load(rules).check("t", {"x": sent}, now=NOW).feedback()
    assert expected in feedback and "+00:00" not in feedback and "UTC" not in feedback
