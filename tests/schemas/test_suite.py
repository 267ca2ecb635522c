"""An imported schema differs from the official test suite only as docs/reference/schemas.md says."""

import json

import pytest

from callvet.schemas.dialects import standardise
from callvet.schemas.document import Document, SchemaError
from tests.support import needs_data, rows


def is_listed(schema, test):
    text, data = json.dumps(schema), test["data"]
    if "only an annotation by default" in test["description"]:
        return True
    if not isinstance(data, str | dict):
        return False
    if not json.dumps(data, ensure_ascii=False).isascii():
        return "\\\\w" in text.lower() or any(
            f'"{name}"' in text for name in ("uri", "uri-reference", "email")
        )
    return '"duration"' in text and not test["valid"] and data.lstrip("+-").startswith("P")


@needs_data
@pytest.mark.parametrize("suite", ["draft2020-12", "draft2020-12-format", "draft7"])
def test_imported_schemas(suite):
    count = 0
    for group in rows(f"jsonschema_suite/{suite}.jsonl"):
        schema = group["schema"]
        if suite == "draft7" and isinstance(schema, dict):
            schema = {"$schema": "http://json-schema.org/draft-07/schema#"} | schema
        standardise(schema)
        try:
            valid = Document(schema, imported=True).root.valid
        except SchemaError:
            assert "localhost:1234" in json.dumps(schema), group["description"]  # it needs a remote document
            continue
        for test in group["tests"]:
            count += 1
            assert valid(test["data"]) == test["valid"] or is_listed(schema, test), (schema, test)
    assert count > 500
