"""Faults from public bug reports, rewritten with invented names. The expected outcomes are model-labelled.

Each row is a rule folder and a call. A row with `via` needs more than one check, and has a judge for its kind.
"""

import json
import re

import jsonschema
import pytest

from callvet import LoadError, Toolbox
from tests.support import ROOT, assert_same
from tests.toolbox.providers import response

ROWS = [json.loads(line) for line in (ROOT / "tests/data/folders.jsonl").read_text("utf-8").splitlines()]


def duplicate_call_id(engine, row):
    (calls,), ran = row["responses"], []
    made = response("openai", *((row["tool"], arguments) for _, arguments in calls))
    for call, (call_id, _) in zip(made["choices"][0]["message"]["tool_calls"], calls, strict=True):
        call["id"] = call_id
    Toolbox(engine, {row["tool"]: lambda **arguments: ran.append(arguments) or "done"}).session().run(made)
    assert ran == [arguments for _, arguments in calls][: 1 if row["expect"] == "reject" else None]


def export_array_no_items(engine, row):
    (exported,) = engine.tools("openai")
    assert "items" in exported["function"]["parameters"]["properties"]["tags"]
    one_check(engine, row)


def export_key_names(engine, row):
    (exported,) = engine.tools("anthropic")
    (key,) = exported["input_schema"]["properties"]
    assert re.fullmatch("[a-zA-Z0-9_.-]{1,64}", key)
    assert engine.check(row["tool"], {key: "a"}).arguments == row["result"]
    one_check(engine, row)


def strict_null_wipes(engine, row):
    """Some call that the export allows must leave `owner` alone."""
    (exported,) = engine.tools("openai", strict=True)
    allowed = jsonschema.Draft202012Validator(exported["function"]["parameters"]).is_valid
    assert allowed({"id": 7, "title": "New"})
    assert not exported["function"].get("strict")
    one_check(engine, row)


def one_check(engine, row):
    verdict = engine.check(row["tool"], row["arguments"])
    assert verdict.status in (row["expect"], *row.get("also_fine", ())), verdict.feedback()
    assert all(problem.code != "rule_error" for problem in verdict.problems)
    if verdict.ok and "result" in row:
        assert_same(verdict.arguments, row["result"])


JUDGES = {
    judge.__name__: judge
    for judge in (duplicate_call_id, export_array_no_items, export_key_names, strict_null_wipes)
}


@pytest.mark.parametrize("row", ROWS, ids=[f"{row['id']} {row['kind']}" for row in ROWS])
def test_the_report_holds(load, row):
    try:
        engine = load(
            row["rules"].encode(), {name: text.encode() for name, text in row.get("files", {}).items()}
        )
    except LoadError:
        if "load_error" not in row.get("also_fine", ()):
            raise
    else:
        (JUDGES[row["kind"]] if "via" in row else one_check)(engine, row)
