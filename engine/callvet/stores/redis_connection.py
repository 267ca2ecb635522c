"""Reaching Redis."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qs, urlsplit

from redis import ConnectionPool, Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from callvet.data.store import StoreError

TIMEOUT_SECONDS = 2.0


class ScriptRunner:
    def __init__(self, url: str, script: str) -> None:
        try:
            self._pool = _pool(url)
        except Exception:
            # The parsers' own errors quote the URL.
            raise StoreError(
                "the Redis URL is malformed or has an unknown option: write redis://host:port/database, "
                "and percent-encode any password"
            ) from None
        self._script = Redis(connection_pool=self._pool).register_script(script)

    def run(self, keys: Sequence[str], argument: bytes) -> Any:
        try:
            return self._script(keys, [argument])
        except Exception as error:  # a bad option in the URL can surface as any type, on connecting
            raise StoreError(f"cannot use the state store in Redis: {self._describe(error)}") from None

    def close(self) -> None:
        self._pool.disconnect()

    def _describe(self, error: Exception) -> str:
        # A server that does not know a command quotes its arguments, and AUTH's is the password.
        text = str(error).partition(", with args")[0]
        for option in ("password", "ssl_password"):
            if secret := self._pool.connection_kwargs.get(option):
                text = text.replace(secret, "***")
        return f"{type(error).__name__}: {text}"


def _pool(url: str) -> ConnectionPool:
    """Check the URL without connecting. redis-py alone would read a mistake as localhost or database 0."""
    parts = urlsplit(url)
    parse_qs(parts.query, strict_parsing=True)
    if parts.scheme == "unix":
        located = bool(parts.path and not parts.hostname)
    else:
        located = bool(parts.hostname and re.fullmatch(r"(/[0-9]*)?/?", parts.path))
    if not located or parts.fragment:
        raise ValueError
    # A command whose reply was lost may have run, so none is sent twice. The pool itself replaces a
    # connection that the server has closed, before sending anything on it.
    pool = ConnectionPool.from_url(
        url,
        retry=Retry(NoBackoff(), 0),
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        protocol=2,
        max_connections=2**31,
    )
    pool.connection_class(**pool.connection_kwargs)  # refuses unknown options
    return pool
