"""How many held-out tau calls the drafts of `callvet learn` flag: `python -m benchmarks.learn [DATA]`.

docs/guides/learn.md gives the method.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

import yaml
from click.testing import CliRunner

from benchmarks.tau import DATA, DOMAINS, FOLDERS, Row
from callvet import Engine, Verdict
from callvet.cli import main as callvet
from callvet.traffic.learning.counting import ENOUGH_CONVERSATIONS

MOST_GOOD_FLAGGED = 0.01


def task_of(row: Row) -> str:
    """An id is `RUN/TASK/TRIAL#CALL`. All runs of a task number stay on one side of a split."""
    return str(row["id"].split("/")[1])


def check(engine: Engine, row: Row) -> Verdict:
    now, conversation = datetime.fromisoformat(row["now"]), row["id"].partition("#")[0]
    return engine.check(
        row["tool"], row["arguments"], context=row["context"], now=now, conversation=conversation
    )


def one_split(data: Path, domain: str, seed: int, with_policy: bool, enough: int) -> Counter[str]:
    """Learn from the good calls of half of the tasks, load the drafts, and check the other half."""
    rows = [json.loads(line) for line in (data / domain / "calls.jsonl").read_bytes().splitlines()]
    tasks = sorted({task_of(row) for row in rows})
    learned_from = set(random.Random(seed).sample(tasks, len(tasks) // 2))
    definitions = data / domain / "tools.json"
    tools = json.loads(definitions.read_bytes())
    with tempfile.TemporaryDirectory() as name:
        rules, log = Path(name, "rules"), Path(name, "log.jsonl")
        if with_policy:
            shutil.copytree(FOLDERS / domain, rules)
        else:
            rules.mkdir()
            (rules / "all.yaml").write_text("settings: {timezone: America/New_York}\nshared: [{tools: '*'}]")
        with Engine(rules, tools=tools, log=log, state=":memory:") as engine:
            for row in rows:
                if task_of(row) in learned_from and row["expect"] == "allow":
                    check(engine, row)
        command = ["learn", rules, log, "--tools", definitions, "--min-conversations", enough]
        drafts = CliRunner().invoke(callvet, list(map(str, command)), catch_exceptions=False).stdout
        (rules / "learned.yaml").write_text(drafts, "utf-8")
        counts = Counter(drafts=sum(len(group["rules"]) for group in yaml.safe_load(drafts)["shared"]))
        with Engine(rules, tools=tools, state=":memory:") as engine:
            for row in rows:
                if task_of(row) not in learned_from:
                    flagged = any(p.rule.startswith("learned-") for p in check(engine, row).problems)
                    counts.update({row["expect"]: 1, f"{row['expect']} flagged": flagged})
    return counts


def share(counts: Counter[str], label: str) -> float:
    return counts[f"{label} flagged"] / counts[label]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=DATA)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--min-conversations", type=int, default=ENOUGH_CONVERSATIONS)
    options = parser.parse_args()
    if not options.data.is_dir():
        sys.exit(f"the tau data is not in {options.data}")
    missed = False
    for with_policy in False, True:
        splits = [
            sum(
                (one_split(options.data, d, seed, with_policy, options.min_conversations) for d in DOMAINS),
                Counter[str](),
            )
            for seed in range(options.splits)
        ]
        total = sum(splits, Counter[str]())
        print(
            "policy folders" if with_policy else "schemas alone",
            f"({total['drafts'] / len(splits):.1f} drafts)",
        )
        for label, name in ("allow", "good"), ("reject", "bad"), ("either", "unscored"):
            each = [share(split, label) for split in splits]
            print(
                f"  {name} calls flagged: {total[f'{label} flagged']:,} of {total[label]:,},"
                f" {share(total, label):.2%} (by split, {min(each):.2%} to {max(each):.2%})"
            )
        missed |= share(total, "allow") > MOST_GOOD_FLAGGED
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
