"""The state store, which keeps budget totals and records such as approvals."""

import os
import re

from callvet.data.store import Store, StoreError
from callvet.stores.sqlite import SQLiteStore

__all__ = ["check_state", "open_store"]

_REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
# `Path` drops one of a URL's slashes, and people drop the colon.
_MANGLED_URL = re.compile(r"://|^\W*(?:(?:rediss?|unix)\s*[:：]|rediss?//)", re.IGNORECASE)
_ADDRESS = re.compile(
    r"""
    (?: [^/\\]* : .* @ | [^/\\]* @ | // )?    # user:password@
    (?: [\w.-]+ | \[ [^\]]+ \] | :: \w* )?    # host
    [:：] [0-9]+                              # port
    (?: / [0-9]* )? (?: [?,] .* )?            # database, then options or more hosts
    """,
    re.VERBOSE,
)


def check_state(state: str | os.PathLike[str]) -> None:
    """Refuse a mistake that would otherwise become a file in which this host counts alone. Opens nothing.

    The messages never quote `state`, which may hold a password.
    """
    where = os.fspath(state)
    if _is_redis(where):
        return
    if where.strip() in ("", "."):  # Path("") is "."
        raise StoreError(
            "state is empty: give the state store's file path or Redis URL, or leave state out for the default"
        )
    if _ADDRESS.fullmatch(where.strip()):
        raise StoreError("state looks like host:port: for a state store in Redis, write redis://host:port/0")
    if _MANGLED_URL.search(where):
        raise StoreError("state must be a file path, or text that starts with redis://, rediss:// or unix://")


def open_store(state: str | os.PathLike[str]) -> Store:
    """Open a Redis URL, a SQLite path, or `:memory:` for a store that nothing else sees."""
    check_state(state)
    where = os.fspath(state)
    if not _is_redis(where):
        return SQLiteStore(where)
    try:
        from callvet.stores.redis import RedisStore
    except ImportError as error:
        raise StoreError("a Redis URL needs the `redis` extra: pip install 'callvet[redis]'") from error
    return RedisStore(where)


def _is_redis(where: str) -> bool:
    return where.lower().startswith(_REDIS_SCHEMES)
