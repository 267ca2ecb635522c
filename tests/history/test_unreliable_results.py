"""Results that must not vouch for a value, or let an older record stand."""

import json

import pytest

from callvet import Engine, History
from tests.support import obj, outcome, table, tool

PENDING = {"require": "get(latest('t', 'id', id), 'status') == 'pending'"}
SEEN = {"field": "id", "seen": ["results"]}
SCHEMA = obj("id", id="string")


def checked(rule, *results, **options):
    events = [{"tool": "t", "arguments": {"id": "沪一"}, "result": result} for result in results]
    return outcome(Engine(tool(SCHEMA, rule), **options).check("t", {"id": "W1"}, history=events))


@table(
    "newer, expected",
    {
        "NaN": ('{"id": "W1", "status": "shipped", "w": NaN, "x": -Infinity}', "not_met"),
        "a key twice": ('{"id": "W1", "status": "shipped", "w": 1, "w": 2}', "rule_error"),
        "too deep": ('{"id": "W1", "w": ' + "[" * 70 + "]" * 70 + "}", "rule_error"),
        "cut off": ('[{"id": "W1", "status": "ship', "rule_error"),
        "prose": ("[Note] The id is unchanged.", {"id": "W1"}),
    },
)
def test_an_older_record_does_not_stand_in_for_one_that_cannot_be_read(newer, expected):
    assert checked(PENDING, '{"id": "W1", "status": "pending", "note": "NaN"}', newer) == expected


@table(
    "result, is_source",
    {
        "a plain result": ('{"asked": "W1"}', True),
        "an echo of a correction": (
            '{"asked": "W1"}\n\nt was accepted with these corrections:\n- id: "沪一" became "W1".',
            False,
        ),
        "the same in Chinese": (
            '{"asked": "W1"}\n\nt 已通过，并作了以下更正：\n- id: "沪一" 已改为 "W1"。',
            False,
        ),
        "another correction": (
            '{"asked": "W1"}\n\nt was accepted with these corrections:\n- n: "2" became 2.',
            True,
        ),
        "the Agents SDK's error": ("An error occurred while running the tool. Error: try W1", False),
        "an MCP server's error": ("Error executing tool t: try W1", False),
    },
)
def test_what_is_a_source(result, is_source):
    assert checked(SEEN, result) == ({"id": "W1"} if is_source else "id not_seen")


def test_a_record_whose_type_is_file_is_no_attachment():
    call = {"role": "assistant", "tool_calls": [{"id": "1", "name": "t", "args": {}}]}
    reply = {"role": "tool", "tool_call_id": "1", "content": [{"type": "file", "id": "W1"}]}
    assert Engine(tool(SCHEMA, SEEN)).check("t", {"id": "W1"}, history=[call, reply]).ok


def test_a_misspelt_key_of_an_event_is_refused():
    with pytest.raises(ValueError, match="item 0"):
        History.from_messages([{"tool": "t", "reslt": "W1"}])


def test_asking_whether_there_was_a_call_logs_no_result(tmp_path):
    log = tmp_path / "log"
    assert checked({"require": "calls('t') == []"}, {"note": "a stranger's words"}, log=log) == "not_met"
    assert "stranger" not in json.dumps(json.loads(log.read_text()))
