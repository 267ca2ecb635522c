import asyncio

import pytest

from tests.servers.proxy.scripted import TOOLS, Script
from tests.servers.proxy.support import CAN_ASK, LEGACY, RULES, STATELESS, InProcess, open_rules
from tests.support import write


@pytest.fixture(params=[LEGACY, STATELESS])
def version(request):
    return request.param


@pytest.fixture
def connect(folder):
    """`connect(rules, version)` gives a client of a session in this process. With `beside`, of the same proxy."""
    loop, clients = asyncio.new_event_loop(), []

    def connect(rules=RULES, version=LEGACY, *, tools=TOOLS, files=None, beside=None, can=CAN_ASK, **options):
        if beside is None:
            write(folder, {"rules.yaml": rules, **(files or {})})
        shared = beside.rules if beside else open_rules(folder, **options)
        clients.append(InProcess(loop, shared, Script(tools), f"conversation-{len(clients)}"))
        return clients[-1].begin(version, can)

    yield connect
    for client in clients:
        loop.run_until_complete(client.session.close())
    for client in clients:
        client.rules.close()
    loop.close()
