import re
from contextlib import ExitStack, closing
from itertools import count

import jsonschema_rs
import pytest
from starlette.testclient import TestClient

from callvet.servers.service.app import application
from callvet.servers.service.bodies import OPENAPI
from callvet.servers.service.tokens import Tokens
from tests.servers.service.support import AGENT, RULES, TOKENS, Served


def assert_described(response):
    """The status is one that /openapi.json lists, and a JSON answer fits its schema."""
    request = response.request
    path = re.sub("(?<=/v1/approvals/).+", "{id}", request.url.path)
    if operation := OPENAPI["paths"].get(path, {}).get(request.method.lower()):
        response.read()
        described = operation["responses"][str(response.status_code)]
        if "$ref" in described:
            described = OPENAPI["components"]["responses"][described["$ref"].rpartition("/")[2]]
        kind = response.headers["content-type"].partition(";")[0]
        schema = described["content"][kind]["schema"] | {"components": OPENAPI["components"]}
        if kind == "application/json" and b"\\ud" not in response.content:  # the validator takes no surrogate
            jsonschema_rs.validate(schema, response.json(), validate_formats=True)


@pytest.fixture
def connect(load):
    """A client of the application, in this process. It holds every answer to the API's description."""
    with ExitStack() as stack:

        def connect(rules=RULES, environment=TOKENS, **options):
            engine = load(rules, **options)
            app = application(engine, Tokens.from_environment(environment))
            client = stack.enter_context(TestClient(app, "http://localhost", headers=AGENT))
            client.event_hooks["response"].append(assert_described)
            client.engine = engine
            return client

        yield connect


@pytest.fixture
def client(connect):
    return connect(state=":memory:")


@pytest.fixture
def inbox(connect):
    return connect(state=":memory:", inbox=True)


@pytest.fixture
def serve(tmp_path):
    """Start the real command, with these arguments."""
    numbers = count()
    with ExitStack() as stack:

        def serve(*arguments, **options):
            served = Served(tmp_path / f"serve-{next(numbers)}", *arguments, **options)
            stack.enter_context(closing(served)).wait_until_serving()
            return served

        yield serve
