"""The tools, resources and prompts that the MCP conformance suite asks for, on the Python SDK.

It is on stdio, or on HTTP if it is given a port.
"""

import asyncio
import sys
import warnings

import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http import EventMessage, EventStore

DATA = "AAAA"  # the suite does not decode it
IMAGE = {"type": "image", "data": DATA, "mimeType": "image/png"}
TITLED = [{"const": "a", "title": "A"}, {"const": "b", "title": "B"}]
CHOICE = {"type": "string", "enum": ["active", "inactive", "pending"]}


def text(words):
    return {"type": "text", "text": str(words)}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "words"}}


def obj(**properties):
    return {"type": "object", "properties": properties}


CONTENT = {
    "test_simple_text": [text("words")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": DATA, "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("words"), IMAGE, embedded("test://mixed-content-resource")],
}
FORMS = {
    "test_elicitation": obj(username={"type": "string"}, email={"type": "string"}),
    "test_elicitation_sep1034_defaults": obj(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status=CHOICE | {"default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": obj(
        untitledSingle=CHOICE,
        titledSingle={"type": "string", "oneOf": TITLED},
        legacyEnum=CHOICE | {"enumNames": ["A", "I", "P"]},
        untitledMulti={"type": "array", "items": CHOICE},
        titledMulti={"type": "array", "items": {"anyOf": TITLED}},
    ),
}
OTHERS = "test_tool_with_logging", "test_tool_with_progress", "test_error_handling", "test_reconnection"
SCHEMAS = dict.fromkeys([*CONTENT, *FORMS, *OTHERS], obj()) | {
    "test_elicitation": obj(message={"type": "string"}),
    "test_sampling": obj(prompt={"type": "string"}),
    "json_schema_2020_12_tool": obj(name={"type": "string"}, address={"$ref": "#/$defs/address"})
    | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": obj(street={"type": "string"}, city={"type": "string"})},
        "additionalProperties": False,
    },
}


async def call_tool(ctx, params):
    name, session, related = params.name, ctx.session, {"related_request_id": ctx.request_id}
    content = CONTENT.get(name, [text("done")])
    if name in FORMS:
        content = [text(await session.elicit_form("Fill this in.", FORMS[name], **related))]
    elif name == "test_sampling":
        asked = types.SamplingMessage(role="user", content=text(params.arguments["prompt"]))
        content = [text(await session.create_message([asked], max_tokens=100, **related))]
    elif name == "test_reconnection" and ctx.close_sse_stream:
        await ctx.close_sse_stream()
        await asyncio.sleep(0.1)
    for step in (0, 50, 100) if name.startswith("test_tool_with") else ():
        if name.endswith("logging"):
            await session.send_log_message("info", f"step {step}", **related)
        else:
            await session.report_progress(step, 100)
        await asyncio.sleep(0.05)
    return types.CallToolResult(content=content, is_error=name == "test_error_handling")


async def read_resource(ctx, params):
    body = {"blob": DATA} if params.uri.endswith("binary") else {"text": f"words at {params.uri}"}
    return types.ReadResourceResult(contents=[{"uri": params.uri, "mimeType": "text/plain", **body}])


async def get_prompt(ctx, params):
    given = params.arguments or {}
    special = {"image": IMAGE, "resource": embedded(given.get("resourceUri", ""))}
    content = special.get(params.name.rpartition("_")[2], text(given))
    return types.GetPromptResult(messages=[{"role": "user", "content": content}])


def always(result):
    async def answer(ctx, params):
        return result

    return answer


class Events(EventStore):
    def __init__(self):
        self._events = []

    async def store_event(self, stream_id, message):
        self._events.append((stream_id, message))
        return str(len(self._events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self._events[int(last_event_id) - 1][0]
        for number, (own, message) in enumerate(self._events, 1):
            if number > int(last_event_id) and own == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


async def on_stdio(server):
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def main():
    warnings.simplefilter("ignore")  # the suite uses features that the SDK has deprecated
    tools = [{"name": name, "description": name, "inputSchema": schema} for name, schema in SCHEMAS.items()]
    about = {"name": "test_simple_prompt", "description": "words"}
    server = Server(
        "conformance",
        version="1",
        on_list_tools=always(types.ListToolsResult(tools=tools)),
        on_call_tool=call_tool,
        on_list_resources=always(
            types.ListResourcesResult(resources=[{"uri": "test://static-text", **about}])
        ),
        on_read_resource=read_resource,
        on_subscribe_resource=always(types.EmptyResult()),
        on_unsubscribe_resource=always(types.EmptyResult()),
        on_set_logging_level=always(types.EmptyResult()),
        on_list_prompts=always(types.ListPromptsResult(prompts=[about])),
        on_get_prompt=get_prompt,
        on_completion=always(types.CompleteResult(completion={"values": ["paris"]})),
    )
    if sys.argv[1:]:
        app = server.streamable_http_app(event_store=Events(), retry_interval=100)
        uvicorn.run(app, port=int(sys.argv[1]), log_level="critical", timeout_graceful_shutdown=1)
    else:
        asyncio.run(on_stdio(server))


if __name__ == "__main__":
    main()
