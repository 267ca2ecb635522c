"""Definitions as servers and SDKs really give them."""

import copy
import json

import pytest
from google.genai import types as gemini

from callvet import Engine, LoadError
from callvet.schemas.tool_names import FORMATS
from tests.support import needs_data, obj, outcome, rows, table, tool

NEW = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
SEVEN = {"$schema": "http://json-schema.org/draft-07/schema#"}
FOUR = {"$schema": "http://json-schema.org/draft-04/schema#"}
SMALL = {"type": "integer", "maximum": 5}
PAIR = [{"type": "integer"}, {"type": "boolean"}]
ABSENT = object()


@table(
    "schema, root, good, bad",
    {
        "required: null": (SMALL, {"required": None}, ABSENT, 6),
        "required: false": (SMALL | {"required": False}, {}, ABSENT, 6),
        "required: true": (SMALL | {"required": True}, {}, 1, ABSENT),
        "required: true, deeper": (obj(y=SMALL | {"required": True}) | {"required": True}, {}, {"y": 1}, {}),
        "required: true at the root": (SMALL, {"required": True}, ABSENT, 6),
        "required: a name": (SMALL, {"required": "x"}, 1, ABSENT),
        "required: twice": (SMALL, {"required": ["x", "x"]}, 1, ABSENT),
        "required: none in draft 4": (SMALL, FOUR, ABSENT, 6),
        "a key named required": (obj("required", required="boolean"), {}, {"required": True}, {}),
        "keys named ref and defs": (obj(ref=SMALL, defs=SMALL), {}, {"ref": 1}, {"defs": 6}),
        "null keywords": (SMALL | dict.fromkeys(["enum", "items", "title", "anyOf", "format"]), {}, 1, 6),
        "a null constant is meant": ({"const": None}, {}, None, 1),
        "empty lists": (SMALL | {"anyOf": [], "properties": [], "items": []}, {}, 1, 6),
        "notes of the wrong type": (SMALL | {"description": 1, "examples": "1", "deprecated": "y"}, {}, 1, 6),
        "numbers as text": ({"type": "number", "maximum": "5.5"}, {}, 5.5, 6),
        "a flag as text": (obj() | {"additionalProperties": "false"}, {}, {}, {"a": 1}),
        "Python's type names": ({"type": "list", "items": {"type": "float"}}, {}, [1.5], [True]),
        "capitals in a list": ({"type": ["STRING", "String", None]}, {}, None, True),
        "any": ({"type": "any", "maximum": 5}, {}, "a", 6),
        "a bare type": ({"type": "array", "items": "boolean"}, {}, [True], [2]),
        "an old bound": ({"minimum": 0, "exclusiveMinimum": True}, NEW, 1, 0),
        "an old bound that is off": ({"maximum": 0, "exclusiveMaximum": False}, SEVEN, 0, 1),
        "a new bound": ({"exclusiveMinimum": 0}, FOUR, 1, 0),
        "an old tuple": ({"items": PAIR, "additionalItems": False}, NEW, [1, True], [1, True, 1]),
        "a new tuple": ({"prefixItems": PAIR, "items": False}, SEVEN, [1, True], [1, 2]),
        "new dependencies": ({"dependentRequired": {"a": ["b"]}}, SEVEN, {"a": 1, "b": 1}, {"a": 1}),
        "old dependencies": ({"dependencies": {"a": ["b"]}}, NEW, {"a": 1, "b": 1}, {"a": 1}),
        "draft 3": ({"divisibleBy": 2}, {"$schema": "http://json-schema.org/draft-03/schema#"}, 2, 3),
        "no particular draft": (SMALL, {"$schema": "http://json-schema.org/schema#"}, 1, 6),
        "a draft misspelt": (SMALL, {"$schema": "http://json-schema.org/draft/2020-12/schema#"}, 1, 6),
        "a place as an id": (SMALL | {"$id": "#/properties/x"}, NEW, 1, 6),
        "an old anchor": ({"$ref": "#p"}, NEW | {"$defs": {"a": SMALL | {"$id": "#p"}}}, 1, 6),
        "a new anchor": ({"$ref": "#p"}, SEVEN | {"definitions": {"a": SMALL | {"$anchor": "p"}}}, 1, 6),
        "a recursive anchor": (
            {"$recursiveRef": "#"},
            NEW | {"$recursiveAnchor": True},
            {"x": {}},
            {"x": True},
        ),
        "a recursive anchor in draft 7": (
            {"$recursiveRef": "#", "maxProperties": 0},
            SEVEN | {"$recursiveAnchor": True},
            {},
            {"x": {}},
        ),
        "a dynamic anchor": (
            {"$dynamicRef": "#p"},
            SEVEN | {"$defs": {"a": SMALL | {"$dynamicAnchor": "p"}}},
            1,
            6,
        ),
        "a title as $id": ({"$ref": "#/$defs/P"}, {"$id": "My Tool: 查询", "$defs": {"P": SMALL}}, 1, 6),
        "a reference to such an $id": ({"$ref": "A B"}, {"$defs": {"P": SMALL | {"$id": "A B"}}}, 1, 6),
        "Gemini's ref": ({"ref": "#/defs/P"}, {"defs": {"P": {"type": "INTEGER", "maximum": 5}}}, 1, 6),
        "a nullable ref": ({"ref": "#/defs/P", "nullable": True}, {"defs": {"P": SMALL}}, None, 6),
        "definitions for $defs": ({"$ref": "#/definitions/P"}, {"$defs": {"P": SMALL}}, 1, 6),
        "an embedded model": (obj(y={"$ref": "#/$defs/P"}) | {"$defs": {"P": SMALL}}, {}, {"y": 1}, {"y": 6}),
        "an unescaped name": ({"$ref": "#/$defs/页[a b]"}, {"$defs": {"页[a b]": SMALL}}, 1, 6),
        "a reference into a tuple": (
            {"items": [SMALL, {"$ref": "#/properties/x/items/0"}]},
            {},
            [1, 1],
            [1, 6],
        ),
        "OpenAPI's components": (
            {"$ref": "#/components/schemas/P"},
            {"components": {"schemas": {"P": {"type": "string", "nullable": True, "pattern": r"(?<!b)a\Z"}}}},
            None,
            "ba",
        ),
        "an international URL": ({"format": "uri"}, {}, "https://例子.中国/北京", "北京"),
        "but nothing invisible": ({"format": "uri"}, SEVEN, "https://a.cn/é", "https://a.cn/\u202egpj.exe"),
        "an international address": ({"format": "email"}, {}, "张三@例子.中国", "张三"),
        "a fractional duration": ({"format": "duration"}, {}, "PT1.5S", "PT"),
        "a negative duration": ({"format": "duration"}, {}, "-PT1H30S", "1.5S"),
        "a time still needs its offset": ({"format": "time"}, {}, "09:30:00Z", "09:30:00"),
        "as does a date-time": ({"format": "date-time"}, {}, "2026-01-02T09:30:00Z", "2026-01-02T09:30:00"),
    },
)
def test_a_schema_with_one_reading_is_read_so(schema, root, good, bad):
    definition = {"name": "t", "inputSchema": obj(x=schema) | root}
    before = copy.deepcopy(definition)
    engine = Engine(tools=[definition])
    again = Engine(tools=engine.tools("mcp"))
    for value, status in (good, "pass"), (bad, "reject"):
        call = {} if value is ABSENT else {"x": value}
        assert (engine.check("t", call).status, again.check("t", call).status) == (status, status)
    assert definition == before


@table(
    "schema",
    {
        "an unknown type": obj(x={"type": "money"}),
        "a bound that is no number": obj(x={"maximum": "lots"}),
        "two definitions of one name": obj(
            x={"$ref": "#/$defs/P"}, a={"$defs": {"P": SMALL}}, b={"$defs": {"P": {}}}
        ),
        "a Gemini ref to nothing": obj(x={"ref": "#/defs/P"}),
    },
)
def test_a_schema_with_no_one_reading_is_not_guessed(schema):
    with pytest.raises(LoadError):
        Engine(tools=[{"name": "t", "parameters": schema}])


def test_a_written_id_that_is_no_uri_is_named(load):
    with pytest.raises(LoadError, match=r'at \$id: "My Tool" is not a URI'):
        load(tool(obj(x=SMALL) | {"$id": "My Tool"}))


def test_geminis_own_objects_with_references():
    schema = gemini.Schema(
        type="OBJECT",
        properties={"p": gemini.Schema(ref="#/defs/P")},
        defs={"P": gemini.Schema(type="INTEGER", maximum=5)},
    )
    engine = Engine(tools=[gemini.FunctionDeclaration(name="t", parameters=schema)])
    assert outcome(engine.check("t", {"p": "anything"})) == "p wrong_type"
    assert '"ref"' not in (text := json.dumps(engine.tools("openai"))) and '"defs"' not in text


def test_formats_written_in_the_rules_are_not_widened(load):
    engine = load({"tools": {"t": {"parameters": obj(x={"type": "string", "format": "uri"})}}})
    assert outcome(engine.check("t", {"x": "https://a.cn/北京"})) == "x wrong_format"


@needs_data
def test_imports_from_bug_reports(load):
    found = [row for row in rows("reports/folders.jsonl") if "tools.json" in row.get("files", ())]
    found = [row for row in found if row["kind"] != "null_clear_dropped"]
    assert len(found) > 8
    for row in found:
        verdict = load(row["rules"], row["files"]).check(row["tool"], row["arguments"])
        assert (row["id"], verdict.status, verdict.arguments) == (row["id"], row["expect"], row.get("result"))


GOOD = {"name": "good", "parameters": obj(x="integer")}
DEEP = obj()
for _ in range(40):
    DEEP = obj(x=DEEP)


@table(
    "bad, words",
    {
        "an invalid schema": ([{"name": "bad", "parameters": obj(x="money")}], "not valid"),
        "a malformed pattern": ([{"name": "bad", "parameters": obj(x={"pattern": "("})}], "never closed"),
        "a remote reference": ([{"name": "bad", "parameters": {"$ref": "other.json"}}], "nothing is fetched"),
        "not an object": ([{"name": "bad", "parameters": {"type": "string"}}], "object"),
        "not a schema": ([{"name": "bad", "parameters": 7}], "not valid"),
        "a misspelt key": ([{"name": "bad", "paramters": {}}], "not a tool definition"),
        "NaN": ([{"name": "bad", "parameters": obj(x={"default": float("nan")})}], "not JSON"),
        "too deep": ([{"name": "bad", "parameters": DEEP}], "too deeply"),
        "twice": ([{"name": "bad"}, GOOD | {"name": "bad"}], "defined twice"),
    },
)
def test_an_unreadable_tool_stops_the_load_only_if_it_is_named(load, caplog, bad, words):
    tools = [*bad, GOOD, GOOD, 7, {"description": "no name"}]
    for engine in (
        Engine(tools=tools),
        load({"tools": {"good": {}}}, tools=tools),
        load({"shared": [{"tools": ["*"], "rules": [{"require": "true"}]}]}, tools=tools),
    ):
        assert list(engine.rules.tools) == ["good"] and engine.check("good", {"x": 1}).ok
        assert outcome(engine.check("bad", {})) == "unknown_tool"
    assert '"bad" is left out' in caplog.text and words in caplog.text
    for rules in {"tools": {"bad": {}}}, {"shared": [{"tools": ["bad"], "rules": [{"require": "true"}]}]}:
        with pytest.raises(LoadError, match=words):
            load(rules, tools=tools)
    with pytest.raises(LoadError, match=words):
        Engine(tools=bad)


CUSTOM = {"type": "custom", "name": "sql", "format": {"type": "text"}}
BASH = {"type": "bash_20250124", "name": "bash"}


@table(
    "given, own",
    {
        "web search": ({"type": "web_search"}, "openai-responses"),
        "a remote server": ({"type": "mcp", "server_label": "a", "connector_id": "b"}, "openai-responses"),
        "tool search": ({"type": "tool_search", "parameters": obj()}, "openai-responses"),
        "free text": (CUSTOM, "openai-responses"),
        "free text in Chat": ({"type": "custom", "custom": {"name": "sql"}}, "openai"),
        "bash": (BASH, "anthropic"),
        "Anthropic's search": (
            {"type": "web_search_20250305", "name": "web_search", "max_uses": 2},
            "anthropic",
        ),
        "a toolset": ({"type": "mcp_toolset", "mcp_server_name": "a"}, "anthropic"),
        "Google's search": ({"googleSearch": {}}, "gemini"),
        "in Python's spelling": ({"code_execution": {}}, "gemini"),
        "Bedrock's": ({"systemTool": {"name": "nova_grounding"}}, "bedrock"),
        "a cache point": ({"cachePoint": {"type": "default"}}, "bedrock"),
    },
)
def test_a_providers_own_tool_goes_back_to_it_alone(given, own):
    engine, plain = Engine(tools=[GOOD, given]), Engine(tools=[GOOD])
    for format in FORMATS:
        for strict in False, True:
            assert engine.tools(format, strict=strict) == plain.tools(format, strict=strict) + [given] * (
                format == own
            )


def test_a_built_in_tool_that_the_host_runs_answers_to_the_rules(load):
    search = {"type": "web_search_20250305", "name": "web_search"}
    tools, call = [GOOD, BASH, search], {"command": "ls"}
    assert outcome(Engine(tools=tools).check("bash", call)) == call
    unnamed = load({"tools": {"good": {}}}, tools=tools)
    assert unnamed.tools("anthropic")[1:] == [search] and not unnamed.check("bash", call).ok
    named = load({"tools": {"bash": {"rules": [{"field": "command", "one_of": ["ls"]}]}}}, tools=tools)
    assert named.tools("anthropic") == [BASH, search]
    assert named.check("bash", call).ok and not named.check("bash", {"command": "pwd"}).ok


def test_gemini_tools_of_both_kinds_in_one_item():
    given = gemini.Tool(function_declarations=[gemini.FunctionDeclaration(name="t")], url_context={})
    functions, other = Engine(tools=[given]).tools("gemini")
    assert functions["functionDeclarations"][0]["name"] == "t" and other == {"urlContext": {}}


def test_a_namespace_is_part_of_the_name():
    function = {"type": "function", "name": "delete", "parameters": obj("id", id="string")}
    space = {"type": "namespace", "name": "crm", "description": "d", "tools": [function, CUSTOM]}
    engine = Engine(tools=[space, {"type": "function", "name": "delete"}])
    assert list(engine.rules.tools) == ["crm.delete", "delete"]
    assert outcome(engine.check("crm_delete", {})) == "id missing"
    assert engine.tools("openai-responses")[-1] == space | {"tools": [CUSTOM]}


@table(
    "given, options, own",
    {
        "Anthropic": (
            {"type": "custom", "name": "t", "input_schema": obj()},
            {"cache_control": {"type": "ephemeral"}, "defer_loading": True, "allowed_callers": ["direct"]},
            "anthropic",
        ),
        "Responses": (
            {"type": "function", "name": "t", "parameters": obj()},
            {"defer_loading": True, "allowed_callers": ["programmatic"]},
            "openai-responses",
        ),
    },
)
def test_a_providers_options_go_back_to_it_alone(given, options, own):
    engine, plain = Engine(tools=[given | options]), Engine(tools=[given])
    for format in FORMATS:
        assert engine.tools(format) == [plain.tools(format)[0] | (options if format == own else {})]
