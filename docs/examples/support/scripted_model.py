"""Stands in for a provider's API, in the form of Anthropic's. It makes the call that the user spells out."""

import json


def respond(messages: list[dict], tools: list[dict]) -> dict:
    """`refund {"order_id": "N-1", "amount": 5}` becomes that call, and a call's result is repeated to the user."""
    last = messages[-1]["content"]
    if isinstance(last, list):
        return _message("end_turn", {"type": "text", "text": last[0]["content"]})
    name, brace, arguments = last.partition(" {")
    if not brace:
        return _message(
            "end_turn", {"type": "text", "text": f"I can: {', '.join(t['name'] for t in tools)}."}
        )
    return _message(
        "tool_use", {"type": "tool_use", "id": "call_1", "name": name, "input": json.loads("{" + arguments)}
    )


def _message(stop_reason: str, block: dict) -> dict:
    return {"type": "message", "role": "assistant", "stop_reason": stop_reason, "content": [block]}
