"""What the framework adapters share: whether a call may run, what a person is asked, what the model is shown."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypedDict, TypeVar

from callvet.data.findings import Status
from callvet.data.quoting import clip, quote
from callvet.data.verdict import Verdict
from callvet.runtime.engine import Engine
from callvet.schemas.tool_names import Format
from callvet.wording import say

RunT = TypeVar("RunT")
HostContext: TypeAlias = Mapping[str, Any] | Callable[[RunT], Mapping[str, Any] | None] | None


class Question(TypedDict):
    """What a person is asked. `args` holds real values, and `description` is masked.

    The adapter keeps `ticket` with the paused run. It is the approval token and a digest of the arguments: a
    token alone binds nothing once the rules stop asking for approval.
    """

    name: str
    args: dict[str, Any]
    description: str
    ticket: str


class Attempt(NamedTuple):
    tool: str
    arguments: Any
    conversation: str | None = None
    truncated: bool = False


@dataclass(frozen=True)
class Outcome:
    """The call may run unless there is a `refusal`. With a `question`, an adapter that can ask does so instead."""

    verdict: Verdict
    refusal: str | None = None
    question: Question | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        assert self.refusal is None and self.verdict.arguments is not None
        return self.verdict.arguments

    async def release(self) -> None:
        await asyncio.to_thread(self.verdict.release)

    @asynccontextmanager
    async def running(self, *not_failures: type[Exception]) -> AsyncIterator[None]:
        """Release the budgets if the tool raises."""
        try:
            yield
        except Exception as error:
            if has_failed(error, *not_failures):
                await self.release()
            raise


def has_failed(error: BaseException, *not_failures: type[Exception]) -> bool:
    """A call that timed out or was cancelled may still take effect, so it has not certainly failed."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, TimeoutError):
        cause = cause.__context__
    return cause is None and isinstance(error, Exception) and not isinstance(error, not_failures)


class Gate(Generic[RunT]):
    """An engine and the host's context. `run` is always the framework's own run context."""

    def __init__(self, engine: Engine, context: HostContext[RunT]) -> None:
        self.engine = engine
        self._context = context

    def check(
        self, attempt: Attempt, run: RunT, ticket: str | None = None, *, dry_run: bool = False
    ) -> Outcome:
        """Check a call. `ticket` is that of the question that a person said yes to."""
        options = self._options(attempt, run, ticket)
        verdict = self.engine.check(attempt.tool, attempt.arguments, dry_run=dry_run, **options)
        outcome = _outcome(attempt, verdict, ticket)
        if outcome.refusal and verdict.ok:
            verdict.release()
        return outcome

    async def acheck(
        self, attempt: Attempt, run: RunT, ticket: str | None = None, *, dry_run: bool = False
    ) -> Outcome:
        options = self._options(attempt, run, ticket)
        verdict = await self.engine.acheck(attempt.tool, attempt.arguments, dry_run=dry_run, **options)
        outcome = _outcome(attempt, verdict, ticket)
        if outcome.refusal and verdict.ok:
            await outcome.release()
        return outcome

    def may_ask(self, tool: str) -> bool:
        """Whether some call to this tool could need approval. If not, there is no need to check ahead."""
        rules = self.engine.rules
        tool_rules = rules.tools.get(rules.real_names.get(tool, tool))
        return tool_rules is not None and tool_rules.may_confirm

    def definitions(self, format: Format, *, strict: bool = False) -> dict[str, dict[str, Any]]:
        """The live definitions in a flat format, by each name that a framework may have for the tool."""
        tools = {tool["name"]: tool for tool in self.engine.tools(format, strict=strict)}
        names = self.engine.rules.real_names
        tools |= {names[name]: tool for name, tool in tools.items() if name in names}
        return tools | {alias: tools[name] for alias, name in names.items() if name in tools}

    def denial(self, tool: str, reason: object = None) -> str:
        key = "adapter_denied_because" if reason else "toolbox_denied"
        return say(self.engine.rules.language, key, tool=clip(tool), reason=str(reason))

    def _options(self, attempt: Attempt, run: RunT, ticket: str | None) -> dict[str, Any]:
        return {
            "context": self._context(run) if callable(self._context) else self._context,
            "truncated": attempt.truncated,
            "conversation": attempt.conversation,
            "approved": ticket and ticket.partition(".")[0],
        }


def _outcome(attempt: Attempt, verdict: Verdict, ticket: str | None) -> Outcome:
    language, tool = verdict.language, verdict.tool
    if verdict.status is Status.REJECT:
        return Outcome(verdict, verdict.feedback())
    if any(change.reason == "tool_name" and not change.path for change in verdict.corrections):
        # The framework goes by the name as sent, and may have another tool of that name, with no rules.
        return Outcome(verdict, say(language, "adapter_misnamed", sent=quote(attempt.tool), tool=tool))
    if ticket and not (verdict.ok and ticket.partition(".")[2] == _digest(tool, verdict.arguments)):
        return Outcome(verdict, say(language, "adapter_stale", tool=tool))
    if verdict.proposed is None:
        return Outcome(verdict)
    question = Question(
        name=attempt.tool,
        args=verdict.proposed,
        description=verdict.user_message(),
        ticket=f"{verdict.approval}.{_digest(tool, verdict.proposed)}",
    )
    return Outcome(verdict, say(language, "adapter_cannot_ask", tool=tool), question)


def _digest(tool: str, arguments: Any) -> str:
    return hashlib.sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()
