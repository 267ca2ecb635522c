"""What repairs do to real model output: `python -m benchmarks.bfcl`. It needs ../shared/data."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import jsonschema

from callvet import Engine, Verdict
from tests.support import rows


def checked() -> Iterator[tuple[str, Any, dict[str, Any], Verdict]]:
    """Each call's group as `jsonschema` judges it, its arguments, its case's schemas, and the verdict."""
    for case in rows("bfcl/cases.jsonl"):
        engine = Engine(tools=case["tools"])
        schemas = {tool["name"]: tool["parameters"] for tool in case["tools"]}
        for call in case["calls"]:
            sent, schema, group = json.loads(call["arguments"]), schemas.get(call["tool"]), "invalid"
            if schema and jsonschema.Draft202012Validator(schema).is_valid(sent):
                declared = sent.keys() <= schema["properties"].keys()
                group = "valid" if declared else "valid but for an undeclared argument"
            yield group, sent, schemas, engine.check(call["tool"], call["arguments"])


if __name__ == "__main__":
    counts: Counter[tuple[str, str]] = Counter()
    for group, _, _, verdict in checked():
        reasons = (
            {c.reason for c in verdict.corrections} if verdict.ok else {p.code for p in verdict.problems}
        )
        counts[group, " ".join([verdict.status, *sorted(reasons)])] += 1
    for (group, outcome), count in sorted(counts.items()):
        print(f"{group:<40}{outcome:<40}{count:>5}")
