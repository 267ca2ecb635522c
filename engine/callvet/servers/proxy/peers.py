"""The two ends of a session, whatever their transport."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from callvet.servers.proxy.messages import Id, Json, RpcError, part, response


@dataclass
class Client:
    """Where a message came from, and so where its reply and all that relates to it must go."""

    send: Callable[[Json | list[Json]], None]
    headers: Mapping[str, str] = field(default_factory=dict)  # of the HTTP request, in lower case
    credential: str | None = None  # an `Authorization` header that is meant for the server
    error: RpcError | None = None  # set just before the message is refused

    @property
    def for_server(self) -> dict[str, str]:
        return {"authorization": self.credential} if self.credential else {}


@dataclass
class Exchange:
    """One request of the client's, with what the handshake or the request itself says of that client."""

    request: Json
    client: Client
    version: str
    capabilities: Json
    is_stateless: bool

    @property
    def id(self) -> Id:
        id: Id = self.request["id"]
        return id

    @property
    def params(self) -> Json:
        return part(self.request, "params")

    def reply(self, result: Json) -> Json:
        """With a result of the proxy's own."""
        return response(self.id, {"resultType": "complete"} | result if self.is_stateless else result)


class Listener(Protocol):
    def from_server(self, message: Json, during: Id | None) -> None:
        """A request or a notification. `during` is the request that it came with, if the transport tells."""

    def end(self, error: RpcError) -> None:
        """The server is gone."""


class Server(Protocol):
    """`headers` matter only over HTTP."""

    async def request(self, message: Json, headers: Mapping[str, str]) -> Json:
        """The reply. Raises RpcError."""

    async def send(self, message: Json, headers: Mapping[str, str]) -> None:
        """A notification or a response. Raises RpcError."""

    async def close(self) -> None: ...


Connect = Callable[[Listener], Server]
