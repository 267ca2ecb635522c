"""The example service, as its README has it: from observing to enforcing."""

import json
import runpy
import shlex
import shutil
import sys
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from tests.support import ROOT, callvet

EXAMPLE = ROOT / "docs" / "examples" / "support"
COMMANDS = [
    shlex.split(line)[1:]
    for line in (EXAMPLE / "README.md").read_text().splitlines()
    if line.startswith("callvet ")
]


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "support"))
    monkeypatch.syspath_prepend(tmp_path / "support")

    @contextmanager
    def serve(mode):
        monkeypatch.setenv("SUPPORT_MODE", mode)
        service = runpy.run_path("service.py")
        with service["engine"], TestClient(service["app"]) as client:

            def say(user, name, **arguments):
                text = f"{name} {json.dumps(arguments)}" if arguments else name
                return client.post("/chat", json={"text": text}, headers={"x-user": user}).json()["reply"]

            yield say
        sys.modules.pop("shop").database.dispose()

    return serve


def traffic(say):
    return [
        say("north-agent", "refund", order_id="N-1", amount=19.99),
        say("north-agent", "refund", order_id="N-1", amount=80),
        say("south-agent", "refund", order_id="S-1", amount=80),
        say("north-agent", "refund", order_id="S-1", amount=20),
    ]


def test_it_goes_from_observing_to_enforcing(serve):
    with serve("observe") as say:
        assert all(reply.startswith("Refunded") for reply in traffic(say))
    test, report, replay = (callvet(*command) for command in COMMANDS)
    assert test.returncode == 0, test.stdout + test.stderr
    assert "Enforcing would have rejected 2 of them" in report.stdout
    assert all(text in replay.stdout for text in ("Newly rejected: 2", "own-order: 1", "tenant-cap: 1"))
    with serve("enforce") as say:
        small, above_cap, other_cap, foreign = traffic(say)
        assert (small, other_cap) == ("Refunded 19.99 on N-1.", "Refunded 80 on S-1.")
        assert "was not run" in above_cap and "There is no such order." in foreign
        assert foreign == say("north-agent", "refund", order_id="X-9", amount=20)


@pytest.mark.parametrize("mode", ["observe", "enforce"])
def test_only_an_admin_has_the_tool_that_deletes(serve, mode):
    with serve(mode) as say:
        assert say("south-agent", "Hello") == "I can: refund."
        assert "was not run" in say("south-agent", "delete_order", order_id="S-1")
        assert say("south-admin", "Hello") == "I can: refund, delete_order."
        assert say("south-admin", "delete_order", order_id="S-1") == "Deleted S-1."
