"""Where budgets keep their running totals."""

import os

from callvet.data.store import Store, StoreError
from callvet.stores.sqlite import SQLiteStore

__all__ = ["open_store"]


def open_store(state: str | os.PathLike[str]) -> Store:
    """Open a Redis URL, a SQLite path, or `:memory:` for totals that nothing else sees."""
    where = os.fspath(state)
    if where.lower().startswith(("redis://", "rediss://", "unix://")):
        try:
            from callvet.stores.redis import RedisStore
        except ImportError as error:
            raise StoreError("a Redis URL needs the `redis` extra: pip install 'callvet[redis]'") from error
        return RedisStore(where)
    # A mangled URL (`Path` drops one of the slashes) must not become a file that only this host counts in.
    if "://" in where or where.lower().startswith(("redis:/", "rediss:/", "unix:/")):
        raise StoreError("state must be a file path, or text that starts with redis://, rediss:// or unix://")
    return SQLiteStore(where)
