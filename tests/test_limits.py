import json
import re

import pytest

from callvet import LoadError
from callvet.data import limits
from tests.hostile import CALLS, FILES, RULES, nested
from tests.support import ROOT, obj, outcome, table, tool


def test_the_docs_state_each_limit():
    stated = re.findall(
        r"\| ([\d,]+) \|$", (ROOT / "docs/reference/limits.md").read_text("utf-8"), re.MULTILINE
    )
    assert sorted(stated) == sorted(f"{value:,}" for name, value in vars(limits).items() if name.isupper())


@table("make, code", CALLS)
def test_a_call_past_a_limit_is_refused(load, make, code):
    verdict = load(RULES).check("t", make())
    assert (verdict.status, verdict.problems[0].code) == ("reject", code)
    assert 0 < len(verdict.feedback()) <= 2000
    assert len(json.dumps(verdict.to_dict())) < 500_000


@table("make, words", FILES)
def test_a_file_past_a_limit_is_refused(load, make, words):
    with pytest.raises(LoadError, match=words):
        load(make().encode())


@table(
    "make, status",
    {
        "4 MiB": (lambda: json.dumps({"text": "x" * (4 * 2**20 - 12)}), "pass"),
        "64 levels": (lambda: json.dumps({"any": nested(63, lambda x: [x])}), "pass"),
        "brackets in text": (lambda: json.dumps({"text": "[" * 1000}), "pass"),
        "a 78-digit integer": (lambda: json.dumps({"numbers": [2**256]}), "pass"),
        "200,000 items": (lambda: json.dumps({"numbers": [1] * 200_000}), "pass"),
        "10,000 corrections": (lambda: {"numbers": ["1"] * 10_000}, "corrected"),
        "20,000 warnings": (lambda: {"rows": [{"n": 1, "extra": 1}] * 20_000}, "warn"),
        "a recursive union": (
            lambda: {"tree": nested(60, lambda x: {"next": x, "a": 1, "b": 1}, {"a": "1"})},
            "corrected",
        ),
    },
)
def test_a_call_within_the_limits_is_checked(load, make, status):
    assert load(RULES).check("t", make()).status == status


def test_defaults_count_as_values(load):
    row = obj(**{f"k{n}": {"default": 1} for n in range(90)})
    engine = load(tool(obj(rows={"type": "array", "items": row}), {"field": "rows.*.k1", "amount": {}}))
    assert outcome(engine.check("t", {"rows": [{}] * 20_000})) == "too_big"


@pytest.mark.parametrize(
    "first, step",
    [
        ("s", "{0} + {0}"),
        ("[s]", "{0} + {0}"),
        ("n", "{0} * {0}"),
        ("1 / n", "{0} * {0}"),
        ("[s]", "[{0}, {0}]"),
    ],
)
def test_a_value_cannot_be_doubled_without_end(load, first, step):
    lets = {"x0": first} | {f"x{n + 1}": step.format(f"x{n}") for n in range(60)}
    engine = load(tool(obj("s", "n", s="string", n="integer"), {"require": "x60 == x60"}, let=lets))
    assert outcome(engine.check("t", {"s": "text", "n": 7})) == "too_big"
