"""A call that has been let through: what the server is sent, and what follows from its reply."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from callvet.history.events import as_text
from callvet.history.history import History
from callvet.integrations.gate import Admission
from callvet.integrations.mcp_calls import failure_of, remember
from callvet.runtime.execution import Ending
from callvet.servers.proxy import messages
from callvet.servers.proxy.messages import Json, RpcError, part

# The errors with which a server says that it has not run the tool. "Method not found" is not one: a tool may get
# that from the client halfway through its work, as the answer to a request for sampling, and fail with it.
_NOT_RUN = (
    messages.HEADER_MISMATCH,
    messages.MISSING_CAPABILITY,
    messages.UNSUPPORTED_VERSION,
    messages.URL_ELICITATION_REQUIRED,
)


class RunningCall:
    def __init__(self, admission: Admission, history: History | None) -> None:
        self._admission = admission
        self._history = history
        self.execution = admission.execution
        self._tool = self.execution.verdict.tool
        self._has_result = False

    def params(self, sent: Json) -> Json:
        """What was checked, in place of what was sent. A call that is only observed goes as it is."""
        decision, arguments = self.execution.decision, self._admission.arguments
        if decision.observing or not (arguments or "arguments" in sent):
            return sent
        return sent | {"arguments": _with_digits(arguments, sent.get("arguments"), decision.digits)}

    async def finish(self, ending: Ending) -> None:
        await self.execution.afinish(ending)

    async def interrupted(self, error: BaseException) -> None:
        """No reply came, or one came under an HTTP error status."""
        if not (isinstance(error, RpcError) and error.not_run):
            return await self.finish("unknown")
        # A stateless server gives these the status 400 or 404 even if the tool raised them, after some of its work.
        may_be_the_tools = error.error("en").get("code") in (messages.INVALID_PARAMS, messages.NO_SUCH_METHOD)
        return await self.finish("failed" if may_be_the_tools else "not_done")

    async def answered(self, reply: Json) -> Json:
        """Take note of the reply that ends the call. Return it as the client is to see it."""
        if not isinstance(result := reply.get("result"), dict):
            await self.finish("not_done" if part(reply, "error").get("code") in _NOT_RUN else "failed")
            return reply
        is_error, is_first, self._has_result = result.get("isError"), not self._has_result, True
        if self._history and is_first and not is_error:
            keeps = self.execution.decision.rules.uses_history
            remember(self._history, self._tool, as_text(self._admission.arguments) if keeps else None, result)
        await self.finish(failure_of(result, self._tool) if is_error else "done")
        content = result.get("content", [])
        if (note := self._admission.note) and isinstance(content, list):
            return {**reply, "result": result | {"content": [*content, {"type": "text", "text": note}]}}
        return reply


def _with_digits(checked: Any, sent: Any, digits: Mapping[float, Decimal]) -> Any:
    """The engine gives floats. Each that it left alone goes on with all the digits that the client wrote."""
    if isinstance(checked, dict):
        return {key: _with_digits(value, part(sent).get(key), digits) for key, value in checked.items()}
    if isinstance(checked, list):
        items = sent if isinstance(sent, list) and len(sent) == len(checked) else [None] * len(checked)
        return [_with_digits(value, item, digits) for value, item in zip(checked, items, strict=True)]
    if isinstance(checked, float):
        return sent if isinstance(sent, Decimal) and float(sent) == checked else digits.get(checked, checked)
    return checked
