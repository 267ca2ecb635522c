"""What loads, and what it means."""

import http.server
import os
import threading

import pytest

from callvet import Engine, LoadError
from tests.support import obj, outcome, table, tool, write

RULES = """\
# 规则
tools:
  t:
    parameters: {properties: {x: {type: string}}}
    rules:
      - field: x
        one_of: cities
"""
SAVES = {
    "plain": lambda text: text.encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "Notepad's UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", " \t\n").encode(),
    "no last line break": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
@pytest.mark.parametrize(
    "name, text",
    [("cities.YML", "- 北京\n- 上海\u3000\n- 北京\n"), ("cities.txt", "北京\n\u200b上海\u3000\n北京\n")],
)
def test_ordinary_saves(load, save, name, text):
    engine = load(save(RULES), {f"lists/{name}": save(text)})
    assert list(engine.rules.lists["cities"].names) == ["北京", "上海"]
    assert [engine.check("t", {"x": city}).status for city in ("北京", "上海", "南京")] == [
        "pass",
        "pass",
        "reject",
    ]


def test_editors_leftovers_are_passed_over(load, folder):
    junk = [
        ".rules.yaml.swp",
        "rules.yaml~",
        "#rules.yaml#",
        "rules.yaml.bak",
        "~$rules.yaml",
        ".git/x.yaml",
        "lists/4913",
        "notes.txt",
    ]
    write(folder, dict.fromkeys(junk, b"\xff: ["))
    os.symlink("nowhere", folder / ".#rules.yaml")
    os.symlink(folder, folder / "loop")
    assert load(RULES, {"lists/cities.txt": "a"}).check("t", {"x": "a"}).ok


@table(
    "text, entries",
    {
        "as typed": ("- NO\n- 010\n- 1.10\n- null\n- 12:30\n- 2026-13-01\n- https://a.example/x#y", None),
        "signs in names": (
            "- C#\n- C# Developer\n- 3#楼\n- 【自营】旗舰店\n- 华为（深圳）\n- 1,000 Islands",
            None,
        ),
        "quoted": (
            '- "Shop #12"\n- "上海：浦东"\n- 北京  # 首都\n-\n- A, Inc.',
            ["Shop #12", "上海：浦东", "北京", "A, Inc."],
        ),
        "aliases below": ("- 上海:\n    - 沪\n- 北京: [京]\n- 上海: [申]", ["上海", "北京"]),
        "pasted": ("- New\xa0York\n- Zu\u0308rich", ["New York", "Zürich"]),
        "empty": ("[]", []),
    },
)
def test_entries(load, text, entries):
    names = list(load(RULES, {"lists/cities.yaml": text}).rules.lists["cities"].names)
    assert names == ([line[2:] for line in text.split("\n")] if entries is None else entries)


def test_a_text_list_takes_names_as_they_are_typed(load):
    names = [
        "你好，李焕英",
        "电力、热力生产",
        "原神：空月祝福",
        "Shop #12",
        "&pizza",
        "Attn: Li",
        "Cable [2m]",
    ]
    assert list(load(RULES, {"lists/cities.txt": "\n".join(names)}).rules.lists["cities"].names) == names


def test_text_in_values_may_hold_a_colon(load):
    assert load("values: {note: 电话：400-800-8888}").rules.values == {"note": "电话：400-800-8888"}


def test_scalars_are_typed_as_yaml_1_2(load):
    text = "values: {a: [NO, on, true, 010, 12:30, 1e3, -1.5, 0x1F, 0o17, 2026-03-04, ~, '1', !!str 2, .inf]}"
    expected = ["NO", "on", True, "010", "12:30", 1000.0, -1.5, 31, 15, "2026-03-04", None, "1", "2", ".inf"]
    assert repr(load(text).rules.values["a"]) == repr(expected)


def test_anchors_and_merge_keys_and_one_file(tmp_path):
    text = """
        tools:
          a: &base
            parameters: {properties: {n: {type: number, x-unit: kg}}}
            rules: [{field: n, amount: {max: 1}}]
            risk: low
          b: {<<: *base, risk: critical}
    """
    write(tmp_path, {"one.yaml": text, "other.yaml": "["})
    engine = Engine(tmp_path / "one.yaml")
    assert [outcome(engine.check(name, {"n": n})) for name, n in (("a", 1), ("b", 1), ("b", 2))] == [
        {"n": 1},
        "needs_approval",
        "n too_large",
    ]


SCHEMA = obj(
    "n",
    n={"type": "integer", "x": 1, "format": "int32"},
    s={"type": "string", "enum": ["a"], "nullable": True},
)
GEMINI = {
    "type": "OBJECT",
    "properties": {
        "n": {"type": "INTEGER", "enum": ["1"]},
        "s": {"type": "STRING", "nullable": True, "maxLength": "1"},
    },
    "required": ["n"],
}


@pytest.mark.parametrize(
    "definitions",
    [
        [{"type": "function", "function": {"name": "t", "parameters": SCHEMA}}],
        [{"type": "function", "name": "t", "parameters": SCHEMA, "strict": False}],
        [{"name": "t", "input_schema": SCHEMA}],
        [{"functionDeclarations": [{"name": "t", "parameters": GEMINI}]}],
        [{"name": "t", "parametersJsonSchema": SCHEMA}],
        {"tools": [{"toolSpec": {"name": "t", "inputSchema": {"json": SCHEMA}}}, {"cachePoint": {}}]},
        {"tools": [{"name": "t", "inputSchema": SCHEMA}]},
    ],
)
def test_every_providers_definitions(load, definitions):
    imported = load("import: [defs/t.json]\ntools: {t: {}}", {"defs/t.json": definitions})
    for engine in imported, Engine(tools=definitions):
        assert engine.check("t", {"n": 1, "s": None}).status == "pass"
        assert outcome(engine.check("t", {})) == "n missing"
    assert SCHEMA["properties"]["s"]["nullable"] is True


def test_an_sdks_own_objects():
    from google.genai import types

    engine = Engine(
        tools=[types.Tool(function_declarations=[types.FunctionDeclaration(name="t", parameters=GEMINI)])]
    )
    assert outcome(engine.check("t", {"n": 1, "s": "ab"})) == "s too_long"


def test_a_reference_reaches_neither_the_network_nor_a_file(tmp_path):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)

    (tmp_path / "s.json").write_text("{}")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/s.json"
        for schema in {"$ref": url}, {"$schema": url}, {"$ref": (tmp_path / "s.json").as_uri()}:
            with pytest.raises(LoadError, match="nothing is fetched"):
                Engine(tools=[{"name": "t", "parameters": schema}])
        server.shutdown()
    assert requests == []


def test_the_revision_is_of_the_content(load, folder, tmp_path):
    first = load(tool(obj())).status.revision
    assert Engine(folder.rename(tmp_path / "moved")).status.revision == first
    assert load(tool(obj(), risk="low")).status.revision != first
