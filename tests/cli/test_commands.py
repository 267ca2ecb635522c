import json
import os
import subprocess
import sys

import jsonschema
import pytest
import yaml

from callvet import Status
from tests.support import ROOT, callvet, obj, table, tool, write

DEMO = ROOT / "rules"
ROW = '{"id": "a", "tool": "weather_query", "arguments": {"city": "上海"}}'


def printed(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_demo_shows_every_verdict_whatever_the_year():
    now, later = (
        printed(callvet("check", DEMO, DEMO / "calls.jsonl", "--json", *more))
        for more in ([], ["--now", "2040-01-01"])
    )
    assert {row["status"] for row in now} == set(Status)
    assert [row["status"] for row in now] == [row["status"] for row in later]
    assert "No example triggers" not in (done := callvet("test", DEMO)).stdout and done.returncode == 0


def test_the_table_and_its_summary():
    done = callvet("check", DEMO, DEMO / "calls.jsonl")
    lines = done.stdout.splitlines()
    assert lines[0].split() == ["id", "tool", "verdict", "why"]
    assert (lines[-1], done.returncode) == ("14 checked: 2 pass, 1 warn, 3 corrected, 1 confirm, 7 reject", 1)


@pytest.mark.parametrize("city, status", [("沪", 0), ("Mars", 1)])
def test_one_call(city, status):
    done = callvet(
        "check", DEMO, "--tool", "weather_query", "--arguments", json.dumps({"city": city}), "--json"
    )
    assert (done.returncode, printed(done)[0]["ok"]) == (status, not status)


def test_a_bad_row_is_reported_with_its_line_and_the_rest_go_on(tmp_path):
    bad = [
        "{",
        "[]",
        '{"tool": "a"}',
        ROW[:-1] + ', "now": "soon"}',
        ROW[:-1] + ', "context": 5}',
        "[" * 10**5,
        ROW[:-1] + ', "tool": "b"}',
    ]
    write(
        tmp_path,
        {"c.jsonl": "\n".join([ROW, "", *bad, ""]).encode() + ROW.encode("gbk") + b"\n" + ROW.encode()},
    )
    done = callvet("check", DEMO, tmp_path / "c.jsonl", "--json")
    assert [row.get("line", row["ok"]) for row in printed(done)] == [True, *range(3, 11), True]
    assert "UTF-8" in printed(done)[-2]["error"] and done.returncode == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_calls_file_from_windows(tmp_path, encoding):
    write(tmp_path, {"c.jsonl": f"{ROW}\r\n\r\n{ROW} \r\n".encode(encoding)})
    assert [row["status"] for row in printed(callvet("check", DEMO, tmp_path / "c.jsonl", "--json"))] == [
        "pass"
    ] * 2


@pytest.mark.parametrize("start, encoding, end", [(b"\0" * 4, "utf-8", b"{"), (b"", "utf-16", b"{")])
def test_a_calls_file_after_a_crash(tmp_path, start, encoding, end):
    row = '{"tool": "weather_query", "arguments": {"city": "北京"}}\n'
    (tmp_path / "calls").write_bytes(start + row.encode(encoding) + end)
    done = callvet("check", DEMO, tmp_path / "calls", "--json")
    assert [row["ok"] for row in printed(done)] == [True, False]


def test_standard_input_is_answered_row_by_row():
    command = [sys.executable, "-m", "callvet", "check", DEMO, "-", "--json"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        for _ in range(2):
            print(ROW, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == "a"
    assert process.returncode == 0


def test_a_long_file_shows_progress():
    assert "50,000 lines" in callvet("check", DEMO, "-", input="\n" * 50_000 + ROW).stderr


def test_a_models_text_cannot_steer_the_terminal():
    row = {"id": "\x1b[2J", "tool": "\x1b]0;x\x07", "arguments": {}}
    rows = [row, row | {"tool": "weather_query", "arguments": {"city": "\x9b2J", "\x1b[1m": "\r"}}]
    assert (
        callvet("check", DEMO, "-", input="\n".join(map(json.dumps, rows)))
        .stdout.replace("\n", "")
        .isprintable()
    )


@table(
    "arguments, words",
    {
        "no calls": (["check", DEMO], "give either"),
        "no such calls": (["check", DEMO, "gone.jsonl"], "gone.jsonl"),
        "no such rules": (["test", "gone"], "no such file or folder"),
        "broken rules": (["check", "bad.yaml", "--tool", "t"], 'bad.yaml:1:1: "tool" is not a key'),
        "no such tools": (["export", DEMO, "--format", "mcp", "--tools", "gone.json"], "gone.json:1:1"),
        "no such plugin": (["test", DEMO, "--plugin", "gone"], "No module named 'gone'"),
        "not a plugin": (["test", DEMO, "--plugin", "json"], "@rule"),
        "init from nothing": (["init", "r", "--from", "bad.yaml"], "not valid JSON"),
    },
)
def test_broken_rules_and_usage_exit_with_2(tmp_path, arguments, words):
    write(tmp_path, {"bad.yaml": "tool: {}"})
    done = callvet(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr


def test_tools_plugins_and_budgets_that_are_not_spent(tmp_path):
    files = {
        "defs.json": [{"name": "t", "parameters": obj("id", id="string")}],
        "mine.py": "import callvet\n@callvet.lookup('find')\nasync def find(key): return key == 'a'",
        "r/r.yaml": "tools: {t: {rules: [{require: find(id)}, {id: b, budget: {max: 1, per: hour}}]}}",
        "c.jsonl": "\n".join(json.dumps({"tool": "t", "arguments": {"id": key}}) for key in "aab"),
    }
    write(tmp_path, files)
    done = callvet(
        "check", "r", "c.jsonl", "--tools", "defs.json", "--plugin", "mine", "--json", cwd=tmp_path
    )
    assert [row["status"] for row in printed(done)] == ["pass", "pass", "reject"]
    assert not (tmp_path / ".callvet").exists()


def test_examples_that_fail_and_rules_that_none_triggers(tmp_path):
    rules = """
        tools:
          t:
            parameters: {properties: {id: {type: string}}}
            rules:
              - {id: mine, require: find(id).owner == context.user}
              - {id: idle, require: id != 'never'}
            examples:
              - {arguments: {id: a}, context: {user: u}, lookups: {find: {owner: u}}, expect: pass}
              - {arguments: {id: b}, context: {user: u}, lookups: {find: {owner: u}, find('b'): {owner: v}},
                 expect: reject, rule: mine}
              - {arguments: {id: a}, context: {user: v}, lookups: {find: {owner: u}}, expect: pass}
              - {arguments: {id: 1}, context: {user: u}, lookups: {find: {owner: u}},
                 expect: corrected, result: {id: 1}}
              - {arguments: {id: []}, expect: reject, rule: idle}
              - {arguments: {id: a}, lookups: {find: {owner: u}}, expect: reject}
    """
    write(
        tmp_path,
        {"r.yaml": rules, "mine.py": "import callvet\nfind = callvet.lookup('find')(lambda key: 1 / 0)"},
    )
    done = callvet("test", "r.yaml", "--plugin", "mine.py", cwd=tmp_path)
    assert [line for line in done.stdout.splitlines() if not line.startswith("  - ")] == [
        "r.yaml:11: t: expected pass, got reject",
        'r.yaml:12: t: expected the result {"id": 1}, got {"id": "1"}',
        "r.yaml:14: t: expected the rule idle to fire; these did: schema",
        "r.yaml:15: t: a rule or lookup failed instead of judging; give the example its context and lookups",
        "No example triggers these rules:",
        "  r.yaml:6: idle",
        "No mistakes in the files (tools: 1, rules: 2, lists: 0). Examples: 2 passed, 4 failed.",
    ]
    assert done.returncode == 1


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_watch_says_what_changed_even_after_a_broken_start(folder):
    write(folder, {"r.yaml": tool(obj(), values={"cap": 1}), "lists/cities.txt": ""})
    command = [sys.executable, "-m", "callvet", "test", folder, "--watch"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    ) as process:
        steps = [
            ({}, "Watching", "Watching for saves. Press Ctrl+C to stop."),
            (
                {"lists/cities.txt": "北京\n南京"},
                "No mis",
                "No mistakes in the files (tools: 1, rules: 0, lists: 1). Examples: 0 passed, 0 failed.",
            ),
            ({"lists/cities.txt": "北京\n广州"}, "cities", "cities: added 广州, removed 南京"),
            ({"r.yaml": tool(obj(), values={"cap": 2})}, "values", "values.cap: 1 became 2"),
        ]
        try:
            for files, start, expected in steps:
                write(folder, files)
                assert next(line for line in process.stdout if line.startswith(start)) == expected + "\n"
        finally:
            process.terminate()


def test_init_writes_a_folder_that_passes_and_never_overwrites(tmp_path):
    assert callvet("init", "r", cwd=tmp_path).returncode == 0
    done = callvet("test", "r", cwd=tmp_path)
    assert done.returncode == 0 and "No example triggers" not in done.stdout
    assert (
        (tmp_path / "r/tools.yaml")
        .read_text("utf-8")
        .startswith("# yaml-language-server: $schema=callvet.schema.json")
    )
    assert (tmp_path / "r/callvet.schema.json").read_text() == callvet("schema").stdout
    (tmp_path / "r/tools.yaml").write_text("mine")
    assert callvet("init", "r", cwd=tmp_path).returncode == 2
    assert (tmp_path / "r/tools.yaml").read_text() == "mine"


def test_init_from_definitions_and_export_them_again(tmp_path):
    definitions = [
        {"name": name, "inputSchema": obj(**{"a\nb: c": "string"})} for name in ("math.hypot", "null", "a")
    ]
    write(tmp_path, {"defs.json": definitions})
    assert callvet("init", "r", "--from", "defs.json", cwd=tmp_path).returncode == 0
    assert json.loads(callvet("export", "r", "--format", "mcp", cwd=tmp_path).stdout) == definitions


def test_the_published_schema_takes_good_files_and_underlines_typos():
    schema = json.loads(callvet("schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    editor = jsonschema.Draft7Validator(schema)
    for path in [*DEMO.glob("*.yaml"), *(ROOT / "engine/callvet/cli/starter").glob("*.yaml")]:
        editor.validate(json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str)))
    for rule in {"oneof": []}, {"amount": {"maxx": 1}}, {"one_of": {"list": "a", "fuzzy": ["typos"]}}:
        assert not editor.is_valid(tool({}, rule))
