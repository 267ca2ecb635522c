"""Reading a conversation from any provider's messages, which may be an SDK's objects or dicts."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from callvet.history.events import Called, Event, Gap, called, said
from callvet.history.own_words import calls_reported, is_refusal
from callvet.reading.members import get, has
from callvet.reading.text import misspelt

_TEXT_TYPES = (None, "text", "input_text", "output_text")
_CALL_TYPES = ("function_call", "custom_tool_call", "tool_use", "mcp_tool_use", "server_tool_use")
_REPLY_TYPES = ("function_call_output", "custom_tool_call_output", "function_result")
_MEDIA_TYPES = (
    *("image", "image_url", "input_image", "audio", "file", "input_file", "document"),
    *("resource", "resource_link", "search_result", "web_search_result", "tool_reference"),
)
_MEDIA_KEYS = (
    *("source", "data", "base64", "url", "uri", "image_url", "resource", "tool_name"),
    *("file", "file_id", "file_data", "file_url"),
)
_EVENT_KEYS = {"user", "assistant", "tool", "arguments", "result", "error"}
# The role of a message that gives it as its `type`, as LangChain's do.
_ROLES = {
    "human": "user",
    "user_input": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
}


class MessageReader:
    """Pairs each reply with its call. A call that has no reply yet is kept until a later message brings one."""

    def __init__(self) -> None:
        # Each call's tool and arguments, by its id, or by the tool's name where a format has no ids.
        self._unanswered: dict[Any, deque[tuple[str, Any]]] = {}
        self._in_message: set[Any] = set()
        self._refused: set[str] = set()  # tools with a refused call, which a person may yet approve or mend

    def read(self, messages: Iterable[Any]) -> Iterator[Event | Gap]:
        """Raises ValueError for a message of no known format: to pass over it could hide a call that ran."""
        for position, message in enumerate(messages):
            self._in_message = set()
            try:
                yield from self._message(message)
            except (TypeError, ValueError):
                raise ValueError(
                    f"item {position} of the history is not a message of OpenAI, Anthropic, Gemini, Bedrock or "
                    "MCP, nor an event such as {user: ...} or {tool: ..., arguments: ..., result: ...}"
                ) from None

    def _message(self, message: Any) -> Iterator[Event | Gap]:
        kind = get(message, "type")
        role = get(message, "role") or _ROLES.get(kind)
        if not isinstance(role, str | None):
            raise TypeError
        if isinstance(message, Called | Gap):  # from an adapter's own record
            yield message
        elif get(get(message, "additional_kwargs"), "lc_source") == "summarization":
            yield Gap()  # LangChain has put the model's summary, as a user message, in place of earlier messages
        elif isinstance(message, str):  # as Gemini takes it
            yield from self._user(message)
        elif role in ("tool", "function") and not has(message, "parts"):
            error = True if get(message, "status") == "error" else None
            key = get(message, "tool_call_id") or get(message, "name")
            yield from self._reply(key, get(message, "name"), parts_of(get(message, "content")), error)
        elif role or (has(message, "parts") and not has(message, "kind")):
            yield from self._turn(message, role or "user")
        elif kind or get(message, "functionCall", "function_call", "functionResponse", "function_response"):
            yield from self._block(message, None)
        elif isinstance(message, Mapping) and message.keys() & {"user", "assistant", "tool"}:
            yield from self._event(message)
        else:
            yield from self._mcp(message)

    def _event(self, event: Mapping[str, Any]) -> Iterator[Event | Gap]:
        if any(
            isinstance(key, str) and misspelt(key, known)
            for key in event.keys() - _EVENT_KEYS
            for known in _EVENT_KEYS
        ):
            raise ValueError
        if "user" in event:
            if not isinstance(event["user"], str | int | float):
                raise TypeError
            yield from self._user(str(event["user"]))
        elif "tool" in event:
            if not isinstance(event["tool"], str):
                raise TypeError
            self._call(None, event["tool"], event.get("arguments"))
            yield from self._reply(event["tool"], None, [event.get("result")], event.get("error"))

    def _turn(self, message: Any, role: str) -> Iterator[Event | Gap]:
        # Beside `tool_calls`, LangChain's content repeats the calls, and after a stream without their arguments.
        content = None if get(message, "tool_calls") else get(message, "content", "parts")
        for block in content if isinstance(content, list | tuple) else [content] if content else ():
            yield from self._block(block, role)
        if role == "assistant":
            for call in get(message, "tool_calls") or ():
                body = get(call, "function", "custom") or call
                self._call(get(call, "id"), get(body, "name"), get(body, "arguments", "input", "args"))
            if call := get(message, "function_call"):
                self._call(None, get(call, "name"), get(call, "arguments"))

    def _block(self, block: Any, role: str | None) -> Iterator[Event | Gap]:
        """A part of a message, or an item of OpenAI Responses. Files and images are not the user's own words."""
        kind = get(block, "type")
        if (text := _text(block)) is not None:
            if role == "user":
                yield from self._user(text)
        elif kind in _CALL_TYPES:
            name, space = get(block, "name"), get(block, "namespace")
            name = f"{space}.{name}" if space else name
            self._call(get(block, "call_id", "id"), name, get(block, "arguments", "input"))
        elif kind in _REPLY_TYPES:
            parts = parts_of(get(block, "output", "result"))
            yield from self._reply(get(block, "call_id"), get(block, "name"), parts, get(block, "is_error"))
        elif kind == "mcp_call":  # which OpenAI runs itself
            if get(block, "output") is not None and not get(block, "error"):
                yield called(str(get(block, "name")), get(block, "arguments"), [get(block, "output")])
        elif isinstance(kind, str) and kind.endswith("tool_result"):
            content = get(block, "content")
            error = str(get(content, "type")).endswith("_error") or get(block, "is_error")
            yield from self._reply(get(block, "tool_use_id"), None, parts_of(content), error)
        elif call := get(block, "functionCall", "function_call", "toolUse"):
            self._call(get(call, "id", "toolUseId"), get(call, "name"), get(call, "args", "input"))
        elif reply := get(block, "toolResult"):
            error = {"error": True, "success": False}.get(get(reply, "status"))
            yield from self._reply(get(reply, "toolUseId"), None, parts_of(get(reply, "content")), error)
        elif reply := get(block, "functionResponse", "function_response"):
            name, body = get(reply, "name"), get(reply, "response")
            key = get(reply, "id") if get(reply, "id") in self._unanswered else name
            error = True if get(body, "error") else None
            yield from self._reply(key, name, [_unwrapped(body, "output", "result", "content")], error)

    def _mcp(self, message: Any) -> Iterator[Event | Gap]:
        """JSON-RPC messages, or the bare parameters of `tools/call` followed by its bare result."""
        key = ("mcp", get(message, "id"))
        if method := get(message, "method"):
            if method == "tools/call":
                params = get(message, "params")
                self._call(key, get(params, "name"), get(params, "arguments"))
        elif has(message, "jsonrpc") or has(message, "content", "structuredContent"):
            result = get(message, "result") if has(message, "jsonrpc") else message
            if get(result, "resultType", "result_type") not in (None, "complete") or result is None:
                self._unanswered.pop(key, None)
            else:
                yield from self._reply(key, None, mcp_parts(result), bool(get(result, "isError", "is_error")))
        elif has(message, "name"):
            self._call(key, get(message, "name"), get(message, "arguments"))
        else:
            raise ValueError

    def _user(self, text: str) -> Iterator[Event | Gap]:
        yield said(text)
        for tool, arguments in calls_reported(text) if self._refused else ():
            # The call counts as run. Its result is not kept, because anyone can type a user message.
            if tool in self._refused:
                yield called(tool, arguments, [], whole=False)

    def _call(self, id: Any, name: Any, arguments: Any) -> None:
        key = name if id is None else id
        if key not in self._in_message:  # some servers use the same ids in every response
            self._in_message.add(key)
            self._unanswered[key] = deque()
        self._unanswered[key].append((str(name), arguments))

    def _reply(self, key: Any, name: Any, parts: list[Any], error: Any) -> Iterator[Event | Gap]:
        """Pair a reply with the call that waits under `key`. `error` is None where the message does not say."""
        waiting = self._unanswered.get(key)
        tool, arguments = waiting.popleft() if waiting else (name, None)
        if waiting is not None and not waiting:
            del self._unanswered[key]
        if error or (error is None and parts and isinstance(parts[0], str) and is_refusal(parts[0])):
            self._refused.add(tool)
        elif waiting is not None:
            yield called(tool, arguments, parts)
        elif isinstance(tool, str):  # with no call, what the reply repeats cannot be told from what it found
            yield called(tool, None, [], whole=False)


def mcp_parts(result: Any) -> list[Any]:
    """The parts of the result of `tools/call`. An SDK wraps a value that is no object as `{result: value}`."""
    structured = get(result, "structuredContent", "structured_content")
    return parts_of(get(result, "content")) if structured is None else [_unwrapped(structured, "result")]


def _text(block: Any) -> str | None:
    if isinstance(block, str):
        return block
    text = get(block, "text")
    return text if isinstance(text, str) and get(block, "type") in _TEXT_TYPES else None


def parts_of(content: Any) -> list[Any]:
    """The text and the data in a reply's content. A list that is not one of blocks is itself the data."""
    if not isinstance(content, list | tuple):
        return [] if content is None else [content]
    if not all(isinstance(block, str) or _is_block(block) for block in content):
        return [content]
    found = (_text(b) or get(b, "json") or _text(get(b, "resource")) or get(b, "uri", "url") for b in content)
    return [part for part in found if part is not None]


def _is_block(block: Any) -> bool:
    if isinstance(block, Mapping) and len(block) == 1:  # as Bedrock writes them
        return bool(block.keys() & {"text", "json", "image", "document", "video", "searchResult"})
    kind = get(block, "type")
    if kind in _TEXT_TYPES[1:]:
        return _text(block) is not None
    return kind in _MEDIA_TYPES and has(block, *_MEDIA_KEYS)  # a record may have a `type` of "file" too


def _unwrapped(value: Any, *keys: str) -> Any:
    if isinstance(value, Mapping) and len(value) == 1 and (key := next(iter(value))) in keys:
        return value[key]
    return value
