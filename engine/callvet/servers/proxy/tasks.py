"""Calls whose reply was a task: a handle, by which the result or the failure is fetched later."""

from datetime import UTC, datetime
from typing import Any

from callvet.data.store import new_id
from callvet.servers.proxy import limits
from callvet.servers.proxy.messages import Json, part
from callvet.servers.proxy.peers import Exchange
from callvet.servers.proxy.running import RunningCall


def task_id(result: Json) -> str | None:
    """2025-11-25 puts the handle under `task`, and the later extension makes it the result itself."""
    found = (result if result.get("resultType") == "task" else part(result, "task")).get("taskId")
    return found if isinstance(found, str) else None


class Tasks:
    """One session's. A task that has ended stays, since its result may be fetched again."""

    def __init__(self) -> None:
        self._calls: dict[str, RunningCall] = {}
        self._refused: dict[str, Json] = {}  # the results of the proxy's own tasks

    async def add(self, id: str, call: RunningCall) -> None:
        self._calls[id] = call
        if len(self._calls) > limits.OPEN_TASKS:
            await self._calls.pop(next(iter(self._calls))).finish("unknown")

    def refused(self, result: Json, text: str) -> Json:
        """A client that asked for a task expects one, so its refusal is also a task that has failed."""
        id, now = f"callvet-{new_id()}", datetime.now(UTC).isoformat()
        task = {"taskId": id, "status": "failed", "statusMessage": text, "ttl": None}
        self._refused[id] = result | {"task": task | {"createdAt": now, "lastUpdatedAt": now}}
        if len(self._refused) > limits.OPEN_TASKS:
            del self._refused[next(iter(self._refused))]
        return self._refused[id]

    def own_reply(self, exchange: Exchange) -> Json | None:
        """For a request about one of the proxy's own tasks."""
        id = str(exchange.params.get("taskId"))
        if (result := self._refused.get(id)) is None:
            return None
        if exchange.request["method"] != "tasks/result":
            return exchange.reply(result["task"])
        related = {"io.modelcontextprotocol/related-task": {"taskId": id}}
        return exchange.reply({"content": result["content"], "isError": True, "_meta": related})

    async def answered(self, exchange: Exchange, reply: Json) -> Json:
        """The reply to a `tasks/` request, as the client is to see it."""
        if exchange.request["method"] == "tasks/result":
            if (call := self._call(exchange.params)) is None:
                return reply
            if "result" in reply:
                return await call.answered(reply)
            await call.finish("unknown")  # the error may be about this request, and not about the task
            return reply
        task = part(reply, "result")
        seen = await self.status_seen(task)
        return reply if seen is task else {**reply, "result": seen}

    async def status_seen(self, task: Json) -> Json:
        """A task as `tasks/get` or a notification gives it. Under the extension, that includes its result."""
        if (call := self._call(task)) is None:
            return task
        if task.get("status") == "completed" and isinstance(task.get("result"), dict):
            return task | await call.answered({"result": task["result"]})
        if task.get("status") in ("failed", "cancelled"):
            await call.finish("failed" if task["status"] == "failed" else "unknown")
        elif task.get("status") == "completed":
            await call.finish("done")
        return task

    async def close(self) -> None:
        for call in self._calls.values():
            await call.finish("unknown")

    def _call(self, about: dict[str, Any]) -> RunningCall | None:
        return self._calls.get(str(about.get("taskId")))
