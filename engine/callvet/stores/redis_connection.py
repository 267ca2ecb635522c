"""Runs a script on the Redis primary that a URL leads to: a lone server, a replica's primary, or a cluster's."""

import hashlib
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, urlsplit

from redis import Connection, ConnectionPool, Redis, RedisCluster, exceptions
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from callvet.data.store import StoreError

TIMEOUT_SECONDS = 2.0
PAUSE_SECONDS = 0.01
RECONNECTS = 2  # in one call
REPLICA_HOPS = 4  # a replica may follow another replica
SCRIPT_FAILED = "CALLVET"  # how the script's own errors begin

_NO_RETRY = Retry(NoBackoff(), 0)
# The slot is moving, or has no primary at present.
_CLUSTER_BUSY = (exceptions.ClusterError, exceptions.SlotNotCoveredError)
# redis-py raises AttributeError if the slot is moving to a node that has no other, until the move ends.
_WORTH_A_WAIT = (*_CLUSTER_BUSY, AttributeError)
# The server refused the script without running it.
_REFUSALS = (exceptions.ResponseError, exceptions.AuthenticationError, *_CLUSTER_BUSY)
# A forked child must neither use nor finalise its parent's clients: a thread that it lacks may hold their locks.
_inherited: list[object] = []


class RedisFailure(StoreError):
    def __init__(self, cause: str, *, may_have_run: bool = False, permanent: bool = False) -> None:
        super().__init__(f"cannot use the state store in Redis: {cause}")
        self.may_have_run = may_have_run
        self.permanent = permanent  # the request itself is at fault, so sending it later is no use


class ScriptRunner:
    """A request whose connection breaks is sent again, so the script must apply each request only once."""

    def __init__(self, url: str, script: str) -> None:
        try:
            self._options = _options(url)
        except Exception:
            # The parsers' own errors quote the URL.
            raise StoreError(
                "the state store's Redis URL is malformed or has an unknown option: "
                "write redis://host:port/database, and percent-encode any password"
            ) from None
        self._url = url
        self._script = script
        self._sha = hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()
        self._client: Redis | RedisCluster | None = None
        self._joining = threading.Lock()

    def run(self, keys: Sequence[str], argument: bytes) -> Any:
        deadline = time.monotonic() + self._options["socket_timeout"]
        reconnects = 0
        may_have_run = False
        while True:
            client = None
            try:
                client = self._client or self._connect()
                return self._send(client, keys, argument)
            except Exception as error:  # a bad option in the URL can surface as any type, on connecting
                permanent = str(error).startswith(SCRIPT_FAILED)
                again = False
                if client is not None:
                    may_have_run |= permanent or not isinstance(error, _REFUSALS)
                    if _lost_primary(error):
                        self._forget(client)
                        reconnects += 1
                        again = reconnects <= RECONNECTS and not isinstance(error, exceptions.TimeoutError)
                    elif isinstance(client, RedisCluster) and isinstance(error, _WORTH_A_WAIT):
                        time.sleep(PAUSE_SECONDS)
                        again = True
                if not again or time.monotonic() >= deadline:
                    cause = self._describe(error)
                    raise RedisFailure(cause, may_have_run=may_have_run, permanent=permanent) from None

    def close(self) -> None:
        client, self._client = self._client, None
        if isinstance(client, RedisCluster):
            client.close()
        elif client is not None:
            _disconnect(client)

    def after_fork(self) -> None:
        _inherited.append(self._client)
        self._client = None
        self._joining = threading.Lock()

    def _send(self, client: Redis | RedisCluster, keys: Sequence[str], argument: bytes) -> Any:
        try:
            return client.evalsha(self._sha, len(keys), *keys, argument)
        except exceptions.NoScriptError:
            return client.eval(self._script, len(keys), *keys, argument)

    def _connect(self) -> Redis | RedisCluster:
        """Find the primary. It starts from the URL each time, since that may lead elsewhere after a failover."""
        options = self._options
        server = _server(options)
        if "host" in options and _ask(server, "CLUSTER", "SLOTS") is not None:
            _disconnect(server)
            return self._join_cluster()
        for _ in range(REPLICA_HOPS):
            role = _ask(server, "ROLE")
            if not role or role[0] != b"slave":
                break
            _disconnect(server)
            options = {**options, "host": role[1].decode(), "port": role[2]}
            if options.pop("path", None):
                options["connection_class"] = Connection
            server = _server(options)
        self._client = server
        return server

    def _join_cluster(self) -> Redis | RedisCluster:
        """One thread at a time, because a cluster client is slow to make."""
        with self._joining:
            client = self._client = self._client or RedisCluster(
                url=self._url.partition("?")[0],
                dynamic_startup_nodes=False,  # keep the URL's name, in case every node's address changes
                require_full_coverage=False,
                topology_refresh_min_interval=0,
                **{name: value for name, value in self._options.items() if name != "db"},
            )
        return client

    def _forget(self, client: Redis | RedisCluster) -> None:
        """A cluster client is kept: it knows the other nodes, and finds the new primary by itself."""
        if isinstance(client, Redis):
            if self._client is client:
                self._client = None
            _disconnect(client)

    def _describe(self, error: Exception) -> str:
        # A server that does not know a command quotes its arguments, and AUTH's is the password.
        text = str(error).partition(", with args")[0].removeprefix(SCRIPT_FAILED).strip()
        for option in ("password", "ssl_password"):
            if secret := self._options.get(option):
                text = text.replace(secret, "***")
        return f"{type(error).__name__}: {text}"


def _options(url: str) -> dict[str, Any]:
    """Check the URL without connecting. redis-py alone would read a mistake as localhost or database 0."""
    parts = urlsplit(url)
    parse_qs(parts.query, strict_parsing=True)
    if parts.scheme == "unix":
        located = bool(parts.path and not parts.hostname)
    else:
        located = bool(parts.hostname and re.fullmatch(r"(/[0-9]*)?/?", parts.path))
    if not located or parts.fragment:
        raise ValueError
    options = {
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "protocol": 2,
        "max_connections": 2**31,
        **parse_url(url),  # type: ignore[no-untyped-call]
        "retry": _NO_RETRY,
        "decode_responses": False,
    }
    pool = ConnectionPool(**options)
    pool.connection_class(**pool.connection_kwargs)  # refuses unknown options
    return options


def _server(options: dict[str, Any]) -> Redis:
    return Redis.from_pool(ConnectionPool(**options))


def _disconnect(server: Redis) -> None:
    """Connections that other threads are using close when those threads let go of the client."""
    server.connection_pool.disconnect(inuse_connections=False)


def _ask(server: Redis, *command: str) -> Any:
    """The reply, or None from a server that lacks the command or does not allow it."""
    with suppress(exceptions.ResponseError):
        return server.execute_command(*command)  # type: ignore[no-untyped-call]
    return None


def _lost_primary(error: Exception) -> bool:
    gone = (exceptions.ConnectionError, exceptions.TimeoutError)
    demoted = (exceptions.ReadOnlyError, exceptions.MasterDownError, exceptions.AskError)
    # Redis 6 wraps an error that a script meets in one of its own.
    return isinstance(error, gone + demoted) or "-READONLY" in str(error)
