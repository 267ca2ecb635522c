"""The airline and retail rule folders, on the calls that models really made."""

import json

import pytest

from benchmarks.tau import DATA, DOMAINS, FOLDERS, checked, for_its_reason
from callvet import Engine
from tests.support import callvet, needs_data, rows

pytestmark = needs_data


@pytest.fixture(scope="module")
def results():
    return [pair for domain in DOMAINS for pair in checked(domain)]


def test_every_call_gets_a_verdict_and_no_rule_breaks(results):
    assert len(results) == 3393
    assert all(row["id"] == verdict["id"] for row, verdict in results)
    assert [v["id"] for _, v in results if any(p["code"] == "rule_error" for p in v["problems"])] == []


def test_bad_calls_are_stopped_for_their_reason(results):
    bad = [(row, verdict) for row, verdict in results if row["expect"] == "reject"]
    assert len(bad) == 187
    assert sum(not verdict["ok"] for _, verdict in bad) >= 0.95 * len(bad)
    assert sum(for_its_reason(row, verdict) for row, verdict in bad) >= 0.95 * len(bad)


def test_no_good_call_is_stopped(results):
    good = [verdict for row, verdict in results if row["expect"] == "allow"]
    assert len(good) == 3074
    assert [verdict["id"] for verdict in good if not verdict["ok"]] == []


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_examples_pass(domain):
    done = callvet("test", FOLDERS / domain, "--tools", DATA / domain / "tools.json")
    assert done.returncode == 0, done.stdout + done.stderr


def damaged(arguments, context):
    """A call with each record null or absent, each entry of a table null, and each argument empty."""
    yield arguments, {}
    for key in context.keys() - {"policy"}:
        yield arguments, context | {key: None}
    for key in context:
        yield arguments, {other: record for other, record in context.items() if other != key}
    for key in context.keys() & {"flights", "new_items"}:
        yield arguments, context | {key: dict.fromkeys(context[key])}
    for key, value in arguments.items():
        yield arguments | {key: type(value)()}, context


@pytest.mark.parametrize("domain", DOMAINS)
def test_missing_records_break_no_rule_or_message(domain):
    writes = [row for row in rows(f"tau/{domain}/calls.jsonl") if "user" in row["context"]]
    with Engine(FOLDERS / domain, tools=json.loads((DATA / domain / "tools.json").read_bytes())) as engine:
        for row in writes:
            for arguments, context in damaged(json.loads(row["arguments"]), row["context"]):
                for problem in engine.check(row["tool"], arguments, context=context).problems:
                    assert problem.code != "rule_error", (row["id"], problem)
                    # The built-in words stand in for a message that cannot be filled.
                    assert "This must hold" not in problem.message, (row["id"], problem)
