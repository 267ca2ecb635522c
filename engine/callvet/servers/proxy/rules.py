"""The one engine that all sessions share, kept in step with the tools that each of them is offered."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from callvet.checking.failures import logger
from callvet.data.diagnostics import LoadError
from callvet.data.quoting import quote
from callvet.integrations.gate import Gate
from callvet.integrations.mcp_calls import Conversations
from callvet.loading.server_tools import SERVER
from callvet.runtime.engine import Engine
from callvet.runtime.live import EngineStatus
from callvet.servers.proxy.catalogue import Catalogue
from callvet.servers.proxy.messages import INTERNAL_ERROR, INVALID_PARAMS, Json, RpcError, failure
from callvet.wording import Phrase, say


class BrokenRules(RpcError):
    def __init__(self, mistakes: object) -> None:
        super().__init__((INTERNAL_ERROR, Phrase("proxy_broken_rules", mistakes=str(mistakes))))


class Rules:
    """`open_engine` is given the engine's `on_reload`, and must pass it `ServerTools`. Raises LoadError."""

    def __init__(
        self,
        open_engine: Callable[[Callable[[EngineStatus], None]], Engine],
        context: Mapping[str, Any] | None,
    ) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self.engine = open_engine(self._reloaded)
        self.engine.expect_no_user_words()
        self.gate: Gate[None] = Gate(self.engine, context)
        self.conversations = Conversations()
        self.on_edit: set[Callable[[], None]] = set()  # each is called in the event loop
        self.have_fitted = False  # whether the rules have compiled on any list of the server's tools
        self._in_force: Catalogue | None = None
        self._lock = asyncio.Lock()
        self._compiler = ThreadPoolExecutor(1)  # so that a change whose caller has left still comes first

    @property
    def language(self) -> str:
        return self.engine.rules.language

    async def use(self, catalogue: Catalogue) -> None:
        """Put the rules in force on these tools. That holds until the caller next awaits. Raises BrokenRules."""
        if catalogue is self._in_force:
            return
        async with self._lock:
            before, self._in_force = self._in_force, None
            if before is None or before.entries != catalogue.entries:
                self._loop = asyncio.get_running_loop()
                try:
                    await self._loop.run_in_executor(self._compiler, self._compile, catalogue)
                except LoadError as error:
                    broken = BrokenRules(error)
                    logger.error("%s", broken.text(self.language))
                    raise broken from None
            self._in_force, self.have_fitted = catalogue, True

    def shown(self, catalogue: Catalogue) -> list[Json]:
        """The server's entries for the tools that may be called, with the rules written into them."""
        offer, is_barred, shown = self.gate.offer("mcp", lambda: None), self.engine.live.is_barred, []
        for name, entry in catalogue.by_name.items():
            tool = offer.rules.tools.get(name)
            if (tool or offer.rules.mode == "observe") and not (offer.hides(name) or is_barred(name)):
                own = offer.definitions.get(name, {}) if tool else {}
                is_narrowed = tool and (tool.field_rules or not tool.locate(()).startswith(SERVER))
                keys = ("description", "inputSchema") if is_narrowed else ("description",)
                shown.append(entry | {key: own[key] for key in keys if key in own})
        return shown

    def refusal_of(self, tool: str) -> str | None:
        """What to tell the model, if the tool's rules no longer fit it.

        Raises RpcError for a tool that the engine would take for one with no rules, and so only observe.
        """
        live, is_observing = self.engine.live, self.engine.rules.mode == "observe"
        if is_observing and not live.is_barred(tool):
            return None
        if live.is_told_unfit(tool):
            return say(self.language, "proxy_unfit", tool=tool)
        if is_observing:
            raise failure(INVALID_PARAMS, "unknown_tool", sent=quote(tool))
        return None

    def close(self) -> None:
        self._compiler.shutdown()
        self.engine.close()

    def _compile(self, catalogue: Catalogue) -> None:
        self.engine.live.use_server_tools(catalogue.definitions)

    def _reloaded(self, status: EngineStatus) -> None:
        """In the watcher's thread. Before the first list of tools there is no loop, and nobody to tell."""
        if self._loop and (status.held_back or not status.diagnostics):
            with suppress(RuntimeError):  # the loop has ended
                self._loop.call_soon_threadsafe(self._tell)

    def _tell(self) -> None:
        for listener in list(self.on_edit):
            listener()
