"""The tools that a server offers to one client."""

import asyncio
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from callvet.data.store import new_id
from callvet.loading.server_tools import read_listed
from callvet.loading.sources import Imported
from callvet.servers.proxy import limits
from callvet.servers.proxy.messages import (
    CAPABILITIES,
    CLIENT_INFO,
    INTERNAL_ERROR,
    VERSION,
    Json,
    failure,
    meta_of,
    request,
    result_of,
)
from callvet.servers.proxy.peers import Exchange, Server

# How long a list is trusted for calls, unless the server says that it has changed. Its `ttlMs` picks within these.
_LEAST_SECONDS, _MOST_SECONDS = 1, 60


class Catalogue:
    """Every page of `tools/list`. `result` is the first page, for the fields that stand beside the tools."""

    def __init__(self, entries: list[Json], result: Json) -> None:
        self.entries = entries
        self.result = result
        self.by_name = {entry["name"]: entry for entry in entries}

    @cached_property
    def definitions(self) -> list[Imported]:
        return read_listed(self.entries)


async def fetch(server: Server, params: Json, headers: Mapping[str, str]) -> Catalogue:
    """Raises RpcError."""
    entries: list[Json] = []
    first, cursors = Json(), set[str]()
    while len(cursors) < limits.TOOL_PAGES:
        page = result_of(await server.request(request(f"callvet-{new_id()}", "tools/list", params), headers))
        if not isinstance(tools := page.get("tools"), list):
            break
        entries += [each for each in tools if isinstance(each, dict) and _is_name(each.get("name"))]
        first = first or page
        if not isinstance(cursor := page.get("nextCursor"), str):  # an empty one is a real cursor
            return Catalogue(entries, {key: value for key, value in first.items() if key != "nextCursor"})
        if cursor in cursors:
            break
        cursors.add(cursor)
        params = params | {"cursor": cursor}
    raise failure(INTERNAL_ERROR, "proxy_bad_list")


def _is_name(name: Any) -> bool:
    return isinstance(name, str) and bool(name)


class CatalogueCache:
    """One session's. A list may differ by credential and by capabilities, so it is kept only for the same ones."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._lock = asyncio.Lock()
        self._kept: Catalogue | None = None
        self._for: object = None
        self._until = 0.0
        self._changes = 0

    def expire(self) -> None:
        self._until = 0.0
        self._changes += 1

    async def for_listing(self, exchange: Exchange) -> Catalogue:
        async with self._lock:
            return await self._fetch(exchange, exchange.params)

    async def for_call(self, exchange: Exchange, tool: str) -> Catalogue:
        """A tool that is not on the kept list may be new."""
        async with self._lock:
            kept = self._kept
            if (
                kept
                and tool in kept.by_name
                and time.monotonic() < self._until
                and self._for == _key(exchange)
            ):
                return kept
            meta = meta_of(exchange.request)
            about = {key: meta[key] for key in (VERSION, CAPABILITIES, CLIENT_INFO) if key in meta}
            return await self._fetch(exchange, {"_meta": about} if about else {})

    async def _fetch(self, exchange: Exchange, params: Json) -> Catalogue:
        changes = self._changes
        found = await fetch(self._server, params, exchange.client.for_server)
        if self._kept and (self._kept.entries, self._kept.result) == (found.entries, found.result):
            found = self._kept
        ttl = found.result.get("ttlMs")
        seconds = min(ttl, _MOST_SECONDS * 1000) / 1000 if type(ttl) is int and ttl >= 0 else _MOST_SECONDS
        self._kept, self._for = found, _key(exchange)
        self._until = time.monotonic() + max(seconds, _LEAST_SECONDS) if changes == self._changes else 0.0
        return found


def _key(exchange: Exchange) -> object:
    return exchange.client.credential, exchange.version, exchange.capabilities
