"""`python -m benchmarks.tau [DATA]`. docs/real-traffic.md gives the method."""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from jsonschema import Draft202012Validator

from benchmarks.tau import DATA, DOMAINS, Row, checked, for_its_reason

GROUPS = ("reject", "reject: backend", "reject: policy", "allow", "either")
COLUMNS = ("rows", "JSON Schema stops", "callvet stops", "for its reason", "only warns", "rule errors")


def fits(row: Row, validators: dict[str, Draft202012Validator]) -> bool:
    try:
        arguments = json.loads(row["arguments"]) if isinstance(row["arguments"], str) else row["arguments"]
    except ValueError:
        return False
    return row["tool"] in validators and validators[row["tool"]].is_valid(arguments)


def main(data: Path) -> int:
    if not data.is_dir():
        sys.exit(f"the tau data is not in {data}")
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for domain in DOMAINS:
        tools = [tool["function"] for tool in json.loads((data / domain / "tools.json").read_bytes())]
        validators = {tool["name"]: Draft202012Validator(tool["parameters"]) for tool in tools}
        for row, verdict in checked(domain, data):
            bad = row["expect"] == "reject"
            facts = (
                True,
                not fits(row, validators),
                not verdict["ok"],
                bad and for_its_reason(row, verdict),
                verdict["status"] == "warn",
                any(problem["code"] == "rule_error" for problem in verdict["problems"]),
            )
            for group in ["reject", f"reject: {row['why'].partition(':')[0]}"] if bad else [row["expect"]]:
                for scope in domain, "total":
                    counts[scope, group].update(c for c, holds in zip(COLUMNS, facts, strict=True) if holds)

    print(" " * 25, *COLUMNS, sep="   ")
    for scope in (*DOMAINS, "total"):
        for group in GROUPS:
            shown = [c for c in COLUMNS if c != "for its reason" or group.startswith("reject")]
            cells = [str(counts[scope, group][c] if c in shown else "-").rjust(len(c)) for c in COLUMNS]
            print(f"{scope:<9}{group:<16}", *cells, sep="   ")
    rejects, allows = counts["total", "reject"], counts["total", "allow"]
    share = rejects["callvet stops"] / rejects["rows"]
    print(f"\nstopped {share:.1%} of reject (target: 95%) and {allows['callvet stops']} of allow (target: 0)")
    return 0 if share >= 0.95 and not allows["callvet stops"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else DATA))
