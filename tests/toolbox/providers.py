"""Each provider's side of the wire, written apart from the code under test."""

import json
from itertools import count

FORMATS = ["openai", "openai-responses", "anthropic", "gemini", "bedrock", "mcp"]
_numbers = count(1)


def response(format, *calls, cut=False):
    """A response with these (name, arguments) calls, or with text if there are none."""
    calls = [(f"call_{next(_numbers)}", name, arguments) for name, arguments in calls]
    match format:
        case "openai":
            made = [
                {"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
                for i, n, a in calls
            ]
            message = {"role": "assistant", **({"tool_calls": made} if made else {"content": "Done."})}
            reason = "length" if cut else "tool_calls" if made else "stop"
            choices = [{"index": 0, "message": message, "finish_reason": reason}]
            return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": choices}
        case "openai-responses":
            made = [
                {
                    "type": "function_call",
                    "id": f"fc_{i}",
                    "call_id": i,
                    "name": n,
                    "arguments": json.dumps(a),
                }
                for i, n, a in calls
            ]
            text = [{"type": "output_text", "text": "Done.", "annotations": []}]
            said = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": text}
            head = {"id": "r", "object": "response", "created_at": 1, "model": "m", "tools": []}
            rest = {"parallel_tool_calls": True, "tool_choice": "auto", "output": made or [said]}
            return head | rest | {"status": "incomplete" if cut else "completed"}
        case "anthropic":
            made = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in calls]
            head = {"id": "m", "type": "message", "role": "assistant", "model": "m"}
            return head | {
                "content": [{"type": "text", "text": "Done."}, *made],
                "stop_reason": "max_tokens" if cut else "tool_use" if made else "end_turn",
                "usage": {"input_tokens": 1, "output_tokens": 1},
            }
        case "gemini":
            made = [{"functionCall": {"id": i, "name": n, "args": a}} for i, n, a in calls]
            content = {"role": "model", "parts": [{"text": "Done."}, *made]}
            return {"candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut else "STOP"}]}
        case "bedrock":
            made = [{"toolUse": {"toolUseId": i, "name": n, "input": a}} for i, n, a in calls]
            return {
                "output": {"message": {"role": "assistant", "content": [{"text": "Done."}, *made]}},
                "stopReason": "max_tokens" if cut else "tool_use" if made else "end_turn",
            }
        case "mcp":
            ((i, n, a),) = calls
            return {"jsonrpc": "2.0", "id": i, "method": "tools/call", "params": {"name": n, "arguments": a}}


def said(format, response):
    """The model's own part of the history."""
    match format:
        case "openai":
            return [response["choices"][0]["message"]]
        case "openai-responses":
            return response["output"]
        case "anthropic":
            return [{"role": "assistant", "content": response["content"]}]
        case "gemini":
            return [response["candidates"][0]["content"]]
        case "bedrock":
            return [response["output"]["message"]]
        case "mcp":
            return [response]


def events(message):
    """A message of any format as (kind, id, text, error flag), where the kind is call, result or text."""
    match message:
        case {"tool_calls": [*calls]}:
            return [("call", call["id"], "", None) for call in calls]
        case (
            {"type": "function_call", "call_id": i}
            | {"type": "tool_use", "id": i}
            | {"toolUse": {"toolUseId": i}}
            | {"method": "tools/call", "id": i}
        ):
            return [("call", i, "", None)]
        case {"functionCall": {"id": i, "name": name}}:
            return [("call", (i, name), "", None)]
        case {"role": "tool", "tool_call_id": i, "content": str(text)} | {
            "type": "function_call_output",
            "call_id": i,
            "output": str(text),
        }:
            return [("result", i, text, None)]
        case {"type": "tool_result", "tool_use_id": i, "content": str(text), "is_error": error} | {
            "jsonrpc": "2.0",
            "id": i,
            "result": {"content": [{"text": text}], "isError": error},
        }:
            return [("result", i, text, error)]
        case {"functionResponse": {"id": i, "name": name, "response": body}}:
            return [("result", (i, name), *body.values(), "error" in body)]
        case {"toolResult": {"toolUseId": i, "content": [{"text": text}]} as body}:
            return [("result", i, text, body.get("status") == "error")]
        case {"content": [*parts]} | {"parts": [*parts]}:
            return [event for part in parts for event in events(part)]
        case {"content": str(text)} | {"text": str(text)}:
            return [("text", None, text, None)]
    raise AssertionError(f"not a message: {message}")


def check_history(format, history):
    """Each call is answered once, in order, before anything else is said, and never with blank text."""
    waiting = []
    for message in history:
        answering = bool(waiting) and format in ("anthropic", "gemini", "bedrock")
        for kind, i, text, _ in events(message):
            if kind == "call":
                waiting.append(i)
            elif kind == "result":
                assert waiting and waiting.pop(0) == i and text.strip(), f"a stray result for {i}"
            else:
                assert not waiting, f"{waiting} not answered"
        assert not answering or (not waiting and message["role"] == "user"), "results must share one message"
    assert not waiting, f"{waiting} not answered"
