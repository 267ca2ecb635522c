"""Calls that models really made get the same verdicts from a `callvet serve` process as from the library."""

import http.client
import json
from contextlib import closing
from datetime import datetime
from urllib.parse import urlsplit

import pytest

from benchmarks.tau import DATA, DOMAINS, FOLDERS
from callvet import Engine
from callvet.cli.common import read_tools
from tests.servers.service.support import AGENT
from tests.support import needs_data, rows, write

pytestmark = needs_data


def as_text(answer):
    """Where 1, 1.0 and true all differ."""
    return {key: json.dumps(value) for key, value in answer.items()}


def compared(serve, rules, tools, calls):
    """Send each call as raw text and as an object. Return the statuses that were seen."""
    served, statuses = serve(rules, "--tools", tools, "--state", ":memory:"), set()
    with (
        Engine(rules, tools=read_tools([tools]), state=":memory:") as engine,
        closing(http.client.HTTPConnection(urlsplit(served.url).netloc, timeout=60)) as connection,
    ):
        for call in calls:
            verdict = engine.check(**call | {"now": call.get("now") and datetime.fromisoformat(call["now"])})
            expected = verdict.to_dict() | {
                "arguments": verdict.arguments,
                "user_message": verdict.user_message(),
            }
            for arguments in call["arguments"], json.loads(call["arguments"]):
                connection.request(
                    "POST", "/v1/check", json.dumps(call | {"arguments": arguments}).encode(), AGENT
                )
                answer = json.load(connection.getresponse())
                assert as_text(answer) == as_text(expected | {"id": answer.get("id")}), call["arguments"]
            statuses.add(verdict.status)
    return statuses


@pytest.mark.parametrize("domain", DOMAINS)
def test_tau(serve, domain):
    keys = ("tool", "arguments", "context", "now")
    calls = [{key: row[key] for key in keys if key in row} for row in rows(f"tau/{domain}/calls.jsonl")]
    assert len(calls) > 1000
    assert compared(serve, FOLDERS / domain, DATA / domain / "tools.json", calls) >= {"pass", "reject"}


def test_bfcl(serve, folder, tmp_path):
    """Cases use one name for different tools, so each name gets its case's number, and one server has them all."""
    tools, calls = [], []
    for number, case in enumerate(rows("bfcl/cases.jsonl")):
        tools += [each | {"name": f"c{number}_{each['name']}"} for each in case["tools"]]
        calls += [
            {"tool": f"c{number}_{each['tool']}", "arguments": each["arguments"]} for each in case["calls"]
        ]
    rules = {"tools": {each["name"]: {} for each in tools}}
    write(tmp_path, {"tools.json": tools, "rules/rules.yaml": rules})
    assert len(calls) > 1000
    assert compared(serve, folder, tmp_path / "tools.json", calls) >= {"pass", "corrected", "reject"}
