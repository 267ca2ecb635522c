"""Messages for the model, in each provider's format."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from callvet.schemas.tool_names import Format

Message = dict[str, Any]


class Answer(NamedTuple):
    text: str
    is_error: bool


def to_calls(format: Format, echoes: Sequence[dict[str, Any]], answers: Sequence[Answer]) -> list[Message]:
    """The messages that answer one response's calls."""
    parts = [_part(format, echo, *answer) for echo, answer in zip(echoes, answers, strict=True)]
    if format in ("anthropic", "bedrock", "gemini"):
        return [{"role": "user", "parts" if format == "gemini" else "content": parts}]
    return parts


def news(format: Format, answers: Sequence[Answer]) -> list[Message]:
    """A user message on what came of calls that already have a reply, since no provider takes a second one."""
    if format == "mcp" or not answers:
        return [_part(format, {}, *answer) for answer in answers]
    text = "\n\n".join(answer.text for answer in answers)
    if format in ("bedrock", "gemini"):
        return [{"role": "user", "parts" if format == "gemini" else "content": [{"text": text}]}]
    return [{"role": "user", "content": text}]


def _part(format: Format, echo: dict[str, Any], text: str, is_error: bool) -> Message:
    match format:
        case "openai":
            return {"role": "tool", **echo, "content": text}
        case "openai-responses":
            return {**echo, "output": text}
        case "anthropic":
            return {"type": "tool_result", **echo, "content": text, "is_error": is_error}
        case "gemini":
            return {"functionResponse": {**echo, "response": {"error" if is_error else "output": text}}}
        case "bedrock":  # only some models take a status, so it is sent only where it says something
            status = {"status": "error"} if is_error else {}
            return {"toolResult": {**echo, "content": [{"text": text}], **status}}
        case "mcp":
            content = [{"type": "text", "text": text}]
            result = {"resultType": "complete", "content": content, "isError": is_error}
            return {"jsonrpc": "2.0", **echo, "result": result} if echo else result
