"""What repairs do to real model output: `python -m benchmarks.bfcl`. It needs ../shared/data."""

import json
from collections import Counter

import jsonschema

from callvet import Engine
from tests.support import rows

if __name__ == "__main__":
    counts: Counter[tuple[str, str]] = Counter()
    for case in rows("bfcl/cases.jsonl"):
        engine, schemas = (
            Engine(tools=case["tools"]),
            {tool["name"]: tool["parameters"] for tool in case["tools"]},
        )
        for call in case["calls"]:
            verdict, sent = engine.check(call["tool"], call["arguments"]), json.loads(call["arguments"])
            schema = schemas.get(call["tool"])
            group = "invalid"
            if schema and jsonschema.Draft202012Validator(schema).is_valid(sent):
                group = (
                    "valid"
                    if sent.keys() <= schema["properties"].keys()
                    else "valid but for an undeclared argument"
                )
            reasons = sorted(
                {c.reason for c in verdict.corrections} if verdict.ok else {p.code for p in verdict.problems}
            )
            counts[group, " ".join([verdict.status, *reasons])] += 1
    for (group, outcome), count in sorted(counts.items()):
        print(f"{group:<40}{outcome:<40}{count:>5}")
