"""Coverage-guided fuzzing of the code that reads input: `python -m benchmarks.fuzz TARGET -max_total_time=180`.

It needs the `fuzz` extra and the tests' packages. The targets here are json, dates, amounts, expressions and loader.
`fuzz_readers` adds csv, xlsx, messages, stored_history and results. Each finding becomes a test.
"""

import json
import logging
import re
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["callvet"]):
    from benchmarks import fuzz_readers
    from callvet import Engine, LoadError
    from callvet.checking.ruleset import RuleSet
    from callvet.export.formats import definitions
    from callvet.loading.loader import Loader
    from callvet.runtime.examples import run_examples

from tests.support import NOW, ROOT, obj, tool, write

SCRATCH = Path(tempfile.mkdtemp())
LINES = {"type": "array", "items": obj("n", n="number", s="string")}
PARAMETERS = obj(n="integer", x="number", s="string", day="string", lines=LINES, any={})
SAMPLE = {
    "n": 2,
    "x": 0.1,
    "s": "a",
    "day": "2026-09-01T10:00",
    "lines": [{"n": 1.5, "s": "b"}],
    "any": [{"k": None}],
}
RULES = [
    {"field": "x", "amount": {"max": 1e6, "decimals": 2}},
    {"field": "s", "amount": {"min": -5}},
    {
        "field": "day",
        "date": {"earliest": "1 year ago", "latest": "2 hours ahead", "weekdays": ["tue", "wed"]},
    },
]
write(SCRATCH, {"rules.yaml": tool(PARAMETERS, *RULES)})
ENGINE = Engine(SCRATCH / "rules.yaml")
DEMO = Loader(ROOT / "rules", [], ()).scan() | {"orders.json": (ROOT / "rules/orders.json").read_bytes()}
EDIT = struct.Struct("<BHB")


class Alarm(logging.Handler):
    """The engine turns its own faults into rejections, so the log is where they show."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() == "a check failed":
            raise SystemError from record.exc_info[1]


def check(arguments: object) -> None:
    verdict = ENGINE.check("t", arguments, now=NOW)
    json.dumps(verdict.to_dict(), ensure_ascii=False, allow_nan=False).encode()
    assert all(problem.code != "rule_error" for problem in verdict.problems), verdict
    if verdict.ok:
        again = ENGINE.check("t", verdict.arguments, now=NOW)
        assert again.ok and not again.corrections, (verdict, again)


def load(snapshot: dict[str, bytes]) -> RuleSet | None:
    loader = Loader(SCRATCH, [], ())
    loader.imports = ("orders.json",)
    try:
        return loader.load(snapshot)
    except LoadError as error:
        assert all(diagnostic.line >= 1 and diagnostic.hint for diagnostic in error.diagnostics), error
        str(error).encode()
        return None


def expression(text: str) -> None:
    example = {"arguments": SAMPLE, "expect": "pass", "context": {"k": [1, "a"]}}
    rules = tool(
        PARAMETERS | {"required": list(SAMPLE)},
        {"require": text, "message": f"{{{text}}}"},
        examples=[example],
    )
    for parts in rules["tools"]["t"]["rules"][0], {"require": "false", "message": f"{{{text}}}"}:
        rules["tools"]["t"]["rules"] = [parts]
        if loaded := load({"rules.yaml": json.dumps(rules, ensure_ascii=False).encode()}):
            run_examples(loaded)


def folder(data: bytes) -> None:
    """Load the demo folder with one edit. `data` gives the file, the position, the bytes to cut, and the new text."""
    file, start, cut = EDIT.unpack_from(data.ljust(EDIT.size))
    name, old = list(DEMO.items())[file % len(DEMO)]
    start %= len(old)
    if loaded := load(DEMO | {name: old[:start] + data[EDIT.size :] + old[start + cut :]}):
        run_examples(loaded)
        for format in "openai", "gemini":
            definitions(loaded, format, strict=True)


def edits() -> Iterator[bytes]:
    """Each value in the demo folder, replaced by one of each type."""
    for file, content in enumerate(DEMO.values()):
        for value in re.finditer(rb"(?<=: )[^\n,{}\[\]]{1,255}|(?<=: )(\[[^]]*]|{[^{}]*})", content):
            for other in b"null", b"true", b"-1.5", b"x", b"[]", b"[[1], {}]", b"{a: b}", b"values.x":
                yield EDIT.pack(file, value.start(), min(len(value[0]), 255)) + other


def text_of(data: bytes) -> str:
    return data.decode(errors="ignore")


TARGETS = {
    "json": (
        check,
        [json.dumps(SAMPLE), repr(SAMPLE), '```json\n{}{"n": "1", "lines": "[{\\"n\\": 1e2},]"}```'],
    ),
    "dates": (
        lambda data: check({"day": text_of(data)}),
        ["2026年9月1日 09:00", "Sep 1st, 2026", "明天", "2026-09-01T09:00:00.5+08:00"],
    ),
    "amounts": (
        lambda data: [check({key: text_of(data)}) for key in "xs"],
        ["1,234.50", "1.5万", "１２", "-0.001"],
    ),
    "expressions": (
        lambda data: expression(text_of(data)),
        [
            "sum(l.n * n for l in lines if has(l.s)) <= round(x / 3 % 2, 2) < max(1, abs(-n))",
            "all(a == b for a, [b] in zip(sorted(unique([s])), [[get(args, 's', null)]])) or s in context.k",
            "datetime(day) - now > hours(1) if matches(lower(s), '[a-z]+') "
            "else date(day) + days(count(args.any)) != today",
        ],
    ),
    "loader": (folder, edits()),
    **fuzz_readers.TARGETS,
}

if __name__ == "__main__":
    logging.getLogger("callvet").addHandler(Alarm())
    target, seeds = TARGETS[sys.argv[1]]
    write(SCRATCH / "corpus", {str(number): seed for number, seed in enumerate(seeds)})
    atheris.Setup([sys.argv[0], str(SCRATCH / "corpus"), "-len_control=0", *sys.argv[2:]], target)
    atheris.Fuzz()
