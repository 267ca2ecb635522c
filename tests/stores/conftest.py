"""Stores and servers that are closed when the test ends."""

from contextlib import ExitStack, closing

import pytest

from callvet.stores import open_store
from tests.stores.support import Proxy


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda state: stack.enter_context(closing(open_store(state)))


@pytest.fixture
def store(state, opened):
    return opened(state)


@pytest.fixture
def proxy(redis_server):
    with closing(Proxy(redis_server)) as proxy:
        yield proxy
