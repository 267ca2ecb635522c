import json

import jsonschema
import pytest

from benchmarks import bfcl
from callvet import Engine
from callvet.schemas.document import Document, SchemaError
from callvet.schemas.faults import Faults
from callvet.schemas.shape import shape_of
from tests.support import assert_same, needs_data, rows

pytestmark = needs_data


def test_faults_from_bug_reports():
    for row in rows("reports/cases.jsonl"):
        verdict = Engine(tools=[row["definition"]]).check(row["tool"], row["arguments"])
        assert_same(
            [row["id"], verdict.status, verdict.arguments], [row["id"], row["expect"], row.get("result")]
        )


def test_no_valid_bfcl_call_is_changed_and_only_four_are_refused():
    valid, refused = 0, []
    for group, sent, schemas, verdict in bfcl.checked():
        if group == "valid" and not verdict.ok:
            refused.append({problem.code for problem in verdict.problems})
        elif group == "valid":
            valid += 1
            assert verdict.arguments == sent
            assert {correction.reason for correction in verdict.corrections} <= {"integer"}
        elif verdict.ok:
            jsonschema.validate(verdict.arguments, schemas[verdict.tool])
    assert valid > 1000
    # Two send a placeholder, and two a nested object in which no key is known.
    assert sorted(map(sorted, refused)) == [["debris"]] * 2 + [["unknown_argument"]] * 2


def test_every_mcp_definition_loads_and_knows_what_it_requires():
    for row in rows("mcp/tools.jsonl"):
        verdict = Engine(tools=[row["tool"]]).check(row["tool"]["name"], {})
        assert {problem.path for problem in verdict.problems} == set(
            row["tool"]["inputSchema"].get("required", ())
        )


@pytest.mark.parametrize("suite", ["draft2020-12", "draft2020-12-format", "draft7"])
def test_the_schema_stage_agrees_with_the_official_suite(suite):
    differences, count = set(), 0
    for group in rows(f"jsonschema_suite/{suite}.jsonl"):
        schema = group["schema"]
        if suite == "draft7" and isinstance(schema, dict):
            schema = {"$schema": "http://json-schema.org/draft-07/schema#"} | schema
        try:
            document = Document(schema)
        except SchemaError:
            assert "localhost:1234" in json.dumps(schema), group["description"]  # it needs a remote document
            continue
        for test in group["tests"]:
            count += 1
            is_valid = document.root.valid(test["data"])
            assert is_valid or list(Faults().find(document.root, test["data"]))
            assert shape_of(document).accepts(test["data"]) or not is_valid
            if is_valid != test["valid"]:
                differences.add(test["description"])
    assert count > 500
    # Formats are asserted, where 2020-12 only annotates by default.
    assert [text for text in differences if "only an annotation by default" not in text] == []
