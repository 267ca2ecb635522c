"""The providers' own clients and types."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import botocore.session
import mcp.types
import openai
import pytest
from botocore.validate import validate_parameters
from google.genai import types as genai
from openai.types.chat import ChatCompletion, ChatCompletionMessageParam
from openai.types.responses import Response, ResponseInputItemParam
from pydantic import TypeAdapter

from callvet import Engine, Toolbox
from tests.support import ROOT, obj, table
from tests.toolbox.providers import check_history, events, response

BAD, GOOD = ("weather_query", {"city": "Atlantis"}), ("weather_query", {"city": "Peking"})
LARGE = ("transfer", {"payee": "SH-1001", "amount": 8000, "currency": "CNY"})
PATHS = {"/v1/chat/completions": "openai", "/v1/responses": "openai-responses", "/v1/messages": "anthropic"}


@pytest.fixture(scope="module")
def toolbox():
    with Engine(ROOT / "rules") as engine:
        yield Toolbox(
            engine, {"weather_query": lambda city: f"Sun in {city}", "transfer": lambda **_: "Paid"}
        )


class Provider(BaseHTTPRequestHandler):
    """Slips, mends its call once it has been told what is wrong, and refuses a malformed history."""

    def do_POST(self):
        format, body = PATHS[self.path], json.loads(self.rfile.read(int(self.headers["content-length"])))
        history = body.get("messages") or body["input"]
        try:
            check_history(format, history)
        except AssertionError as error:
            status, reply = 400, {"error": {"message": str(error)}}
        else:
            last = events(history[-1])[-1][2]
            calls = [BAD] if last == "Hello" else [GOOD, LARGE] if "Fix these" in last else []
            status, reply = 200, response(format, *calls)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def clients():
    server = HTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"

    def client(sdk, kind, url):
        return kind(
            base_url=url, api_key="x", max_retries=0, http_client=sdk.DefaultHttpxClient(trust_env=False)
        )

    with (
        client(openai, openai.OpenAI, f"{url}/v1") as one,
        client(anthropic, anthropic.Anthropic, url) as two,
    ):
        yield one, two
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("format", PATHS.values())
def test_a_real_client_completes_a_conversation(clients, toolbox, format):
    session, history, seen = toolbox.session(), [{"role": "user", "content": "Hello"}], []

    def ask():
        options = {"model": "m", "tools": session.tools(format)}
        if format == "openai":
            made = clients[0].chat.completions.create(messages=history, **options)
            history.append(made.choices[0].message)
        elif format == "openai-responses":
            made = clients[0].responses.create(input=history, **options)
            history.extend(made.output)
        else:
            made = clients[1].messages.create(messages=history, max_tokens=99, **options)
            history.append({"role": "assistant", "content": made.content})
        return made

    for _ in range(4):
        if not seen or seen[-1].next == "continue":
            made = ask()
            if not seen:
                with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="not answered"):
                    ask()
            seen.append(session.run(made))
        else:
            seen.append(session.resume(approve=seen[-1].pending))
        history.extend(seen[-1].replies)
    assert [turn.next for turn in seen] == ["continue", "confirm", "continue", "stop"]
    assert [o.result for turn in seen for o in turn.outcomes] == [None, "Sun in 北京", None, "Paid"]


@pytest.mark.parametrize("typed, outcome", [("yes", "Paid"), ("no", "did not approve")])
def test_the_loop_in_the_manual(clients, toolbox, typed, outcome):
    page = (ROOT / "docs/guides/agents.md").read_text("utf-8")
    names, messages = {"input": lambda question: typed}, [{"role": "user", "content": "Hello"}]
    exec(re.search(r'```python title="needs a client"\n(.*?)```', page, re.DOTALL)[1], names)
    assert names["answer"](clients[0], "m", toolbox.session(), messages) == "Done."
    assert outcome in messages[-2]["content"]


def fits(annotation):
    adapter = TypeAdapter(annotation)

    def read(value):  # iterables are validated only as they are read
        if isinstance(value, dict):
            return {key: read(member) for key, member in value.items()}
        return value if isinstance(value, str | bool) else [read(item) for item in value]

    return lambda reply: read(adapter.validate_python(reply))


def fits_bedrock(reply):
    operation = botocore.session.Session().get_service_model("bedrock-runtime").operation_model("Converse")
    validate_parameters({"modelId": "m", "messages": [reply]}, operation.input_shape)
    return reply


def dumped(model):
    return lambda reply: model.model_validate(reply).model_dump(by_alias=True, exclude_none=True)


SDKS = {
    "openai": (ChatCompletion.model_validate, lambda: fits(ChatCompletionMessageParam)),
    "openai-responses": (lambda made: Response.construct(**made), lambda: fits(ResponseInputItemParam)),
    "anthropic": (anthropic.types.Message.model_validate, lambda: fits(anthropic.types.MessageParam)),
    "gemini": (genai.GenerateContentResponse.model_validate, lambda: dumped(genai.Content)),
    "bedrock": (dict, lambda: fits_bedrock),
    "mcp": (
        lambda made: mcp.types.CallToolRequestParams(**made["params"]),
        lambda: dumped(mcp.types.CallToolResult),
    ),
}


@pytest.mark.parametrize("format", SDKS)
def test_objects_are_read_and_replies_fit_the_sdks_types(toolbox, format):
    session, parse, through_sdk = toolbox.session(), SDKS[format][0], SDKS[format][1]()
    turns = [session.run(parse(response(format, call))) for call in (GOOD, BAD, LARGE)]
    turns.append(session.resume(approve=turns[-1].pending))
    assert [turn.outcomes[0].status for turn in turns] == ["done", "rejected", "pending", "done"]
    for turn in turns:
        assert [through_sdk(reply) for reply in turn.replies] == turn.replies != []
    if format != "mcp":
        assert session.run(parse(response(format, GOOD, cut=True))).outcomes[0].status == "rejected"


@pytest.fixture
def session():
    engine = Engine(tools=[{"name": name, "input_schema": obj()} for name in ("t", "n.t")])
    return Toolbox(engine, dict.fromkeys(("t", "n.t"), lambda: "ok")).session()


GEMINI_REPLY = {"role": "user", "parts": [{"functionResponse": {"name": "t", "response": {"output": "ok"}}}]}
MCP_RESULT = {"resultType": "complete", "content": [{"type": "text", "text": "ok"}], "isError": False}
ECHOED = {"call_id": "c", "name": "t", "namespace": "n", "caller": {"type": "program", "caller_id": "p"}}


@table(
    "given, replies",
    {
        "gemini in snake case, with no id or arguments": (
            {
                "candidates": [
                    {"content": {"parts": [{"function_call": {"name": "t"}}]}, "finish_reason": "STOP"}
                ]
            },
            [GEMINI_REPLY],
        ),
        "a blocked gemini prompt": ({"promptFeedback": {"blockReason": "SAFETY"}}, []),
        "no choices": ({"choices": []}, []),
        "a namespace and a caller": (
            {"output": [{"type": "reasoning"}, {"type": "function_call", "arguments": "{}", **ECHOED}]},
            [{"type": "function_call_output", "output": "ok", **ECHOED}],
        ),
        "a custom call": (
            {"output": [{"type": "custom_tool_call", "call_id": "c", "name": "t", "input": "{}"}]},
            [{"type": "custom_tool_call_output", "call_id": "c", "output": "ok"}],
        ),
        "a tool that bedrock runs": (
            {
                "stopReason": "end_turn",
                "output": {"message": {"content": [{"toolUse": {"name": "t", "type": "server_tool_use"}}]}},
            },
            [],
        ),
        "mcp parameters": ({"name": "t"}, [MCP_RESULT]),
        "an mcp request object": (mcp.types.CallToolRequest(params={"name": "t"}), [MCP_RESULT]),
        "json-rpc id 0": (
            {"id": 0, "method": "tools/call", "params": {"name": "t"}},
            [{"jsonrpc": "2.0", "id": 0, "result": MCP_RESULT}],
        ),
    },
)
def test_corners_of_the_formats(session, given, replies):
    assert session.run(given).replies == replies


def test_a_call_that_the_provider_could_not_parse_is_an_attempt(session):
    garbled = genai.GenerateContentResponse(candidates=[{"finish_reason": "MALFORMED_FUNCTION_CALL"}])
    turns = [session.run(garbled) for _ in range(3)]
    assert [turn.next for turn in turns] == ["continue", "continue", "stop"]
    assert "was malformed" in turns[0].replies[0]["parts"][0]["text"]
    assert turns[2].user_message == "This was not done. The request could not be understood."


@pytest.mark.parametrize("reason", [None, "error"])
@pytest.mark.parametrize("format", ["openai", "anthropic", "bedrock"])
def test_a_stream_that_broke_off_runs_nothing(session, format, reason):
    made = response(format, ("t", {}))
    holder = made["choices"][0] if format == "openai" else made
    holder[{"openai": "finish_reason", "anthropic": "stop_reason", "bedrock": "stopReason"}[format]] = reason
    assert session.run(made).outcomes[0].status == "rejected"


def test_a_paused_turn_goes_on(session):
    assert session.run({"content": [], "stop_reason": "pause_turn"}).next == "continue"


@table(
    "given",
    {
        "nothing": None,
        "text": "hello",
        "a message": {"role": "assistant", "tool_calls": []},
        "a chunk": {"choices": [{"delta": {}}]},
        "one block": {"type": "tool_use", "id": "1", "name": "t", "input": {}},
    },
)
def test_what_is_not_a_whole_response(session, given):
    with pytest.raises(TypeError, match="not a whole response"):
        session.run(given)
