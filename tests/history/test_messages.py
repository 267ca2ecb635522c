import json

import anthropic.types
import mcp.types
import openai.types.chat
import openai.types.responses
import pytest
from google.genai import types as genai

from callvet import Engine, Toolbox
from callvet.history.history import ForgottenError, History, Tools
from callvet.integrations.transcripts import Transcript
from tests.support import obj, table, write
from tests.toolbox.providers import FORMATS, response, said

ALL = Tools(("*",))
ORDER = {"id": "W1", "owner": "ada_7"}
TEXT = json.dumps(ORDER)
READ = {"tool": "get_order", "arguments": {"id": "W1"}, "result": ORDER}
CALL = ("get_order", {"id": "W1"})


def from_user(format, text):
    if format == "gemini":
        return [{"role": "user", "parts": [{"text": text}]}]
    content = {"bedrock": [{"text": text}], "openai-responses": [{"type": "input_text", "text": text}]}
    return [] if format == "mcp" else [{"role": "user", "content": content.get(format, text)}]


@pytest.fixture
def session(tmp_path):
    def get_order(id):
        return {"id": id, "owner": "ada_7"} if id == "W1" else 1 / 0

    rules = [{"field": "to", "one_of": ["acme"]}, {"require": "amount < 9", "otherwise": "confirm"}]
    tools = {
        "get_order": {"parameters": obj(id="string")},
        "pay": {"parameters": obj("amount", to="string", amount="number"), "rules": rules},
    }
    write(tmp_path, {"r.yaml": {"tools": tools}})
    with Engine(tmp_path) as engine:
        yield Toolbox(engine, {"get_order": get_order, "pay": lambda **_: {"receipt": "R5"}}).session()


def exchange(session, format, *calls):
    made = response(format, *calls)
    turn = session.run(made)
    return [*said(format, made), *turn.replies], turn


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_gives_the_same_history(session, format):
    messages = from_user(format, "Cancel U1")
    for call in CALL, ("get_order", {"id": "W9"}), ("pay", {"to": "EVIL", "amount": 1}):
        messages += exchange(session, format, call)[0]
    messages += exchange(session, format, ("pay", {"to": "ACME", "amount": "1"}))[0]
    history = History.from_messages(messages)
    assert [(c["tool"], c["result"]) for c in history.calls(ALL)] == [
        ("get_order", ORDER),
        ("pay", {"receipt": "R5"}),
    ]
    assert history.user_said("U1") == (format != "mcp") and history.results_mention("ada_7", ALL)
    for value in "Done", "W9", "EVIL", "acme":
        assert not history.user_said(value) and not history.results_mention(value, ALL)


@pytest.mark.parametrize("format", FORMATS[:-1])
@pytest.mark.parametrize("approved", [True, False])
def test_the_report_of_an_approval_is_no_source_but_its_call_counts(session, format, approved):
    messages, turn = exchange(session, format, ("pay", {"to": "acme", "amount": 77}))
    news = session.resume(**{"approve" if approved else "deny": turn.pending}).replies
    history = History.from_messages(messages + news)
    assert not any(history.user_said(v) or history.results_mention(v, ALL) for v in ("acme", 77, "R5"))
    assert (
        history.calls(ALL)
        == [{"tool": "pay", "arguments": {"to": "acme", "amount": 77}, "result": None}] * approved
    )
    assert History.from_messages(news).calls(ALL) == []


def gemini(role, key, **body):
    return {"role": role, "parts": [{key: {"name": "get_order", **body}}]}


def blocks(role, **block):
    return {"role": role, "content": [block]}


def chat_call(id="c"):
    body = {"name": "get_order", "arguments": '{"id": "W1"}'}
    return {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": body}]}


ITEM = {"type": "function_call", "call_id": "c", "name": "get_order", "arguments": '{"id": "W1"}'}
USE = {"type": "tool_use", "id": "c", "name": "get_order", "input": {"id": "W1"}}
BEDROCK = blocks("assistant", toolUse={"toolUseId": "c", "name": "get_order", "input": {"id": "W1"}})
GEMINI = gemini("model", "functionCall", args={"id": "W1"})
PARAMS = {"name": "get_order", "arguments": {"id": "W1"}}
RPC = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": PARAMS}
PART = {"type": "text", "text": TEXT}

WORKED = {
    "chat, objects": [
        openai.types.chat.ChatCompletionMessage(**chat_call()),
        {"role": "tool", "tool_call_id": "c", "content": [PART]},
    ],
    "chat, the older form": [
        {"role": "assistant", "function_call": {"name": "get_order", "arguments": '{"id": "W1"}'}},
        {"role": "function", "name": "get_order", "content": TEXT},
    ],
    "chat, an id used again": [
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "never_answered"}}]},
        chat_call(),
        {"role": "tool", "tool_call_id": "c", "content": TEXT},
    ],
    "responses, objects": [
        openai.types.responses.ResponseReasoningItem(id="r", type="reasoning", summary=[]),
        openai.types.responses.ResponseFunctionToolCall(**ITEM),
        {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_text", "text": TEXT}]},
    ],
    "responses, a hosted server": [ITEM | {"type": "mcp_call", "output": TEXT, "error": None}],
    "anthropic, objects and an image": [
        {"role": "assistant", "content": [anthropic.types.ToolUseBlock(**USE)]},
        blocks("user", type="tool_result", tool_use_id="c", content=[PART, {"type": "image", "source": {}}]),
    ],
    "gemini, objects": [
        genai.Content.model_validate(GEMINI),
        genai.Content(
            parts=[genai.Part.from_function_response(name="get_order", response={"result": ORDER})]
        ),
    ],
    "gemini, a bare response": [GEMINI, gemini("tool", "functionResponse", response=ORDER)],
    "gemini, interactions": [
        {"type": "function_call", "id": "c", **PARAMS},
        {"type": "function_result", "call_id": "c", "result": ORDER},
    ],
    "bedrock, json": [BEDROCK, blocks("user", toolResult={"toolUseId": "c", "content": [{"json": ORDER}]})],
    "mcp, objects": [
        mcp.types.CallToolRequestParams(**PARAMS),
        mcp.types.CallToolResult(content=[mcp.types.TextContent(text=TEXT)]),
    ],
    "mcp, request objects": [
        mcp.types.JSONRPCRequest(**RPC),
        mcp.types.JSONRPCResponse(jsonrpc="2.0", id=1, result={"content": [PART]}),
    ],
    "mcp, structured": [
        PARAMS,
        {"content": [{"type": "text", "text": "Found."}], "structuredContent": ORDER},
    ],
    "mcp, among other messages": [
        RPC,
        {"jsonrpc": "2.0", "id": 2, "method": "tools/list"},
        {"jsonrpc": "2.0", "id": 2, "result": {"tools": []}},
        {"jsonrpc": "2.0", "id": 1, "result": {"content": [PART]}},
    ],
    "events": [{"assistant": "Looking."}, READ],
}
FAILED = {
    "anthropic": [
        blocks("assistant", **USE),
        blocks("user", type="tool_result", tool_use_id="c", content=TEXT, is_error=True),
    ],
    "gemini": [GEMINI, gemini("user", "functionResponse", response={"error": ORDER})],
    "bedrock": [
        BEDROCK,
        blocks("user", toolResult={"toolUseId": "c", "content": [{"json": ORDER}], "status": "error"}),
    ],
    "mcp": [PARAMS, mcp.types.CallToolResult(content=[mcp.types.TextContent(text=TEXT)], is_error=True)],
    "mcp, a protocol error": [RPC, {"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": TEXT}}],
    "mcp, a question": [RPC, {"jsonrpc": "2.0", "id": 1, "result": {"resultType": "input_required"}}],
    "events": [READ | {"error": True}],
    "no reply yet": [chat_call()],
    "a reply to no call": [{"role": "tool", "tool_call_id": "c", "content": TEXT}],
    "the model's own text": [
        {"role": "assistant", "content": TEXT},
        {"role": "model", "parts": [{"text": TEXT}]},
    ],
    "the system's": [{"role": "system", "content": TEXT}, {"role": "developer", "content": [PART]}],
    "an attached document": [blocks("user", type="document", source={"type": "text", "data": TEXT})],
}


@table("messages", WORKED)
def test_a_call_that_worked(messages):
    history = History.from_messages(messages)
    assert history.calls(ALL) == [READ] and not history.user_said("ada_7")


@table("messages", FAILED)
def test_what_is_no_source(messages):
    history = History.from_messages(messages)
    assert history.calls(ALL) == [] and not history.user_said("ada_7")


def test_calls_without_ids_are_answered_in_order():
    calls = [{"functionCall": {"name": "get", "args": {"n": n}}} for n in (1, 2)]
    replies = [{"functionResponse": {"name": "get", "response": {"output": n * 10}}} for n in (1, 2)]
    history = History.from_messages(["Hello U1", {"role": "model", "parts": calls}, {"parts": replies}])
    assert [(c["arguments"]["n"], c["result"]) for c in history.calls(ALL)] == [(1, 10), (2, 20)]
    assert history.user_said("U1")


def test_a_result_in_several_parts_is_a_list():
    assert History.from_messages([PARAMS, {"content": [PART, PART]}]).calls(ALL)[0]["result"] == [
        ORDER,
        ORDER,
    ]


def test_a_reply_whose_call_was_trimmed_away_counts_but_is_not_read():
    history = History.from_messages(
        [READ, gemini("user", "functionResponse", response={"id": "W1", "x": "X2"})]
    )
    assert len(history.calls(ALL)) == 2 and not history.results_mention("X2", ALL)
    with pytest.raises(ForgottenError):
        history.latest(ALL, "id", "W1")


@pytest.mark.parametrize(
    "message", [None, 5, {}, {"choices": []}, {"user": None}, {"tool": 1}, {"role": [1]}]
)
def test_a_message_of_no_known_format_is_refused(message):
    history = History()
    with pytest.raises(ValueError, match="item 1 of the history"):
        history.extend([READ, message])
    assert history.calls(ALL) == []


def test_an_adapters_transcript_reads_each_message_once_and_follows_edits():
    transcript, messages = Transcript(), [{"user": "U1"}, chat_call()]
    first = transcript.history_of(messages)
    messages.append({"role": "tool", "tool_call_id": "c", "content": TEXT})
    assert transcript.history_of(messages) is first and first.calls(ALL) == [READ]
    edited = transcript.history_of([{"user": "U2"}, *messages[1:]])
    assert edited.user_said("U2") and not edited.user_said("U1") and edited.calls(ALL) == [READ]
    assert transcript.history_of([5]) == [5] and transcript.history_of(messages).user_said("U1")
