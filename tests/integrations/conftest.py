import pytest

from tests.integrations.hosts import HOSTS


@pytest.fixture(params=HOSTS, ids=lambda kind: kind.__name__)
def host(request, folder):
    host = request.param(folder)
    yield host
    for engine in host.engines:
        engine.close()
