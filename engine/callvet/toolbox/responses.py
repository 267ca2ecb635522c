"""Finding the tool calls in a provider's response, which may be an SDK's object or a dict."""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from callvet.data.limits import LimitError
from callvet.reading import jsontext
from callvet.reading.members import ABSENT, get, has, member
from callvet.reading.plain import NotJSONError, plain
from callvet.schemas.tool_names import Format
from callvet.toolbox.stop_reasons import GARBLED, PAUSED, is_whole

# Calls to OpenAI's own tools that the host carries out, and so answers itself.
_HOSTS_CALLS = ("shell_call", "local_shell_call", "computer_call", "apply_patch_call")
_RESPONSES_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId", "id")


@dataclass(frozen=True, slots=True)
class SentCall:
    """One call, as it was sent. `echo` is what its reply must repeat, under the reply's own keys."""

    name: Any
    arguments: Any = field(repr=False)
    echo: dict[str, Any]
    cut: bool = False


@dataclass(frozen=True, slots=True)
class Response:
    format: Format
    requests: list[SentCall]
    reason: str | None = None

    @property
    def garbled(self) -> bool:
        return self.reason in GARBLED

    @property
    def paused(self) -> bool:
        """Whether the model has not finished, though it has no call for us."""
        return self.reason in PAUSED or self.reason in _HOSTS_CALLS


def read(response: Any) -> Response:
    """The calls in a response. Of several choices or candidates, the first is read. Raises TypeError."""
    if has(response, "choices"):
        choice = _first(get(response, "choices"))
        if choice is None or has(choice, "message"):  # and so not a chunk of a stream
            return _chat(choice)
    elif has(response, "candidates", "promptFeedback", "prompt_feedback"):
        return _gemini(_first(get(response, "candidates")))
    elif has(response, "stopReason"):
        return _bedrock(response)
    elif has(response, "stop_reason"):
        return _anthropic(response)
    elif isinstance(get(response, "output"), list):
        return _responses(response)
    elif get(response, "method") == "tools/call":
        return _mcp(get(response, "params"), _given(id=get(response, "id")))
    elif has(response, "name") and not any(has(response, key) for key in ("type", "role", "id", "args")):
        return _mcp(response, {})
    raise TypeError(
        f"this {type(response).__name__} is not a whole response from OpenAI, Anthropic, Gemini or Bedrock, "
        "or an MCP tools/call request. A message or a chunk alone does not say whether it was cut off."
    )


def with_repeats(calls: list[SentCall]) -> Iterator[tuple[SentCall, bool]]:
    """Each call, and whether an earlier one is the same call under the same id, as some gateways send it."""
    seen: set[tuple[str, ...]] = set()
    for call in calls:
        id = next(filter(None, map(call.echo.get, _ID_KEYS)), None)
        key = call_key(id, call.name, call.arguments)
        yield call, id is not None and key in seen
        seen.add(key)


def call_key(id: Any, name: Any, arguments: Any) -> tuple[str, ...]:
    """Equal for two calls that differ only in how their JSON is laid out."""
    try:
        value = jsontext.parse(arguments, {})[0] if isinstance(arguments, str) else plain(arguments)
    except (NotJSONError, LimitError):
        return str(id), str(name), arguments if isinstance(arguments, str) else secrets.token_hex()
    return str(id), str(name), json.dumps(value, sort_keys=True)


def _chat(choice: Any) -> Response:
    reason, requests = get(choice, "finish_reason"), []
    for call in get(get(choice, "message"), "tool_calls") or ():
        body, echo = get(call, "function", "custom"), {"tool_call_id": get(call, "id")}
        cut = _is_cut(choice, "finish_reason")
        requests.append(SentCall(get(body, "name"), get(body, "arguments", "input"), echo, cut))
    return Response("openai", requests, reason)


def _responses(response: Any) -> Response:
    requests = []
    for item in get(response, "output"):
        if (kind := get(item, "type")) in _RESPONSES_CALLS:
            name, caller = get(item, "name"), get(item, "caller")
            echo = {"type": f"{kind}_output", "call_id": get(item, "call_id")}
            if namespace := get(item, "namespace"):
                echo |= {"name": name, "namespace": namespace} if kind == "function_call" else {}
                name = f"{namespace}.{name}"
            if caller:
                echo["caller"] = _given(type=get(caller, "type"), caller_id=get(caller, "caller_id"))
            cut = any(not is_whole(get(part, "status") or "completed") for part in (response, item))
            requests.append(SentCall(name, get(item, _RESPONSES_CALLS[kind]), echo, cut))
    kinds = (get(item, "type") for item in get(response, "output"))
    return Response(
        "openai-responses", requests, next((kind for kind in kinds if kind in _HOSTS_CALLS), None)
    )


def _anthropic(response: Any) -> Response:
    reason, requests = get(response, "stop_reason"), []
    for block in get(response, "content") or ():
        if get(block, "type") == "tool_use":
            echo = _given(tool_use_id=get(block, "id"), toolset_name=get(block, "toolset_name"))
            cut = _is_cut(response, "stop_reason")
            requests.append(SentCall(get(block, "name"), get(block, "input"), echo, cut))
    return Response("anthropic", requests, reason)


def _gemini(candidate: Any) -> Response:
    reason, requests = get(candidate, "finishReason", "finish_reason"), []
    reason = getattr(reason, "value", reason)
    for part in get(get(candidate, "content"), "parts") or ():
        if (call := get(part, "functionCall", "function_call")) is not None:
            name, arguments = get(call, "name"), get(call, "args")
            cut = not is_whole(reason or "STOP") or bool(get(call, "willContinue", "will_continue"))
            echo = _given(id=get(call, "id"), name=name)
            requests.append(SentCall(name, {} if arguments is None else arguments, echo, cut))
    return Response("gemini", requests, reason)


def _bedrock(response: Any) -> Response:
    reason, requests = get(response, "stopReason"), []
    for block in get(get(get(response, "output"), "message"), "content") or ():
        if (use := get(block, "toolUse")) is not None and get(use, "type") != "server_tool_use":
            echo, cut = {"toolUseId": get(use, "toolUseId")}, _is_cut(response, "stopReason")
            requests.append(SentCall(get(use, "name"), get(use, "input"), echo, cut))
    return Response("bedrock", requests, reason)


def _mcp(params: Any, echo: dict[str, Any]) -> Response:
    arguments = get(params, "arguments")
    return Response("mcp", [SentCall(get(params, "name"), {} if arguments is None else arguments, echo)])


def _is_cut(holder: Any, key: str) -> bool:
    reason = member(holder, key)
    return reason is not ABSENT and not is_whole(reason)


def _first(items: Any) -> Any:
    return items[0] if items else None


def _given(**members: Any) -> dict[str, Any]:
    return {key: value for key, value in members.items() if value is not None}
