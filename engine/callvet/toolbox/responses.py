"""Finding the tool calls in a provider's response, which may be an SDK's object or a dict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from callvet.schemas.tool_names import Format

# Reasons to stop that say the model tried to call a tool, even if no call came of it.
_GARBLED = frozenset(
    {"schema_enforcement_failed", "malformed_tool_use", "malformed_model_output"}
    | {"MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"}
)
CUT_OFF = _GARBLED | {
    *("length", "content_filter"),
    *("error", "model_length", "insufficient_system_resource"),  # from servers that speak OpenAI's format
    *("max_tokens", "model_context_window_exceeded", "refusal"),
    *("guardrail_intervened", "content_filtered"),
}
_GEMINI_WHOLE = (None, "STOP", "FINISH_REASON_UNSPECIFIED")
_RESPONSES_WHOLE = (None, "completed")
_RESPONSES_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
_ABSENT = object()


@dataclass(frozen=True, slots=True)
class Request:
    """One call, as it was sent. `echo` is what its reply must repeat, under the reply's own keys."""

    name: Any
    arguments: Any = field(repr=False)
    echo: dict[str, Any]
    cut: bool = False


@dataclass(frozen=True, slots=True)
class Response:
    format: Format
    requests: list[Request]
    reason: str | None = None

    @property
    def garbled(self) -> bool:
        return self.reason in _GARBLED

    @property
    def paused(self) -> bool:
        return self.reason == "pause_turn"


def read(response: Any) -> Response:
    """Of several choices or candidates, the first is read."""
    if _has(response, "choices"):
        choice = _first(_get(response, "choices"))
        if choice is None or _has(choice, "message"):  # and so not a chunk of a stream
            return _chat(choice)
    elif _has(response, "candidates", "promptFeedback", "prompt_feedback"):
        return _gemini(_first(_get(response, "candidates")))
    elif _has(response, "stopReason"):
        return _bedrock(response)
    elif _has(response, "stop_reason"):
        return _anthropic(response)
    elif isinstance(_get(response, "output"), list):
        return _responses(response)
    elif _get(response, "method") == "tools/call":
        return _mcp(_get(response, "params"), _given(id=_get(response, "id")))
    elif _has(response, "name") and not any(_has(response, key) for key in ("type", "role", "id", "args")):
        return _mcp(response, {})
    raise TypeError(
        f"this {type(response).__name__} is not a whole response from OpenAI, Anthropic, Gemini or Bedrock, "
        "or an MCP tools/call request. A message or a chunk alone does not say whether it was cut off."
    )


def _chat(choice: Any) -> Response:
    reason, requests = _get(choice, "finish_reason"), []
    for call in _get(_get(choice, "message"), "tool_calls") or ():
        body, echo = _get(call, "function", "custom"), {"tool_call_id": _get(call, "id")}
        cut = _is_cut(choice, "finish_reason")
        requests.append(Request(_get(body, "name"), _get(body, "arguments", "input"), echo, cut))
    return Response("openai", requests, reason)


def _responses(response: Any) -> Response:
    requests = []
    for item in _get(response, "output"):
        if (kind := _get(item, "type")) in _RESPONSES_CALLS:
            name, caller = _get(item, "name"), _get(item, "caller")
            echo = {"type": f"{kind}_output", "call_id": _get(item, "call_id")}
            if kind == "function_call" and (namespace := _get(item, "namespace")):
                echo |= {"name": name, "namespace": namespace}
            if caller:
                echo["caller"] = _given(type=_get(caller, "type"), caller_id=_get(caller, "caller_id"))
            cut = any(_get(part, "status") not in _RESPONSES_WHOLE for part in (response, item))
            requests.append(Request(name, _get(item, _RESPONSES_CALLS[kind]), echo, cut))
    return Response("openai-responses", requests)


def _anthropic(response: Any) -> Response:
    reason, requests = _get(response, "stop_reason"), []
    for block in _get(response, "content") or ():
        if _get(block, "type") == "tool_use":
            echo = _given(tool_use_id=_get(block, "id"), toolset_name=_get(block, "toolset_name"))
            cut = _is_cut(response, "stop_reason")
            requests.append(Request(_get(block, "name"), _get(block, "input"), echo, cut))
    return Response("anthropic", requests, reason)


def _gemini(candidate: Any) -> Response:
    reason, requests = _get(candidate, "finishReason", "finish_reason"), []
    reason = getattr(reason, "value", reason)
    for part in _get(_get(candidate, "content"), "parts") or ():
        if (call := _get(part, "functionCall", "function_call")) is not None:
            name, arguments = _get(call, "name"), _get(call, "args")
            cut = reason not in _GEMINI_WHOLE or bool(_get(call, "willContinue", "will_continue"))
            echo = _given(id=_get(call, "id"), name=name)
            requests.append(Request(name, {} if arguments is None else arguments, echo, cut))
    return Response("gemini", requests, reason)


def _bedrock(response: Any) -> Response:
    reason, requests = _get(response, "stopReason"), []
    for block in _get(_get(_get(response, "output"), "message"), "content") or ():
        if (use := _get(block, "toolUse")) is not None and _get(use, "type") != "server_tool_use":
            echo, cut = {"toolUseId": _get(use, "toolUseId")}, _is_cut(response, "stopReason")
            requests.append(Request(_get(use, "name"), _get(use, "input"), echo, cut))
    return Response("bedrock", requests, reason)


def _mcp(params: Any, echo: dict[str, Any]) -> Response:
    arguments = _get(params, "arguments")
    return Response("mcp", [Request(_get(params, "name"), {} if arguments is None else arguments, echo)])


def _is_cut(holder: Any, key: str) -> bool:
    """A stream that broke off has null for its reason."""
    reason = _member(holder, key)
    return reason is None or reason in CUT_OFF


def _member(value: Any, key: str) -> Any:
    return value.get(key, _ABSENT) if isinstance(value, Mapping) else getattr(value, key, _ABSENT)


def _has(value: Any, *keys: str) -> bool:
    return any(_member(value, key) is not _ABSENT for key in keys)


def _get(value: Any, *keys: str) -> Any:
    """The first of these members that is there and not null."""
    members = (_member(value, key) for key in keys)
    return next((member for member in members if member is not _ABSENT and member is not None), None)


def _first(items: Any) -> Any:
    return items[0] if items else None


def _given(**members: Any) -> dict[str, Any]:
    return {key: value for key, value in members.items() if value is not None}
